"""ASGI middleware by which the /mcp of a LangGraph server returns an answer.

That server replies with the `repr` of a graph's whole state, and has no setting for it.
"""

import ast
import json
import sys
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dagrep.agent.record import RunRecord
from dagrep.mcp.replies import Answer


class McpAnswers:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "").removeprefix(scope.get("root_path", "")).rstrip("/")
        # On another server, /mcp may be a route of the host's own.
        if (scope.get("method"), path) != ("POST", "/mcp") or "langgraph_api" not in sys.modules:
            await self._app(scope, receive, send)
            return
        held: list[Message] = []

        async def hold(message: Message) -> None:
            held.append(message)

        await self._app(scope, receive, hold)  # it never streams
        start, body = held[0], b"".join(message.get("body", b"") for message in held)
        if answer := _answer(body):
            MutableHeaders(scope=start)["content-length"] = str(len(answer))
        await send(start)
        await send({"type": "http.response.body", "body": answer or body})


def _answer(body: bytes) -> bytes | None:
    """None for any other reply, such as a list of tools or the state of another graph."""
    try:
        reply = json.loads(body)
        state = ast.literal_eval(reply["result"]["content"][0]["text"])
        record = RunRecord.model_validate(state["messages"][-1]["response_metadata"]["dagrep"])
    except (LookupError, SyntaxError, TypeError, ValueError):
        return None
    if state.keys() - {"messages", "structured_response"}:  # a host's graph, with more to say
        return None
    answer = Answer.of(record)
    result: dict[str, Any] = {
        "content": [{"type": "text", "text": answer.text()}],
        "structuredContent": answer.model_dump(),
        "isError": record.status == "error",
    }
    return json.dumps(reply | {"result": result}).encode()
