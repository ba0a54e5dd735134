"""An in-memory DuckDB: tables go in as typed views, and then it is sealed."""

import json
import math
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any, NamedTuple

import duckdb
import orjson

from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import Note, doubt, info
from dagrep.tools.formats.records import Cells, Records, unique
from dagrep.tools.process.landlock import in_memory_file
from dagrep.tools.tables.columns import Column, trimmed
from dagrep.tools.tables.query import LINE, NO_COLUMN, PATH
from dagrep.tools.tables.tree import identifier, literal
from dagrep.tools.tables.usage import Usage

# Beside its own columns, a view has the number of each row in the session, and may have these.
ROW, SOURCE, SHEET, PLACE = (f"_dagrep_{name}" for name in ("row", "source", "sheet", "place"))
_BATCH_ROWS = 2_048
_LINE_BYTES = 1 << 24
_LINES_IN_A_LIST = 1 << 16
_INTEGERS = ("tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger")

_spare: list[duckdb.DuckDBPyConnection] = []


class Piece(NamedTuple):
    """One table of one file, or an earlier result."""

    source: str | int
    records: Records
    start: int | None = None  # the number of its first row; None if it is read as the query runs


@dataclass
class View:
    name: str
    columns: list[str]  # all of its own, wanted or not
    pieces: list[Piece]
    # By the name of the column that they follow.
    notes: dict[str, list[Note]] = field(default_factory=dict)
    hidden: list[str] = field(default_factory=list)  # columns that * leaves out
    is_nearly_typed: bool = False  # a column stayed text for a few of its values


def connect(max_mb: int = 2_000, most_threads: int = 8) -> duckdb.DuckDBPyConnection:
    """To a new database."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "enable_external_file_cache": False,  # one path stands for one file after another
            "temp_directory": "",
            "memory_limit": f"{max_mb}MB",
            "threads": min(os.cpu_count() or 1, most_threads),
        }
    )
    connection.execute("SET enable_progress_bar = false")
    return connection


@contextmanager
def scratch_session(usage: Usage) -> Iterator["SqlSession"]:
    """For a small table and dagrep's own queries. A database is slow to start, so it is reused."""
    # It is put back only if all went well, since an error may leave it unusable.
    connection = _spare.pop() if _spare else connect(most_threads=1)
    connection.execute("CREATE SCHEMA scratch; USE scratch")
    yield SqlSession(connection, usage)
    connection.execute("USE main; DROP SCHEMA scratch CASCADE")
    _spare.append(connection)


