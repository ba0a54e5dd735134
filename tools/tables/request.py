"""This process's side of a query: it reads files through the sandbox and hands them over."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from typing import Any
from unicodedata import normalize

import orjson

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.humanize import size_text
from dagrep.tools.core.note import UNREADABLE, Note
from dagrep.tools.core.result import Result
from dagrep.tools.formats.delimited import HEAD_BYTES
from dagrep.tools.formats.records import DataFile
from dagrep.tools.formats.registry import Format, format_by_tables
from dagrep.tools.formats.text import TextFile
from dagrep.tools.fs.paths import shown
from dagrep.tools.process.cached import About, parsed
from dagrep.tools.process.isolation import ParserError
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import Target
from dagrep.tools.tables import child
from dagrep.tools.tables.query import Prepared

MAX_FILES = 1_000
_UNSOUND = re.compile(rb'\{"error"|\{"columns".*"level":"gap"', re.DOTALL)
_NO_RECORDS = "no table, JSON or key: value blocks"


class SqlRequest:
    def __init__(self, call: Call) -> None:
        self.out = Collector(call)
        self._data = bytearray()
        self._files: list[dict[str, Any]] = []
        self._tables: list[dict[str, Any]] = []

    def add_files(self, targets: tuple[Target, ...], **options: Any) -> int:
        """Add them as one table, and return how many there are. Files come before results."""
        files: list[DataFile] = []
        others: list[str] = []
        with Scope(self.out, targets) as scope:
            for file in scope.each_open(scope.in_order()[1], ahead=False):
                if len(files) == MAX_FILES:
                    raise ToolError(f"more than {MAX_FILES:,} data files match; name fewer")
                if format := table_format(file):
                    size = self._take(file, format)
                    files.append(data_file(self.out.call, file.path, format, size, **options))
                else:
                    others.append(file.path)
        if others and not files and not self.out.done():
            reasons = " ".join(self.out.result().note_texts) or "Use cat or grep."
            raise ToolError(f"{shown(others[0])!r} holds {_NO_RECORDS}. {reasons}")
        for path in others:
            self.out.note_file(UNREADABLE, path, _NO_RECORDS)
        paths = [each.path for each in files]
        label = targets[0].text if targets else ""
        # A folder or a glob gives the same columns however many files it has.
        is_one = len(paths) == len(targets) == 1 and _names_file(targets[0], paths[0])
        self._files.append({"label": label, "files": [*map(asdict, files)], "labelled": not is_one})
        return len(files)

    def add_rows(self, number: int, label: str, result: Result) -> None:
        columns = {name: result.column(name) for name in result.columns}
        try:
            content = orjson.dumps(columns, default=str)
        except orjson.JSONEncodeError as error:
            raise ToolError(f"{label} cannot be used in SQL: {error}") from error
        self._data += content
        self._tables.append({"id": number, "label": label, "size": len(content)})

    def run(self, prepared: Prepared, parameters: dict[str, Any], *, keep: bool = True) -> Result:
        out = self.out
        paths = [each["path"] for table in self._files for each in table["files"]]
        options: dict[str, Any]
        options = {"files": self._files, "tables": self._tables, "parameters": parameters}
        options |= {"prepared": asdict(prepared), "limit": out.call.limits.max_rows + 1}
        answers = ask(out.call, "run", self._data, paths, keep, **options)
        with closing(answers):
            for answer in answers:
                if "columns" in answer:
                    out.columns = tuple(answer["columns"])
                    for note in (*prepared.notes, *(Note(**each) for each in answer["notes"])):
                        out.note(note)
                elif out.columns:
                    out.extend(dict(zip(out.columns, row, strict=True)) for row in answer["rows"])
                if out.done():
                    break
        return out.result()

    def _take(self, file: TextFile, format: Format) -> int:
        start = len(self._data)
        limit = self.out.call.limits.max_unpacked_mb
        refusal = ToolError(
            f"{shown(file.path)!r} ({size_text(file.size)}) brings this call over its limit of "
            f"{limit} MB of data (DAGREP_MAX_UNPACKED_MB); use grep, or fewer files"
        )
        if start + file.size > limit << 20:
            raise refusal
        for chunk in content(file, format):
            self._data += chunk
            if len(self._data) > limit << 20:
                raise refusal
        return len(self._data) - start


def ask(
    call: Call,
    function: str,
    data: bytes | bytearray,
    paths: Sequence[str] = (),
    keep: bool = True,
    **options: Any,
) -> Generator[dict[str, Any], None, None]:
    """The answers of a function in `engine`. They end early if the call is stopped.

    `paths` are the files in `data`. Without `keep`, the cache never has the answers.
    """
    if call.stopped():
        return
    try:
        about = About("data", paths, lambda piece: keep and not _UNSOUND.match(piece))
        pieces = parsed(call, about, child.answer, data, function=function, **options)  # type: ignore[arg-type]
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
    options["has_grids"] = not format.tables
    max_bytes = call.limits.max_unpacked_mb << 20
    return DataFile(shown(path), reader, format.is_plain, size, max_bytes, **options)


def head_of(file: TextFile) -> bytes:
    """The whole lines among its first HEAD_BYTES."""
    head = b""
    for chunk in file.chunks():
        if len(head := head + chunk) > HEAD_BYTES:
            return head[: head.rfind(b"\n", 0, HEAD_BYTES) + 1 or HEAD_BYTES]
    return head


def content(file: TextFile, format: Format) -> Iterator[bytes]:
    return file.chunks() if format.is_plain else file.unpacked()


def _names_file(target: Target, path: str) -> bool:
    name, written = (normalize("NFC", t).casefold() for t in (path.split("/")[-1], target.text))
    return name in written
