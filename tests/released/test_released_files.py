"""What the release saved still opens, whole, and its unfinished questions can be finished.

Today's code may add fields anywhere. `make.py` says where the fixtures come from.
"""

import logging
import re
from urllib.error import HTTPError

import pytest

from dagrep import FilesystemAgent, RunRecord, draw
from dagrep.tools.cache.store import key_of
from released import scenes
from released.scenes import like, pinned, reply
from support.mock_openai import MockOpenAI

CONVERSATION = "What is there to do?"


def assert_ended_as_released(name, scene, record, folder, model):
    old = pinned(name)
    assert scenes.take_calls(folder) == scene.calls
    assert len(model.requests) == len(scene.after)
    if scene.after:
        assert scene.question in model.told()

    # A node that ran again would have other rows, and other times.
    nodes = {(node["round"], node["id"]): node for node in record["nodes"]}
    for node in old.pop("nodes"):
        found = nodes.pop((node["round"], node["id"]))
        assert like(found, node) == node
        assert found["rows"] == node["rows"]
    assert not nodes

    # The model's own words. A line of caveats or of sources may follow them.
    assert record["answer"].startswith(old.pop("answer").split("\n\n")[0])
    citations = old.pop("citations")
    assert like(record["citations"][: len(citations)], citations) == citations
    assert like(record, old) == old


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = scenes.lay_out(tmp_path_factory.mktemp("released"))
    scenes.restore("conversations", folder, scenes.CONVERSATIONS)
    scenes.edit_the_sources(folder)
    guard = {"DAGREP_ALLOWED_HOSTS": "docs.test", "DAGREP_ALLOWED_ORIGINS": "https://app.test"}
    with MockOpenAI() as model, scenes.serving(folder, model, **guard) as page:
        threads = page.threads()
        opened = {"threads": threads, "states": {title: page.state(title) for title in threads}}
        yield page, model, folder, opened
        assert "Traceback" not in page.server.log.read_text()


@pytest.fixture
def model(served):
    served[1].script.clear()
    served[1].requests.clear()
    scenes.take_calls(served[2])
    return served[1]


def test_conversations_open_with_every_message_record_and_request_for_approval(served):
    old, opened = pinned("conversations"), served[3]
    assert list(opened["threads"]) == list(old["threads"])
    for part in opened:
        assert like(opened[part], old[part]) == old[part]


def test_a_conversation_goes_on_with_its_history(served, model):
    model.says(reply("Nothing else."))
    assert served[0].ask(CONVERSATION, "What else?")["answer"] == "Nothing else."
    for said in (CONVERSATION, "See app.ini:3", "s’il te plaît", "Ça va", "See terms.rtf:1."):
        assert said in model.told()
    old = pinned("conversations")["states"][CONVERSATION]["values"]["messages"]
    messages = served[0].state(CONVERSATION)["values"]["messages"]
    assert like(messages[:-2], old) == old


@pytest.mark.parametrize("mode", scenes.PAUSED)
def test_a_question_that_waits_for_approval_is_finished(mode, served, model):
    page, _, folder, _ = served
    scene = scenes.PAUSED[mode]
    model.says(*scene.after)
    record = scenes.finish_on_the_page(page, scene)
    assert_ended_as_released(f"paused-{mode}", scene, record, folder, model)
    assert "add TLS" in model.told()
    assert page.state(scene.question)["interrupts"] == []


def test_the_routes_and_settings_of_the_page_remain(served, model):
    """Part of the public surface. It is here because the server is."""
    page = served[0]
    assert page.text("GET", "/") == page.text("GET", "/chat") == page.text("GET", "/chat/")
    assert page.text("GET", "/chat/static/icon.svg")
    assert page.json("GET", "/chat/about")["folders"] == ["shop"]
    assert "port = 8080" in page.text("GET", "/chat/file?path=app.ini&first=3&count=1")
    assert page.text("GET", "/chat/about", host="docs.test", origin="https://app.test")
    with pytest.raises(HTTPError, match="401"):
        page.text("GET", "/chat/about", **{"x-api-key": "another"})

    thread = "/threads/" + page.json("POST", "/threads", {"metadata": {"title": "A"}})["thread_id"]
    page.json("PATCH", thread, {"metadata": {"title": "B"}})
    model.says(reply("Hello."))
    assert page.ask("B", "Hello?")["answer"] == "Hello."
    [run] = page.json("GET", f"{thread}/runs")
    assert run.keys() >= {"run_id", "thread_id", "status", "kwargs"}
    page.text("POST", f"{thread}/runs/{run['run_id']}/cancel")
    page.text("DELETE", thread)
    assert "B" not in page.threads()


