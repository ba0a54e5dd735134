"""dagrep inside a larger graph."""

import asyncio
import operator
import threading
from dataclasses import dataclass
from typing import Annotated

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from dagrep import create_graph
from support.mock_openai import Stream, in_chunks
from support.plans import node

THREAD = {"configurable": {"thread_id": "1"}}
PORT = node("node1", "grep", pattern="^port")


class Parent(MessagesState):
    notes: Annotated[list[str], operator.add]
    # The name of a private key of dagrep's.
    turn: int


def parent(context_schema=None, **children):
    builder = StateGraph(Parent, context_schema)
    for name, child in children.items():
        builder.add_node(name, child).add_edge(START, name)
    return builder.compile(InMemorySaver())


async def collect(stream):
    return [part async for part in stream]


WAYS = {
    "invoke": lambda graph, input: graph.invoke(input, THREAD),
    "ainvoke": lambda graph, input: asyncio.run(graph.ainvoke(input, THREAD)),
    "stream": lambda graph, input: [*graph.stream(input, THREAD, stream_mode="values")][-1],
    "astream": lambda graph, input: asyncio.run(
        collect(graph.astream(input, THREAD, stream_mode="values"))
    )[-1],
}


@pytest.mark.parametrize("way", WAYS)
def test_it_adds_one_message_and_touches_nothing_else(project, mock, way):
    mock.says(PORT, "8080.", PORT, "Still 8080.")
    graph = parent(files=create_graph(project))
    WAYS[way](graph, {"messages": [("user", "Port?")], "notes": ["kept"], "turn": 7})
    final = WAYS[way](graph, {"messages": [("user", "Now?")]})
    assert [m.text for m in final.pop("messages")] == ["Port?", "8080.", "Now?", "Still 8080."]
    assert final == {"notes": ["kept"], "turn": 7}


@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
def test_two_roots_answer_at_once(project, tmp_path, mock, way):
    (other := tmp_path / "other").mkdir()
    (other / "app.ini").write_text("port = 9090\n")
    both = threading.Barrier(2, timeout=20)
    plan = Stream([both.wait, PORT + "ANSWER: #node1.text"])
    mock.says(plan, plan)
    graph = parent(shop=create_graph(project), other=create_graph(other))
    final = WAYS[way](graph, {"messages": [("user", "Port?")]})
    assert sorted(m.text for m in final["messages"][1:]) == [
        "port = 8080\n\nSources: app.ini:3",
        "port = 9090\n\nSources: app.ini:1",
    ]


@pytest.mark.parametrize("blocking", [True, False])
def test_only_the_answer_streams_as_chat_text_and_only_once(project, mock, blocking):
    mock.says(
        in_chunks(PORT), in_chunks(f"REPLAN: more\n{node('a', 'ls')}"), in_chunks("It is 8080.")
    )
    graph = parent(files=create_graph(project))
    call = ({"messages": [("user", "Port?")]}, THREAD)
    options = {"stream_mode": ["messages", "custom"], "subgraphs": True, "version": "v2"}
    parts = (
        list(graph.stream(*call, **options))
        if blocking
        else asyncio.run(collect(graph.astream(*call, **options)))
    )
    chunks = [part["data"][0].text for part in parts if part["type"] == "messages"]
    assert len(chunks) > 1
    assert "".join(chunks) == "It is 8080."
    events = [part["data"]["type"] for part in parts if part["type"] == "custom"]
    assert (events.count("tool_result"), events[-1]) == (2, "done")


def test_a_recursion_limit_of_25_ends_in_an_answer_whatever_the_plan(project, mock):
    (project / "long.txt").write_text("line\n" * 1000)

    def plan(request):
        first = 40 * len(mock.requests)
        nodes = "".join(node(f"n{n}", "head", path="long.txt", lines=first + n) for n in range(40))
        return nodes if len(mock.requests) == 1 else f"REPLAN: more\n{nodes}"

    mock.respond = plan
    graph = parent(files=create_graph(project))
    final = graph.invoke({"messages": [("user", "?")]}, THREAD | {"recursion_limit": 25})
    assert "recursion_limit" in final["messages"][-1].text
    assert len(mock.requests) >= 8


def test_a_pause_reaches_the_parent_and_goes_on_from_it(project, mock):
    filed = []

    @tool
    def ticket(title: str) -> None:
        """File a ticket."""
        filed.append(title)

    mock.says(node("a", "ticket", title="x"), "Filed.")
    graph = parent(files=create_graph(project, write_tools=[ticket]))
    assert graph.invoke({"messages": [("user", "File it.")]}, THREAD)["__interrupt__"]
    assert graph.invoke(Command(resume="approve"), THREAD)["messages"][-1].text == "Filed."
    assert filed == ["x"]


def test_the_context_of_a_parent_is_not_taken_for_settings(project, mock):
    @dataclass
    class Theirs:
        mode: str

    mock.says(PORT, "8080.")
    graph = parent(Theirs, files=create_graph(project))
    final = graph.invoke({"messages": [("user", "Port?")]}, THREAD, context={"mode": "dark"})
    assert final["messages"][-1].text == "8080."


def test_events_of_the_whole_run_can_be_streamed(project, mock):
    mock.says(PORT, "8080.")
    stream = create_graph(project).astream_events({"messages": [("user", "Port?")]})
    events = asyncio.run(collect(stream))
    assert [e["name"] for e in events if e["event"] == "on_tool_end"] == ["node1 grep"]
