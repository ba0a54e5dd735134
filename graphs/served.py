"""The graphs that langgraph.json exports. Their folder and model come from the environment.

Aegra loads a graph only by its file's path, so this file must also work outside its package.
"""

from typing import Any

from dagrep.agent.engine import Engine
from dagrep.graphs.wiring import Graph, build_graph


def _serve(name: str, **settings: Any) -> Graph:
    engine = Engine(None, **settings)
    engine.open()  # a wrong DAGREP_ROOT stops the server now: in a run, servers hide the cause
    return build_graph(engine, name=name)


graph = _serve("dagrep")
iterative_graph = _serve("dagrep_iterative", mode="iterative")
