"""Part of a file for a person who checks a citation, under the same rules as the tools."""

import base64
import json
import re
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

from fastapi import HTTPException, Request
from langchain_core.messages import BaseMessage

from dagrep.agent.attachments import attach
from dagrep.agent.engine import Engine
from dagrep.agent.execute.actions import limits_of
from dagrep.agent.settings import Settings
from dagrep.agent.users import NoFolder
from dagrep.tools.cache.call_cache import CallCache
from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.errors import ToolError, WithheldError
from dagrep.tools.formats.registry import PDF
from dagrep.tools.formats.text import TextFile
from dagrep.tools.fs.paths import shown
from dagrep.tools.fs.sandbox import Sandbox
from dagrep.tools.history.log import commit_text
from dagrep.tools.history.repository import Repository
from dagrep.tools.history.revision import call_at, cited
from dagrep.tools.process.isolation import Elsewhere, isolated
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import Target
from dagrep.web import grids

MAX_LINES = 500

_DRAW = Elsewhere("dagrep.tools.formats.pdf_picture", "draw")

# Given a request and its thread's id: the engine that would answer it, and the thread's messages.
Finder = Callable[[Request, str | None], Awaitable[tuple[Engine | None, Sequence[BaseMessage]]]]


@dataclass(frozen=True)
class Files:
    """Those that the tools would read for one caller in one conversation."""

    sandbox: Sandbox
    settings: Settings
    cache: CallCache | None  # it has the pages that were recognised


async def files_for(find: Finder, request: Request, thread_id: str | None) -> Files | None:
    try:
        engine, messages = await find(request, thread_id)
    except NoFolder:
        return None
    if engine is None:
        return None
    attached = await attach(await engine.sandbox(), messages, engine.settings)
    return Files(attached.sandbox, engine.settings, engine.new_cache())


def folder_name(name: str, folder: Path) -> str:
    """Never the whole path, which says more about the machine than a visitor needs."""
    return shown(name or folder.name or "/")


def excerpt(files: Files, path: str, wanted: range, table: str | None = None) -> dict[str, Any]:
    """Those lines, also as a grid if they are a table's. `table` chooses one of a database."""
    part: dict[str, Any] = {"path": path, "first": wanted.start, "sections": [], "notes": []}
    with _call(files) as call:
        name, commit = cited(call.sandbox, path)
        if commit and not name:
            return part | _lines(commit_text(call, commit)[wanted.start - 1 :], wanted)
        with _opened(call, path) as (out, file):
            part["path"] = path if commit else shown(file.path)
            if file.format.tables and file.format.is_binary:
                grid, more = grids.of_records(out.call, file.path, table, wanted)
                return part | {"lines": [], "more": more, "grid": grid}
            # One line more shows whether the file goes on.
            part |= _lines([text for _, text in file.lines(wanted.start, wanted.stop)], wanted)
            part["sections"] = [each for each in file.sections if each[0] in wanted]
            part["notes"] = out.result().note_texts
            if part["lines"]:
                part["grid"] = grids.of_lines(out.call, file, wanted)
            return part | {"has_pages": file.format is PDF and bool(file.sections)}


def page(files: Files, path: str, first: int, last: int) -> dict[str, Any]:
    """A picture of the PDF's page with line `first`, and where its lines up to `last` stand."""
    with _call(files) as call, _opened(call, path) as (out, file):
        sections = file.sections if file.format is PDF else []
        at = bisect_right(sections, first, key=itemgetter(0)) - 1
        if at < 0 or not (number := re.search(r"\d+", sections[at][1])):
            raise ToolError(f"{path!r} has no page with line {first}")
        start, label = sections[at]
        end = min([last, *(line - 1 for line, _ in sections[at + 1 : at + 2])])
        texts = [text for _, text in file.lines(start, end)]
        lines: dict[str, Any] = {"before": texts[: first - start], "lines": texts[first - start :]}
        data = b"".join(file.unpacked())
        about, png = isolated(out.call, _DRAW, data, index=int(number[0]) - 1, **lines)
        return {"label": label, "png": base64.b64encode(png).decode(), **json.loads(about)}


@contextmanager
def _call(files: Files) -> Iterator[Call]:
    """It blocks for at most the time of one tool call."""
    call = Call(files.sandbox, limits_of(files.settings), files.cache)
    cancel = call.stop_after(files.settings.tool_timeout)
    try:
        yield call
    except ToolError as error:
        raise HTTPException(403 if isinstance(error, WithheldError) else 404, str(error)) from error
    finally:
        cancel()


@contextmanager
def _opened(call: Call, written: str) -> Iterator[tuple[Collector, TextFile]]:
    with ExitStack() as stack:
        name, commit = cited(call.sandbox, written)
        if commit is not None:
            repository = Repository(call, [Target(name)])
            call = stack.enter_context(call_at(repository, *repository.resolve(commit)))
        out = Collector(call)
        scope = stack.enter_context(Scope(out, ()))
        place = scope.place(written if commit is None else name)
        if place.is_folder or place.is_special:
            raise ToolError(f"{shown(place.path)!r} is not a regular file")
        file = scope.open(place.path)
        assert file  # the scope's only file raises instead
        yield out, stack.enter_context(file)


def _lines(lines: list[str], wanted: range) -> dict[str, Any]:
    return {"lines": lines[: len(wanted)], "more": len(lines) > len(wanted)}
