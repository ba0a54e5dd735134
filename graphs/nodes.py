"""The graph's nodes. Each does its work through `dagrep.agent` and names the next."""

from langgraph.types import interrupt

from dagrep.agent.errors import SetupError
from dagrep.agent.loop import approval, steps
from dagrep.agent.loop.iterative import iterate
from dagrep.agent.loop.turn import Saved, Step, Turn
from dagrep.graphs.visit import Visit


async def planner(visit: Visit) -> Step:
    return await steps.plan(await visit.begin())


async def task_fetching_unit(visit: Visit) -> Step:
    """Waits for the nodes, checkpointing each batch as it ends.

    LangGraph matches a task to its saved result by the order of the calls. So there is one task
    for "whatever ends next", not one for each node.
    """

    async def next_batch() -> Saved:
        turn = await visit.resume()
        return turn.progress(await turn.scheduler.next_outcomes())

    while visit.turn is None or visit.turn.scheduler.active:
        progress = await visit.checkpointed(next_batch)
        if visit.turn is None:  # a replay
            visit.saved |= progress | {"outcomes": visit.saved["outcomes"] | progress["outcomes"]}
    await visit.turn.tracer.end_rounds()
    visit.asking = approval.pending(visit.turn)
    if visit.asking and not visit.can_pause:
        raise SetupError(
            "The run must pause for approval, and that needs a checkpointer. "
            "Pass one, or turn off approve_writes and review_plan."
        )
    if visit.asking:
        return "approve"
    return "iterative" if visit.turn.route == "iterative" else "joiner"


async def joiner(visit: Visit) -> Step:
    return await steps.join(await _with_results(visit), visit.state["remaining_steps"])


async def replan(visit: Visit) -> Step:
    return await steps.replan(await visit.resume())


async def iterative(visit: Visit) -> Step:
    return await iterate(await _with_results(visit), visit.state["remaining_steps"])


async def approve(visit: Visit) -> Step:
    asking = visit.saved["asking"]
    request, decisions = asking["request"], None
    while decisions is None:
        try:
            decisions = approval.read_decisions(request, interrupt(request))
        except ValueError as error:
            request = request | {"error": f"That reply could not be used: {error}."}
    approval.apply(await visit.resume(), asking | {"decisions": decisions})
    return "task_fetching_unit"


async def _with_results(visit: Visit) -> Turn:
    turn = await visit.resume()
    await turn.scheduler.drain()  # after a resume, results too large to save are made again
    await turn.tracer.end_rounds()
    return turn
