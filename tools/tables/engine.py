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
from dagrep.tools.formats.records import DataFile, Records, tables_of, unique
from dagrep.tools.tables import notations
from dagrep.tools.tables.columns import SURPRISE
from dagrep.tools.tables.execution import Execution
from dagrep.tools.tables.loader import Loader, too_irregular
from dagrep.tools.tables.query import NO_COLUMN, Reference
from dagrep.tools.tables.session import SqlSession, View, connect, scratch_session
from dagrep.tools.tables.statement import Statement
from dagrep.tools.tables.tree import Syntax, identifier
from dagrep.tools.tables.usage import Usage, usage_of

_MAX_ERROR_CHARS = 700
# Of a description with values.
_MAX_TABLES, _MAX_TYPED, _FIRST_ROWS, _FEW_VALUES = 24, 60, 5, 12
_SAMPLE_ROWS = 100  # enough to rule most columns out of having few values
_TYPE_NAMES = {"varchar": "text", "boolean": "boolean", "date": "date", "interval": "duration"}
_TYPE_NAMES |= {"decimal": "number", "double": "number", "float": "number"}
# Guesses that often explain why a column is missing, or would not add up.
_CAUSES = ("other_tables", "stays_text", "preamble", "no_header", "one_table")
_UNKNOWN_COLUMN = re.compile(
    r'(?:Referenced column|a column named|Column|[Aa]lias(?: with name)?) "(.*?)"'
    r"(?: not|$| does| ref| exists)"
)


def prepare(data: bytes, references: list[dict[str, Any]]) -> Iterator[bytes]:
    statement = Statement(_syntax(), [Reference(**reference) for reference in references])
    try:
        yield orjson.dumps(asdict(statement.prepare(data.decode())))
    except (ToolError, duckdb.Error, RecursionError) as error:
        yield orjson.dumps({"error": _short(error, {})})


def run(
    data: bytes,
    sql: str,
    files: list[dict[str, Any]],
    tables: list[dict[str, Any]],
    parameters: dict[str, Any],
    limit: int,
    max_mb: int,
) -> Iterator[bytes]:
    """`data` is the content of each file, and then of each table."""
    for is_wary in (False, True):
        tree = _syntax().parse(sql)
        labelled: dict[str, View] = {}
        with closing(SqlSession(connect(max_mb), usage_of(tree))) as session:
            loader = Loader(session, data, is_wary=is_wary)
            try:
                views = {}
                for index, group in enumerate(files):
                    view = loader.group(group["files"], group["labelled"])
                    views[f"_file_{index}"] = labelled[group["label"]] = view
                for table in tables:
                    view = loader.table(table["id"], table["size"], table["hidden"])
                    views[f"_rows_{table['id']}"] = labelled[table["label"]] = view
                _seal(session, views)
                answers = _answers(
                    Execution(session, _syntax(), tree, views, parameters), loader, limit
                )
                # A large file may yet surprise, and rows that were sent cannot be taken back.
                yield from map(orjson.dumps, [*answers] if loader.large else answers)
            except (ToolError, duckdb.Error) as error:
                if SURPRISE in str(error) and not is_wary:
                    continue
                message = _short(error, labelled)
                if loader.large and re.search("CSV Error|CSV Parser", message):
                    message = too_irregular(loader.large[0], "a row is irregular, or not in UTF-8")
                causes = [note.text for note in loader.notes() if note.code in _CAUSES]
                causes.sort(key=lambda text: "stays text" not in text)
                yield orjson.dumps({"error": " ".join([message, *causes[:2]])})
            return


def _seal(session: SqlSession, views: dict[str, View]) -> None:
    for name, view in views.items():
        session.publish(view, name)
    if "number" in session.usage.functions:
        marks = {piece.records.habits.decimal for view in views.values() for piece in view.pieces}
        session.connection.execute(notations.number_macro("," if marks == {","} else "."))
    session.seal()


