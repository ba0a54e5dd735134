"""Part of a file for a person who checks a citation, under the same rules as the tools."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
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
from dagrep.tools.fs.paths import shown
from dagrep.tools.fs.sandbox import Sandbox
from dagrep.tools.history.log import commit_text
from dagrep.tools.history.repository import Repository
from dagrep.tools.history.revision import call_at, cited
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import Target

MAX_LINES = 500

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


def excerpt(files: Files, path: str, first: int, count: int) -> dict[str, Any]:
    """Up to `count` lines from `first` on. Blocks for at most the time of one tool call."""
    seconds = files.settings.tool_timeout
    call = Call(files.sandbox, limits_of(files.settings), files.cache)
    cancel = call.stop_after(seconds)
    try:
        name, commit = cited(call.sandbox, path)
        if commit is None:
            return _read(Collector(call), path, first, count)
        if not name:
            lines = commit_text(call, commit)[first - 1 :]
            part = {
                "path": path,
                "first": first,
                "lines": lines[:count],
                "more": len(lines) > count,
            }
            return part | {"sections": [], "notes": []}
        repository = Repository(call, [Target(name)])
        with call_at(repository, *repository.resolve(commit)) as past:
            return _read(Collector(past), name, first, count) | {"path": path}
    except ToolError as error:
        raise HTTPException(403 if isinstance(error, WithheldError) else 404, str(error)) from error
    finally:
        cancel()


def _read(out: Collector, written: str, first: int, count: int) -> dict[str, Any]:
    with Scope(out, ()) as scope:
        place = scope.place(written)
        path = shown(place.path)
        if place.is_folder or place.is_special:
            raise ToolError(f"{path!r} is not a regular file")
        file = scope.open(place.path)
        assert file  # the scope's only file raises instead
        with file:
            # One line more shows whether the file goes on.
            lines = [text for _, text in file.lines(first, first + count)]
            sections = [each for each in file.sections if first <= each[0] < first + count]
    return {
        "path": path,
        "first": first,
        "lines": lines[:count],
        "more": len(lines) > count,
        "sections": sections,
        "notes": out.result().note_texts,
    }
