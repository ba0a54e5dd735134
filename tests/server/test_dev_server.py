"""What Studio and other clients of `langgraph dev` see."""

import asyncio
import threading

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from dagrep.tools.catalog import TOOLS
from support.kept import check_kept_runs
from support.mock_openai import STALL, Stream, in_chunks, tool_calls
from support.plans import answer_text, node, of_type
from support.servers import by_question, new_thread, question, record

PORT = node("node1", "grep", pattern=r"^port = (?P<port>\d+)")
PORT_PLAN = PORT + "ANSWER: Port #node1.port."
PORT_ANSWER = "Port 8080.\n\nSources: app.ini:2"


def texts(state):
    return [message["content"] for message in state["messages"]]


async def assistant_id(client):
    found = await client.assistants.search(graph_id="dagrep", metadata={"created_by": "system"})
    return found[0]["assistant_id"]


def test_the_very_first_request_runs_every_tool_without_blocking(started):
    _, state = started
    assert "__error__" not in state
    ran = {n["tool"]: (n["status"], n["error"], n["total"] > 0) for n in record(state)["nodes"]}
    assert ran == dict.fromkeys((*TOOLS, "llm"), ("completed", None, True))
    assert record(state)["citations"] == [{"path": "app.ini", "line": 2, "verified": True}]


async def test_the_drawn_graph_has_its_true_edges(client):
    drawn = await client.assistants.get_graph(await assistant_id(client))
    targets = {node["id"]: set() for node in drawn["nodes"]}
    for edge in drawn["edges"]:
        targets[edge["source"]].add(edge["target"])
    assert targets == {
        "__start__": {"planner"},
        "planner": {"task_fetching_unit", "iterative", "__end__"},
        "task_fetching_unit": {"joiner", "approve", "iterative"},
        "joiner": {"replan", "__end__"},
        "replan": {"task_fetching_unit"},
        "approve": {"task_fetching_unit"},
        "iterative": {"task_fetching_unit", "__end__"},
        "__end__": set(),
    }


async def test_the_schemas_suit_chat_mode_and_offer_only_harmless_settings(client):
    schemas = await client.assistants.get_schemas(await assistant_id(client))
    for name in ("input_schema", "output_schema"):
        assert list(schemas[name]["properties"]) == ["messages"]
    for name in ("input_schema", "output_schema", "state_schema"):
        kinds = schemas[name]["properties"]["messages"]["items"]["oneOf"]
        assert {"$ref": "#/$defs/HumanMessage"} in kinds
    settings = schemas["context_schema"]["properties"]
    limits = {"max_rounds", "max_tokens", "max_seconds", "evidence_tokens"}
    refused = {name for name, setting in settings.items() if setting.get("readOnly")}
    assert refused == {"root", "deny", "allow"}
    assert set(settings) - refused == {"mode", "review_plan", "tool_messages", *limits}
    assert all(setting["description"] for setting in settings.values())


async def test_a_thread_remembers_and_another_does_not(client, model):
    model.respond = by_question(
        {"Port?": [PORT_PLAN], "Plus one?": ["8081."], "Who are you?": ["dagrep."]}
    )
    thread = await new_thread(client)
    await client.runs.wait(thread, "dagrep", input=question("Port?"))
    state, _ = await asyncio.gather(
        client.runs.wait(thread, "dagrep", input=question("Plus one?")),
        client.runs.wait(await new_thread(client), "dagrep", input=question("Who are you?")),
    )
    assert list(state) == ["messages"]
    assert texts(state) == ["Port?", PORT_ANSWER, "Plus one?", "8081."]
    assert sorted(texts(request)[1:] for request in model.requests[1:]) == [
        ["Port?", PORT_ANSWER, "Plus one?"],
        ["Who are you?"],
    ]


