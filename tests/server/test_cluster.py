"""Two Aegra instances on one PostgreSQL and one Redis, started by scripts/cluster.py.

The tests share the cluster, and the last two take it apart.
"""

import asyncio
import os
import re
import signal
import threading
import time
from pathlib import Path

import httpx
import pytest

from support.kept import check_kept_runs
from support.mock_openai import STALL, MockOpenAI, Stream
from support.plans import node, unsourced
from support.servers import by_question, cluster, cluster_lacks, new_thread, question, record

CONVERSATIONS = 50
# A dead instance is noticed in seconds, not in Aegra's usual 30 to 45.
SHORT_LEASE = {
    "LEASE_DURATION_SECONDS": 8,
    "HEARTBEAT_INTERVAL_SECONDS": 1,
    "REAPER_INTERVAL_SECONDS": 1,
}


@pytest.fixture(scope="module")
def model():
    with MockOpenAI() as model:
        yield model


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    place = tmp_path_factory.mktemp("cluster")
    (place / "shop").mkdir()
    for n in range(CONVERSATIONS):
        (place / f"shop/{n}.ini").write_text(f"port = {8000 + n}\nowner = team{n}\n")
    return place


@pytest.fixture(scope="module")
def servers(place, model, own_graphs):
    if lacking := cluster_lacks():
        pytest.skip(lacking)
    settings = {"DAGREP_ROOT": "shop", "DAGREP_API_KEY": "server-key", **SHORT_LEASE, **model.env}
    with cluster(place, own_graphs, **settings) as servers:
        yield servers


@pytest.fixture
def instances(servers):
    return servers["aegra1"], servers["aegra2"]


def test_a_whole_run_that_one_instance_kept_is_read_on_the_other(instances, model):
    check_kept_runs(instances[0], model, "0.ini", 2, instances[1])


def lookup(n, key, id="node1"):
    return node(id, "grep", path=f"{n}.ini", pattern=f"^{key} = (?P<value>.+)")


def took(instance, run_id=""):
    """How many runs this instance took from the shared queue."""
    lines = instance.log.read_text().splitlines()
    return sum("Worker picked up run" in line and run_id in line for line in lines)


def test_the_guard_covers_aegras_routes(instances):
    key = {"x-api-key": instances[0].key}
    sent = [key, {}, key | {"origin": "https://other.example"}, key | {"host": "other.example"}]
    replies = [httpx.post(f"{instances[0].url}/threads", json={}, headers=h) for h in sent]
    assert [reply.status_code for reply in replies] == [200, 401, 403, 403]


def test_the_page_is_open_and_its_files_need_the_key(instances):
    page, file = f"{instances[0].url}/chat", f"{instances[0].url}/chat/file?path=1.ini"
    assert [httpx.get(url).status_code for url in (page, file)] == [200, 401]
    reply = httpx.get(file, headers={"x-api-key": instances[0].key})
    assert reply.json()["lines"][0] == "port = 8001"


async def test_fifty_conversations_at_once_get_their_own_answers(instances, model):
    everyone = threading.Barrier(CONVERSATIONS, timeout=90)  # so they really are at once

    def retell(request):
        """The follow-up's answer, from nothing but the history and the evidence that it is sent."""
        _, _, earlier, *_, evidence = (message["content"] for message in request["messages"])
        return f"{unsourced(earlier)} Owner {' '.join(set(re.findall('team[0-9]+', evidence)))}"

    scripts = {}
    for n in range(CONVERSATIONS):
        scripts[f"Port {n}?"] = [
            Stream([everyone.wait, lookup(n, "port"), "ANSWER: #node1.value."])
        ]
        scripts[f"Owner {n}?"] = [lookup(n, "owner"), retell]
    model.respond = by_question(scripts)

    async def converse(n, first, second):
        thread = await new_thread(first)
        await first.runs.wait(thread, "dagrep", input=question(f"Port {n}?"))
        state = await second.runs.wait(thread, "dagrep", input=question(f"Owner {n}?"))
        return [message["content"] for message in state["messages"]]

    before = [took(instance) for instance in instances]
    async with instances[0].client() as one, instances[1].client() as other:
        orders = [(one, other), (other, one)]
        said = await asyncio.gather(*(converse(n, *orders[n % 2]) for n in range(CONVERSATIONS)))
    assert said == [
        [
            f"Port {n}?",
            f"{8000 + n}.\n\nSources: {n}.ini:1",
            f"Owner {n}?",
            f"{8000 + n}. Owner team{n}",
        ]
        for n in range(CONVERSATIONS)
    ]
    assert all(took(instance) > old for instance, old in zip(instances, before, strict=True))


async def test_a_write_pauses_through_one_instance_and_is_approved_through_the_other(
    instances, model, place
):
    model.says(lookup(7, "port") + node("node2", "note", name="a", text="#node1.value"), "Noted.")
    async with instances[0].client() as one, instances[1].client() as other:
        thread = await new_thread(one)
        await one.runs.wait(thread, "noting", input=question("Note it."))
        assert not (place / "a.note").exists()
        await other.runs.wait(thread, "noting", command={"resume": "approve"})
        assert record((await one.threads.get_state(thread))["values"])["answer"] == "Noted."
    assert (place / "a.note").read_text() == "8007\n"


async def test_the_other_instance_finishes_the_plan_of_a_killed_one(instances, model):
    planned, waiting = threading.Event(), threading.Event()
    plan = node("node1", "llm", prompt="Quick.") + node("node2", "llm", prompt="Slow. #node1")
    plan += lookup(7, "port", "node3").replace("[]", "[node2]") + "ANSWER: Port #node3.value."
    model.requests.clear()
    # The pause is for node1's result, which LangGraph saves in the background.
    slow = Stream([2.0, waiting.set, STALL])
    model.says(plan, Stream([lambda: planned.wait(30), "First."]), slow, "Second.")
    async with instances[0].client() as client:
        thread = await new_thread(client)
        run = (await client.runs.create(thread, "dagrep", input=question("Port?")))["run_id"]
        while (await client.threads.get_state(thread))["next"] != ["task_fetching_unit"]:
            pass
    planned.set()
    assert await asyncio.to_thread(waiting.wait, 30)
    survivor, victim = sorted(instances, key=lambda instance: took(instance, run))
    os.kill(victim.pid, signal.SIGKILL)

    async with survivor.client() as client:
        await client.runs.join(thread, run)
        assert (await client.runs.get(thread, run))["status"] == "success"
        state = (await client.threads.get_state(thread))["values"]
    assert [message["content"] for message in state["messages"]] == [
        "Port?",
        "Port 8007.\n\nSources: 7.ini:1",
    ]
    assert (took(victim, run), took(survivor, run)) == (1, 1)
    # The plan and the finished node are not asked for again: only the call that was cut off.
    assert len(model.requests) == 4
    assert model.told(3) == model.told(2)


def test_ctrl_c_however_often_leaves_nothing_behind(servers):
    status = Path(f"/proc/{servers['postgres'].pid}/status").read_text()
    script = int(re.search(r"PPid:\s*(\d+)", status)[1])
    while "zombie" not in Path(f"/proc/{script}/status").read_text():
        os.kill(script, signal.SIGINT)
        time.sleep(0.02)
    assert [name for name, server in servers.items() if Path(f"/proc/{server.pid}").exists()] == []
    assert not servers["postgres"].log.parent.exists()
