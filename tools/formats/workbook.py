"""An Excel or OpenDocument workbook: all its sheets as text, or one as a table."""

import datetime
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, pairwise, takewhile
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum

from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.humanize import first_few
from dagrep.tools.core.note import Note, doubt, info
from dagrep.tools.core.origin import Anchor
from dagrep.tools.formats import grid, number_formats
from dagrep.tools.formats.finding import HEAD_ROWS
from dagrep.tools.formats.grid import Shown
from dagrep.tools.formats.parts import Part, UnreadableError, typeset
from dagrep.tools.formats.records import ALL, DataFile, Grid, Records, chosen_sheet, largest_first
from dagrep.tools.formats.sheet_looks import RECALCULATE, Uncalculated, looks_of

_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")  # the stream that holds a locked .xlsx


class Book:
    """Its sheets as a spreadsheet program shows them. Raises CalamineError or UnreadableError."""

    def __init__(self, data: bytes, max_bytes: int) -> None:
        self._looks = looks_of(data, max_bytes)
        self._book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        self.names = self._book.sheet_names
        sheets = self._book.sheets_metadata
        self.hidden = [each.name for each in sheets if each.visible != SheetVisibleEnum.Visible]
        self._lengths: dict[str, int] = {}  # in lines

    def sheet(self, name: str) -> Grid:
        """Without empty margins. Each row that is not empty is a line of the workbook's text."""
        sheet = self._book.get_sheet_by_name(name)
        rows: list[list[Any]] = sheet.to_python()
        top, left = sheet.start or (0, 0)
        looks = self._looks(name)
        if looks.cells:
            corners = [*looks.cells, *filter(None, [sheet.start, sheet.end])]
            (top, *_, bottom), (left, *_, right) = map(sorted, zip(*corners * 2, strict=True))
            known, rows = rows, [[""] * (right - left + 1) for _ in range(bottom - top + 1)]
            y, x = sheet.start or (top, left)
            for row, values in zip(rows[y - top :], known, strict=False):
                row[x - left : x - left + len(values)] = values
            for (y, x), value in looks.cells.items():
                rows[y - top][x - left] = value
        for (y, x), code in looks.codes.items():
            if 0 <= y - top < len(rows) and 0 <= x - left < len(row := rows[y - top]):
                row[x - left] = number_formats.dressed(row[x - left], code)
        is_filled = [any(map(_is_filled, row)) for row in rows]
        filled = list(accumulate(map(int, is_filled)))
        self._lengths[name] = filled[-1] if filled else 0
        before = sum(map(self._length, takewhile(name.__ne__, self.names)))
        merged = sheet.merged_cell_ranges or []
        anchors: list[Anchor] = [
            (before + filled[y], name, top + y + 1)
            for y, (above, own) in enumerate(pairwise([False, *is_filled]))
            if own and not above
        ]
        return Grid(
            rows,
            [before + number for number in filled],
            part=self.label(name),
            merged=[(a - top, b - left, c - top, d - left) for (a, b), (c, d) in merged],
            corner=(top, left),
            hidden_rows={y - top for y in looks.hidden_rows},
            hidden_columns={x - left for x in looks.hidden_columns},
            anchors=anchors,
        )

    def start(self, name: str) -> Grid:
        """Its first rows as calamine has them, which is enough to tell what the sheet holds."""
        rows = self._book.get_sheet_by_name(name).to_python(nrows=HEAD_ROWS)
        return Grid(rows, [0] * len(rows))

    def label(self, name: str) -> str:
        return f"sheet {name}" + " (hidden)" * (name in self.hidden)

    def _length(self, name: str) -> int:
        if name not in self._lengths:
            self._lengths[name] = 0
            with suppress(CalamineError, UnreadableError):
                self.sheet(name)
        return self._lengths[name]


