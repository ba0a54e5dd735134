"""The fields that a plan asks for, and whether a value is one that its quote bears out."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any
from unicodedata import normalize

from dagrep.tools.core.arguments import words_for
from dagrep.tools.core.humanize import quoted
from dagrep.tools.core.result import value_text
from dagrep.tools.core.values import number

_KINDS = words_for(
    text="text string str",
    number="number int integer float decimal",
    date="date",
    boolean="boolean bool",
)
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_MOST_FIELDS = 50

_DIGITS = re.compile(r"\d+(?:[.,'’]\d+| \d{3}(?!\d))*|[.,]\d+")
_SCALED = re.compile(
    r" ?(?:[kmb]n?\b|mm\b|thousand|lakh|crore|[mbt]r?ill?i|mio|mrd|tsd|[千万億亿])"
)
_PERCENT = re.compile(r" ?(?:%|per ?cent|prozent|pour ?cent|por ?ciento)")
_NUMBER_WORD = re.compile(r"hundred|thousand|illion|half|quarter")
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905


@dataclass(frozen=True)
class Field:
    name: str
    # text, number, date, boolean or label.
    kind: str
    labels: tuple[Any, ...] = ()
    hint: str = ""

    @property
    def is_judged(self) -> bool:
        """Its value is the model's verdict on the text, so it may come without a quote."""
        return self.kind in ("boolean", "label")

    def __str__(self) -> str:
        kinds = {"label": f"one of {value_text([*self.labels])}", "date": "date as YYYY-MM-DD"}
        return f"{self.name}: {kinds.get(self.kind, self.kind)} {self.hint}".rstrip()

    def typed(self, value: Any) -> Any:
        """Raises ValueError for a value of another kind."""
        text = value_text(value).strip()
        typed: Any = None
        if self.kind == "text" and not isinstance(value, list | dict):
            typed = text
        elif self.kind == "number":
            typed = number(value)
        elif self.kind == "boolean":
            typed = _TRUTHS.get(_bare(text))
        elif self.kind == "label":
            exact = (label for label in self.labels if value_text(label) == text)
            alike = (label for label in self.labels if _bare(value_text(label)) == _bare(text))
            typed = next(exact, next(alike, None))
        elif self.kind == "date":
            with suppress(ValueError):
                typed = date.fromisoformat(text).isoformat()
        if typed is None:
            raise ValueError(f"{quoted(text)} is no {self.kind}")
        return typed

    def agrees(self, value: Any, quote: str) -> bool:
        """Whether the quote holds this number or date, however it is written there."""
        quote = " ".join(normalize("NFKC", quote).casefold().split())
        if self.kind == "number":
            if not re.search(r"\d", quote):  # as in "thirty days"
                return (value == int(value) and abs(value) < 100) or bool(
                    _NUMBER_WORD.search(quote)
                )
            return any(math.isclose(abs(value), n, rel_tol=1e-13) for n in _numbers(quote))
        return self.kind != "date" or _holds_date(quote, date.fromisoformat(value))


def fields_of(written: Any) -> tuple[Field, ...]:
    if isinstance(written, list) and all(isinstance(name, str) for name in written):
        written = dict.fromkeys(written, "text")
    if not isinstance(written, dict) or not 0 < len(written) <= _MOST_FIELDS:
        raise ValueError(f'must give 1 to {_MOST_FIELDS} names a type, as in {{"total": "number"}}')
    return tuple(_field(name, kind) for name, kind in written.items())


def _field(name: str, kind: Any) -> Field:
    if not re.search(r"\w", name):
        raise ValueError(f"{name!r} is no name for a field")
    if isinstance(kind, list) and kind and all(isinstance(k, str | int | float) for k in kind):
        return Field(name, "label", tuple(kind))
    words = re.fullmatch(r"(?s)\s*(\w+)(.*)", kind) if isinstance(kind, str) else None
    if not words or words[1].lower() not in _KINDS:
        raise ValueError(
            f"{name} must be text, number, date, boolean or a list of labels, not {kind!r}"
        )
    return Field(name, _KINDS[words[1].lower()], hint=words[2].strip())


def _bare(label: str) -> str:
    """`Low.` is `low`."""
    return " ".join(re.sub("[_-]", " ", label.casefold().strip(" .!*`\"'")).split())


def _numbers(quote: str) -> Iterator[float]:
    for match in _DIGITS.finditer(quote):
        scales = [1.0]
        if _SCALED.match(quote, match.end()):
            scales += [10.0**power for power in range(3, 13)]
        if _PERCENT.match(quote, match.end()):
            scales.append(0.01)
        # A space groups the digits of one number, or stands between two.
        for written in {match[0], *match[0].split()}:
            yield from (value * scale for value in _readings(written) for scale in scales)


def _readings(written: str) -> Iterator[float]:
    """With a decimal point, and with a decimal comma."""
    for point, others in ((".", ",'’ "), (",", ".'’ ")):
        whole, _, fraction = written.partition(point)
        grouped = rf"\d*|\d{{1,3}}(?:[{others}]\d{{2,3}})*[{others}]\d{{3}}"
        if re.fullmatch(grouped, whole) and re.fullmatch(r"\d*", fraction):
            yield float(re.sub(r"\D", "", whole) + f".{fraction}0")


def _holds_date(quote: str, day: date) -> bool:
    if f"{day:%Y%m%d}" in quote:
        return True
    numbers = [int(digits) for digits in re.findall(r"\d{1,9}", quote)]
    named = {n for n, name in enumerate(_MONTHS, 1) if re.search(rf"(?<![a-z]){name}", quote)}
    in_digits = re.search(r"\d+([./-])\d+\1\d+", quote)
    # A month may be named in a language that is not known here.
    month = day.month in {*numbers, *named} or not (named or in_digits)
    gives_year = in_digits or any(1000 <= n <= 2999 for n in numbers)
    year = day.year in numbers or (day.year % 100 in numbers and not re.search(r"\d{4}", quote))
    return day.day in numbers and month and (year or not gives_year)
