"""Where the table is in a grid of cells, whether that came from a CSV file or from a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from dagrep.tools.core.humanize import quoted
from dagrep.tools.core.note import Note, info
from dagrep.tools.formats.records import EMPTY, tidy, unique

Grid = Sequence[Sequence[str]]

_MAX_TITLE_ROWS = 30
VALUE = re.compile(r"[-+−($€£¥ ]*\d[\d\s.,:/'T+-]*(?:[eE][-+]?\d+)?[Z%)$€£ ]*")
_PERIOD = re.compile(r"(?:19|20)\d\d(?:-\d\d){0,2}")
_DECIMAL_COMMA = re.compile(r"\d,(?:\d\d?|\d{4,})(?![\d,.])|\d\.\d{3},\d")
_DECIMAL_POINT = re.compile(r"^[^.]*\d\.(?:\d\d?|\d{4,})(?![\d,.])|\d,\d{3}\.\d")


@dataclass
class Header:
    names: list[str]
    first_row: int  # of the data
    notes: list[Note]


def find_header(head: Grid, has_header: bool | None = None) -> Header:
    """`head` is the first rows, with their cells stripped."""
    filled = [index for index, row in enumerate(head) if any(row)]
    if not filled:
        return Header([], len(head), [EMPTY])
    start = _start(head, filled)
    row, below = head[start], [head[index] for index in filled if index > start]
    notes = []
    if above := [" ".join(filter(None, head[index])) for index in filled if index < start]:
        notes.append(info("preamble", f"Left out above the header: {quoted(' / '.join(above))}."))
    usual = Counter(map(_reach, below)).most_common(1)
    width = max(_reach(row), usual[0][0] if usual else 0)
    if has_header is False or (has_header is None and _is_data(row, below)):
        notes.append(info("no_header", "It has no header row, so the columns are numbered."))
        return Header(unique([""] * width), start, notes)
    written = [*row[:width], *[""] * (width - len(row))]
    names = unique(written)
    if renamed := [n for n, w in zip(names, written, strict=True) if n != tidy(w)]:
        text = f"Blank or repeated headers were named {', '.join(renamed[:8])}."
        notes.append(info("renamed", text))
    return Header(names, start + 1, notes)


def decimal_mark(head: Grid, default: str) -> str:
    values = [cell for row in head for cell in row if len(cell) < 40 and VALUE.fullmatch(cell)]
    commas = sum(1 for value in values if _DECIMAL_COMMA.search(value))
    points = sum(1 for value in values if _DECIMAL_POINT.search(value))
    return default if commas == points else "," if commas > points else "."


def _start(head: Grid, filled: list[int]) -> int:
    """The first row that is as wide as the table, and is not a row of group names."""
    widths = Counter(_reach(head[index]) for index in filled)
    width = max(widths, key=lambda reach: (widths[reach] * (reach > 1), reach))
    if widths[1] > max(_MAX_TITLE_ROWS, widths[width]) or widths[1] > 3 * widths[width] + 3:
        return filled[0]  # a list, in which a few lines hold a separator
    for index, following in pairwise(filled[:_MAX_TITLE_ROWS]):
        row, after = head[index], head[following]
        if _count(row) >= width:
            return index
        is_title = _count(row) == 1 and bool(row[0] or width > 2)
        # Details such as "Exported,2024-05-06" stand apart from the table, or hold a value.
        is_detail = _count(row) <= 2 and (
            following > index + 1 or any(map(VALUE.fullmatch, row)) or row[0].endswith(":")
        )
        is_outdone = _count(after) >= _count(row) and not any(map(VALUE.fullmatch, after))
        has_better = any(_is_names(head, later, width) for later in filled[:9] if later > index)
        if not (is_title or (is_detail and (has_better or is_outdone)) or has_better):
            return index
    return filled[-1] if len(filled) <= 3 and _count(head[filled[-1]]) == width else filled[0]


def _is_names(head: Grid, index: int, width: int) -> bool:
    """Whether this is the first full row, and has words where the row below it has values."""
    row = head[index]
    return (
        _count(row) >= width
        and not any(map(VALUE.fullmatch, row))
        and not any(_count(earlier) >= width for earlier in head[:index])
        and any(VALUE.fullmatch(cell) for below in head[index + 1 : index + 3] for cell in below)
    )


def _is_data(row: Sequence[str], below: Grid) -> bool:
    """A header has words above values. Years or months, side by side, are names too."""
    values = [cell for cell in row if VALUE.fullmatch(cell)]
    if not values or not below:
        return False
    shapes: list[tuple[str, str]] = []
    for position, cell in enumerate(row):
        under = next((r[position] for r in below if position < len(r) and r[position]), "")
        if cell and VALUE.fullmatch(under) and not VALUE.fullmatch(cell):
            return False
        if _PERIOD.fullmatch(cell):
            shapes.append((cell, under))
    return len(shapes) < len(values) or all(_PERIOD.fullmatch(under) for _, under in shapes)


def _count(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _reach(row: Sequence[str]) -> int:
    """Its width without the empty cells at its end."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)
