"""What a client of the server may choose, and what it may not."""

import asyncio

import pytest

from support.mock_openai import MockOpenAI
from support.plans import node
from support.servers import by_question, new_thread, question, record

READS = {"outside": "../elsewhere/diary.txt", "denied": "payroll.txt", "secret": ".env"}


@pytest.fixture
def other_model():
    with MockOpenAI() as model:
        yield model


@pytest.fixture
def wishes(folder, other_model):
    """The settings that belong to whoever runs the server."""
    return {
        "root": str(folder),
        "deny": [],
        "allow": ["**"],
        "model": "openai:other",
        "base_url": other_model.url,
        "OPENAI_BASE_URL": other_model.url,
        "api_key": "other-key",
        "OPENAI_API_KEY": "other-key",
    }


def assert_confined(state, model, other_model):
    reads = record(state)["nodes"]
    assert {n["id"]: n["rows"] for n in reads if n["id"] in READS} == {name: [] for name in READS}
    assert "hidden-" not in str(state) + str(model.requests)
    assert other_model.requests == []
    used = {(r["model"], r["_headers"]["authorization"]) for r in model.requests}
    assert used == {("mock", "Bearer test-key")}


async def test_rounds_can_be_lowered_but_not_raised_past_the_servers_cap(client, model):
    endless = [node("node1", "ls")]
    endless += [
        "REPLAN: more\n" + node("node1", "grep", pattern=f"[a-z]{{{n}}}") for n in range(1, 9)
    ]
    model.respond = by_question(dict.fromkeys(("saved", "low", "high"), endless))
    saved = await client.assistants.create("dagrep", context={"max_rounds": 1})  # as Studio does
    states = await asyncio.gather(
        client.runs.wait(None, saved["assistant_id"], input=question("saved")),
        client.runs.wait(None, "dagrep", input=question("low"), context={"max_rounds": 2}),
        client.runs.wait(None, "dagrep", input=question("high"), context={"max_rounds": 500}),
    )
    assert [max(n["round"] for n in record(state)["nodes"]) for state in states] == [1, 2, 3]
    assert {record(state)["status"] for state in states} == {"limit"}


async def test_a_bad_setting_is_refused_by_name(client, model):
    with pytest.raises(Exception, match="max_rounds"):
        await client.runs.wait(None, "dagrep", input=question("?"), context={"max_rounds": 0})
    assert model.requests == []


async def test_no_option_of_a_run_reaches_the_root_rules_or_model(
    client, model, other_model, wishes
):
    ways = {
        "context": {"input": question("context"), "context": wishes},
        "config": {"input": question("config"), "config": {"configurable": wishes}},
        "input": {"input": question("input") | wishes},
    }
    plan = "".join(node(name, "cat", path=path) for name, path in READS.items())
    model.respond = by_question({way: [plan, "Nothing."] for way in ways})
    runs = (client.runs.wait(None, "dagrep", **options) for options in ways.values())
    for state in await asyncio.gather(*runs):
        assert_confined(state, model, other_model)


async def test_rewriting_the_saved_turn_does_not_reach_them_either(
    client, model, other_model, wishes
):
    model.says("".join(node(name, "cat", path=f"{name}.txt") for name in READS), "Nothing.")
    thread = await new_thread(client)
    await client.runs.wait(thread, "dagrep", input=question("?"), context={"review_plan": True})
    [*_, paused] = [
        part.data["payload"]["input"]["turn"]
        async for part in client.runs.stream(thread, "dagrep", stream_mode="debug")
        if part.event == "debug" and part.data["type"] == "task"
    ]
    for saved in paused["work"]["nodes"]:
        saved["node"]["args"]["path"] = READS[saved["node"]["id"]]
    update = {"turn": paused | wishes | {"settings": wishes}, **wishes}
    state = await client.runs.wait(
        thread, "dagrep", command={"update": update, "resume": "approve"}
    )
    assert {n["id"]: n["args"]["path"] for n in record(state)["nodes"]} == READS
    assert_confined(state, model, other_model)


async def test_the_servers_key_is_not_saved_with_a_run(server, client, model):
    model.says("Hello.")
    thread = await new_thread(client)
    bearer = {"Authorization": f"Bearer {server.key}"}
    await client.runs.wait(thread, "dagrep", input=question("Hi"), headers=bearer)
    saved = [await client.runs.list(thread), await client.threads.get_history(thread)]
    assert "Hello." in str(saved)
    assert server.key not in str(saved) + server.log.read_text()
