"""What the real LangSmith client sends. It reads its variables once, so it gets a process."""

import os
import socket
import subprocess
import sys
from datetime import datetime

import pytest
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

from dagrep import create_graph
from support.langsmith import Receiver
from support.plans import node

PROGRAM = """
import asyncio, os, sys
from langchain_core.tools import tool
from langchain_core.tracers.langchain import wait_for_all_tracers
from dagrep import FilesystemAgent

@tool
async def nap(seconds: float) -> str:
    "Sleep."
    await asyncio.sleep(seconds)
    return "rested"

print(FilesystemAgent(sys.argv[1], tools=[nap]).chat("Which port?").answer, flush=True)
if sys.argv[2] == "flush":
    wait_for_all_tracers()
os._exit(0)
"""

DIAMOND = (
    node("top", "find", name_pattern="*.py")
    + node("slow", "nap", ["top"], seconds=0.4)
    + node("quick", "wc", path="#top")
    + node("bottom", "combine", inputs=["#slow", "#quick"])
)


def answer(project, env, ending):
    command = [sys.executable, "-c", PROGRAM, project, ending]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_diamond_can_be_rebuilt_from_its_trace(project, mock):
    more = node("each", "head", for_each="#top", path="#item.path")
    never = node("never", "ls", unless="#top")
    mock.says(DIAMOND, f"REPLAN: read them\n{more}{never}", "Done.")
    with Receiver() as receiver:
        assert answer(project, receiver.env, "flush") == "Done."
    runs = receiver.runs
    assert len({run["trace_id"] for run in runs.values()}) == 1
    assert all(run.get("end_time") and not run.get("error") for run in runs.values())

    nodes = {
        m["node"]: run | m for run in runs.values() if "node" in (m := run["extra"]["metadata"])
    }
    assert {run["run_type"] for run in nodes.values()} == {"tool"}
    shape = {
        id: (run["round"], run["depends_on"], runs[run["parent_run_id"]]["name"])
        for id, run in nodes.items()
    }
    assert shape == {
        "top": (1, [], "round 1"),
        "slow": (1, ["top"], "top find"),
        "quick": (1, ["top"], "top find"),
        "bottom": (1, ["slow", "quick"], "slow nap ← top"),
        "each": (2, ["top"], "round 2"),
        "each[0]": (2, ["top"], "each head ← top"),
        "each[1]": (2, ["top"], "each head ← top"),
        "never": (2, ["top"], "round 2"),
    }
    assert nodes["never"]["outputs"]["output"] == {"skipped": "UNLESS #top: it has rows"}

    def time(id, edge):
        return datetime.fromisoformat(nodes[id][f"{edge}_time"]).timestamp()

    assert time("top", "end") <= time("slow", "start") <= time("slow", "end") - 0.4
    assert time("slow", "end") <= time("bottom", "start")
    assert time("each", "start") <= time("each[0]", "start")

    [drawing] = [run["outputs"]["mermaid"] for run in runs.values() if run["name"] == "round 1"]
    edges = {line.strip() for line in drawing.splitlines() if "-->" in line}
    assert edges == {"n0 --> n1", "n0 --> n2", "n1 --> n3", "n2 --> n3"}


def test_the_answer_does_not_wait_for_a_tracing_server_that_never_replies(project, mock):
    mock.says(DIAMOND, "Done.")
    with socket.create_server(("127.0.0.1", 0)) as silent, Receiver() as receiver:
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert answer(project, receiver.env | {"LANGSMITH_ENDPOINT": endpoint}, "leave") == "Done."


@pytest.mark.parametrize("plan", [node("node1", "cat", path="missing.txt"), DIAMOND])
def test_every_run_is_closed_when_the_question_fails(project, mock, plan):
    mock.says(plan, "")  # and then the server refuses
    collector = RunCollectorCallbackHandler()
    graph = create_graph(project, retries=0)
    final = graph.invoke({"messages": [("user", "?")]}, {"callbacks": [collector]})
    assert final["messages"][-1].response_metadata["dagrep"]["status"] == "error"
    assert collector.traced_runs
    assert collector.run_map == {}
