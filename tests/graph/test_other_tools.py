"""Tools that were written for other agents: MCP's results, and what LangGraph injects."""

import json
from dataclasses import dataclass
from typing import Annotated, Any

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.messages.content import create_image_block, create_text_block
from langchain_core.tools import InjectedToolCallId, StructuredTool, ToolException, tool
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from dagrep import FilesystemAgent, create_graph
from support.plans import node

QUESTION = {"messages": [("user", "Who?")]}
ISSUE = {"id": 7, "title": "Add TLS"}


def adapted(*texts, structured=None, blocks=(), error=None):
    """As langchain.mcp and langchain-mcp-adapters make a tool of an MCP server's."""

    async def call(**arguments):
        if error:
            raise ToolException(error)
        content = [create_text_block(t if isinstance(t, str) else json.dumps(t)) for t in texts]
        return [*content, *blocks], structured and {"structured_content": structured}

    return StructuredTool(
        name="remote",
        description="A tool of an MCP server.",
        args_schema={"type": "object", "properties": {}},
        coroutine=call,
        response_format="content_and_artifact",
        handle_tool_error=lambda error: [create_text_block(str(error))],
    )


def ran(project, own, **options):
    agent = FilesystemAgent(project, tools=[own], **options)
    return agent.run_plan(node("n1", own.name)).nodes[0]


@pytest.mark.parametrize(
    ("remote", "rows"),
    [
        (adapted("Found one.", structured=ISSUE), [ISSUE]),
        (adapted(ISSUE), [ISSUE]),
        (adapted(ISSUE, ISSUE), [ISSUE, ISSUE]),
        (adapted([ISSUE, ISSUE]), [ISSUE, ISSUE]),
        (adapted(structured={"result": [ISSUE]}), [ISSUE]),
        (adapted(structured={"result": json.dumps(ISSUE)}), [ISSUE]),
        (adapted(structured={"result": "Sunny"}), [{"text": "Sunny"}]),
        (adapted(structured={"result": []}), []),
        (adapted({"issues": [ISSUE]}), [ISSUE]),
        (adapted({"total_count": 1, "incomplete_results": False, "items": [ISSUE]}), [ISSUE]),
        (adapted({"issues": [ISSUE], "pageInfo": {"hasNextPage": False}}), [ISSUE]),
        (adapted({"ok": False, "items": []}), [{"ok": False, "items": "[]"}]),
        (adapted({"id": 7, "labels": [{"id": 1}]}), [{"id": 7, "labels": '[{"id": 1}]'}]),
        (adapted({"total": 5, "items": [{"total": 2}]}), [{"total": 5, "items": '[{"total": 2}]'}]),
        (adapted({"id": 2**63 - 1}), [{"id": 2**63 - 1}]),
        (adapted("[draft] Add TLS"), [{"text": "[draft] Add TLS"}]),
        (adapted(), []),
    ],
)
def test_the_content_of_an_mcp_tool_becomes_rows(project, remote, rows):
    found = ran(project, remote)
    assert (found.rows, found.complete) == (rows, True)


@pytest.mark.parametrize(
    ("remote", "note"),
    [
        (adapted({"items": [ISSUE], "nextCursor": "b"}), "only one page (nextCursor: b)"),
        (adapted({"items": [ISSUE], "total_count": 40}), "only one page (total_count: 40)"),
        (adapted({"count": 40, "previous": None, "results": [ISSUE]}), "count: 40"),
        (adapted({"startAt": 0, "maxResults": 1, "total": 40, "issues": [ISSUE]}), "total: 40"),
        (adapted({"issues": [ISSUE], "pageInfo": {"hasNextPage": True}}), "hasNextPage"),
        (adapted({"object": "list", "data": [ISSUE], "has_more": True}), "has_more"),
        (adapted({"ok": True, "all": [ISSUE], "response_metadata": {"next_cursor": "b"}}), ": b"),
        (adapted(ISSUE, blocks=[create_image_block(base64="AA==", mime_type="image/png")]), "png"),
    ],
)
def test_a_part_of_a_result_says_so(project, remote, note):
    found = ran(project, remote)
    assert (found.rows, found.complete) == ([ISSUE], False)
    assert note in found.notes[0]


