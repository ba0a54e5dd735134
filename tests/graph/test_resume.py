"""Going on after a kill, a cancel or a pause, from SQLite."""

import asyncio
import json
import subprocess
import sys
import time
from itertools import pairwise

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

from dagrep import SetupError, create_graph
from support.mock_openai import STALL, Stream
from support.plans import node

THREAD = {"configurable": {"thread_id": "1"}}
QUESTION = {"messages": [("user", "Go.")]}

PROGRAM = """
import json, pathlib, sys, time
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from dagrep import create_graph

root, folder, fresh = sys.argv[1], pathlib.Path(sys.argv[2]), sys.argv[3] == "fresh"

def work(name: str, hang: bool = False, after: str = "") -> str:
    with open(folder / "calls", "a") as calls:
        print(name, file=calls)
    time.sleep(600 if hang and fresh else 0.05)
    return name + after

look, write = (tool(name, description=name)(work) for name in ("look", "write"))
with SqliteSaver.from_conn_string(str(folder / "db")) as saver:
    graph = create_graph(root, None, [look], [write], saver, approve_writes=False)
    question = {"messages": [("user", "Go.")]} if fresh else None
    final = graph.invoke(question, {"configurable": {"thread_id": "1"}}, durability="sync")
print(json.dumps(final["messages"][-1].response_metadata["dagrep"]))
"""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Victim:
    def __init__(self, project, folder):
        self.command = [sys.executable, "-c", PROGRAM, project, folder]
        self.folder = folder

    @property
    def calls(self):
        log = self.folder / "calls"
        return log.read_text().split() if log.exists() else []

    def saved(self, key):
        with SqliteSaver.from_conn_string(str(self.folder / "db")) as saver:
            return any(f"'{key}': {{'outcome'" in str(found) for found in saver.list(None))

    def kill_and_resume(self, when):
        with subprocess.Popen([*self.command, "fresh"]) as process:
            try:
                wait_until(when)
            finally:
                process.kill()
        record = json.loads(subprocess.check_output([*self.command, "resume"], timeout=60))
        return record, {node["id"]: node for node in record["nodes"]}


@pytest.fixture
def victim(project, tmp_path):
    return Victim(project, tmp_path)


def test_after_kill_9_only_what_was_in_flight_runs_again(victim, mock):
    second = (
        node("b", "look", name="b", after="#a.text")
        + node("c", "look", name="c", hang=True)
        + node("d", "look", ["c"], name="d", after="#b.text")
    )
    mock.says(node("a", "look", name="a"), f"REPLAN: more\n{second}", "Done.")
    record, nodes = victim.kill_and_resume(lambda: "c" in victim.calls and victim.saved("2:b"))
    assert sorted(victim.calls) == ["a", "b", "c", "c", "d"]
    assert nodes["d"]["rows"] == [{"text": "dba"}]
    assert (record["answer"], record["usage"]["model_calls"], len(mock.requests)) == ("Done.", 3, 3)


def test_a_write_that_was_killed_halfway_is_reported_and_not_repeated(victim, mock):
    mock.says(node("a", "write", name="a") + node("b", "write", name="b", hang=True), "Done.")
    record, nodes = victim.kill_and_resume(lambda: "b" in victim.calls and victim.saved("1:a"))
    assert victim.calls == ["a", "b"]
    assert (nodes["a"]["status"], nodes["b"]["status"]) == ("completed", "failed")
    assert "may have taken effect" in record["answer"]


def test_a_kill_in_the_joiner_repeats_only_that_call(victim, mock):
    mock.says(node("a", "write", name="a"), Stream(["Do", STALL]), "Done.")
    record, _ = victim.kill_and_resume(lambda: len(mock.requests) == 2 and victim.saved("1:a"))
    assert (record["answer"], victim.calls) == ("Done.", ["a"])
    assert mock.requests[1]["messages"] == mock.requests[2]["messages"]


class Gate:
    """A tool that hangs the first time that it is called with `hang`."""

    def __init__(self):
        self.calls, self.hanging, self.cancelled = [], asyncio.Event(), False

        @tool
        async def look(name: str, hang: bool = False) -> str:
            """Look."""
            self.calls.append(name)
            if hang and not self.hanging.is_set():
                await asyncio.sleep(0.2)
                self.hanging.set()
                try:
                    await asyncio.Event().wait()
                finally:
                    self.cancelled = True
            return name

        self.tool = look

    async def cancel(self, run):
        task = asyncio.create_task(run)
        await self.hanging.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert self.cancelled


HANGS = node("a", "look", name="a") + node("b", "look", ["a"], name="b", hang=True)


