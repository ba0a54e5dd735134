"""What a written cell holds, as far as that can be told before its column has a type."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

Row = Sequence[str]  # with its cells stripped
Kind = Literal["", "word", "number", "money", "percent"]

# These patterns mean the same to Python and to DuckDB.
# What stands for "no value" among numbers or dates.
MISSING = (
    r"(?i:n/?a|n\.a\.|nan|null|none|nil|\\N|-+|–|—|\?|"
    r"#(?:n/a|div/0!|value!|ref!|name\?|num!|null!))"
)
# Statistics have more ways to say that a number is missing or withheld.
NO_NUMBER = (
    rf"{MISSING}|[Mx:…#!]|: [bcdenpuz]{{1,3}}|\.{{1,3}}|[*†‡]{{1,3}}|\((?:[DSXZ]|NA)\)|\[[cuwxz]\]|"
    r"(?i:n/?[dr]|n\.[dr]\.|k\. ?a\.|missing|unknown|suppressed|unreliable|withheld|no data|"
    r"not (?:available|applicable|reported))"
)
MARK_BEFORE = "[*†‡§]{1,3} ?"
MARK_AFTER = r" ?(?:[*†‡§]{1,3}|(?:\[(?:note )?\w{1,3}\])+|\([a-z]\))"
FLAG = r" [bdefpru]{1,3}| ?\([EPR]\)"  # as for a break in a series, or a provisional value

VALUE = re.compile(r"[-+−($€£¥ ]*\d[\d\s.,:/'T+-]*(?:[eE][-+]?\d+)?[Z%)$€£ ]*")
PERIOD = re.compile(r"(?:19|20)\d\d(?:[-/]\d\d){0,2}(?: 00:00:00)?")
# A time in any spelling, such as 2024 Q1, Feb-78 or 4 January 2011.
DATED = re.compile(
    r"(?:\w{1,9}[-./ ]){0,2}(?:1[6-9]|20)\d\d(?:[-./ ]?[A-Z\d][\w:]{0,8}){0,3}|"
    r"(?:\d\d?-)?[A-Z][a-z]{2}-\d\d|\d\d?[./]\d\d?[./]\d\d"
)
_FIGURE = re.compile(
    rf"(?:{MARK_BEFORE}|[<>~≈] ?)?{VALUE.pattern}(?:[kKMB]|bn)?(?:{MARK_AFTER}|{FLAG})?|=.+"
    r"|(?:\d\d?[ -])?[A-Z][a-z]{2,8}\.?[ -](?:\d\d?, )?(?:19|20)\d\d(?<!\w{5} \d{4})"
    r"|[A-Z][a-z]{2,8} \d\d?, \d{4}"
)
_NO_NUMBER = re.compile(NO_NUMBER)
_DECIMAL_COMMA = re.compile(r"\d,(?:\d\d?|\d{4,})(?![\d,.])|\d\.\d{3},\d|^\d{1,3}(?:\.\d{3}){2}$")
_DECIMAL_POINT = re.compile(r"^[^.]*\d\.(?:\d\d?|\d{4,})(?![\d,.])|\d,\d{3}(?:\.\d|,\d{3})")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/](\d\d?)[-/]\d\d")


class Habits(NamedTuple):
    """How a file writes what could be read in two ways."""

    decimal: str = "."  # the mark; empty if nothing tells
    shows_decimal: bool = False  # one of its numbers settles that
    day_first: bool | None = None  # None unless one of its dates settles it


def habits_of(head: Iterable[Row], decimal: str) -> Habits:
    values = [cell for row in head for cell in row if len(cell) < 40 and VALUE.fullmatch(cell)]
    commas = sum(1 for value in values if _DECIMAL_COMMA.search(value))
    points = sum(1 for value in values if _DECIMAL_POINT.search(value))
    dates = [(int(d[1]), int(d[2])) for d in map(_DAY_AND_MONTH.match, values) if d]
    orders = {
        first > second for first, second in dates if min(first, second) <= 12 < max(first, second)
    }
    return Habits(
        decimal if commas == points else "," if commas > points else ".",
        bool(commas) != bool(points),
        orders.pop() if len(orders) == 1 else None,
    )


@lru_cache(maxsize=4_096)
def kind_of(cell: str) -> Kind:
    """A date counts as a number, and a marker of a missing value as nothing."""
    if not cell or _NO_NUMBER.fullmatch(cell):
        return ""
    if len(cell) > 40 or not _FIGURE.fullmatch(cell):
        return "word"
    return "percent" if "%" in cell else "money" if re.search("[$€£¥]", cell) else "number"


def is_figure(cell: str) -> bool:
    return kind_of(cell) not in ("", "word")


def column_of(rows: Iterable[Row], position: int) -> list[str]:
    """Its cells that hold something."""
    return [row[position] for row in rows if position < len(row) and kind_of(row[position])]


def holds_figures(column: Sequence[str]) -> bool:
    return 4 * sum(map(is_figure, column)) >= 3 * len(column) > 0


def count(row: Row) -> int:
    return sum(map(bool, row))


def indent(row: Row) -> int:
    """The position of its first cell that is not empty."""
    return next((position for position, cell in enumerate(row) if cell), 0)


def reach(row: Row) -> int:
    """Its width without the empty cells at its end."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def label(row: Row) -> str:
    return next(filter(None, row), "")


def shown(rows: Iterable[Row], most: int = 300) -> str:
    """For a note."""
    text = ""
    for row in rows:
        text += " / " * bool(text) + " ".join(" ".join(row).split())
        if len(text) > most:
            return repr(f"{text[: most - 1]}…")
    return repr(text)
