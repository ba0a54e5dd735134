"""Lines of a table's file as rows of cells, for the viewer. Cells are as saved, not as typed."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from dagrep.tools.call.call import Call
from dagrep.tools.core.origin import Origin
from dagrep.tools.core.result import value_text
from dagrep.tools.formats.delimited import cells_by_line
from dagrep.tools.formats.registry import CSV, WORKBOOK
from dagrep.tools.formats.text import TextFile
from dagrep.tools.tables.describe import describe
from dagrep.tools.tables.query import Prepared
from dagrep.tools.tables.request import SqlRequest, head_of
from dagrep.tools.tables.sql import TableArguments

Json = dict[str, Any]

_HEADER_ROWS = 3
# How far a quoted cell with line breaks is followed, before and after the lines asked for.
_LINES_BEFORE, _LINES_AFTER = 200_000, 200


def of_lines(call: Call, file: TextFile, wanted: range) -> Json | None:
    """The rows that start on those lines, and each header with the line `from` which it holds."""
    if file.format not in (CSV, WORKBOOK):
        return None
    sheets = [line for line, _ in file.sections] or [1]
    headers: dict[int, range | None] = dict.fromkeys(sheets)
    for table in sorted(describe(call, file.path), key=lambda each: each.first_line):
        if table.first_line and table.lines:
            sheet = sheets[bisect_right(sheets, table.first_line) - 1]
            start = sheet if headers[sheet] is None else table.first_line
            headers[start] = range(table.first_line, table.lines[0])[:_HEADER_ROWS]
    starts = sorted(headers)
    earliest = max(0, bisect_right(starts, wanted.start) - 1)
    shown = []
    for start in starts[earliest : bisect_right(starts, wanted[-1])]:
        lines = range(start, start + 1) if (known := headers[start]) is None else known
        shown.append({"from": start, "rows": [*_rows(file, lines)]})
    return {"headers": shown, "rows": [*_rows(file, wanted)]}


def of_records(call: Call, path: str, table: str | None, wanted: range) -> tuple[Json, bool]:
    """For a database, whose rows are counted since it has no lines. Also whether more follow."""
    with SqlRequest(call) as request:
        request.add_files(TableArguments.model_validate({"path": path}).path, sheet=table)
        window = f"LIMIT {len(wanted) + 1} OFFSET {wanted.start - 1}"
        result = request.run(Prepared(f"FROM _file_0 AS t {window}"), {})
    rows = [
        _row(number, number, ["" if value is None else value_text(value) for value in row.values()])
        for number, row in zip(wanted, result.rows, strict=False)
    ]
    header = {"from": 1, "rows": [_row(0, 0, [*result.columns])]}
    return {"headers": [header], "rows": rows}, len(result.rows) > len(wanted)


def _rows(file: TextFile, wanted: range) -> Iterator[Json]:
    if not wanted:
        return
    if file.format is WORKBOOK:
        for line, text in file.lines(wanted[0], wanted[-1]):
            [(_, number, _)] = Origin(file.path, line, line).anchored(file.anchors).in_sheets()
            yield _row(line, line, text.split("\t")) | {"number": number}
        return
    line = max(1, wanted.start - _LINES_BEFORE)
    text = "".join(f"{text}\n" for _, text in file.lines(line, wanted[-1] + _LINES_AFTER))
    for count, cells in cells_by_line(head_of(file), text.encode()):
        if line in wanted:
            yield _row(line, line + count - 1, cells)
        line += count


def _row(first: int, last: int, cells: list[str]) -> Json:
    return {"first": first, "last": last, "cells": cells}
