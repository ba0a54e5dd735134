"""What every reader of tables takes, and what it returns: named columns of untyped cells."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any
from unicodedata import normalize

from dagrep.tools.core.errors import ToolError, WithheldError, unknown
from dagrep.tools.core.humanize import counted, first_few
from dagrep.tools.core.note import Note, doubt, info
from dagrep.tools.core.origin import Anchor
from dagrep.tools.formats.cells import Habits
from dagrep.tools.formats.parts import TooLargeError, UnreadableError, too_large
from dagrep.tools.formats.registry import function
from dagrep.tools.fs.secrets import SEARCHED_BYTES, holds_secret

EMPTY = info("empty", "It is empty.")
ALL = "*"  # as a sheet: each one, as a single table
_FENCED = re.compile(rb"(\s*)```\w*(\n.*\n)```\s*", re.DOTALL)
_TABLES_IN_A_NOTE = 6


@dataclass(frozen=True)
class DataFile:
    """A source on its way to the child process, and what the caller asked of it."""

    path: str
    reader: str  # its format's `tables` or `grids`
    is_plain: bool  # it comes as UTF-8, not as it was saved
    size: int
    max_bytes: int  # that it may unpack to
    has_grids: bool = False
    text_reader: str | None = None  # its format's `text`
    # If it is too large to hand over: where the child reads it, as the query runs.
    descriptor: int | None = None
    sheet: str | None = None
    cells: str | None = None  # a range such as B4:F40
    separator: str | None = None
    header_rows: int | None = None  # True says only that there is a header
    as_text: bool = False
    lists_all: bool = False  # every table is wanted, the one that the bare path gives first
    is_start: bool = False  # only the first records are wanted, and a text is cut after them
    is_allowed: bool = False  # whatever it holds

    def require_no_secret(self, rows: Iterable[Iterable[Any]]) -> None:
        """The secrets rule, for cells that did not come from a text that it has seen."""
        if self.is_allowed:
            return
        text = bytearray()
        for row in rows:
            line = "\t".join([str(cell) for cell in row if cell not in ("", None)])
            text += f"{line}\n".encode(errors="replace")
            if len(text) > SEARCHED_BYTES:
                break
        if holds_secret(bytes(text)):
            raise WithheldError(self.path)

    def require_no_sheet(self) -> None:
        if self.sheet not in (None, ALL, "1"):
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
    corner: tuple[int, int] = (0, 0)  # the row and column of its first cell in a sheet
    hidden_rows: Collection[int] = ()
    hidden_columns: Collection[int] = ()
    anchors: Sequence[Anchor] = ()  # of a sheet


class Cells(Enum):
    """How much of a column's type is left to work out."""

    WRITTEN = auto()  # as someone typed them: any spelling of anything
    NUMBERS = auto()
    BOOLEANS = auto()
    DURATIONS = auto()  # as 26:30:00
    EXACT = auto()  # text of an earlier result, which must come out as it went in


@dataclass
class Records:
    names: list[str]
    cells: list[Cells]
    # It may add names and notes as it meets odd rows.
    rows: Callable[[], Iterable[Sequence[Any]]]
    count: int = 0  # of the rows
    notes: list[Note] = field(default_factory=list)
    # By the position of a column, and of concern only to a query that uses it.
    # Each text follows the column's name.
    column_notes: dict[int, list[Note]] = field(default_factory=dict)
    short_names: list[str] = field(default_factory=list)  # without their groups and units
    habits: Habits = field(default_factory=Habits)
    label_columns: Sequence[str] = ()  # where rows that were kept say Total, or the like

    # Where it is: what follows the colon, if its file has several tables, and its lines.
    name: str | None = None
    title: str = ""
    part: str | None = None
    header_line: int = 0
    lines: Sequence[int] = ()  # on which each row starts, if the source has lines
    last_lines: Sequence[int] = ()  # on which each ends, if that may be another
    anchors: Sequence[Anchor] = ()  # of its sheet
    is_summary: bool = False  # a few labelled figures, which no question mistakes for the table

    # The rows as CSV and its separator, which DuckDB reads much faster if they are regular.
    csv: Callable[[], tuple[bytes | memoryview, str] | None] = lambda: None
    # That CSV made regular, if short rows are its only fault.
    padded_csv: Callable[[], tuple[bytes | memoryview, str] | None] = lambda: None
    has_short_rows: bool = False  # among those that were parsed already
    # The records of another text, if a glance shows that only its rows differ.
    twin: Callable[[bytes], "Records | None"] = lambda _: None
    # In place of all that, a file that DuckDB reads with its own names and types.
    parquet: bytes | None = None

    @property
    def extent(self) -> tuple[int, int]:
        """Its first and last line, with the header."""
        last = max(self.last_lines or self.lines[-1:], default=self.header_line)
        return self.header_line or (self.lines[0] if self.lines else 0), last


