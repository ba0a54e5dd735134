"""This process's side of a query: it reads files through the sandbox and hands them over."""

import os
import re
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from typing import Any
from unicodedata import normalize

import orjson

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.errors import NotFoundError, ToolError
from dagrep.tools.core.humanize import size_text
from dagrep.tools.core.note import UNREADABLE, Note
from dagrep.tools.core.origin import Origin, located, origin_of
from dagrep.tools.core.result import Result
from dagrep.tools.formats import sqlite
from dagrep.tools.formats.delimited import HEAD_BYTES
from dagrep.tools.formats.grid import RANGE
from dagrep.tools.formats.records import DataFile
from dagrep.tools.formats.registry import (
    CSV,
    PARQUET,
    SQLITE,
    Format,
    format_by_tables,
    named_format,
)
from dagrep.tools.formats.text import TextFile
from dagrep.tools.fs import globs
from dagrep.tools.fs.paths import shown
from dagrep.tools.process.cached import About, parsed
from dagrep.tools.process.isolation import ParserError, isolated
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import Target
from dagrep.tools.tables import child
from dagrep.tools.tables.query import LINE, PATH, Prepared

_UNSOUND = re.compile(rb'\{"error"|\{"columns".*"level":"gap"', re.DOTALL)
_NO_RECORDS = "no table, JSON or key: value blocks"
_LARGE_PARQUET = 32 << 20  # it unpacks to many times that
# Files beside a database that is in use, without which it is out of date or half written.
_JOURNALS = ("-wal", "-journal")
_READINGS = 5


