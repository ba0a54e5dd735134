"""Runs the graph for one question as a stream of events, answering its interrupts."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command, Durability

from dagrep.agent.events import Event
from dagrep.graphs.state import Context
from dagrep.graphs.wiring import Graph

# Given a human-in-the-loop request, returns the decisions. It may be sync or async.
Approver = Callable[[dict[str, Any]], Any]


async def stream_events(
    graph: Graph,
    input: Any,
    config: RunnableConfig,
    approve: Approver | None,
    context: Context | None = None,
) -> AsyncGenerator[Event]:
    """`input` is messages, or None to go on with a stopped run. `done` comes once it is saved.

    With no approver, the stream ends at an interrupt, without `done`.
    """
    # Saved in the background, a checkpoint can lag behind the results that belong to it, and a
    # kill would then lose them.
    durability: Durability | None = "sync" if graph.checkpointer else None
    while True:
        done, request = None, None
        parts = graph.astream(
            input,
            config,
            context=context,
            stream_mode=["custom", "updates"],
            version="v2",
            durability=durability,
        )
        async with aclosing(cast(AsyncGenerator[dict[str, Any]], parts)) as stream:
            async for part in stream:
                data = part["data"]
                if part["type"] == "updates":
                    request = data["__interrupt__"][0].value if "__interrupt__" in data else request
                elif isinstance(data, dict) and data.get("type") == "done":
                    done = data
                elif isinstance(data, dict) and "type" in data and "v" in data:
                    yield data
        if done:
            yield done
        if request is None or approve is None:
            return
        # Off the loop, since it may block. An async one only makes its coroutine there.
        decisions = await asyncio.to_thread(approve, request)
        if inspect.isawaitable(decisions):
            decisions = await decisions
        if not decisions:
            raise TypeError('approve must return decisions, such as "approve" or "reject"')
        input = Command(resume=decisions)
