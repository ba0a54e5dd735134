"""The one stream that every face of dagrep reads. An event is a plain, JSON-ready dict."""

from collections.abc import Callable
from typing import Any, Literal

EventType = Literal[
    "look",
    "route",
    "iteration_start",
    "iteration_end",
    "node_planned",
    "tool_call",
    "progress",
    "tool_result",
    "waiting",
    "thinking",
    "token",
    "retry",
    "reset",
    "warning",
    "error",
    "done",
]

Event = dict[str, Any]
Listener = Callable[[Event], None]


def event(type: EventType, **fields: Any) -> Event:
    return {"type": type, **fields, "v": 1}