class SqlRequest(ExitStack):
    """It keeps the files open that are too large to hand over."""

    def __init__(self, call: Call) -> None:
        super().__init__()
        self.out = Collector(call)
        self._data = bytearray()
        self._descriptors: list[int] = []
        self._files: list[dict[str, Any]] = []
        self._tables: list[dict[str, Any]] = []
        self._results: dict[int, Result] = {}

    def add_files(self, targets: tuple[Target, ...], **options: Any) -> int:
        """Add them as one table, and return how many there are. Files come before results."""
        choice = _choice(targets)
        if not (choice and named_format(targets[0].text.partition(":")[0])):
            try:  # the colon may be part of a name
                return self._add_files(targets, options)
            except NotFoundError:
                if not choice:
                    raise
        return self._add_files(tuple(map(_before_colon, targets)), options | choice)

    def add_rows(self, number: int, label: str, result: Result, sql: str) -> None:
        columns = {name: result.column(name) for name in result.columns}
        places = {PATH: 0, LINE: 1}  # in an origin
        hidden = [name for name in places if name in sql.lower() and name not in columns]
        for name in hidden:
            origins = map(origin_of, result.rows)
            columns[name] = [each and (each[places[name]] or None) for each in origins]
        try:
            content = orjson.dumps(columns, default=str)
        except orjson.JSONEncodeError as error:
            raise ToolError(f"{label} cannot be used in SQL: {error}") from error
        self._data += content
        self._tables.append({"id": number, "label": label, "size": len(content), "hidden": hidden})
        self._results[number] = result

    def run(self, prepared: Prepared, parameters: dict[str, Any], *, keep: bool = True) -> Result:
        out, limits = self.out, self.out.call.limits
        paths = [each["path"] for table in self._files for each in table["files"]]
        options: dict[str, Any]
        options = {"files": self._files, "tables": self._tables, "parameters": parameters}
        options |= {"sql": prepared.sql, "limit": limits.max_rows + 1, "max_mb": limits.max_sql_mb}
        basis: dict[Origin, None] = {}
        labels, narrowed = {table["id"]: table["label"] for table in self._tables}, []
        answers = ask(out.call, "run", self._data, paths, keep, self._descriptors, **options)
        with closing(answers):
            for answer in answers:
                out.columns = tuple(answer.get("columns", out.columns))
                for note in (*prepared.notes, *(Note(**each) for each in answer.get("notes", ()))):
                    out.note(note)
                basis.update((Origin.from_json(each), None) for each in answer.get("basis", ()))
                for number, rows in answer.get("chosen", ()):
                    narrowed.append(labels[number].lstrip("#$"))
                    origins = (self._origin([number, row]) for row in rows)
                    basis.update(dict.fromkeys(filter(None, origins)))
                if out.columns and "rows" in answer:
                    out.extend(self._rows(answer, basis))
                if out.done():
                    break
        result = out.result()
        result.cached &= not self._descriptors
        result.basis, result.narrowed = [*basis], narrowed
        return result

    def _rows(self, answer: dict[str, Any], basis: dict[Origin, None]) -> Iterator[dict[str, Any]]:
        """A row that joins several has the origin of the first, and the others are its basis."""
        sides = [[*map(self._origin, side)] for side in answer["origins"]]
        for values, *origins in zip(answer["rows"], *sides, strict=True):
            own, *others = [*filter(None, origins)] or [None]
            basis.update(dict.fromkeys(filter(None, others)))
            yield located(dict(zip(self.out.columns, values, strict=True)), own)

    def _origin(self, sent: list[Any] | None) -> Origin | None:
        if sent and type(sent[0]) is int:  # an earlier result's number, and its row's
            return origin_of(self._results[sent[0]].rows[sent[1]])
        return Origin.from_json(sent) if sent else None

    def _add_files(self, targets: tuple[Target, ...], options: dict[str, Any]) -> int:
        files: list[DataFile] = []
        others: list[str] = []
        with Scope(self.out, targets) as scope:
            listed = dict.fromkeys(scope.in_order()[1])
            journals = {path + end for path in listed for end in (*_JOURNALS, "-shm")}
            paths = [path for path in listed if path not in journals]
            # A folder of data may hold a page or a report, whose tables are not meant.
            has_data = any((each := named_format(path)) and each.tables for path in paths)
            named = {each.text for each in targets}
            for file in scope.each_open(paths, ahead=False):
                format = table_format(file)
                if format and (format.tables or not has_data or file.path in named):
                    files.append(self._take(scope, file, format, options))
                else:
                    others.append(file.path)
        if others and not files and not self.out.done():
            reasons = " ".join(self.out.result().note_texts) or "Use cat or grep."
            raise ToolError(f"{shown(others[0])!r} holds {_NO_RECORDS}. {reasons}")
        for path in others:
            self.out.note_file(UNREADABLE, path, _NO_RECORDS)
        label = targets[0].text if targets else ""
        # A folder or a glob gives the same columns however many files it has.
        is_one = len(files) == len(targets) == 1 and _names_file(targets[0], files[0].path)
        self._files.append({"label": label, "files": [*map(vars, files)], "labelled": not is_one})
        return len(files)

    def _take(
        self, scope: Scope, file: TextFile, format: Format, options: dict[str, Any]
    ) -> DataFile:
        call, start = self.out.call, len(self._data)
        limit = call.limits.max_unpacked_mb << 20
        is_over = start + file.size > limit
        is_large = is_over or (format is PARQUET and file.size > _LARGE_PARQUET)
        if is_large and format in (CSV, PARQUET) and sys.platform == "linux" and not file.is_slow:
            with scope.source(file.path).open() as saved:
                self._descriptors.append(descriptor := os.dup(saved.fileno()))
            self.callback(os.close, descriptor)
            return data_file(call, file.path, format, 0, descriptor=descriptor, **options)
        for chunk in () if is_over else content(scope, file, format):
            self._data += chunk
            if is_over := len(self._data) > limit:
                break
        if is_over:
            raise ToolError(
                f"{shown(file.path)!r} ({size_text(file.size)}) brings this call over its limit of "
                f"{limit >> 20} MB of data (DAGREP_MAX_UNPACKED_MB); use grep, or fewer files"
            )
        return data_file(call, file.path, format, len(self._data) - start, **options)


