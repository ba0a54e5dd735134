"""The graph: a node for each step of agent/loop/steps.py, with what only LangGraph can add."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.runnables import RunnableLambda
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer, Command, interrupt

from dagrep.agent.engine import Engine
from dagrep.agent.errors import DagrepError, SetupError
from dagrep.agent.loop import approval, steps
from dagrep.agent.loop.steps import Step
from dagrep.agent.users import NoFolder
from dagrep.graphs import background
from dagrep.graphs.state import (
    NOT_APPLIED,
    Context,
    Messages,
    State,
    Structured,
    Unwanted,
    with_keys_of,
)
from dagrep.graphs.visit import Parking, Visit

Graph = CompiledStateGraph[State, Context, Messages, Messages]

# For each step: the name by which clients and stored checkpoints know it, and what may follow it.
_NODES: dict[Step, tuple[str, tuple[Step, ...]]] = {
    "plan": ("planner", ("execute", "iterate", "end")),
    "execute": ("task_fetching_unit", ("join", "approve", "iterate")),
    "join": ("joiner", ("replan", "end")),
    "replan": ("replan", ("execute",)),
    "approve": ("approve", ("execute",)),
    "iterate": ("iterative", ("execute", "end")),
}
# By the builder, which the copies that a server makes of a graph have in common.
_ENGINES: WeakKeyDictionary[object, Engine] = WeakKeyDictionary()


def build_graph(
    engine: Engine,
    checkpointer: Checkpointer = None,
    name: str = "dagrep",
    store: BaseStore | None = None,
    state_schema: type[Any] | None = None,
) -> Graph:
    # A key that the host's own state has is the host's.
    state, input = (
        with_keys_of(with_keys_of(own, state_schema), Unwanted) for own in (State, Messages)
    )
    unwanted = [
        name for name in NOT_APPLIED if name not in getattr(state_schema, "__annotations__", ())
    ]
    more = Structured if engine.wanted.format else None
    state, output = with_keys_of(state, more), with_keys_of(Messages, more)
    builder = StateGraph(state, Context, input_schema=input, output_schema=output)
    _ENGINES[builder] = engine
    parking = Parking()
    for step, (node, following) in _NODES.items():
        destinations = tuple(map(_name, following))
        builder.add_node(
            node, _runnable(step, engine, parking, unwanted), destinations=destinations
        )
    builder.add_edge(START, _name("plan"))
    return builder.compile(checkpointer, store=store, name=name)


def engine_of(graph: object) -> Engine | None:
    """None for anything but a graph of dagrep's."""
    return _ENGINES.get(graph.builder) if isinstance(graph, CompiledStateGraph) else None


def _name(step: Step) -> str:
    return END if step == "end" else _NODES[step][0]


def _runnable(
    step: Step, engine: Engine, parking: Parking, unwanted: Sequence[str]
) -> RunnableLambda[State, Command[Any]]:
    """The node for both `invoke` and `ainvoke`."""

    async def run(state: State, blocking: bool = False) -> Command[Any]:
        visit = Visit(engine, parking, state, blocking, unwanted)
        try:
            following = await _take(step, visit, state["remaining_steps"])
        except NoFolder as error:  # as an answer, since servers hide why a run has failed
            return Command(goto=END, update=visit.refuse(str(error)))
        except DagrepError as error:
            if visit.turn is None:
                raise
            following = await steps.fail(visit.turn, str(error))
        except BaseException:
            if visit.turn:
                await visit.turn.run.cancel()
            raise
        return Command(
            goto=_name(following), update=await visit.leave(round_ended=step == "execute")
        )

    def run_blocking(state: State) -> Command[Any]:
        return background.wait(run(state, blocking=True))

    return RunnableLambda(run_blocking, afunc=run, name=f"dagrep.{_name(step)}")


async def _take(step: Step, visit: Visit, steps_left: int) -> Step:
    match step:
        case "plan":
            return await steps.plan(await visit.begin())
        case "execute":
            following = await steps.execute(await visit.checkpoint_jobs())
            if following == "approve" and not visit.can_pause:
                raise SetupError(
                    "The run must pause for approval, and that needs a checkpointer. "
                    "Pass one, or turn off approve_writes and review_plan."
                )
            return following
        case "approve":
            asking = visit.saved.asking
            assert asking
            decisions = _ask_a_person(asking.request, visit)
            return steps.approve(await visit.resume(), asking, decisions)
        case "join":
            return await steps.join(await visit.resume(), steps_left)
        case "replan":
            return await steps.replan(await visit.resume())
        case "iterate":
            return await steps.iterate(await visit.resume(), steps_left)
    raise ValueError(f"{step} is no node")


def _ask_a_person(request: approval.Payload, visit: Visit) -> list[approval.Payload]:
    while True:
        try:
            return approval.read_decisions(request, interrupt(request), visit.actions)
        except ValueError as error:
            request = request | {"error": f"That reply could not be used: {error}."}
