"""A data file's columns and first row."""

from dataclasses import asdict, dataclass, field
from typing import Any

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import Note
from dagrep.tools.formats.registry import TEXT, Format, function, named_format, names_tables
from dagrep.tools.formats.text import TextFile
from dagrep.tools.scope.scope import Scope
from dagrep.tools.tables.request import ask, content, data_file, head_of, table_format


@dataclass(frozen=True)
class Preview:
    columns: list[str]
    rows: list[list[Any]]  # at most two
    sheets: list[str]  # the one that was read comes first


def may_be_data(path: str) -> bool:
    return names_tables(path) or named_format(path) is TEXT


def preview(call: Call, path: str) -> Preview | None:
    """None for a file that has no records, is withheld, or would take long to read."""
    format = part = None
    with Scope(Collector(call), ()) as scope:
        for file in scope.each_open([path], ahead=False):
            part = _part(file, format) if (format := table_format(file)) else None
    if not (format and part):
        return None
    data, is_start = part
    asked = data_file(call, path, format, len(data), is_start=is_start)
    try:
        answers = list(ask(call, "preview", data, [path], file=asdict(asked)))
    except ToolError:  # `table` will say why
        return None
    found = Preview(**answers[0]) if answers and answers[0]["columns"] else None
    return None if found and format.lists and len(found.rows) < 2 else found


def _part(file: TextFile, format: Format) -> tuple[bytes, bool] | None:
    """What to read, and whether only its first records are wanted."""
    head = head_of(file) if format.is_plain else b""
    if format.lists and not function(format.lists)(head.decode(errors="replace")):
        return None
    most = format.preview_bytes or 0
    data = bytearray()
    for chunk in content(file, format) if file.size <= most else ():
        data += chunk
        if len(data) > most:  # it was compressed
            break
    if 0 < len(data) <= most:
        return bytes(data), not format.is_plain
    return (head, True) if head else None


@dataclass(frozen=True)
class Description:
    columns: list[str]
    types: list[str]
    rows: list[list[Any]]
    name: str | None = None
    title: str | None = None
    part: str | None = None
    count: int | None = None
    first_line: int = 0
    last_line: int = 0
    lines: list[int] = field(default_factory=list)
    values: dict[str, list[Any]] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)


def describe(call: Call, path: str) -> list[Description]:
    found = preview(call, path)
    return [Description(found.columns, ["text"] * len(found.columns), found.rows)] if found else []