def tables_of(file: DataFile, data: bytes, like: Records | None = None) -> list[Records]:
    """Those that `file` asks for. `like` is a table that it may resemble. Raises ToolError."""
    notes = []
    if file.is_plain:
        if b"\0" in data:
            data = data.replace(b"\0", b"")
            notes.append(info("nul_bytes", "NUL bytes in it were left out."))
        for end in (b"\r\n", b"\r\n", b"\r"):  # twice, for CR CR LF
            data = data.replace(end, b"\n") if b"\r" in data else data
        if fenced := _FENCED.fullmatch(data):
            data = fenced[1] + fenced[2]
    try:
        found = like and like.twin(data)
        found = found or function(".grid:in_document" if file.has_grids else file.reader)(
            data, file
        )
    except RecursionError as error:
        raise ToolError("it is nested too deeply, or contains itself") from error
    except TooLargeError as error:
        raise ToolError(f"it is {too_large(file.max_bytes)}") from error
    except UnreadableError as error:
        raise ToolError(f"it is {error}") from error
    tables = [found] if isinstance(found, Records) else found
    for records in tables:
        records.notes += notes
        if not file.is_plain:
            file.require_no_secret(records.rows())
    return tables


def chosen(tables: list[Records], file: DataFile) -> list[Records]:
    """Those that `file` asks for, among all of a file's. Tables without a name are numbered."""
    if not tables:
        raise ToolError("it holds no table")
    names = [each.name or str(number) for number, each in enumerate(tables, 1)]
    for each, name in zip(tables, names, strict=True):
        each.name = name if len(tables) > 1 else each.name
    if file.sheet == ALL:
        return [each for each in tables if not each.is_summary]
    if file.sheet is not None:
        if names == ["1"] and not file.sheet.isdecimal():
            file.require_no_sheet()
        return [tables[names.index(chosen_sheet(file.sheet, names, "table"))]]
    main, *others = largest_first(tables)
    return [main, *others] if file.lists_all else [main]


def largest_first(tables: list[Records]) -> list[Records]:
    """The largest is given the doubt that another was meant."""
    main = max(tables, key=lambda each: (not each.is_summary, each.count, len(each.names)))
    others = [each for each in tables if each is not main]
    if rivals := [each for each in others if not each.is_summary]:
        listed = first_few([*map(_told, rivals)], _TABLES_IN_A_NOTE)
        text = f"Read only its largest table, {_told(main)}. Name another after a colon: {listed}."
        main.notes.insert(0, doubt("other_tables", text))
    return [main, *others]


def _told(table: Records) -> str:
    title = f" {table.title[:60]!r}" if table.title else ""
    return f":{table.name}{title} ({counted(table.count, 'row')} of {first_few(table.names, 4)})"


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
    count = len(columns[0]) if columns else 0
    return Records(unique(names), cells, lambda: zip(*columns, strict=True), count)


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


def chosen_sheet(wanted: str, sheets: Sequence[str], noun: str = "sheet") -> str:
    """By name, in any letter case, or else by position from 1."""
    by_name = {name.strip().casefold(): name for name in sheets}
    if wanted in sheets:
        return wanted
    if (name := by_name.get(wanted.strip().casefold())) is not None:
        return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
        return sheets[int(wanted) - 1]
    raise ToolError(unknown(noun, wanted, sheets))