def ask(
    call: Call,
    function: str,
    data: bytes | bytearray,
    paths: Sequence[str] = (),
    keep: bool = True,
    descriptors: Sequence[int] = (),
    **options: Any,
) -> Generator[dict[str, Any], None, None]:
    """The answers of a function in `engine`. They end early if the call is stopped.

    `paths` are the files in `data`. Without `keep`, the cache never has the answers.
    """
    if call.stopped():
        return
    # Beside DuckDB's own memory, the child holds the data in several forms.
    memory = max(2 * call.limits.max_sql_mb << 20, 8 * len(data))
    options |= {"function": function, "memory": memory}
    about = About("data", paths, lambda piece: keep and not _UNSOUND.match(piece))
    pieces = (
        isolated(call, child.answer, data, descriptors=descriptors, **options)  # type: ignore[arg-type]
        if descriptors  # no key would see these files change
        else parsed(call, about, child.answer, data, **options)  # type: ignore[arg-type]
    )
    try:
        with closing(pieces):
            for answer in map(orjson.loads, pieces):
                if "error" in answer:
                    list(pieces)  # lets the child finish, so that it can be used again
                    raise ToolError(answer["error"])
                yield answer
    except ParserError as error:
        if not call.stopped():
            raise ToolError(f"the data could not be processed: {error}") from error


def table_format(file: TextFile) -> Format | None:
    """Its own if that has tables, and else the one that its text seems to have."""
    format = file.format
    if format.grids or (format.tables and not format.is_plain):
        return format
    if not file.is_text:
        return None
    return format if format.tables else format_by_tables(head_of(file).decode(errors="replace"))


def data_file(call: Call, path: str, format: Format, size: int, **options: Any) -> DataFile:
    reader = format.tables or format.grids
    assert reader
    options |= {"has_grids": not format.tables, "text_reader": format.text}
    options["is_allowed"] = call.sandbox.secrets.allows(path)
    max_bytes = call.limits.max_unpacked_mb << 20
    return DataFile(shown(path), reader, format.is_plain, size, max_bytes, **options)


def head_of(file: TextFile) -> bytes:
    """The whole lines among its first HEAD_BYTES."""
    head = b""
    for chunk in file.chunks():
        if len(head := head + chunk) > HEAD_BYTES:
            return head[: head.rfind(b"\n", 0, HEAD_BYTES) + 1 or HEAD_BYTES]
    return head


def content(scope: Scope, file: TextFile, format: Format) -> Iterator[bytes]:
    if format is SQLITE and not file.is_slow:
        return iter([_database(scope, file)])
    return file.chunks() if format.is_plain else file.unpacked()


def _database(scope: Scope, file: TextFile) -> bytes:
    """Another program may be writing it, so it is read until two readings agree."""

    def reading() -> dict[str, bytes]:
        found = {"": b"".join(file.unpacked())}
        for end in _JOURNALS:
            with suppress(OSError, ToolError), scope.source(file.path + end).open() as journal:
                found[end] = journal.read(scope.out.call.limits.max_unpacked_mb << 20)
        return found

    last = reading()
    for _ in range(_READINGS):
        before, last = last, reading()
        # A log only grows until it starts afresh, and its unfinished end does not count.
        has_grown = last.get("-wal", b"").startswith(before.get("-wal", b""))
        if has_grown and before | {"-wal": b""} == last | {"-wal": b""}:
            data = before.pop("")
            return sqlite.settled(data, before) if any(before.values()) else data
    raise ToolError(f"{shown(file.path)!r} keeps changing while it is read; try again")


def _choice(targets: tuple[Target, ...]) -> dict[str, str]:
    """What follows the colon, as in a.csv:2, a.xlsx:Q1!B4:F40 and a.csv:B4:F40."""
    written = {each.text.partition(":")[2] for each in targets}
    if len(written) != 1 or "." not in targets[0].text.partition(":")[0]:
        return {}
    if not (text := written.pop()):
        return {}
    sheet, _, cells = text.rpartition("!")
    if not RANGE.fullmatch(cells):
        return {"sheet": text}
    return {"cells": cells} | ({"sheet": sheet.strip("'")} if sheet else {})


def _before_colon(target: Target) -> Target:
    glob = (target.glob or "").partition(":")[0]
    return Target(target.text.partition(":")[0], glob if globs.has_magic(glob) else None)


def _names_file(target: Target, path: str) -> bool:
    name, written = (normalize("NFC", t).casefold() for t in (path.split("/")[-1], target.text))
    return name in written