class SqlSession:
    def __init__(self, connection: duckdb.DuckDBPyConnection, usage: Usage | None = None) -> None:
        self.connection = connection
        self.usage = usage or Usage()
        self._numbers = count()
        self._rows = 0
        self._large: list[str] = []

    def close(self) -> None:
        self.connection.close()

    def seal(self) -> None:
        """From here on it can reach no file but the large ones, and nothing can change that."""
        if self._large:
            self.connection.execute(f"SET allowed_paths = {self._large}")
        self.connection.execute("SET enable_external_access = false; SET lock_configuration = true")

    def add(self, pieces: Sequence[Piece], *, as_text: bool = False) -> View:
        """Tables of one shape, which are loaded and typed as one."""
        if pieces[0].records.parquet is not None:
            with _as_file([pieces[0].records.parquet]) as path:
                return self._add_parquet(pieces[0], path, is_large=False)
        table, placed = self._name(), []
        records = self._load(table, [piece.records for piece in pieces])
        first = self._rows
        for piece in pieces:
            placed.append(piece._replace(start=self._rows))
            self._rows += piece.records.count
        view = View(self._name(), records.names, placed)
        fields = []
        for at in self._wanted(records):
            column = self._column(table, f"c{at}", records, at)
            fields.append(_item(view, column, at, f"c{at}" if as_text else column.typed()))
        fields += [f"{table}.rowid + {first} {ROW}"]
        places = self._places(pieces)
        fields += [SOURCE, SHEET, PLACE] if places else self._constants(pieces[0], "NULL")
        self._view(view, f"SELECT {', '.join(fields)} FROM {table} {places}")
        return view

    def add_large(self, piece: Piece, descriptor: int, *, as_text: bool, is_wary: bool) -> View:
        """`piece` is the file's two ends. Unless wary, its types are those of that sample."""
        self._large.append(path := f"/proc/self/fd/{descriptor}")
        records = piece.records
        if records.parquet is not None:
            return self._add_parquet(piece, path, is_large=True)
        sample, whole = self._name(), self._name()
        self._load(sample, [records])
        above = records.lines[0] - 1
        rows = _csv(path, records, (records.csv() or (b"", ","))[1], above)
        cells = (f"c{at}, {trimmed(f'c{at}')} t{at}" for at in self._wanted(records))
        self.connection.execute(
            f"CREATE VIEW {whole} AS SELECT {', '.join(cells) or 1} FROM {rows}"
        )
        view, fields = View(self._name(), records.names, [piece]), []
        for at in self._wanted(records):
            column = self._column(sample, f"c{at}", records, at, is_sample=True)
            typed = "" if is_wary or as_text else column.typed()
            if column.is_open or not typed:
                column = self._column(whole, f"t{at}", records, at)
                typed = f"t{at}" if as_text else column.typed()
            fields.append(_item(view, column, at, typed))
        line = f"row_number() OVER () + {above}" if LINE in self.usage.names else "NULL"
        fields += [f"NULL {ROW}", *self._constants(piece, line)]
        self._view(view, f"SELECT {', '.join(fields)} FROM {whole}")
        return view

    def stack(self, views: Sequence[View], labels: Sequence[str]) -> View:
        """As one table, with the columns `path` and `sheet` if they are among the labels."""
        columns = list({n.lower(): n for view in views for n in view.columns}.values())
        taken = {name.lower() for name in columns}
        added = {
            f"source_{label}" if label in taken else label: {"path": SOURCE, "sheet": SHEET}[label]
            for label in labels
        }
        named = {PATH: SOURCE, LINE: PLACE}
        hidden = {n: own for n, own in named.items() if n in self.usage.names and n not in taken}
        stacked = View(self._name(), [*added, *columns], [p for v in views for p in v.pieces])
        stacked.hidden = [*hidden]
        views = [view for view in views if view.columns] or views[:1]
        types = [self._types(view, len(views) > 1) for view in views]
        families: dict[str, set[str]] = {}
        for name, kind in (item for entry in types for item in entry.items()):
            families.setdefault(name.lower(), set()).add(_family(kind))
        mixed = sorted(name for name, found in families.items() if len(found - {"null"}) > 1)
        for name in mixed:
            level = doubt if name in self.usage.ranked else info
            stacked.notes[name] = [level("types_differ", "is text, since its type differs by file")]
        selects = []
        for view, own in zip(views, types, strict=True):
            fields = [f"{source} {label}" for label, source in added.items()]
            fields += [
                f"CAST({identifier(name)} AS VARCHAR) {identifier(name)}"
                if name.lower() in mixed
                else identifier(name)
                for name in own
            ]
            fields = fields or [f"NULL {NO_COLUMN}"]
            fields += [ROW, *(f"{source} {name}" for name, source in hidden.items())]
            selects.append(f"SELECT {', '.join(fields)} FROM {view.name}")
        if not views:
            nulls = ", ".join(f"NULL {name}" for name in [*(added or [NO_COLUMN]), ROW, *hidden])
            selects = [f"SELECT {nulls} WHERE false"]
        while len(selects) > 1:  # as a balanced tree, since DuckDB limits the depth
            pairs = (selects[index : index + 2] for index in range(0, len(selects), 2))
            selects = [" UNION ALL BY NAME ".join(f"({s})" for s in pair) for pair in pairs]
        self._view(stacked, selects[0])
        return stacked

    def publish(self, view: View, name: str) -> None:
        """Give it the name by which the query knows it, and only its own columns there."""
        hidden = ", ".join([ROW, *view.hidden])
        self.connection.execute(
            f"CREATE VIEW {name} AS SELECT * EXCLUDE ({hidden}) FROM {view.name}"
        )

    def describe(self, sql: str, parameters: dict[str, Any]) -> list[tuple[str, str]]:
        """The name and type of each column of a query, which is not run."""
        self.connection.execute(f"SELECT * FROM ({sql}) LIMIT 0", parameters)
        return [(entry[0], entry[1].id) for entry in self.connection.description]

    def select(
        self, sql: str, parameters: dict[str, Any], limit: int
    ) -> tuple[list[str], Iterator[list[Sequence[Any]]]]:
        """The names of the columns, and batches of rows of JSON scalars."""
        described = self.describe(sql, parameters)
        fields = [f"c{position}" for position in range(len(described))]
        scalars = [_scalar(name, kind) for name, (_, kind) in zip(fields, described, strict=True)]
        self.connection.execute(
            f"SELECT {', '.join(scalars)} FROM ({sql}) AS _({', '.join(fields)}) LIMIT {limit}",
            parameters,
        )
        batches = iter(lambda: self.connection.fetchmany(_BATCH_ROWS), [])
        is_wide = any(kind.endswith("hugeint") for _, kind in described)
        rows = ([[*map(_narrow, row)] for row in b] if is_wide else b for b in batches)
        return unique(name for name, _ in described), rows  # type: ignore[return-value]

    def _wanted(self, records: Records) -> list[int]:
        return [
            at for at in range(len(records.names)) if self.usage.wants(self._called(records, at))
        ]

    def _called(self, records: Records, position: int) -> str:
        """A query may leave out a name's group and unit, if no other column is then the same."""
        name, shorts = records.names[position], records.short_names
        short = shorts[position].lower() if position < len(shorts) else ""
        if short not in self.usage.names or name.lower() in self.usage.names:
            return name
        is_free = [each.lower() for each in (*shorts, *records.names)].count(short) == 1
        return shorts[position] if is_free else name

    def _column(
        self, table: str, field_name: str, records: Records, at: int, *, is_sample: bool = False
    ) -> Column:
        name, cells, habits = self._called(records, at), records.cells[at], records.habits
        is_ranked = name.lower() in self.usage.ranked
        return Column(self.connection, table, field_name, name, cells, habits, is_ranked, is_sample)

    def _load(self, table: str, group: Sequence[Records]) -> Records:
        """Returns one that has all the names, since a row that is too long adds a column."""
        first = group[0]
        tries = (True,) if any(each.has_short_rows for each in group) else (False, True)
        for is_padded in tries if first.names else ():
            texts = [(each.padded_csv() if is_padded else None) or each.csv() for each in group]
            found = [text for text in texts if text]
            if len(found) < len(group) or len({separator for _, separator in found}) > 1:
                break
            with suppress(duckdb.InvalidInputException), _as_file(t for t, _ in found) as path:
                rows = self._create(table, _csv(path, first, found[0][1]), first)
                if rows == sum(each.count for each in group):
                    return first
        with _as_file(map(_line, chain.from_iterable(each.rows() for each in group))) as path:
            widest = max(group, key=lambda each: len(each.names))
            fields = [f"r[{position + 1}] c{position}" for position in range(len(widest.names))]
            lines = _json(path, {"r": "VARCHAR[]"})
            self._create(table, f"(SELECT {', '.join(fields) or 'NULL'} FROM {lines})", widest)
            return widest

    def _create(self, table: str, rows: str, records: Records) -> int:
        sql = f"CREATE OR REPLACE TABLE {table} AS SELECT {self._kept(records)} FROM {rows}"
        return int(self.connection.execute(sql).fetchall()[0][0])

    def _kept(self, records: Records) -> str:
        kept = (
            f"{trimmed(f'c{at}') if records.cells[at] is Cells.WRITTEN else f'c{at}'} c{at}"
            for at in self._wanted(records)
        )
        return ", ".join(kept) or "true"

    def _places(self, pieces: Sequence[Piece]) -> str:
        """A join that gives each row its source, sheet and line, if the query may want them."""
        has_lines = LINE in self.usage.names
        labels = (PATH, "path", "source_path", "sheet", "source_sheet")
        if not (has_lines or (len(pieces) > 1 and any(map(self.usage.wants, labels)))):
            return ""

        def entries() -> Iterator[bytes]:
            for source, records, _ in pieces:
                lines: Sequence[int | None] = records.lines or [None] * records.count
                for start in range(0, records.count, _LINES_IN_A_LIST):
                    part = [*lines[start : start + _LINES_IN_A_LIST]]
                    yield _line({SOURCE: source, SHEET: _sheet(records), PLACE: part})

        table = self._name()
        with _as_file(entries()) as path:
            lists = _json(path, {SOURCE: "VARCHAR", SHEET: "VARCHAR", PLACE: "BIGINT[]"})
            fields = f"{SOURCE}, {SHEET}, unnest({PLACE}) {PLACE}"
            self.connection.execute(f"CREATE TABLE {table} AS SELECT {fields} FROM {lists}")
        return f"POSITIONAL JOIN {table}"

    def _constants(self, piece: Piece, line: str) -> list[str]:
        source, sheet = literal(str(piece.source)), literal(_sheet(piece.records))
        return [f"{source} {SOURCE}", f"{sheet} {SHEET}", f"{line} {PLACE}"]

    def _add_parquet(self, piece: Piece, path: str, *, is_large: bool) -> View:
        table, records, rows = self._name(), piece.records, f"read_parquet({literal(path)})"
        try:
            records.names = self.connection.sql(f"FROM {rows}").columns
            [(records.count,)] = self.connection.execute(f"SELECT count(*) FROM {rows}").fetchall()
            kept = [*map(identifier, filter(self.usage.wants, records.names))]
            kind = "VIEW" if is_large else "TABLE"
            row = "NULL" if is_large else f"row_number() OVER () + {self._rows - 1}"
            fields = ", ".join([*kept, f"{row} {ROW}", *self._constants(piece, "NULL")])
            self.connection.execute(f"CREATE {kind} {table} AS SELECT {fields} FROM {rows}")
        except duckdb.OutOfMemoryException:
            raise
        except duckdb.Error as error:
            raise ToolError("it is a damaged or encrypted Parquet file") from error
        self._rows += records.count
        start = None if is_large else self._rows - records.count
        return View(table, records.names, [piece._replace(start=start)])

    def _types(self, view: View, tells_null: bool) -> dict[str, str]:
        relation = self.connection.sql(f"FROM {view.name}")
        pairs = zip(relation.columns, relation.types, strict=True)
        types = {
            name: str(kind.id) for name, kind in pairs if name not in (ROW, SOURCE, SHEET, PLACE)
        }
        if tells_null and types and view.pieces[0].start is not None:
            counts = ", ".join(f"count({identifier(name)})" for name in types)
            [found] = self.connection.execute(f"SELECT {counts} FROM {view.name}").fetchall()
            types |= {name: "null" for name, has in zip(types, found, strict=True) if not has}
        return types

    def _view(self, view: View, select: str) -> None:
        self.connection.execute(f"CREATE VIEW {view.name} AS {select}")

    def _name(self) -> str:
        return f"_dagrep_{next(self._numbers)}"


