"""What every reader of tables takes, and what it returns: named columns of untyped cells."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any
from unicodedata import normalize

from dagrep.tools.core.errors import ToolError, unknown
from dagrep.tools.core.note import Note, info
from dagrep.tools.formats.parts import TooLargeError, UnreadableError, too_large
from dagrep.tools.formats.registry import function

EMPTY = info("empty", "It is empty.")
_FENCED = re.compile(rb"\s*```\w*\n(.*\n)```\s*", re.DOTALL)


@dataclass(frozen=True)
class DataFile:
    """A source on its way to the child process, and what the caller asked of it."""

    path: str
    reader: str  # its format's `tables`
    is_plain: bool  # it comes as UTF-8, not as it was saved
    size: int
    max_bytes: int  # that it may unpack to
    sheet: str | None = None
    separator: str | None = None
    has_header: bool | None = None
    as_text: bool = False
    has_grids: bool = False  # `reader` is its format's `grids`
    is_start: bool = False  # only the first records are wanted, and a text is cut after them

    def require_no_sheet(self) -> None:
        if self.sheet is not None:
            raise ToolError("it has no sheets; leave the sheet out")


@dataclass
class Grid:
    """Cells as they are laid out. Headers, totals and types are worked out from them."""

    rows: Sequence[Sequence[Any]]  # an empty cell is "" or None
    lines: Sequence[int]  # of each row, in the source's text
    part: str | None = None  # the page, slide or sheet
    title: str = ""
    # The top, left, bottom and right of merged cells, from 0. The value stands at the top left.
    merged: Sequence[tuple[int, int, int, int]] = ()
    header_rows: int | None = None  # where the format says so
    notes: list[Note] = field(default_factory=list)


class Cells(Enum):
    """How much of a column's type is left to work out."""

    WRITTEN = auto()  # as someone typed them: any spelling of anything
    NUMBERS = auto()
    BOOLEANS = auto()
    EXACT = auto()  # text of an earlier result, which must come out as it went in


@dataclass
class Records:
    names: list[str]
    cells: list[Cells]
    # Called at most once. It may add names and notes as it meets odd rows.
    rows: Callable[[], Iterable[Sequence[Any]]]
    notes: list[Note] = field(default_factory=list)
    # By the position of a column, and of concern only to a query that uses it.
    column_notes: dict[int, list[Note]] = field(default_factory=dict)
    # The decimal mark that the file seems to use, for numbers such as 1.234 that fit both.
    # Empty if nothing tells.
    decimal: str = "."
    sheets: list[str] = field(default_factory=list)
    # Whether a row of empty cells is only a gap, rather than a record.
    has_gaps: bool = False
    # The same rows as CSV and its separator, which DuckDB reads much faster if they are regular.
    csv: tuple[bytes | memoryview, str] | None = None
    # That CSV made regular, if short rows are its only fault.
    padded_csv: Callable[[], bytes | None] = lambda: None
    # In place of all that, a file that DuckDB reads with its own names and types.
    parquet: bytes | None = None


def records_of(file: DataFile, data: bytes) -> Records:
    """Raises ToolError."""
    notes = []
    if file.is_plain:
        if b"\0" in data:
            data = data.replace(b"\0", b"")
            notes.append(info("nul_bytes", "NUL bytes in it were left out."))
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if fenced := _FENCED.fullmatch(data):
            data = fenced[1]
    try:
        reader = ".workbook:from_grids" if file.has_grids else file.reader
        records: Records = function(reader)(data, file)
    except RecursionError as error:
        raise ToolError("it is nested too deeply, or contains itself") from error
    except TooLargeError as error:
        raise ToolError(f"it is {too_large(file.max_bytes)}") from error
    except UnreadableError as error:
        raise ToolError(f"it is {error}") from error
    records.notes += notes
    return records


def from_dicts(rows: Sequence[Mapping[str, Any]]) -> Records:
    """Keys that differ only in case or outer spaces are one column, unless a row has both."""
    groups: dict[str, list[str]] = {}
    for key in dict.fromkeys(key for row in rows for key in row):
        twins = groups.setdefault(key.strip().casefold(), [])
        if twins and any(key in row and twin in row for row in rows for twin in twins):
            twins = groups.setdefault(f"\0{key}", [])
        twins.append(key)
    columns = [
        [row.get(keys[0]) for row in rows]
        if len(keys) == 1
        else [next((row[key] for key in keys if key in row), None) for row in rows]
        for keys in groups.values()
    ]
    return from_columns([keys[0] for keys in groups.values()], columns)


def from_columns(
    names: Iterable[str], columns: list[list[Any]], strings: Cells = Cells.WRITTEN
) -> Records:
    cells = [_cells(column, strings) for column in columns]
    return Records(unique(names), cells, lambda: zip(*columns, strict=True))


def _cells(column: list[Any], strings: Cells) -> Cells:
    types = set(map(type, column)) - {type(None)}
    if types == {bool}:
        return Cells.BOOLEANS
    if types <= {int, float}:
        return Cells.NUMBERS
    return strings


def tidy(name: str) -> str:
    return normalize("NFC", " ".join(name.replace("\0", "").split()))


def unique(names: Iterable[str]) -> list[str]:
    """Names without stray spaces, none blank, and no two the same to SQL, which ignores case."""
    found: dict[str, str] = {}
    for position, written in enumerate(names, 1):
        name = stem = tidy(written) or f"column{position}"
        copies = 1
        while name.lower() in found:
            copies += 1
            name = f"{stem}_{copies}"
        found[name.lower()] = name
    return list(found.values())


def chosen_sheet(wanted: str, sheets: Sequence[str]) -> str:
    """By name, in any letter case, or else by position from 1."""
    by_name = {name.strip().casefold(): name for name in sheets}
    if wanted in sheets:
        return wanted
    if (name := by_name.get(wanted.strip().casefold())) is not None:
        return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
        return sheets[int(wanted) - 1]
    raise ToolError(unknown("sheet", wanted, sheets))