def _answers(execution: Execution, loader: Loader, limit: int) -> Iterator[dict[str, Any]]:
    columns = [] if execution.columns == [NO_COLUMN] else unique(execution.columns)
    yield {"columns": columns, "notes": loader.notes()}
    for rows, origins in execution.batches(limit):
        yield {"rows": rows, "origins": origins}
    basis, chosen = [*map(tuple, execution.basis())], [*execution.chosen()]
    yield {"notes": [*execution.doubts()], "basis": basis, "chosen": chosen}


def describe(data: bytes, file: dict[str, Any], has_values: bool) -> Iterator[bytes]:
    asked = DataFile(**file)
    try:
        tables = [each for each in tables_of(asked, data) if each.names or each.parquet]
        for records in tables[: _MAX_TABLES if has_values else None]:
            found: dict[str, Any] = {
                "types": [],
                "rows": [],
                "lines": [],
                "values": {},
                "notes": [],
            }
            if has_values or records.parquet:
                found = _values(asked, records, has_values)
            first, last = records.extent
            found |= {"name": records.name, "title": records.title, "part": records.part}
            found["anchors"] = records.anchors
            found |= {"first_line": first, "last_line": last, "columns": records.names}
            is_counted = not asked.is_start and (records.count or not records.is_summary)
            yield orjson.dumps(found | {"count": records.count if is_counted else None})
    except (ToolError, duckdb.Error) as error:
        yield orjson.dumps({"error": _short(error, {})})


def _values(file: DataFile, records: Records, has_values: bool) -> dict[str, Any]:
    usage = Usage(
        {name.lower() for name in records.names[:_MAX_TYPED]}, has_values and not records.names
    )
    with scratch_session(usage) as session:
        loader = Loader(session, b"")
        session.publish(loader.one(file, records), "t")
        kinds = [kind for _, kind in session.describe("FROM t", {})]
        names, batches = session.select("FROM t", {}, _SAMPLE_ROWS)
        sample = [row for batch in batches for row in batch]
        rows = sample[:_FIRST_ROWS]
        texts = [name for name, kind in zip(names, kinds, strict=True) if kind == "varchar"]
        if (loaded := len(sample)) == _SAMPLE_ROWS:
            [(loaded,)] = session.connection.execute("SELECT count(*) FROM t").fetchall()
        values, is_whole = {}, not file.is_start and 0 < loaded == records.count
        for name in texts[:_MAX_TYPED] if is_whole else ():
            at, column = names.index(name), identifier(name)
            found = {row[at] for row in sample} - {None}
            if len(found) <= _FEW_VALUES and loaded > len(sample):
                few = f"SELECT DISTINCT {column} FROM t WHERE {column} NOT NULL"
                few += f" LIMIT {_FEW_VALUES + 1}"
                found = {value for (value,) in session.connection.execute(few).fetchall()}
            if len(found) <= _FEW_VALUES:
                values[name] = sorted(found)
        types = [
            _TYPE_NAMES.get(kind)
            or ("time" if "time" in kind else "integer" if "int" in kind else "text")
            for kind in kinds
        ]
        # Columns beyond those that were typed.
        rest = len(records.names) - len(types)
        types, rows = types + ["text"] * rest, [[*row, *[None] * rest] for row in rows]
        lines = [*records.lines[:_FIRST_ROWS]]
        return {
            "types": types,
            "rows": rows,
            "lines": lines,
            "values": values,
            "notes": loader.notes(),
        }


@cache
def _syntax() -> Syntax:
    session = SqlSession(connect(most_threads=1))
    session.seal()
    return Syntax(session.connection)


def _short(error: Exception, views: dict[str, View]) -> str:
    """DuckDB's message without its echo of the query, which is not the one that was written."""
    if isinstance(error, duckdb.OutOfMemoryException):
        return "it needs more memory than DAGREP_MAX_SQL_MB allows; use fewer rows or columns"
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
