"""One sheet of an Excel or OpenDocument workbook."""

import datetime
import io
import zipfile
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from dagrep.tools.errors import ToolError
from dagrep.tools.tables import grid
from dagrep.tools.tables.records import Records, chosen_sheet, from_columns

_HEAD_ROWS = 200


def read(data: bytes, sheet: str | None, has_header: bool | None, max_bytes: int) -> Records:
    try:
        book = _open(data, max_bytes)
        sheets = book.sheet_names
        name, rows = _first_table(book, sheets if sheet is None else [chosen_sheet(sheet, sheets)])
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ToolError(f"it is damaged, encrypted or no workbook ({error})") from error
    records = _records([[*map(_value, row)] for row in rows], has_header)
    records.sheets = sorted(sheets, key=lambda other: other != name)
    if sheet is None and len(sheets) > 1:
        others = ", ".join(map(repr, records.sheets[1:21]))
        records.notes.append(f"Read only the sheet {name!r}. The others: {others}.")
    return records


def _open(data: bytes, max_bytes: int) -> CalamineWorkbook:
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise ToolError(f"it unpacks to more than {max_bytes >> 20} MB")
    return CalamineWorkbook.from_filelike(io.BytesIO(data))


def _first_table(book: CalamineWorkbook, names: list[str]) -> tuple[str, list[list[Any]]]:
    """Passes over empty sheets and covers, if there is anything else."""
    longest: tuple[str, list[list[Any]]] = (names[0] if names else "", [])
    for name in names:
        rows = book.get_sheet_by_name(name).to_python()
        if len(rows) > 1 and len(rows[0]) > 1:
            return name, rows
        longest = max(longest, (name, rows), key=lambda sheet: len(sheet[1]))
    return longest


def _records(rows: list[list[Any]], has_header: bool | None) -> Records:
    head = [_texts(row) for row in rows[:_HEAD_ROWS]]
    header = grid.find_header(head, has_header)
    body = [row for row in rows[header.first_row :] if any(cell is not None for cell in row)]
    if len(body) > 1 and grid.is_total(_texts(body[-1])):
        header.notes.append(grid.total_note(_texts(body.pop())))
    names = header.names + [""] * (len(rows[0]) - len(header.names) if rows else 0)
    columns = [[row[position] for row in body] for position in range(len(names))]
    kept = [i for i, name in enumerate(names) if name or any(v is not None for v in columns[i])]
    records = from_columns([names[i] for i in kept], [columns[i] for i in kept])
    records.notes += header.notes
    texts = [[cell for cell in row if isinstance(cell, str)] for row in body[:_HEAD_ROWS]]
    records.decimal = grid.decimal_mark(texts, "")
    return records


def _value(cell: Any) -> Any:
    if isinstance(cell, float):
        # A sheet shows 15 digits, and holds every number as a float.
        return int(cell) if cell.is_integer() and abs(cell) < 1e18 else float(f"{cell:.15g}")
    if isinstance(cell, datetime.date | datetime.time | datetime.timedelta):
        return str(cell)
    return cell.strip() or None if isinstance(cell, str) else cell


def _texts(row: list[Any]) -> list[str]:
    return ["" if cell is None else str(cell) for cell in row]
