"""The tables in a grid of cells, as a sheet or a document gives it."""

import datetime
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.humanize import counted, first_few, quoted
from dagrep.tools.core.note import Note, doubt, info
from dagrep.tools.formats import finding
from dagrep.tools.formats.cells import habits_of
from dagrep.tools.formats.finding import Block
from dagrep.tools.formats.records import (
    EMPTY,
    Cells,
    DataFile,
    Grid,
    Records,
    chosen,
    from_columns,
    tables_of,
)
from dagrep.tools.formats.registry import format_by_tables, function

RANGE = re.compile(r"(?i)\$?([A-Z]{0,3})\$?(\d{0,9})(?<=\w):(?=.)\$?([A-Z]{0,3})\$?(\d{0,9})")
_LAST = 1 << 30


class Null(str):
    """A cell that gives no value."""

    cause: ClassVar[Note]


class _Covered(Null):
    """A cell under a merged figure, which would count twice if it were repeated."""

    cause = info("merged_cells", "merged into a figure above, such as {}")


@dataclass(frozen=True, slots=True)
class Shown:
    """A number whose format adds something, such as a currency."""

    value: float
    text: str
    unit: str

    def __str__(self) -> str:
        return str(_value(self.value))


class Range(NamedTuple):
    """From 0, and without the last two."""

    top: int
    left: int
    bottom: int
    right: int


def range_of(written: str) -> Range:
    if not (found := RANGE.fullmatch(written.strip())):
        raise ToolError(f"{written!r} is no range; write one as B4:F40, B4:F or 4:40")
    left, top, right, bottom = found.groups()
    rows = sorted([int(top or 1), int(bottom or _LAST)])
    columns = sorted([column_number(left or "A"), column_number(right) if right else _LAST])
    return Range(max(0, rows[0] - 1), columns[0], rows[1], columns[1] + 1)


def column_number(letters: str) -> int:
    digits = enumerate(letters.upper()[::-1])
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in digits) - 1