async def test_tokens_and_events_arrive_while_the_model_is_writing(client, model):
    heard, in_time = threading.Event(), []
    start, end = in_chunks("The port is ").pieces, in_chunks("8080, of course.").pieces
    pause = lambda: in_time.append(heard.wait(20))  # noqa: E731
    model.says(PORT, Stream([{"reasoning_content": "Easy."}, *start, pause, *end]))
    blocks = [{"type": "text", "text": "Which"}, {"type": "text", "text": "port?"}]
    events, chunks = [], []
    async for part in client.runs.stream(
        None, "dagrep", input=question(blocks), stream_mode=["custom", "messages-tuple"]
    ):
        if part.event == "custom":
            events.append(part.data)
        elif part.event == "messages":
            chunks.append(part.data[0])
            heard.set()
    assert in_time == [True]
    assert texts(model.requests[0])[1] == "Which\nport?"
    answer = "The port is 8080, of course."
    assert "".join(c["content"] for c in chunks) == answer_text(events) == answer
    assert len({chunk["id"] for chunk in chunks}) == 1
    steps = [event["type"] for event in events if event.get("id") == "node1"]
    assert steps == ["node_planned", "tool_call", "tool_result"]
    assert [event["text"] for event in of_type(events, "thinking")] == ["Easy."]
    assert (events[-1]["type"], events[-1]["answer"]) == ("done", answer)


async def test_cancel_during_a_slow_tool_then_ask_again(client, model):
    waiting = threading.Event()
    slow = node("node1", "llm", prompt="Take your time.") + node("node2", "llm", prompt="#node1")
    model.says(slow, Stream([waiting.set, STALL]), PORT_PLAN)
    thread = await new_thread(client)
    run = (await client.runs.create(thread, "dagrep", input=question("Slow?")))["run_id"]
    assert await asyncio.to_thread(waiting.wait, 20)
    await client.runs.cancel(thread, run, wait=True)
    assert (await client.runs.get(thread, run))["status"] == "interrupted"
    state = await client.runs.wait(thread, "dagrep", input=question("Port?"))
    assert texts(state) == ["Slow?", "Port?", PORT_ANSWER]
    assert [n["tool"] for n in record(state)["nodes"]] == ["grep"]
    assert len(model.requests) == 3


async def test_the_iterative_graph_takes_a_history_with_an_unanswered_call(client, model):
    model.says(tool_calls(("grep", {"pattern": "^port"})), "Port 8080.")
    call = {"id": "lost", "name": "ls", "args": {}}
    history = [
        {"role": "user", "content": "Files?"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "user", "content": "Port?"},
    ]
    state = await client.runs.wait(None, "dagrep_iterative", input={"messages": history})
    assert (record(state)["route"], record(state)["answer"]) == ("iterative", "Port 8080.")
    assert "port = 8080" in model.told()


async def test_the_official_mcp_client_can_ask(server, model):
    model.says(PORT_PLAN)
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {server.key}"}, timeout=30) as http,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=http)) as mcp,
    ):
        tools = {tool.name: tool for tool in (await mcp.list_tools()).tools}
        result = await mcp.call_tool("dagrep", question("Port?"))
    assert "folder" in tools["dagrep"].description
    assert list(tools["dagrep"].input_schema["properties"]) == ["messages"]
    assert not result.is_error
    assert result.content[0].text.startswith("Port 8080.")
    assert result.structured_content["status"] == "answered"


@pytest.mark.slow
def test_whole_runs_are_kept_with_their_thread(server, model):
    check_kept_runs(server, model, "app.ini", 2)


@pytest.mark.slow
async def test_extract_blocks_nothing_and_reports_its_progress(client, model):
    plan = node("node1", "extract", path="app.ini", fields={"port": "number"})
    model.says(plan + "ANSWER: #node1.port", '{"#": 1, "port": [8080, "port = 8080"]}')
    parts = client.runs.stream(None, "dagrep", input=question("Extract it"), stream_mode="custom")
    events = [part.data async for part in parts if part.event == "custom"]
    assert of_type(events, "progress")[-1]["done"] == 1
    assert events[-1]["nodes"][0]["rows"] == [{"path": "app.ini", "port": 8080}]
