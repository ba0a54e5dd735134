"""When text counts as a number, and when two texts count as one."""

import math
import re
from typing import Any
from unicodedata import normalize

from dagrep.tools.core.result import Row, value_text

_NUMBER = re.compile(r"[+-]?(?:(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?")
# No leading zero, exponent or comma, since an id or a hash may look like those; and few enough
# digits to be held exactly.
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]{1,17})?")
_VERSION_COLUMN = re.compile(r"(?<!con)version|release|(?:^|_)(?:v|ver)(?:$|_)", re.IGNORECASE)


def composed(value: Any) -> str:
    """The value as text to compare: an accent is the same, whether composed or not."""
    return normalize("NFC", value_text(value))


def number(value: Any) -> int | float | None:
    """The value as a number, for an order or a sum that asks for one."""
    if type(value) is int:
        return value
    if isinstance(value, str) and len(value) < 100 and _NUMBER.fullmatch(text := value.strip()):
        text = text.replace(",", "")
        value = int(text) if text.lstrip("+-").isdigit() else float(text)
        return value if math.isfinite(value) else None
    return value if isinstance(value, float) and math.isfinite(value) else None


def plain_number(value: Any) -> int | float | None:
    """The value as a number, if it can hardly be anything else."""
    if isinstance(value, str) and not _PLAIN_NUMBER.fullmatch(value):
        return None
    return number(value)


def names_a_version(column: str) -> bool:
    """Only the name tells version 3.10 from a price of 3.10."""
    return bool(_VERSION_COLUMN.search(column))


def type_column(rows: list[Row], column: str) -> None:
    """Turn captured text into numbers, in place, if every value is one."""
    filled = [row for row in rows if row[column] is not None]
    if not all(_PLAIN_NUMBER.fullmatch(row[column]) for row in filled):
        return
    if names_a_version(column) and any("." in row[column] for row in filled):
        return
    for row in filled:
        row[column] = number(row[column])
