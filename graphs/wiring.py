"""How the nodes connect."""

from typing import Any

from langchain_core.runnables import RunnableLambda
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer, Command

from dagrep.agent.engine import Engine
from dagrep.agent.errors import DagrepError
from dagrep.agent.loop import steps
from dagrep.agent.loop.steps import Step
from dagrep.graphs import background
from dagrep.graphs.nodes import NODES, GraphNode
from dagrep.graphs.state import Context, Messages, State
from dagrep.graphs.visit import Parking, Visit

Graph = CompiledStateGraph[State, Context, Messages, Messages]


def build_graph(engine: Engine, checkpointer: Checkpointer = None, name: str = "dagrep") -> Graph:
    builder = StateGraph(State, Context, input_schema=Messages, output_schema=Messages)
    parking = Parking()
    for node in NODES.values():
        destinations = tuple(map(_name, node.next))
        builder.add_node(node.name, _runnable(node, engine, parking), destinations=destinations)
    builder.add_edge(START, _name("plan"))
    return builder.compile(checkpointer, name=name)


def _name(step: Step) -> str:
    return END if step == "end" else NODES[step].name


def _runnable(
    node: GraphNode, engine: Engine, parking: Parking
) -> RunnableLambda[State, Command[Any]]:
    """The node for both `invoke` and `ainvoke`."""

    async def run(state: State, blocking: bool = False) -> Command[Any]:
        visit = Visit(engine, parking, state, blocking)
        try:
            step = await node.work(visit)
        except DagrepError as error:
            if visit.turn is None:
                raise
            step = await steps.fail(visit.turn, str(error))
        except BaseException:
            if visit.turn:
                await visit.turn.run.cancel()
            raise
        return Command(goto=_name(step), update=await visit.leave())

    def run_blocking(state: State) -> Command[Any]:
        return background.wait(run(state, blocking=True))

    return RunnableLambda(run_blocking, afunc=run, name=f"dagrep.{node.name}")
