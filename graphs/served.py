"""The graphs that langgraph.json exports. Their folder and model come from the environment.

Aegra loads a graph only by its file's path, so this file must also work outside its package.
"""

from dagrep.agent.engine import Engine
from dagrep.graphs.wiring import build_graph

graph = build_graph(Engine(None))
iterative_graph = build_graph(Engine(None, mode="iterative"), name="dagrep_iterative")
