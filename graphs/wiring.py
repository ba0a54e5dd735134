"""How the nodes connect."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.runnables import RunnableLambda
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer, Command

from dagrep.agent.engine import Engine
from dagrep.agent.errors import DagrepError
from dagrep.agent.loop.turn import Step
from dagrep.graphs import background, nodes
from dagrep.graphs.parking import Parking
from dagrep.graphs.state import Context, Messages, State
from dagrep.graphs.visit import Visit

Graph = CompiledStateGraph[State, Context, Messages, Messages]
_Node = Callable[[Visit], Awaitable[Step]]

_EDGES: dict[_Node, tuple[str, ...]] = {
    nodes.planner: ("task_fetching_unit", "iterative", END),
    nodes.task_fetching_unit: ("joiner", "approve", "iterative"),
    nodes.joiner: ("replan", END),
    nodes.replan: ("task_fetching_unit",),
    nodes.approve: ("task_fetching_unit",),
    nodes.iterative: ("task_fetching_unit", END),
}


def build_graph(engine: Engine, checkpointer: Checkpointer = None, name: str = "dagrep") -> Graph:
    builder = StateGraph(State, Context, input_schema=Messages, output_schema=Messages)
    parking = Parking()
    for node, destinations in _EDGES.items():
        builder.add_node(node.__name__, _runnable(node, engine, parking), destinations=destinations)
    builder.add_edge(START, "planner")
    return builder.compile(checkpointer, name=name)


def _runnable(node: _Node, engine: Engine, parking: Parking) -> RunnableLambda[State, Command[Any]]:
    """The node for both `invoke` and `ainvoke`."""

    async def run(state: State, blocking: bool = False) -> Command[Any]:
        visit = Visit(engine, parking, state, blocking)
        try:
            step = await node(visit)
        except DagrepError as error:
            if visit.turn is None:
                raise
            step = await visit.turn.fail(str(error))
        except BaseException:
            if visit.turn:
                await visit.turn.cancel()
            raise
        if step in (END, "approve"):
            await visit.rest()
        return visit.leave(step)

    def run_blocking(state: State) -> Command[Any]:
        return background.wait(run(state, blocking=True))

    return RunnableLambda(run_blocking, afunc=run, name=f"dagrep.{node.__name__}")
