"""What runs in the child process. Each function yields JSON objects: `error` ends the call."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from functools import cache
from typing import Any

import duckdb
import orjson

from dagrep.tools.core.errors import ToolError, unknown
from dagrep.tools.core.humanize import first_few
from dagrep.tools.core.note import Note, gap
from dagrep.tools.formats.records import Cells, DataFile, from_columns
from dagrep.tools.tables.columns import identifier
from dagrep.tools.tables.query import Prepared, Reference
from dagrep.tools.tables.session import MAX_MEMORY_GB, NO_COLUMN, SqlSession, View, Wanted
from dagrep.tools.tables.statement import Statement, Syntax

_MAX_ERROR_CHARS = 500
_MAX_NOTES = 12
_SAMPLED = 16  # columns in a preview: the values of more would not be shown
# Guesses that often explain why a column is missing, or would not add up.
_CAUSES = ("stays_text", "preamble", "no_header", "one_table")
_UNKNOWN_COLUMN = re.compile(
    r'(?:Referenced column|a column named|Column) "(.*?)"(?: not|$| does| ref)'
)


def prepare(data: bytes, references: list[dict[str, Any]]) -> Iterator[bytes]:
    statement = Statement(_syntax(), [Reference(**reference) for reference in references])
    try:
        yield orjson.dumps(asdict(statement.prepare(data.decode())))
    except (ToolError, duckdb.Error, RecursionError) as error:
        yield orjson.dumps({"error": _short(error, {})})


def run(
    data: bytes,
    prepared: dict[str, Any],
    files: list[dict[str, Any]],
    tables: list[dict[str, Any]],
    parameters: dict[str, Any],
    limit: int,
) -> Iterator[bytes]:
    """`data` is the content of each file, and then of each table."""
    query = Prepared(**prepared)
    names = None if query.names is None else set(query.names)
    views: dict[str, View] = {}
    with closing(SqlSession()) as session:
        loader = _Loader(session, data, lambda name: names is None or name.lower() in names)
        try:
            for index, group in enumerate(files):
                views[group["label"]] = view = loader.group(group["files"], group["labelled"])
                session.connection.execute(f"CREATE VIEW _file_{index} AS FROM {view.name}")
            for table in tables:
                views[table["label"]] = view = loader.table(table["size"])
                session.connection.execute(f"CREATE VIEW _rows_{table['id']} AS FROM {view.name}")
            session.seal()
            columns, batches = session.select(query.sql, parameters, limit)
            columns = [] if columns == [NO_COLUMN] else columns
            yield orjson.dumps({"columns": columns, "notes": loader.notes()})
            for batch in batches:
                yield orjson.dumps({"rows": batch})
        except (ToolError, duckdb.Error) as error:
            causes = [note.text for note in loader.notes() if note.code in _CAUSES][:2]
            yield orjson.dumps({"error": " ".join([_short(error, views), *causes])})


def preview(data: bytes, file: dict[str, Any]) -> Iterator[bytes]:
    with closing(SqlSession()) as session:
        places: dict[str, int] = {}
        view = session.add_file(
            DataFile(**file), data, lambda name: places.setdefault(name, len(places)) < _SAMPLED
        )
        _, batches = session.select(f"FROM {view.name}", {}, 2)
        rows = [row for batch in batches for row in batch]
        yield orjson.dumps({"columns": view.columns, "rows": rows, "sheets": view.sheets})


class _Loader:
    def __init__(self, session: SqlSession, data: bytes, wanted: Wanted) -> None:
        self._session = session
        self._data = data
        self._offset = 0
        self._wanted = wanted
        self._notes: dict[Note, list[str]] = {}  # each, and the files that it is about

    def group(self, files: list[dict[str, Any]], labelled: bool) -> View:
        """One bad file among several costs a note. If all are bad, the call fails."""
        views, failures = [], []
        for file in (DataFile(**each) for each in files):
            try:
                view = self._session.add_file(file, self._take(file.size), self._wanted)
            except (ToolError, duckdb.Error) as error:
                failures.append(f"{file.path!r} cannot be read as data: {_short(error, {})}")
                continue
            views.append((file.path, view))
            for note in view.notes:
                self._notes.setdefault(note, []).append(file.path)
        if failures and not views:
            raise ToolError(failures[0])
        self._notes = {gap("skipped", f"Skipped: {each}"): [] for each in failures} | self._notes
        if not labelled:
            return views[0][1]
        stacked = self._session.stack(views)
        self._notes |= {note: [] for note in stacked.notes}
        return stacked

    def table(self, size: int) -> View:
        columns = orjson.loads(self._take(size))
        records = from_columns(columns, list(columns.values()), Cells.EXACT)
        return self._session.add(records, self._wanted)

    def notes(self) -> list[Note]:
        notes = [
            note.worded(f"{first_few(paths, 1)}: {note.text}") if paths else note
            for note, paths in self._notes.items()
        ]
        if more := notes[_MAX_NOTES:]:
            worst = max(more, key=lambda note: (note.is_gap, note.is_doubt))
            notes[_MAX_NOTES:] = [worst.worded(f"There are {len(more):,} more such notes.")]
        return notes

    def _take(self, size: int) -> bytes:
        self._offset += size
        return self._data[self._offset - size : self._offset]


@cache
def _syntax() -> Syntax:
    session = SqlSession()
    session.seal()
    return Syntax(session.connection)


def _short(error: Exception, views: dict[str, View]) -> str:
    """DuckDB's message without its echo of the query, which is not the one that was written."""
    if isinstance(error, duckdb.OutOfMemoryException):
        return f"it needs more than {MAX_MEMORY_GB} GB of memory; use fewer rows or columns"
    if isinstance(error, RecursionError):
        return "the query is nested too deeply"
    message = re.split(r"\n\s*(?:LINE \d+:|Candidate functions:)", str(error))[0]
    message = re.sub(r"^[\w ]+ Error: ", "", message)
    if "extension" in message and "INSTALL" in message:
        message = f"{message.partition(', but')[0]}, and extensions are not available"
    columns = [name for view in views.values() for name in view.columns]
    found = _UNKNOWN_COLUMN.search(message.partition("\n")[0])
    if found and views:
        listed = "; ".join(
            f"{label} has {', '.join(map(_spelled, view.columns[:30])) or 'none'}"
            for label, view in views.items()
        )
        known = found[1].lower() in map(str.lower, columns)
        problem = unknown("column", found[1], columns).partition("; choose")[0]
        message = f"{message.splitlines()[0] if known else problem} ({listed})"
    message = " ".join(message.split())
    return message if len(message) <= _MAX_ERROR_CHARS else f"{message[:_MAX_ERROR_CHARS]}…"


def _spelled(name: str) -> str:
    return name if name.isidentifier() else identifier(name)