def _item(view: View, column: Column, position: int, sql: str) -> str:
    """The column as an item of the view's SELECT. The view takes over its notes."""
    own = (note for piece in view.pieces for note in piece.records.column_notes.get(position, ()))
    view.notes[column.name] = [*dict.fromkeys(own), *column.notes]
    view.is_nearly_typed |= column.is_nearly_typed
    return f"{sql} {identifier(column.name)}"


def _sheet(records: Records) -> str:
    """Tables that are only numbered go by their titles."""
    name = records.name or "1"
    return (
        name.isdecimal() and not (records.part or "").startswith("sheet ") and records.title
    ) or name


def _csv(path: str, records: Records, separator: str, skipped: int = 0) -> str:
    types = {f"c{position}": "VARCHAR" for position in range(len(records.names))}
    return (
        f"read_csv({literal(path)}, columns={types}, sep={literal(separator)}, skip={skipped}, "
        "header=false, auto_detect=false, quote='\"', escape='\"', strict_mode=true)"
    )


def _json(path: str, types: dict[str, str]) -> str:
    return (
        f"read_json({literal(path)}, format='newline_delimited', columns={types}, "
        f"records={len(types) > 1}, maximum_object_size={_LINE_BYTES})"
    )


def _family(kind: str) -> str:
    if kind in (*_INTEGERS, "decimal", "double", "float"):
        return "number"
    return "date" if kind.startswith("timestamp") else kind