def column_letters(number: int) -> str:
    return (column_letters(number // 26 - 1) if number > 25 else "") + chr(ord("A") + number % 26)


def duration_text(duration: datetime.timedelta) -> str:
    minutes, seconds = divmod(round(abs(duration.total_seconds())), 60)
    return f"{'-' * (duration.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def in_sheet(grid: Grid, depth: int | None = None, cells: str | None = None) -> list[Records]:
    """At least one, each named by its cells. `depth` is the number of header rows."""
    sheet = _Sheet(grid)
    tables = [sheet.records(block) for block in sheet.blocks(depth)]
    if cells:
        # The cells that `outline` gave for a table mean that table.
        listed = [each for each in tables if len(tables) > 1 and each.name == cells.upper()]
        return listed if listed and depth is None else [_in_range(grid, depth, cells)]
    return tables or [Records([], [], list, notes=[EMPTY], name="A1:A1")]


def in_document(data: bytes, file: DataFile) -> list[Records]:
    """A table that goes on under the same header, as on the next page, is one."""
    grids: list[Grid] = []
    last: Block | None = None
    for grid in function(file.reader)(data, file.max_bytes):
        file.require_no_secret(grid.rows)
        if not (blocks := _Sheet(grid).only_block(None)):
            continue
        block = replace(blocks[0], title=grid.title or blocks[0].title)
        if last and last.goes_on_in(block):
            grids[-1] = _joined(grids[-1], grid, block.body[0] if block.body else len(grid.rows))
        else:
            grids.append(grid)
            last = block
    if not grids:
        return _in_text(data, file)
    tables = []
    for grid in grids:
        sheet = _Sheet(grid)
        tables.append(replace(sheet.records(sheet.only_block(file.header_rows)[0]), name=None))
    wanted = chosen(tables, file)
    if file.cells:
        index = next(index for index, each in enumerate(tables) if each is wanted[0])
        return [replace(_in_range(grids[index], file.header_rows, file.cells), name=wanted[0].name)]
    return wanted


def _in_text(data: bytes, file: DataFile) -> list[Records]:
    """A document without tables may hold CSV, JSON or blocks of `key: value` lines as its text."""
    if file.text_reader and not file.lists_all:
        parts = function(file.text_reader)(data, file.max_bytes)
        data = "".join(f"{part.text.rstrip()}\n" for part in parts if part.text.strip()).encode()
        file.require_no_secret([[data.decode()]])
    format = None if file.lists_all else format_by_tables(data[: 1 << 16].decode(errors="replace"))
    if not (format and format.tables):
        raise ToolError("it holds no table; use cat or grep")
    return tables_of(replace(file, reader=format.tables, is_plain=True, has_grids=False), data)


def _joined(grid: Grid, more: Grid, start: int) -> Grid:
    shift = len(grid.rows) - start
    merged = [(a + shift, b, c + shift, d) for a, b, c, d in more.merged if a >= start]
    return replace(
        grid,
        rows=[*grid.rows, *more.rows[start:]],
        lines=[*grid.lines, *more.lines[start:]],
        part=grid.part if grid.part == more.part else None,
        merged=[*grid.merged, *merged],
        notes=[*dict.fromkeys(grid.notes + more.notes)],
    )


def _in_range(grid: Grid, depth: int | None, written: str) -> Records:
    cells, (y, x), sheet = range_of(written), grid.corner, _Sheet(grid)
    left, right = max(0, cells.left - x), max(0, cells.right - x)
    span = range(len(grid.rows))[max(0, cells.top - y) : max(0, cells.bottom - y)]
    spans = {(row, first - left): last - left for (row, first), last in sheet.spans.items()}
    for block in finding.block_in(finding.Columns(sheet.texts, left, right), span, depth, spans):
        return replace(sheet.records(replace(block, left=left, right=right)), name=written)
    raise ToolError(f"it has nothing in {written}")


class _Sheet:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        width = max(map(len, grid.rows), default=0)
        self._rows = [[*map(_value, row), *[None] * (width - len(row))] for row in grid.rows]
        self._fill_down()
        self.texts = [["" if cell is None else str(cell) for cell in row] for row in self._rows]
        self.spans = {(top, left): right for top, left, _, right in grid.merged if right > left}

    def blocks(self, depth: int | None, *, is_one: bool = False) -> list[Block]:
        if not any(self.texts):
            return []
        odd = finding.odd_rows(self.texts, range(len(self.texts)))
        return finding.find_blocks(self.texts, odd, depth, self.spans, is_one=is_one)

    def only_block(self, depth: int | None) -> list[Block]:
        """A document tells where its table is, and may tell its header rows, with any title."""
        stated = self._grid.header_rows
        if depth is not None or not stated:
            return self.blocks(stated if depth is None else depth, is_one=True)
        for block in self.blocks(True, is_one=True):
            if block.top < stated:
                return self.blocks(stated - block.top, is_one=True)
        return finding.block_in(self.texts, range(len(self.texts)), stated, self.spans)

    def records(self, block: Block) -> Records:
        grid, header = self._grid, block.header
        body = [self._rows[y] for y in block.body]
        heads = self._rows[block.top : block.body[0] if block.body else None]
        places = range(len(self._rows[0]))[block.left : block.right]
        used = [x for x in places if any(row[x] is not None for row in (*heads, *body))]
        named = range(used[0], block.left + len(header.names))  # without an empty margin
        kept = sorted({*used, *named})
        written = dict(zip(places, header.names, strict=False))
        names = [written.get(x, f"column{x - block.left + 1}") for x in kept]
        columns = [[row[x] for row in body] for x in kept]
        shorts = dict(zip(places, header.short_names, strict=False))
        notes = {at: _make_nulls(column) for at, column in enumerate(columns)}
        durations = [at for at, column in enumerate(columns) if _make_durations(column)]
        for at, x in enumerate(kept):
            notes[at] += [info("hidden", "is hidden")] * (x in grid.hidden_columns)
            if units := _undress(columns[at], names[at], notes[at]):
                names.append(f"{names[at]} unit")
                columns.append(units)
        records = from_columns(names, columns)
        for at in durations:
            records.cells[at] = Cells.DURATIONS
        records.notes = [*block.notes, *grid.notes, *self._hidden_rows(block)]
        records.column_notes, records.short_names = notes, [shorts.get(x, "") for x in kept]
        texts = [[cell for cell in row if type(cell) is str] for row in body[: finding.HEAD_ROWS]]
        records.habits = habits_of(texts, "" if grid.part and grid.part[:5] == "sheet" else ".")
        y, x = grid.corner
        first, last = (column_letters(x + kept[end]) for end in (0, -1))
        records.name = f"{first}{y + block.top + 1}:{last}{y + block.bottom + 1}"
        records.title, records.part = grid.title or block.title, grid.part
        records.header_line, records.is_summary = grid.lines[block.top], block.is_summary
        records.label_columns = [written.get(block.left + x, "") for x in block.label_columns]
        records.lines, records.anchors = [grid.lines[y] for y in block.body], grid.anchors
        return records

    def _fill_down(self) -> None:
        """A merged label belongs to each of its rows. In the first column a number is one too."""
        rows = self._rows
        for top, left, bottom, _ in self._grid.merged:
            if not (0 <= top < len(rows) and 0 <= left < len(rows[top])):
                continue
            value = rows[top][left]
            if left and type(value) in (int, float, Shown):
                value = _Covered(value)
            for row in rows[top + 1 : bottom + 1]:
                if any(cell is not None for cell in row):
                    row[left] = value

    def _hidden_rows(self, block: Block) -> list[Note]:
        grid = self._grid
        found = [str(grid.corner[0] + y + 1) for y in block.body if y in grid.hidden_rows]
        text = (
            f"It includes {counted(len(found), 'hidden row')} of the sheet: {first_few(found, 8)}."
        )
        return [info("hidden", text)] if found else []


def _make_nulls(column: list[Any]) -> list[Note]:
    notes = []
    for kind in sorted({k for k in map(type, column) if issubclass(k, Null)}, key=str):
        found = [cell for cell in column if type(cell) is kind]
        column[:] = [None if type(cell) is kind else cell for cell in column]
        cause = kind.cause.text.format(quoted(found[0]))
        notes.append(kind.cause.worded(f"has null for {len(found):,} of its cells: {cause}"))
    return notes


def _make_durations(column: list[Any]) -> bool:
    """Whether it has nothing else."""
    kinds = set(map(type, column)) - {type(None)}
    if datetime.timedelta in kinds:
        column[:] = [duration_text(c) if type(c) is datetime.timedelta else c for c in column]
    return kinds == {datetime.timedelta}


def _undress(column: list[Any], name: str, notes: list[Note]) -> list[Any]:
    """Leave the bare numbers. If their units differ, return each cell's."""
    shown = [cell for cell in column if type(cell) is Shown]
    if not shown:
        return []
    units = [cell.unit or None if type(cell) is Shown else None for cell in column]
    column[:] = [_value(cell.value) if type(cell) is Shown else cell for cell in column]
    found = [*Counter(filter(None, units))]
    if len(found) > 1:
        text = f"mixes the units {first_few(found, 5)}; the column '{name} unit' has each row's"
        notes.append(doubt("mixed_units", text))
        return units
    if found == ["%"]:
        notes.append(info("percent", "is shown as percent: 0.125 stands for 12.5%"))
    elif found:
        notes.append(info("unit", f"is in {found[0]}"))
    return []


def _value(cell: Any) -> Any:
    if type(cell) is str:
        return cell.strip() or None
    if isinstance(cell, float):
        # A sheet shows 15 digits, and holds every number as a float.
        return int(cell) if cell.is_integer() and abs(cell) < 1e18 else float(f"{cell:.15g}")
    return str(cell) if isinstance(cell, datetime.date | datetime.time) else cell