async def test_a_cancelled_run_goes_on(project, mock, tmp_path):
    mock.says(HANGS, "Done.")
    gate = Gate()
    async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "db")) as saver:
        graph = create_graph(project, tools=[gate.tool], checkpointer=saver)
        await gate.cancel(graph.ainvoke(QUESTION, THREAD))
        final = await graph.ainvoke(None, THREAD)
    assert (final["messages"][-1].text, gate.calls) == ("Done.", ["a", "b", "b"])


async def test_a_new_question_after_a_cancel_drops_the_old_plan(project, mock, tmp_path):
    mock.says(HANGS, node("a", "ls"), "Four entries.")
    gate = Gate()
    async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "db")) as saver:
        graph = create_graph(project, tools=[gate.tool], checkpointer=saver)
        await gate.cancel(graph.ainvoke(QUESTION, THREAD))
        final = await graph.ainvoke({"messages": [("user", "List it.")]}, THREAD)
    assert [message.text for message in final["messages"]] == ["Go.", "List it.", "Four entries."]
    assert gate.calls == ["a", "b"]


def test_a_history_with_an_unanswered_tool_call_is_answered(project, mock):
    mock.says("Hello.")
    call = AIMessage("", tool_calls=[{"name": "search", "args": {}, "id": "call_1"}])
    final = create_graph(project).invoke({"messages": [("user", "A"), call, ("user", "B")]})
    assert final["messages"][-1].text == "Hello."


@pytest.fixture
def paused(project, mock, tmp_path):
    """Starts a plan that pauses for a write. Returns a function that goes on in a new graph."""
    calls = []

    def work(text: str) -> str:
        calls.append(text)
        return text

    look, write = (tool(name, description=name)(work) for name in ("look", "write"))

    def invoke(input):
        with SqliteSaver.from_conn_string(str(tmp_path / "db")) as saver:
            graph = create_graph(project, None, [look], [write], saver, checkpoint_node_kb=1)
            return graph.invoke(input, THREAD)

    def start(plan):
        mock.says(plan, "Done.")
        assert invoke(QUESTION)["__interrupt__"]
        return lambda: (invoke(Command(resume="approve")), calls)

    return start


BIG = (
    node("big", "cat", path="big.txt")
    + node("size", "count", input="#big")
    + node("seen", "look", text="saw #size.count")
    + node("w", "write", text="wrote #size.count")
)


def test_a_large_result_is_read_again_but_what_rests_on_it_is_kept(project, paused):
    (project / "big.txt").write_text("a line\n" * 200)
    final, calls = paused(BIG)()
    assert (final["messages"][-1].text, calls) == ("Done.", ["saw 200", "wrote 200"])


def test_if_it_changed_its_dependents_run_again_and_approval_is_asked_again(project, paused):
    (project / "big.txt").write_text("a line\n" * 200)
    go_on = paused(BIG)
    (project / "big.txt").write_text("a line\n" * 300)
    final, calls = go_on()
    assert calls == ["saw 200", "saw 300"]
    assert final["__interrupt__"][0].value["action_requests"][0]["args"] == {"text": "wrote 300"}
    assert go_on()[1] == ["saw 200", "saw 300", "wrote 300"]


def test_finished_llm_nodes_are_not_asked_again(paused, mock):
    mock.says(
        node("a", "find", name_pattern="*.py")
        + node("b", "llm", for_each="#a", prompt="Rate #item.path")
        + node("w", "write", ["b"], text="x"),
        "fine",
    )
    final, _ = paused("fine")()
    assert final["messages"][-1].response_metadata["dagrep"]["usage"]["model_calls"] == 4
    assert len(mock.requests) == 4


def test_a_pause_of_a_newer_version_is_refused_clearly(project, mock):
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = create_graph(project, checkpointer=saver)
        later = Command(update={**QUESTION, "turn": {"v": 99}}, goto="joiner")
        with pytest.raises(SetupError, match="newer dagrep"):
            graph.invoke(later, THREAD)


def test_a_checkpoint_grows_by_a_question_an_answer_and_a_bounded_record(project, mock):
    (project / "big.txt").write_text("".join(f"line {n} {'x' * 90}\n" for n in range(2000)))
    sizes = []
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = create_graph(project, checkpointer=saver)
        for _ in range(30):
            mock.says(node("node1", "cat", path="big.txt"), "It is long.")
            graph.invoke(QUESTION, THREAD)
            sizes.append(len(saver.serde.dumps_typed(saver.get(THREAD))[1]))
    assert max(b - a for a, b in pairwise(sizes)) < 4_000
    assert "line 5 " not in json.dumps(mock.requests[-2]["messages"])
