"""What dagrep's routes need of the server that they were added to: LangGraph's own, or Aegra.

Neither server authenticates such a route unless it is told to, and then it also locks the page on
which a key is typed. So the route asks the server's own API, with the caller's headers.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, cast

import httpx2
from fastapi import HTTPException, Request
from langchain_core.messages import BaseMessage, HumanMessage
from langgraph.checkpoint.base import BaseCheckpointSaver
from starlette.types import Receive, Scope, Send

from dagrep.agent.engine import Engine
from dagrep.graphs.wiring import engine_of

# The graph that the page talks to.
_GRAPH = "dagrep"


async def visit(
    request: Request, thread_id: str | None, fallback: Engine | None
) -> tuple[Engine | None, Sequence[BaseMessage]]:
    """The engine that would answer this caller in this thread, and the questions asked there."""
    if thread_id:
        state, user = await ask_server(request, "GET", f"/threads/{thread_id}/state")
    else:
        try:
            _, user = await ask_server(request, "POST", "/threads/search", {"limit": 1})
        except HTTPException as error:
            if error.status_code != 404:
                raise
            return fallback, []  # the app runs on its own, with no server around it
        state = {}
    messages = (state.get("values") or {}).get("messages", ())
    questions = [HumanMessage(m["content"]) for m in messages if m.get("type") == "human"]
    engine = engine_of(_exported_graph()) or fallback
    return engine and await engine.for_user(user, thread_id), questions


async def open_thread(request: Request, thread_id: str) -> BaseCheckpointSaver[Any]:
    await ask_server(request, "GET", f"/threads/{thread_id}")
    # Neither server hands its checkpointer to a route in a public way.
    if "aegra_api" in sys.modules:
        saver = import_module("aegra_api.core.database").db_manager.get_checkpointer()
    else:
        saver = await import_module("langgraph_api._checkpointer").get_checkpointer()
    return cast(BaseCheckpointSaver[Any], saver)


async def ask_server(request: Request, method: str, path: str, body: Any = None) -> tuple[Any, Any]:
    """The reply, and the user whom the server took the caller for. Nothing leaves the process."""
    scopes: list[Scope] = []

    async def server(scope: Scope, receive: Receive, send: Send) -> None:
        scopes.append(scope)
        await request.app(scope, receive, send)

    headers = [(k, v) for k, v in request.headers.raw if not k.startswith(b"content-")]
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(server)) as client:
        reply = await client.request(method, f"http://server{path}", headers=headers, json=body)
    if reply.status_code in (401, 403):
        raise HTTPException(reply.status_code, "The server does not let you read this.")
    if reply.is_server_error:
        raise HTTPException(503, "The server cannot look up conversations just now.")
    if not reply.is_success:
        raise HTTPException(404, "There is no such conversation.")
    return reply.json(), scopes[0].get("user")


def _exported_graph() -> object:
    """Neither server tells this in a public way. tests/server runs both."""
    if "aegra_api" in sys.modules:
        service = import_module("aegra_api.services.langgraph_service").get_langgraph_service()
        return service._base_graph_cache.get(_GRAPH)
    return import_module("langgraph_api.graph").GRAPHS.get(_GRAPH)