def _scalar(name: str, kind: str) -> str:
    if kind in (*_INTEGERS, "ubigint", "hugeint", "uhugeint", "boolean", "varchar", "double"):
        return name  # orjson writes NaN and infinity as null
    if kind in ("decimal", "float"):
        return f"CAST(CAST({name} AS VARCHAR) AS DOUBLE)"  # the nearest float to what it shows
    if kind in ("list", "array", "struct", "map", "union"):
        return f"CAST(to_json({name}) AS VARCHAR)"
    text = f"CAST({name} AS VARCHAR)"
    return f"regexp_replace({text}, ' ', 'T')" if kind.startswith("timestamp") else text


def _narrow(value: Any) -> Any:
    return float(value) if type(value) is int and abs(value) >= 1 << 63 else value


def _line(row: Iterable[Any]) -> bytes:
    try:
        return orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)
    except orjson.JSONEncodeError:  # a huge integer, or half of a surrogate pair
        cells = [None if type(v) is float and not math.isfinite(v) else v for v in row]
        texts = [str(cell) if type(cell) is int else cell for cell in cells]
        return json.dumps(texts, ensure_ascii=False).encode(errors="replace") + b"\n"


@contextmanager
def _as_file(pieces: Iterable[bytes | memoryview]) -> Iterator[str]:
    """DuckDB reads only files. On Linux this one is in memory, since Landlock allows no other."""
    if sys.platform == "linux":
        with open(in_memory_file(), "wb") as file:
            file.writelines(pieces)
            file.flush()
            yield f"/proc/self/fd/{file.fileno()}"
    else:
        with tempfile.TemporaryDirectory() as folder:
            with open(path := os.path.join(folder, "table"), "wb") as file:
                file.writelines(pieces)
            yield path
