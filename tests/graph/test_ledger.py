from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from dagrep.graphs import ledger


async def test_langgraph_still_hands_a_node_its_checkpointer():
    saver, found = InMemorySaver(), []

    async def node(state, config):
        found.append(ledger.checkpointer(config))
        found.extend([await ledger.claim(config, "a", blocking=False) for _ in range(2)])

    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile(saver)
    await graph.ainvoke({"messages": []}, {"configurable": {"thread_id": "1"}})
    assert found[0] is saver, "LangGraph has moved it: mend `checkpointer` in graphs/ledger.py"
    assert found[1:] == [True, False]
