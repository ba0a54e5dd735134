"""A result as a data file. Text stays text, and numbers, truth values and dates get their types."""

import json
import math
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

from dagrep.agent.errors import DagrepError
from dagrep.tools.core.result import Result, value_text
from dagrep.tools.core.values import number

Kind = Literal["BOOLEAN", "BIGINT", "DOUBLE", "DATE", "VARCHAR"]

_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_FORMULA = re.compile(r"\s*[=+\-@]")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARS = 1_048_575, 16_384, 32_767
# Excel keeps 15 digits, and has no days before 1900.
_EXACT_IN_EXCEL, _FIRST_DAY_IN_EXCEL = 10**15, "1900-03-01"


class ExportError(DagrepError):
    """The result cannot be written in that format."""


def delimited(result: Result, separator: str = ",", *, guarded: bool = True) -> Iterator[str]:
    """Its lines. Text is always quoted, so that it differs from a number, and "" from a null.

    A spreadsheet runs quoted text too, so `guarded` puts an apostrophe before what it would run.
    """

    def cell(value: Any) -> str:
        text = value_text(value)
        if value is None or isinstance(value, int | float):
            return text
        guard = "'" * (guarded and looks_like_a_formula(text))
        return '"' + guard + text.replace('"', '""') + '"'

    yield separator.join(map(cell, result.columns)) + "\r\n"
    for row in result.rows:
        # Readers skip an empty line.
        yield (separator.join(cell(row.get(name)) for name in result.columns) or '""') + "\r\n"


def looks_like_a_formula(value: Any) -> bool:
    return isinstance(value, str) and bool(_FORMULA.match(value)) and number(value) is None


def _delimited(separator: str, result: Result) -> bytes:
    return _encoded("".join(delimited(result, separator)))


def _json(result: Result) -> bytes:
    rows = ({name: _finite(row.get(name)) for name in result.columns} for row in result.rows)
    return _encoded("[\n" + ",\n".join(map(value_text, rows)) + "\n]\n")


def _xlsx(result: Result) -> bytes:
    from xlsxwriter import Workbook

    if len(result.rows) > _SHEET_ROWS or len(result.columns) > _SHEET_COLUMNS:
        raise ExportError(
            f"A sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns. Use CSV or Parquet."
        )
    file = BytesIO()
    with Workbook(file, {"constant_memory": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        day = book.add_format({"num_format": "yyyy-mm-dd"})
        kinds = [_kind(result.column(name)) for name in result.columns]
        sheet.freeze_panes(1, 0)
        for x, name in enumerate(result.columns):
            shown = (name, *(value_text(row.get(name)) for row in result.rows[:100]))
            sheet.set_column(x, x, min(max(map(len, shown)) + 2, 60))
            _write_text(sheet, 0, x, name, bold)
        for y, row in enumerate(result.rows, 1):
            for x, value in enumerate(map(row.get, result.columns)):
                if value is None:
                    continue
                if isinstance(value, bool):
                    sheet.write_boolean(y, x, value)
                elif _is_exact_in_excel(value):
                    sheet.write_number(y, x, value)
                elif kinds[x] == "DATE" and value >= _FIRST_DAY_IN_EXCEL:
                    sheet.write_datetime(y, x, date.fromisoformat(value), day)
                else:
                    _write_text(sheet, y, x, value_text(value))
    return file.getvalue()


def _write_text(sheet: Any, y: int, x: int, text: str, *style: Any) -> None:
    if len(text) > _CELL_CHARS:
        raise ExportError(
            f"Row {y:,} has a text of {len(text):,} characters, and a sheet's cell holds "
            f"{_CELL_CHARS:,}. Use CSV, JSON or Parquet."
        )
    text = _encoded(text).decode()
    if text.startswith("<r>") and text.endswith("</r>"):  # the library takes that for its own XML
        sheet.write_rich_string(y, x, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(y, x, text, *style)


def _is_exact_in_excel(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int) and abs(value) < _EXACT_IN_EXCEL


def _parquet(result: Result) -> bytes:
    import duckdb

    if not result.columns:
        raise ExportError("The result has no columns, and a Parquet file needs one.")
    kinds = {name: _kind(result.column(name)) for name in result.columns}
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        rows, table = os.path.join(folder, "rows.jsonl"), os.path.join(folder, "table.parquet")
        with open(rows, "wb") as file:
            for row in result.rows:
                values = (_as(kind, row.get(name)) for name, kind in kinds.items())
                file.write(_encoded(json.dumps(dict(enumerate(values)), ensure_ascii=False) + "\n"))
        columns = {str(number): kind for number, kind in enumerate(kinds.values())}
        named = (duckdb.ColumnExpression(str(n)).alias(name) for n, name in enumerate(kinds))
        read = connection.read_json(
            rows, columns=dict(columns), format="newline_delimited", maximum_object_size=1 << 28
        )
        read.select(*named).write_parquet(table)
        return Path(table).read_bytes()


def _as(kind: Kind, value: Any) -> Any:
    return value_text(value) if kind == "VARCHAR" and value is not None else value


def _kind(values: list[Any]) -> Kind:
    """The one type that holds all of a column exactly."""
    filled = [value for value in values if value is not None]
    types = set(map(type, filled))
    largest = max((abs(value) for value in filled if type(value) is int), default=0)
    if types == {bool}:
        return "BOOLEAN"
    if types == {int} and largest < 2**63:
        return "BIGINT"
    if types in ({float}, {int, float}) and largest <= 2**53:
        return "DOUBLE"
    return "DATE" if types == {str} and all(map(_is_date, filled)) else "VARCHAR"


def _is_date(text: str) -> bool:
    try:
        return bool(_DATE.fullmatch(text) and date.fromisoformat(text))
    except ValueError:
        return False


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


# By the extension of the file.
WRITERS: dict[str, Callable[[Result], bytes]] = {
    "csv": partial(_delimited, ","),
    "tsv": partial(_delimited, "\t"),
    "xlsx": _xlsx,
    "json": _json,
    "parquet": _parquet,
}