@pytest.mark.parametrize(
    ("schema", "told", "value"),
    [
        ({"type": ["string", "null"]}, "v?: string|null", "x"),
        ({"type": ["string", "null"], "enum": ["x", "y"]}, "v?: x|y)", "x"),
        ({"oneOf": [{"type": ["integer", "string"]}, True]}, "v?: integer|string|any", 1),
        (True, "v?: any", 1),
        ({"type": "array", "items": [{"type": "number"}]}, "v?: array", [1]),
        ({"type": "object", "properties": {"a": True}}, "v?: object {a: any}", {"a": 1}),
    ],
)
def test_a_schema_that_pydantic_would_not_write(project, mock, schema, told, value):
    echo = StructuredTool(
        name="echo",
        description="Echo.",
        args_schema={"type": "object", "properties": {"v": schema}},
        func=lambda v: repr(v),
    )
    mock.says(f"n1 = echo(v={json.dumps(value)})", "Done.")
    record = FilesystemAgent(project, tools=[echo]).chat("Echo?")
    assert record.nodes[0].rows == [{"text": repr(value)}]
    assert told in mock.told(0)


def test_an_mcp_error_is_no_row(project):
    found = ran(project, adapted(error="No such issue"))
    assert (found.status, found.error) == ("failed", "No such issue")


def test_rows_that_only_look_like_blocks_stay_rows(project):
    rows = [{"type": "text", "id": 4, "text": "{}"}]
    assert ran(project, tool("fields", description="Fields.")(lambda: rows)).rows == rows


@dataclass
class Seen:
    value: object


@tool
def from_runtime(runtime: ToolRuntime[Any]) -> Seen:
    """Who asks."""
    runtime.stream_writer("looking")
    liking = runtime.store.get(("likes",), runtime.context.user).value["drink"]
    return Seen(f"{runtime.state['messages'][0].text} {liking} {runtime.tool_call_id[:4]}")


@tool
async def from_marks(
    shop: Annotated[str, InjectedState("shop")],
    store: Annotated[object, InjectedStore()],
    call: Annotated[str, InjectedToolCallId],
) -> dict:
    """Which shop."""
    return {"value": f"{shop} {store is get_store()} {call[:4]}"}


class ShopState(MessagesState):
    shop: str


@dataclass
class Asker:
    user: str


@pytest.fixture
def store():
    store = InMemoryStore()
    store.put(("likes",), "ada", {"drink": "tea"})
    return store


@pytest.mark.parametrize("in_a_parent", [False, True])
def test_injected_arguments(project, mock, store, in_a_parent):
    options = {"tools": [from_runtime, from_marks], "state_schema": ShopState}
    if in_a_parent:
        builder = StateGraph(ShopState, Asker).add_node("files", create_graph(project, **options))
        graph = builder.add_edge(START, "files").compile(store=store)
    else:
        graph = create_graph(project, store=store, **options)
    mock.says(node("a", "from_runtime") + node("b", "from_marks") + "ANSWER: #a.value; #b.value")
    modes = {"stream_mode": ["custom", "values"], "subgraphs": True}
    parts = [*graph.stream(QUESTION | {"shop": "north"}, context={"user": "ada"}, **modes)]
    assert parts[-1][2]["messages"][-1].text.startswith("Who? tea call; north True call")
    assert "looking" in [data for *_, data in parts]
    assert "from_runtime(): Who asks.\nfrom_marks(): Which" in mock.told()


def test_a_plan_that_is_given_whole_has_the_store(project, store):
    @tool
    def drink(store: Annotated[object, InjectedStore()]) -> dict:
        """What Ada drinks."""
        return store.get(("likes",), "ada").value

    assert ran(project, drink, store=store).rows == [{"drink": "tea"}]
    assert "pass store=" in ran(project, drink).error
    assert "no 'shop': pass create_graph a state_schema" in ran(project, from_marks).error


def test_an_ordinary_argument_may_be_named_runtime(project):
    @tool
    def film(runtime: int) -> dict:
        """A film of this length."""
        return {"minutes": runtime}

    record = FilesystemAgent(project, tools=[film]).run_plan(node("n1", "film", runtime=90))
    assert record.nodes[0].rows == [{"minutes": 90}]


def test_a_command_gives_its_message_and_says_that_it_was_not_applied(project):
    @tool
    def move(runtime: ToolRuntime) -> Command:
        """Go to another shop."""
        reply = ToolMessage("moved", tool_call_id=runtime.tool_call_id)
        return Command(update={"shop": "south", "messages": [reply]})

    found = ran(project, move)
    assert found.rows == [{"text": "moved"}]
    assert "not applied" in found.notes[0]
