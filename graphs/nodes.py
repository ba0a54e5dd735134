"""The graph's nodes: the steps of agent/loop/steps.py, with what only LangGraph can add."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from langgraph.types import interrupt

from dagrep.agent.errors import SetupError
from dagrep.agent.loop import approval, steps
from dagrep.agent.loop.steps import Step
from dagrep.graphs.visit import Visit


class GraphNode(NamedTuple):
    # Clients and stored checkpoints know it by this.
    name: str
    work: Callable[[Visit], Awaitable[Step]]
    next: tuple[Step, ...]


async def _plan(visit: Visit) -> Step:
    return await steps.plan(await visit.begin())


async def _execute(visit: Visit) -> Step:
    step = await steps.execute(await visit.checkpoint_jobs())
    if step == "approve" and not visit.can_pause:
        raise SetupError(
            "The run must pause for approval, and that needs a checkpointer. "
            "Pass one, or turn off approve_writes and review_plan."
        )
    return step


async def _approve(visit: Visit) -> Step:
    asking = visit.saved.asking
    assert asking
    request, decisions = asking.request, None
    while decisions is None:
        try:
            decisions = approval.read_decisions(request, interrupt(request))
        except ValueError as error:
            request = request | {"error": f"That reply could not be used: {error}."}
    return steps.approve(await visit.resume(), asking, decisions)


async def _join(visit: Visit) -> Step:
    return await steps.join(await visit.resume(), visit.steps_left)


async def _replan(visit: Visit) -> Step:
    return await steps.replan(await visit.resume())


async def _iterate(visit: Visit) -> Step:
    return await steps.iterate(await visit.resume(), visit.steps_left)


NODES: dict[Step, GraphNode] = {
    "plan": GraphNode("planner", _plan, ("execute", "iterate", "end")),
    "execute": GraphNode("task_fetching_unit", _execute, ("join", "approve", "iterate")),
    "join": GraphNode("joiner", _join, ("replan", "end")),
    "replan": GraphNode("replan", _replan, ("execute",)),
    "approve": GraphNode("approve", _approve, ("execute",)),
    "iterate": GraphNode("iterative", _iterate, ("execute", "end")),
}
