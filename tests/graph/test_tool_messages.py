"""`tool_messages`: the nodes as tool calls, for chat pages that know nothing of dagrep."""

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from dagrep import create_graph
from support.mock_openai import tool_calls
from support.plans import node

THREAD = {"configurable": {"thread_id": "1"}}
QUESTION = {"messages": [("user", "Which port?")]}
PORT = node("node1", "grep", pattern="^port")


def kinds(state):
    return " ".join(message.type for message in state["messages"])


def test_each_round_is_reported_once_and_before_the_answer(project, mock):
    replan = "REPLAN: more\n" + node("node1", "head", path="app.ini")
    mock.says(PORT + node("node2", "cat", path="gone.txt"), replan, "Port 8080.", "Yes.")
    graph = create_graph(project, checkpointer=InMemorySaver(), tool_messages=True)
    streamed = [message.id for message, _ in graph.stream(QUESTION, THREAD, stream_mode="messages")]
    state = graph.get_state(THREAD).values
    assert kinds(state) == "human ai tool tool ai tool ai"
    _, calls, found, failed, _, _, answer = state["messages"]
    assert [*dict.fromkeys(streamed)] == [message.id for message in state["messages"][1:]]
    assert [(call["name"], call["args"], call["id"]) for call in calls.tool_calls] == [
        ("grep", {"pattern": "^port"}, found.tool_call_id),
        ("cat", {"path": "gone.txt"}, failed.tool_call_id),
    ]
    assert found.text.startswith("node1: 1 row\n") and "3: port = 8080" in found.text
    assert (found.status, failed.status, answer.text) == ("success", "error", "Port 8080.")

    graph.invoke({"messages": [("user", "Sure?")]}, THREAD)
    told = [message["content"] for message in mock.requests[-1]["messages"][1:]]
    assert told[:2] == ["Which port?", "Port 8080."] and len(told) == 3


@pytest.mark.parametrize(
    ("setting", "context", "expected"),
    [(False, None, "human ai"), (False, True, "human ai tool ai"), (True, False, "human ai")],
)
def test_a_client_may_choose(project, mock, setting, context, expected):
    mock.says(tool_calls(("grep", {"pattern": "^port"})), "Port 8080.")
    graph = create_graph(project, mode="iterative", tool_messages=setting)
    assert kinds(graph.invoke(QUESTION, context={"tool_messages": context})) == expected


def test_a_pause_leaves_no_call_unanswered_and_a_long_result_is_cut(project, mock):
    (project / "long.txt").write_text("a line\n" * 5_000)
    send = tool("send", description="Send it.")(lambda: "sent")
    mock.says(node("node1", "grep", pattern="a line") + node("node2", "send"), "Sent.")
    graph = create_graph(project, write_tools=[send], checkpointer=InMemorySaver())
    assert kinds(graph.invoke(QUESTION, THREAD, context={"tool_messages": True})) == "human"
    state = graph.invoke(Command(resume="approve"), THREAD)
    assert kinds(state) == "human ai tool tool ai"
    long = state["messages"][2].text
    assert long.startswith("node1: 5,000 rows, of which the first") and len(long) < 3_000
