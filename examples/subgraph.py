"""dagrep as two nodes of a larger graph: ask two folders at once, then compare their answers.

Usage: python examples/subgraph.py QUESTION FOLDER OTHER_FOLDER
"""

import sys

from langgraph.graph import START, MessagesState, StateGraph

from dagrep import create_graph

question, old, new = sys.argv[1:]


def compare(state: MessagesState) -> MessagesState:
    # The last line of an answer names its sources.
    first, second = (
        message.text.partition("\n\nSources:")[0] for message in state["messages"][-2:]
    )
    return {"messages": [("ai", "They agree." if first == second else "They differ.")]}


builder = StateGraph(MessagesState)
builder.add_node("first", create_graph(old)).add_edge(START, "first")
builder.add_node("second", create_graph(new)).add_edge(START, "second")
builder.add_node(compare).add_edge(["first", "second"], "compare")

for message in builder.compile().invoke({"messages": [("user", question)]})["messages"][1:]:
    print(message.text)
