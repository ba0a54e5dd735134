"""An Excel or OpenDocument workbook: all its sheets as text, or one as a table."""

import datetime
from collections.abc import Iterator
from typing import Any

from python_calamine import CalamineError, PasswordError

from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import Note, gap, info
from dagrep.tools.formats import grid, totals
from dagrep.tools.formats.cells import RECALCULATE, Book, ErrorCell, Place, Uncalculated
from dagrep.tools.formats.parts import Part, UnreadableError
from dagrep.tools.formats.records import (
    DataFile,
    Records,
    chosen_sheet,
    from_columns,
    quoted,
    unique,
)

_HEAD_ROWS = 200
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")  # the stream that holds a locked .xlsx


class _Covered(str):
    """A cell under a merged figure, which would count twice if it were repeated."""


# Cells that become null, and what to say of them.
_NULLS = {
    Uncalculated: gap("uncalculated", f"formulas with no saved value, such as {{}}; {RECALCULATE}"),
    ErrorCell: info("error_cells", "errors, such as {}"),
    _Covered: info("merged_cells", "merged into a figure above, such as {}"),
}


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    """A line for each row that is not empty, with tabs between cells."""
    try:
        book = Book(data, max_bytes)
    except CalamineError as error:
        locked = isinstance(error, PasswordError) or _ENCRYPTED in data
        raise UnreadableError("encrypted" if locked else "damaged") from error
    for name in book.names:
        label = f"sheet {name}"
        try:
            rows, _ = book.sheet(name)
        except (CalamineError, UnreadableError):
            yield Part(label, "", "damaged")
            continue
        lines = ("\t".join(map(_cell, row)).rstrip("\t") for row in rows)
        text = "\n".join(filter(None, lines))
        has_gaps = "=" in text and any(Uncalculated in map(type, row) for row in rows)
        yield Part(
            label, text, f"formulas have no saved value; {RECALCULATE}" if has_gaps else None
        )


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # as many digits as a sheet shows
    if isinstance(value, bool):
        return str(value).upper()
    return " ".join(str(value).split())


def table(data: bytes, file: DataFile) -> Records:
    sheet = file.sheet
    try:
        book = Book(data, file.max_bytes)
        sheets = book.names
        name, rows = _first_table(book, sheets if sheet is None else [chosen_sheet(sheet, sheets)])
    except CalamineError as error:
        raise ToolError(f"it is damaged, encrypted or no workbook ({error})") from error
    records = _records(rows, file.has_header)
    records.sheets = sorted(sheets, key=lambda other: other != name)
    if sheet is None and len(sheets) > 1:
        others = ", ".join(map(repr, records.sheets[1:21]))
        text = f"Read only the sheet {name!r}. The others: {others}."
        records.notes.append(info("one_table", text))
    return records


def _first_table(book: Book, names: list[str]) -> tuple[str, list[list[Any]]]:
    """Passes over empty sheets and covers, if there is anything else."""
    longest: tuple[str, list[list[Any]]] = (names[0] if names else "", [])
    for name in names:
        cells, merged = book.sheet(name)
        rows = [[*map(_value, row)] for row in cells]
        _fill_down(rows, merged)
        if len(rows) > 1 and len(rows[0]) > 1:
            return name, rows
        longest = max(longest, (name, rows), key=lambda sheet: len(sheet[1]))
    return longest


def _fill_down(rows: list[list[Any]], merged: list[tuple[Place, Place]]) -> None:
    """A merged label belongs to each of its rows. In the first column a number is a label too."""
    for (top, left), (bottom, _) in merged:
        if not (0 <= top < len(rows) and 0 <= left < len(rows[top])):
            continue
        value = rows[top][left]
        if left and type(value) in (int, float):
            value = _Covered(value)
        for row in rows[top + 1 : bottom + 1]:
            if any(cell is not None for cell in row):
                row[left] = value


def _records(rows: list[list[Any]], has_header: bool | None) -> Records:
    head = [_texts(row) for row in rows[:_HEAD_ROWS]]
    header = grid.find_header(head, has_header)
    body = _without_total(rows[header.first_row :], header.notes)
    names = header.names + [""] * (len(rows[0]) - len(header.names) if rows else 0)
    columns = [[row[position] for row in body] for position in range(len(names))]
    kept = [i for i, name in enumerate(names) if name or any(v is not None for v in columns[i])]
    names, columns = unique(names[i] for i in kept), [columns[i] for i in kept]
    notes = {i: _make_nulls(names[i], column) for i, column in enumerate(columns)}
    records = from_columns(names, columns)
    records.notes += header.notes
    records.column_notes = notes
    texts = [[cell for cell in row if type(cell) is str] for row in body[:_HEAD_ROWS]]
    records.decimal = grid.decimal_mark(texts, "")
    return records


def _without_total(body: list[list[Any]], notes: list[Note]) -> list[list[Any]]:
    """And without empty rows."""
    filled = [i for i, row in enumerate(body) if any(cell is not None for cell in row)]
    end = filled[-1] + 1 if filled else 0
    if len(filled) > 1:
        tail = body[max(filled[1], end - totals.TAIL_ROWS) : end]
        end -= totals.find([*map(_texts, tail)], map(_texts, body), notes)
    body = [body[i] for i in filled if i < end]
    totals.note_kept(map(_texts, body[:_HEAD_ROWS] + body[-totals.TAIL_ROWS :]), notes)
    return body


def _make_nulls(name: str, column: list[Any]) -> list[Note]:
    notes, types = [], set(map(type, column))
    for kind in filter(types.__contains__, _NULLS):
        found = [cell for cell in column if type(cell) is kind]
        column[:] = [None if type(cell) is kind else cell for cell in column]
        cause = _NULLS[kind].text.format(quoted(found[0]))
        text = f"Column {name!r} has null for {len(found):,} of its cells: {cause}."
        notes.append(_NULLS[kind].worded(text))
    return notes


def _value(cell: Any) -> Any:
    if isinstance(cell, float):
        # A sheet shows 15 digits, and holds every number as a float.
        return int(cell) if cell.is_integer() and abs(cell) < 1e18 else float(f"{cell:.15g}")
    if isinstance(cell, datetime.date | datetime.time | datetime.timedelta):
        return str(cell)
    return cell.strip() or None if type(cell) is str else cell


def _texts(row: list[Any]) -> list[str]:
    return ["" if cell is None else str(cell) for cell in row]
