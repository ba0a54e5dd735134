"""The fields that a plan asks for, and their types."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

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
