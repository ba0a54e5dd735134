"""find, ls and tree."""

import time
from collections.abc import Iterator
from functools import cache
from operator import itemgetter
from typing import Annotated, Literal

from pydantic import Field

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.call.tool import Tool, Traits
from dagrep.tools.core.arguments import Arguments, spelled, words_for
from dagrep.tools.core.bulk import in_bulk
from dagrep.tools.core.errors import ToolError, WithheldError
from dagrep.tools.core.note import DEAD_LINK, WITHHELD, info
from dagrep.tools.core.origin import about
from dagrep.tools.core.result import Result, Row
from dagrep.tools.fs.globs import has_magic
from dagrep.tools.fs.listing import Listing
from dagrep.tools.fs.paths import shown
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import Filters, Paths, Target, may_be_a_tree

COLUMNS = ("path", "type", "size", "modified")

Kind = Annotated[
    Literal["any", "file", "dir", "link"],
    spelled(
        any="all both *",
        file="f files",
        dir="d dirs directory directories folder folders",
        link="l links symlink",
    ),
]


class FolderArguments(Arguments):
    synonyms = Arguments.synonyms | words_for(depth="max_depth maxdepth level levels")

    path: Paths = Field(".", validate_default=True, description="Folder, glob, list or reference")


class FindArguments(FolderArguments):
    synonyms = FolderArguments.synonyms | words_for(
        name_pattern="pattern name glob filename file_pattern", type="kind file_type"
    )

    name_pattern: Filters = Field(None, description="Glob, such as *.py")
    type: Kind = Field("any", description="What to list")


class LsArguments(FolderArguments):
    depth: int = Field(1, ge=1, description="Levels to list")


class TreeArguments(FolderArguments):
    depth: int = Field(3, ge=1, description="Levels to list")


def find(arguments: FindArguments, call: Call) -> Result:
    filters = arguments.name_pattern
    result = _list(call, arguments.path, None, filters, arguments.type)
    if not result.rows and filters and len(filters) == 1 and not has_magic(filters[0]):
        text = f"A glob matches whole names; for a part, use {f'*{filters[0]}*'!r}."
        result.notes.append(info("hint", text))
    return result


def ls(arguments: LsArguments | TreeArguments, call: Call) -> Result:
    return _list(call, arguments.path, arguments.depth, None, "any")


@in_bulk()
def _list(
    call: Call,
    paths: tuple[Target, ...],
    depth: int | None,
    filters: tuple[str, ...] | None,
    kind: str,
) -> Result:
    out = Collector(call, COLUMNS)
    seen: set[str] = set()
    with Scope(out, paths) as scope:
        for listing in scope.entries(depth, filters):
            out.extend(_rows(scope, listing, kind, seen))
    out.rows.sort(key=itemgetter("path"))
    return out.result()


def _rows(scope: Scope, listing: Listing, wanted: str, seen: set[str]) -> Iterator[Row]:
    local_time = cache(_local_time)  # a folder's files were often written in the same second
    for kind, names in (("file", listing.files), ("dir", listing.folders), ("link", listing.links)):
        if wanted not in ("any", kind):
            continue
        for name in sorted(names):
            path = listing.prefix + name
            if path in seen or (kind == "link" and not _leads_inside(scope, path)):
                continue
            seen.add(path)
            try:
                size, modified = scope.measure(path, may_be_packed=listing.is_packed)
            except OSError as error:
                scope.out.unreadable(path, error)
                continue
            row = {
                "path": shown(path),
                "type": kind,
                "size": size if kind == "file" else None,
                "modified": None if modified is None else local_time(modified // 1),
            }
            yield about(row)


def _leads_inside(scope: Scope, link: str) -> bool:
    try:
        scope.out.call.sandbox.locate(f"./{link}", scope.opener)
    except ToolError as error:
        withheld = isinstance(error, WithheldError)
        scope.out.note_file(WITHHELD if withheld else DEAD_LINK, link)
        return False
    return True


def _local_time(seconds: float) -> str | None:
    try:
        return time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(seconds))
    except (OSError, OverflowError):  # a date that the platform cannot express
        return None


FIND = Tool(
    "find",
    "Files and folders at any depth, by glob; type is file or dir -> path, type, size, modified",
    FindArguments,
    find,
    lambda *_: COLUMNS,
    Traits(heavy=lambda arguments: may_be_a_tree(arguments.path)),
)
LS = Tool("ls", "List a folder -> path, type, size, modified", LsArguments, ls, lambda *_: COLUMNS)
TREE = Tool(
    "tree",
    "List a folder and its subfolders -> path, type, size, modified",
    TreeArguments,
    ls,
    lambda *_: COLUMNS,
)
