"""Whether an answer states what was expected. No model judges, so a grade can be repeated.

An expectation is `a | b` (either), or `label & value` (both, in the same part of the answer).
"""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

from dagrep.agent.answer.sources import SHEET_ROWS

_WORDS = re.findall(
    r"\w+",
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty",
)
_DIGITS = r"(?:\d{1,3}(?:(?:,\d{3})+|(?:_\d{3})+)|\d+)(?:\.\d+)?"
# Not a piece of a name, a date, a time or a version.
_NUMBER = re.compile(rf"(?<![\w.])(?<!\d[-:/])(?<![a-z]-)-?{_DIGITS}(?![\d_]|[-.:/]\d)")
_NUMBER_WORD = re.compile(rf"(?<![\w-])(?:{'|'.join(_WORDS)})(?![\w-])")
# The 12 of `app.py:12`, and of "12." before a list's item, is no part of what an answer states.
_CITED_LINES = re.compile(r"(\.[a-z]\w*):\d+(?:[-–,]\d+)*")
_SOURCES = re.compile(r"(?m)^Sources: .*")
_ITEM_NUMBER = re.compile(r"(?m)^ *\d+[.)] ")


def missing(answer: str, expected: Sequence[str]) -> list[str]:
    """The expectations that the answer does not meet. It is correct if there are none."""
    text = _plain(SHEET_ROWS.sub("", _SOURCES.sub("", answer)))
    if len(_ITEM_NUMBER.findall(text)) > 1:
        text = _ITEM_NUMBER.sub("", text)
    parts = [(_plain(item) or item).split(" & ") for item in expected]
    labels = [label for label, *values in parts if values]
    return [
        item
        for item, wanted in zip(expected, parts, strict=True)
        if not any(
            all(_states(passage, part) for part in wanted)
            for passage in (_passages(text, wanted[0], labels) if wanted[1:] else [text])
        )
    ]


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'").replace("−", "-")
    text = re.sub(r"\\(?=[^\w\s]|_)|\*\*|`", "", text)
    return re.sub(r"[^\S\n]+", " ", text).strip()


def _passages(text: str, label: str, labels: Sequence[str]) -> list[str]:
    """Each line that has the label, with those after it up to the next label."""
    passages: list[str] = []
    inside = False
    for line in text.splitlines():
        if _states(line, label):
            passages.append(line)
            inside = True
        elif inside := inside and not any(_states(line, other) for other in labels):
            passages[-1] += f"\n{line}"
    return passages


def _states(text: str, choices: str) -> bool:
    return any(_holds(text, choice.strip()) for choice in choices.split(" | "))


def _holds(text: str, wanted: str) -> bool:
    if re.fullmatch(rf"-?{_DIGITS}", wanted) and not re.match(r"0\d", wanted):
        number = _value(wanted)
        # A decimal may be given more exactly than it was expected. A whole number may not.
        slack = Decimal(5).scaleb(-len(wanted.partition(".")[2]) - 1) if "." in wanted else 0
        found = [*map(_value, _NUMBER.findall(_CITED_LINES.sub(r"\1", text)))]
        found += [Decimal(_WORDS.index(word)) for word in _NUMBER_WORD.findall(text)]
        return any(abs(value - number) <= slack for value in found)
    # Scripts without spaces have no edges of words to look for.
    edge = r"[0-9_a-z\u00c0-\u052f]"
    before = f"(?<!{edge})" if re.match(edge, wanted) else ""
    after = rf"(?!{edge}|\.\d)" if re.match(edge, wanted[-1:]) else ""
    return bool(re.search(before + r"\s+".join(map(re.escape, wanted.split())) + after, text))


def _value(digits: str) -> Decimal:
    return Decimal(digits.replace(",", "").replace("_", ""))