def test_the_last_run_is_drawn(folder):
    scenes.restore("conversations", folder, scenes.CONVERSATIONS)
    shown = scenes.dagrep(folder, "show", "shop")
    assert shown.returncode == 0, shown.stderr
    old = pinned("conversations")["last_run"]
    assert set(re.findall(r"\w+", shown.stdout)) >= set(re.findall(r"\w+", old))


def test_a_question_that_was_killed_is_resumed(folder, mock):
    scenes.restore("killed", folder, scenes.CONVERSATIONS)
    scenes.edit_the_sources(folder)
    mock.says(*scenes.KILLED.after)
    record = scenes.finish_in_the_terminal(folder, mock)
    assert_ended_as_released("killed", scenes.KILLED, record, folder, mock)


@pytest.mark.parametrize("name", scenes.EMBEDDED)
def test_a_question_in_a_checkpointer_of_the_users_is_finished(name, folder, mock):
    scene = scenes.EMBEDDED[name]
    scenes.restore(name, folder, scenes.OWN)
    scenes.edit_the_sources(folder)
    mock.says(*scene.after)
    record = scenes.finish_in_a_program(folder, name)
    assert_ended_as_released(name, scene, record, folder, mock)
    if name == "killed-in-a-write":
        assert "may have taken effect" in record["answer"]
    if name == "killed-in-round-two":  # the first round's results, both plans, and the host's words
        for said in ("Le café est fermé", "Rate #item.text", "the port is missing", "Be brief."):
            assert said in mock.told()


def test_a_cache_opens_without_a_warning_and_gives_nothing_wrong(folder, mock, caplog):
    scenes.restore("cache", folder, scenes.CACHE)
    mock.respond = lambda _: reply("Fair.")
    agent = FilesystemAgent(folder / "shop")
    assert agent.get_cache_stats().keys() >= pinned("cache").keys()
    cached = agent.run_plan(scenes.CACHED_PLAN)
    fresh = FilesystemAgent(folder / "shop", cache=False).run_plan(scenes.CACHED_PLAN)
    assert (cached.status, cached.warnings) == ("answered", [])
    assert [(n.rows, n.notes) for n in cached.nodes] == [(n.rows, n.notes) for n in fresh.nodes]
    assert [each for each in caplog.records if each.levelno >= logging.WARNING] == []
    assert any(node.cached for node in agent.run_plan(scenes.CACHED_PLAN).nodes)
    shown = scenes.dagrep(folder, "cache", "show", "shop/terms.rtf")
    assert (shown.returncode, shown.stderr) == (0, "")


def test_replies_in_the_released_cache_are_not_replayed():
    """Some were cut or refused, and nothing tells which. These are the keys that it gave them."""
    assert key_of("reply", "setting", [], []) != "0c91dfea56aa925691f267495a572116"
    assert key_of("llm", "model", "system", "prompt") != "4f5fda9c56b2555ec8f4e925d425337b"


def test_run_records_load_whole_and_are_drawn():
    messages = pinned("conversations")["states"][CONVERSATION]["values"]["messages"]
    stored = [m["response_metadata"]["dagrep"] for m in messages if m["type"] == "ai"]
    for old in [*pinned("records").values(), *stored]:
        record = RunRecord.model_validate(old)
        assert like(record.model_dump(mode="json"), old) == old
        for format in ("text", "mermaid", "svg", "html"):
            drawing = draw(record, format)
            assert all(node.tool in drawing for node in record.nodes)


@pytest.mark.parametrize("name", pinned("plans"))
def test_a_saved_plan_prints_what_it_did(name, folder):
    ran = scenes.dagrep(folder, "run", scenes.FIXTURES / "plans" / name, "shop")
    assert (ran.returncode, ran.stdout) == (0, pinned("plans")[name]), ran.stderr
