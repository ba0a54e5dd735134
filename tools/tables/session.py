"""An in-memory DuckDB: files and earlier results go in as typed views, and then it is sealed."""

import json
import math
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import duckdb
import orjson

from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import Note, info
from dagrep.tools.formats.records import Cells, DataFile, Records, records_of, unique
from dagrep.tools.process.landlock import in_memory_file
from dagrep.tools.tables.columns import Column, identifier, literal

MAX_MEMORY_GB = 2
MAX_COLUMNS = 2_000
NO_COLUMN = "_none"  # SQL has no table without columns
_BATCH_ROWS = 2_048
_LINE_BYTES = 1 << 24
_SPACES = literal(" \t\n\u00a0")
_INTEGERS = ("tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger")

# Whether a query may use the column of this name. The others are neither kept nor typed.
Wanted = Callable[[str], bool]


@dataclass
class View:
    name: str
    columns: list[str]  # all of the file's, wanted or not
    notes: list[Note] = field(default_factory=list)
    sheets: list[str] = field(default_factory=list)


class SqlSession:
    def __init__(self) -> None:
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "temp_directory": "",
                "memory_limit": f"{MAX_MEMORY_GB}GB",
                "threads": min(os.cpu_count() or 1, 8),
            }
        )
        self.connection.execute("SET enable_progress_bar = false")
        self._numbers = count()

    def close(self) -> None:
        self.connection.close()

    def seal(self) -> None:
        """From here on it can reach no file, and nothing can change that."""
        self.connection.execute("SET enable_external_access = false; SET lock_configuration = true")

    def add_file(self, file: DataFile, data: bytes, wanted: Wanted) -> View:
        records = records_of(file, data)
        if records.parquet is not None:
            return self._add_parquet(records.parquet, wanted, file.is_start)
        return self.add(records, wanted, file.as_text)

    def add(self, records: Records, wanted: Wanted, as_text: bool = False) -> View:
        if len(records.names) > MAX_COLUMNS:
            raise ToolError(f"it has {len(records.names):,} columns; at most {MAX_COLUMNS:,} fit")
        table = self._name()
        self._load(table, records, wanted)
        chosen, notes = [], []
        for position, name in enumerate(records.names):
            if wanted(name):
                cells, mark = records.cells[position], records.decimal
                column = Column(self.connection, table, f"c{position}", name, cells, mark)
                chosen.append(f"{f'c{position}' if as_text else column.typed()} {identifier(name)}")
                notes += records.column_notes.get(position, []) + column.notes
        view = self._view(f"SELECT {', '.join(chosen) or f'NULL {NO_COLUMN}'} FROM {table}")
        return View(view, records.names, records.notes + notes, records.sheets)

    def stack(self, views: Sequence[tuple[str, View]]) -> View:
        """Several files as one table, with a column that says which file a row is from."""
        columns = list({n.lower(): n for _, view in views for n in view.columns}.values())
        label = "source_path" if "path" in map(str.lower, columns) else "path"
        types = [self._types(view) for _, view in views if view.columns]
        families: dict[str, set[str]] = {}
        for name, kind in (item for entry in types for item in entry.items()):
            families.setdefault(name.lower(), set()).add(_family(kind))
        mixed = {name for name, found in families.items() if len(found - {"null"}) > 1}
        selects = [f"SELECT '' AS {label} WHERE false"]
        for (path, view), own in zip((v for v in views if v[1].columns), types, strict=True):
            fields = [
                f"CAST({identifier(name)} AS VARCHAR) {identifier(name)}"
                if name.lower() in mixed
                else identifier(name)
                for name in own
                if name != NO_COLUMN
            ]
            selects.append(f"SELECT {literal(path)} {label}, {', '.join(fields)} FROM {view.name}")
        while len(selects) > 1:  # as a balanced tree, since DuckDB limits the depth
            pairs = (selects[index : index + 2] for index in range(0, len(selects), 2))
            selects = [" UNION ALL BY NAME ".join(f"({s})" for s in pair) for pair in pairs]
        texts = (f"Column {name!r} is text, since its type differs by file." for name in mixed)
        notes = [info("types_differ", text) for text in sorted(texts)]
        return View(self._view(selects[0]), [label, *columns], notes)

    def select(
        self, sql: str, parameters: dict[str, Any], limit: int
    ) -> tuple[list[str], Iterator[list[Sequence[Any]]]]:
        """The names of the columns, and batches of rows of JSON scalars."""
        self.connection.execute(f"SELECT * FROM ({sql}) LIMIT 0", parameters)
        described = [(entry[0], entry[1].id) for entry in self.connection.description]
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

    def _load(self, table: str, records: Records, wanted: Wanted) -> None:
        if records.csv and records.names:
            body, separator = records.csv
            if self._load_csv(table, body, separator, records, wanted):
                return None
            padded = records.padded_csv()
            if padded and self._load_csv(table, padded, separator, records, wanted):
                return None
        with _as_file(map(_line, records.rows())) as path:
            fields = [f"r[{position + 1}] c{position}" for position in range(len(records.names))]
            lines = (
                f"read_json({literal(path)}, format='newline_delimited', records=false, "
                f"columns={{'r': 'VARCHAR[]'}}, maximum_object_size={_LINE_BYTES})"
            )
            rows = f"(SELECT {', '.join(fields) or 'NULL'} FROM {lines})"
            return self._create(table, rows, records, wanted)

    def _load_csv(
        self, table: str, body: bytes | memoryview, separator: str, records: Records, wanted: Wanted
    ) -> bool:
        """False if any row is irregular."""
        types = {f"c{position}": "VARCHAR" for position in range(len(records.names))}
        with suppress(duckdb.InvalidInputException), _as_file([body]) as path:
            rows = (
                f"read_csv({literal(path)}, columns={types}, sep={literal(separator)}, "
                "header=false, auto_detect=false, quote='\"', escape='\"', strict_mode=true)"
            )
            self._create(table, rows, records, wanted)
            return True
        return False

    def _create(self, table: str, rows: str, records: Records, wanted: Wanted) -> None:
        values = [
            _trimmed(f"c{position}") if cells is Cells.WRITTEN else f"c{position}"
            for position, cells in enumerate(records.cells)
        ]
        kept = [f"{values[i]} c{i}" for i, name in enumerate(records.names) if wanted(name)]
        cells = ", ".join(f"c{position}" for position in range(len(values)))
        any_cell = f"trim(concat({cells}), {_SPACES}) <> ''"
        filled = (
            f"WHERE CASE WHEN c0 >= '!' THEN true ELSE {any_cell} END" if records.has_gaps else ""
        )
        self.connection.execute(
            f"CREATE TABLE {table} AS SELECT {', '.join(kept) or 'true'} FROM {rows} {filled}"
        )

    def _add_parquet(self, data: bytes, wanted: Wanted, is_start: bool) -> View:
        table = self._name()
        with _as_file([data]) as path:
            rows = f"read_parquet({literal(path)})"
            try:
                names = self.connection.sql(f"FROM {rows}").columns
                kept = ", ".join(map(identifier, filter(wanted, names))) or f"NULL {NO_COLUMN}"
                limit = "LIMIT 2" if is_start else ""
                self.connection.execute(
                    f"CREATE TABLE {table} AS SELECT {kept} FROM {rows} {limit}"
                )
            except duckdb.OutOfMemoryException:
                raise
            except duckdb.Error as error:
                raise ToolError("it is a damaged or encrypted Parquet file") from error
        return View(table, names)

    def _types(self, view: View) -> dict[str, str]:
        relation = self.connection.sql(f"FROM {view.name}")
        pairs = zip(relation.columns, relation.types, strict=True)
        counts = self.connection.execute(f"SELECT count(COLUMNS(*)) FROM {view.name}").fetchall()[0]
        return {n: kind.id if has else "null" for (n, kind), has in zip(pairs, counts, strict=True)}

    def _view(self, select: str) -> str:
        name = self._name()
        self.connection.execute(f"CREATE VIEW {name} AS {select}")
        return name

    def _name(self) -> str:
        return f"_dagrep_{next(self._numbers)}"


def _trimmed(cell: str) -> str:
    # trim() is slow, and few cells need it.
    ends = (f"{end}({cell}, '{space}')" for end in ("prefix", "suffix") for space in " \t\n\u00a0")
    trimmed = f"nullif(trim({cell}, {_SPACES}), '')"
    return f"CASE WHEN {' OR '.join(ends)} THEN {trimmed} WHEN {cell} <> '' THEN {cell} END"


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


def _line(row: Sequence[Any]) -> bytes:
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
