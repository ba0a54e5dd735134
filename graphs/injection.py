"""The arguments that LangGraph gives a tool and a model never sees: state, store and runtime."""

import sys
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from dagrep.agent.execute.actions import Injector
from dagrep.tools.core.errors import ToolError

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import BaseTool
    from langgraph.runtime import Runtime
    from langgraph.store.base import BaseStore


def injector(state: Mapping[str, Any], runtime: "Runtime[Any]") -> Injector:
    return partial(_injected, state=state, runtime=runtime)


def outside_a_graph(store: "BaseStore | None" = None) -> Injector:
    """For a plan that is given whole: there are no messages, and there is no context."""
    return partial(_injected, state={"messages": []}, runtime=None, store=store)


def _injected(
    tool: "BaseTool",
    call_id: str,
    config: "RunnableConfig",
    state: Mapping[str, Any],
    runtime: "Runtime[Any] | None",
    store: "BaseStore | None" = None,
) -> dict[str, Any]:
    if "langgraph.prebuilt" not in sys.modules:  # then no tool has its annotations
        return {}
    from langgraph.prebuilt import ToolNode, ToolRuntime
    from langgraph.runtime import Runtime

    runtime = runtime or Runtime(store=store)
    given: ToolRuntime[Any, Any] = ToolRuntime(
        state=dict(state),
        context=runtime.context,
        config=config,
        stream_writer=runtime.stream_writer,
        tool_call_id=call_id,
        store=runtime.store,
        tools=[tool],
        execution_info=runtime.execution_info,
        server_info=runtime.server_info,
    )
    try:
        # Private, but to run the tool through ToolNode would turn what it returns into text.
        call = ToolNode([tool])._inject_tool_args(
            {"name": tool.name, "args": {}, "id": call_id}, given
        )
    except KeyError as error:
        advice = "pass create_graph a state_schema= that has it"
        raise ToolError(f"the graph's state has no {error}: {advice}") from error
    except ValueError as error:
        raise ToolError("it needs a store: pass store=, or give the parent graph one") from error
    return call["args"]
