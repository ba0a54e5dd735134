"""What tables a file has, for `outline` and for the planner's first look."""

import os
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import Note
from dagrep.tools.core.origin import Anchor
from dagrep.tools.formats.registry import Format, function
from dagrep.tools.formats.text import TextFile
from dagrep.tools.scope.scope import Scope
from dagrep.tools.tables.request import ask, content, data_file, head_of, table_format

_QUICK_BYTES = 1 << 20  # unless the format has its own `preview_bytes`
# Starting a child process takes as long as describing a few files.
_MOST_CHILDREN, _FILES_A_CHILD = 4, 3


@dataclass(frozen=True)
class Description:
    name: str | None  # what follows the colon; None for a file's only table
    title: str
    part: str | None
    anchors: list[Anchor]
    first_line: int  # of its header; 0 if it has no lines
    last_line: int
    count: int | None  # of its rows; None if only the file's start was read
    columns: list[str]
    # The rest is left empty for `outline`.
    types: list[str]
    rows: list[list[Any]]  # the first few
    lines: list[int]  # of those
    values: dict[str, list[Any]]  # of each column that has few
    notes: list[Note]


def describe(call: Call, path: str) -> list[Description]:
    """The table that the bare path gives comes first. The work is bounded by size.

    None for a file that is withheld or bad, or seems to hold only settings.
    """
    with Scope(Collector(call), ()) as scope:
        for file in scope.each_open([path], ahead=False):
            if (format := table_format(file)) and not is_settings(file, format):
                try:
                    most = format.preview_bytes or _QUICK_BYTES
                    found = tables_in(scope, file, format, most, has_values=True)
                except ToolError:  # `table` will say why
                    return []
                return [each for each in found if not format.lists or len(each.rows) > 1]
    return []


def describe_each(call: Call, paths: Collection[str]) -> dict[str, list[Description]]:
    """In several child processes at once, if there are enough files."""
    children = min(_MOST_CHILDREN, os.cpu_count() or 1, len(paths) // _FILES_A_CHILD)
    with ThreadPoolExecutor(max(children, 1)) as threads:
        return dict(zip(paths, threads.map(partial(describe, call), paths), strict=True))


def is_settings(file: TextFile, format: Format) -> bool:
    return bool(format.lists and not function(format.lists)(head_of(file).decode(errors="replace")))


def tables_in(
    scope: Scope, file: TextFile, format: Format, most_bytes: int, *, has_values: bool
) -> list[Description]:
    """Of a larger text only the start is read. Raises ToolError."""
    call, data = scope.out.call, bytearray()
    for chunk in content(scope, file, format) if file.size <= most_bytes else ():
        data += chunk
        if len(data) > most_bytes:  # it was packed
            break
    is_cut = max(file.size, len(data)) > most_bytes
    if is_cut and not format.is_plain:
        raise ToolError("it is too large to list its tables")
    text = head_of(file) if is_cut else data
    asked = data_file(call, file.path, format, len(text), is_start=is_cut, lists_all=True)
    answers = ask(call, "describe", text, [file.path], file=vars(asked), has_values=has_values)
    found = []
    for answer in answers:
        answer["notes"] = [Note(**note) for note in answer["notes"]]
        answer["anchors"] = [*map(tuple, answer["anchors"])]
        found.append(Description(**answer))
    return found
