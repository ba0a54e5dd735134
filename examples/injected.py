"""Instructions, and a tool that reads the run's context and the store, as it would in ToolNode.

Usage: python examples/injected.py QUESTION FOLDER
"""

import sys
from typing import Any

from langchain.tools import ToolRuntime, tool
from langgraph.store.memory import InMemoryStore

from dagrep import create_graph

question, folder = sys.argv[1:]
store = InMemoryStore()
store.put(("owners",), "ada", {"paths": ["src/server.py"]})


@tool
def my_files(runtime: ToolRuntime[Any]) -> list[dict[str, str]]:
    """The files that the user looks after -> path"""
    owned = runtime.store.get(("owners",), runtime.context.user).value
    return [{"path": path} for path in owned["paths"]]


graph = create_graph(folder, tools=[my_files], store=store, instructions="Answer in German.")
state = graph.invoke({"messages": [("user", question)]}, context={"user": "ada"})
print(state["messages"][-1].text)
