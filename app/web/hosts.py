"""What dagrep's routes need of the server that they were added to: LangGraph's own, or Aegra."""

import sys
from importlib import import_module
from typing import Any, cast

from fastapi import HTTPException, Request
from langgraph.checkpoint.base import BaseCheckpointSaver
from starlette.types import Message


async def open_thread(request: Request, thread_id: str) -> BaseCheckpointSaver[Any]:
    await require_thread(request, thread_id)
    # Neither server hands its checkpointer to a route in a public way.
    if "aegra_api" in sys.modules:
        saver = import_module("aegra_api.core.database").db_manager.get_checkpointer()
    else:
        saver = await import_module("langgraph_api._checkpointer").get_checkpointer()
    return cast(BaseCheckpointSaver[Any], saver)


async def require_thread(request: Request, thread_id: str) -> None:
    """Ask the server for the thread with the caller's own headers, so that its rules decide."""
    path = f"{request.scope.get('root_path', '')}/threads/{thread_id}"
    kept = ("type", "asgi", "http_version", "scheme", "server", "client", "root_path", "headers")
    scope = {name: request.scope[name] for name in kept if name in request.scope}
    scope |= {"method": "GET", "path": path, "raw_path": path.encode(), "query_string": b""}
    statuses: list[int] = []

    async def send(message: Message) -> None:
        if message["type"] == "http.response.start":
            statuses.append(message["status"])

    await request.app(scope, request.receive, send)
    if statuses[0] in (401, 403):
        raise HTTPException(statuses[0], "The server does not let you read this conversation.")
    if statuses[0] != 200:
        raise HTTPException(404, "There is no such conversation.")