def _is_filled(cell: Any) -> bool:
    return bool(cell and typeset(cell).strip()) if isinstance(cell, str) else True


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    """A line for each row that is not empty, with tabs between cells."""
    try:
        book = Book(data, max_bytes)
    except CalamineError as error:
        locked = isinstance(error, PasswordError) or _ENCRYPTED in data
        raise UnreadableError("encrypted" if locked else "damaged") from error
    for name in book.names:
        try:
            sheet = book.sheet(name)
        except (CalamineError, UnreadableError):
            yield Part(book.label(name), "", "damaged")
            continue
        text = "\n".join(_lines(sheet))
        has_gaps = "=" in text and any(Uncalculated in map(type, row) for row in sheet.rows)
        problem = f"formulas have no saved value; {RECALCULATE}" if has_gaps else None
        yield Part(sheet.part, text, problem, anchors=sheet.anchors)


def _lines(sheet: Grid) -> Iterator[str]:
    unmarked = {x for x in sheet.hidden_columns if sheet.rows and 0 <= x < len(sheet.rows[0])}
    for y, row in enumerate(sheet.rows):
        cells = [*map(_cell, row)]
        for x in [x for x in unmarked if cells[x]]:
            cells[x] += " [hidden column]"
            unmarked.remove(x)
        if any(map(_is_filled, row)):
            yield "\t".join(cells).rstrip("\t") + "\t[hidden row]" * (y in sheet.hidden_rows)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # as many digits as a sheet shows
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.timedelta):
        return grid.duration_text(value)
    return " ".join((value.text if isinstance(value, Shown) else str(value)).split())


def table(data: bytes, file: DataFile) -> list[Records]:
    try:
        book = Book(data, file.max_bytes)
        if file.sheet not in (None, ALL):
            return _tables_in(book, chosen_sheet(str(file.sheet), book.names), file)[:1]
        wanted, notes = _chosen(book, every=file.sheet == ALL)
        if file.lists_all:
            names = sorted(book.names, key=lambda name: (name not in wanted, name in book.hidden))
            tables = [each for name in names for each in _tables_in(book, name, file)]
        else:
            tables = [_tables_in(book, name, file)[0] for name in wanted]
    except CalamineError as error:
        raise ToolError(f"it is damaged, encrypted or no workbook ({error})") from error
    tables[0].notes += notes
    return tables


def _chosen(book: Book, *, every: bool) -> tuple[list[str], list[Note]]:
    """The first visible sheet with a table, or every one, and what to say of the others."""
    if not book.names:
        raise ToolError("it has no sheets")
    if len(book.names) == 1:
        return book.names, []
    mains = {name: largest_first(grid.in_sheet(book.start(name)))[0] for name in book.names}
    shown = [name for name in mains if name not in book.hidden and mains[name].names] or book.names
    # Empty sheets and covers are passed over, if there is anything else.
    wanted = [name for name in shown if _is_table(mains[name])]
    first, *later = wanted = wanted or [max(shown, key=lambda name: mains[name].count)]
    wanted, notes = wanted if every else [first], []
    if others := [repr(n) + " (hidden)" * (n in book.hidden) for n in mains if n not in wanted]:
        read = "Left out" if every else f"Read only the sheet {first!r}. The others"
        notes.append(info("one_table", f"{read}: {first_few(others, 20)}."))
    twins = [repr(name) for name in later if mains[name].names == mains[first].names]
    if twins and not every:
        text = f"Only {first!r} was read, but {first_few(twins, 5)} had the same columns."
        notes.append(doubt("other_tables", f"{text} :* reads all sheets."))
    return wanted, notes


def _is_table(records: Records) -> bool:
    return len(records.names) > 1 and records.count > 0 and not records.is_summary


def _tables_in(book: Book, name: str, file: DataFile) -> list[Records]:
    """The largest comes first, and has the sheet's name. The others go by their cells."""
    sheet = book.sheet(name)
    file.require_no_secret(sheet.rows)  # a range or a header may part a key from its first line
    tables = grid.in_sheet(sheet, file.header_rows, file.cells)
    for each in tables:
        each.name = f"{name}!{each.name}"
    main, *others = largest_first(tables)
    if not file.cells:
        main.name = name if others or len(book.names) > 1 or file.sheet == ALL else None
    for each in tables if name in book.hidden else ():
        each.notes.append(info("hidden", f"The sheet {name!r} is hidden."))
    return [main, *others]
