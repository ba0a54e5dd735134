"""The user's own tools: what they return, how they run, and approval of those that write."""

import asyncio
import threading
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from dagrep import FilesystemAgent, PlanError, SetupError, create_graph
from support.mock_openai import Stream, tool_calls
from support.plans import by_id, node

THREAD = {"configurable": {"thread_id": "1"}}
QUESTION = {"messages": [("user", "File the TODOs.")]}
TODOS = node("node1", "grep", pattern="TODO", mode="files")
TICKETS = TODOS + node("node2", "ticket", for_each="#node1", title="Fix #item.path")


class Owner(BaseModel):
    name: str


@dataclass
class Point:
    x: int


@pytest.fixture
def filed():
    return []


@pytest.fixture
def ticket(filed):
    @tool
    def ticket(title: str) -> dict:
        """File a ticket."""
        filed.append(title)
        return {"number": len(filed)}

    return ticket


@pytest.mark.parametrize(
    ("returned", "rows"),
    [
        ({"a": 1}, [{"a": 1}]),
        ([{"a": 1}, {"b": 2.5}], [{"a": 1}, {"b": 2.5}]),
        (["x", "y"], [{"text": "x"}, {"text": "y"}]),
        ([], []),
        ("plain", [{"text": "plain"}]),
        (7, [{"text": 7}]),
        (None, [{"text": None}]),
        (b"caf\xc3\xa9\xff", [{"text": "café\ufffd"}]),
        (Owner(name="Team A"), [{"name": "Team A"}]),
        ([Point(3)], [{"x": 3}]),
        ({1: date(2020, 1, 2), "p": Path("a")}, [{"1": "2020-01-02", "p": "a"}]),
        ({"n": Decimal("1.5"), "big": 2**70}, [{"n": "1.5", "big": str(2**70)}]),
        ({"nan": float("nan"), "odd": "\udc80"}, [{"nan": None, "odd": "?"}]),
        ({"deep": {"a": [1]}}, [{"deep": '{"a": [1]}'}]),
    ],
)
def test_whatever_a_tool_returns_becomes_rows(project, returned, rows):
    @tool
    def give() -> object:
        """Return something."""
        return returned

    [result] = FilesystemAgent(project, tools=[give]).run_plan(node("node1", "give")).nodes
    assert [
        {k: v for k, v in row.items() if k in own}
        for row, own in zip(result.rows, rows, strict=True)
    ] == rows


def test_sync_and_async_tools_run_at_once_and_take_references(project, ask, mock):
    both = threading.Barrier(2, timeout=20)

    @tool
    def first(paths: list[str]) -> int:
        """Count paths."""
        both.wait()
        return len(paths)

    @tool
    async def second(total: int, unit: str = "files") -> str:
        """Spell a total."""
        await asyncio.to_thread(both.wait)
        return f"{total} {unit}"

    plan = (
        TODOS + node("a", "first", paths="#node1.path") + node("b", "second", total="#node1.rows")
    )
    nodes = by_id(ask(plan, "Two.", tools=[first, second]))
    assert (nodes["a"].rows, nodes["b"].rows) == ([{"text": 2}], [{"text": "2 files"}])
    assert "second(total: integer, unit?: string): Spell a total." in mock.told(0)


@pytest.mark.parametrize(("idempotent", "calls"), [(False, 2), (True, 1)])
def test_only_an_idempotent_tool_is_merged(project, ticket, filed, idempotent, calls):
    ticket.metadata = {"idempotent": idempotent}
    plan = node("a", "ticket", title="x") + node("b", "ticket", title="x")
    FilesystemAgent(project, tools=[ticket]).run_plan(plan)
    assert len(filed) == calls


@pytest.mark.parametrize(
    ("error", "idempotent", "attempts"),
    [(OSError("down"), False, 1), (OSError("down"), True, 4), (ToolException("down"), True, 1)],
)
def test_only_an_idempotent_tool_is_retried(project, error, idempotent, attempts):
    calls = []

    @tool
    def flaky() -> str:
        """Fail."""
        calls.append(1)
        raise error

    flaky.metadata = {"idempotent": idempotent}
    [result] = (
        FilesystemAgent(project, tools=[flaky], retry_delay=0).run_plan(node("a", "flaky")).nodes
    )
    assert (result.status, len(calls)) == ("failed", attempts)
    assert "down" in result.error


def test_a_slow_tool_times_out(project):
    @tool
    async def forever() -> str:
        """Never return."""
        await asyncio.Event().wait()

    agent = FilesystemAgent(project, tools=[forever], tool_timeout=0.05)
    assert "DAGREP_TOOL_TIMEOUT" in agent.run_plan(node("a", "forever")).nodes[0].error


def test_an_own_tool_wins_over_a_built_in_one(project, ticket):
    own = ticket.model_copy(update={"name": "grep"})
    [ran] = FilesystemAgent(project, tools=[own]).run_plan(node("a", "grep", pattern="x")).nodes
    assert "did you mean 'title'" in ran.error


def test_bad_tools_are_refused(project, ticket):
    with pytest.raises(TypeError, match="@tool"):
        FilesystemAgent(project, tools=[len])
    with pytest.raises(SetupError, match="already a tool named 'ticket'"):
        FilesystemAgent(project, tools=[ticket], write_tools=[ticket])
    with pytest.raises(PlanError, match="approve_writes=False"):
        FilesystemAgent(project, write_tools=[ticket]).run_plan(TICKETS)


def test_approval_shows_the_resolved_calls(project, mock, ticket, filed):
    mock.says(TICKETS, "Filed.")
    graph = create_graph(project, write_tools=[ticket], checkpointer=InMemorySaver())
    [pause] = graph.invoke(QUESTION, THREAD)["__interrupt__"]
    assert [(a["name"], a["args"]) for a in pause.value["action_requests"]] == [
        ("ticket", {"title": "Fix src/main.py"}),
        ("ticket", {"title": "Fix src/server.py"}),
    ]
    assert pause.value["review_configs"][0]["allowed_decisions"] == ["approve", "edit", "reject"]
    assert filed == []

    edit = {"type": "edit", "edited_action": {"name": "ticket", "args": {"title": "Add TLS"}}}
    final = graph.invoke(Command(resume={"decisions": [{"type": "approve"}, edit]}), THREAD)
    assert final["messages"][-1].text == "Filed."
    assert (filed, len(mock.requests)) == (["Fix src/main.py", "Add TLS"], 2)


def test_the_record_and_the_model_see_what_an_edited_write_really_got(ask, mock, ticket):
    edit = [{"type": "edit", "edited_action": {"args": {"title": "as edited"}}}]
    plan = node("a", "ticket", title="as planned")
    record = ask(plan, "Filed.", write_tools=[ticket], approve=lambda _: edit)
    assert record.nodes[0].args == {"title": "as edited"}
    assert 'a = ticket(title="as edited")' in mock.told()


def test_a_rejection_reaches_the_model_with_its_reason(ask, mock, ticket, filed):
    decisions = [{"type": "reject", "message": "a duplicate"}, "approve"]
    record = ask(TICKETS, "Filed one.", write_tools=[ticket], approve=lambda _: decisions)
    assert filed == ["Fix src/server.py"]
    assert "the user rejected it: a duplicate" in mock.told()
    assert "Partial evidence" in record.answer


def test_with_nobody_to_ask_a_write_is_rejected(ask, mock, ticket, filed):
    ask(node("a", "ticket", title="x"), "Not filed.", write_tools=[ticket])
    assert filed == []
    assert "pass approve=" in mock.told()


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        ("yes", "approve, edit, reject"),
        (["approve"], "2 actions but 1 decisions"),
        ("edit", "edited_action"),
        ([{"type": "edit", "edited_action": {"name": "cat", "args": {}}}] * 2, "not the tool"),
    ],
)
def test_an_unusable_decision_is_asked_again(project, mock, ticket, filed, reply, complaint):
    mock.says(TICKETS, "Filed.")
    graph = create_graph(project, write_tools=[ticket], checkpointer=InMemorySaver())
    graph.invoke(QUESTION, THREAD)
    [again] = graph.invoke(Command(resume=reply), THREAD)["__interrupt__"]
    assert complaint in again.value["error"]
    assert filed == []
    graph.invoke(Command(resume="approve"), THREAD)
    assert len(filed) == 2


def test_writes_wait_for_the_plan_and_run_alone_in_order(ask):
    log, read = [], threading.Event()

    async def work(name):
        log.append(f"+{name}")
        await asyncio.sleep(0.02)
        log.append(f"-{name}")
        read.set()
        return name

    look, write = (tool(name, description=name)(work) for name in ("look", "write"))
    start = (
        node("w1", "write", ["w3"], name="w1")
        + node("w2", "write", name="w2")
        + node("w3", "write", name="w3")
        + node("r1", "look", name="r1")
    )
    rest = node("r2", "look", ["w2"], name="r2")
    plan = Stream([start, lambda: read.wait(20), 0.05, lambda: log.append("planned"), rest])
    ask(plan, "Done.", tools=[look], write_tools=[write], approve_writes=False)
    assert " ".join(log) == "+r1 -r1 planned +w2 -w2 +r2 -r2 +w3 -w3 +w1 -w1"


def test_a_write_never_runs_on_incomplete_input(project, ticket, filed):
    agent = FilesystemAgent(project, write_tools=[ticket], approve_writes=False, max_rows=1)
    assert "incomplete" in by_id(agent.run_plan(TICKETS))["node2"].error
    assert filed == []


def test_a_chain_of_writes_is_approved_link_by_link(ask, ticket, filed):
    asked = []

    def approve(request):
        asked.append([action["args"]["title"] for action in request["action_requests"]])
        return "approve"

    plan = node("a", "ticket", title="one") + node("b", "ticket", title="after #a.number")
    ask(plan, "Filed.", write_tools=[ticket], approve=approve)
    assert (asked, filed) == ([["one"], ["after 1"]], ["one", "after 1"])


def test_the_iterative_loop_asks_too(ask, ticket, filed):
    call = tool_calls(("ticket", {"title": "x"}))
    for decision, titles in (("reject", []), ("approve", ["x"])):
        ask(call, "Ok.", write_tools=[ticket], approve=lambda _, d=decision: d, mode="iterative")
        assert filed == titles


def test_a_write_with_no_checkpointer_to_pause_in_says_so(project, mock, ticket, filed):
    mock.says(TICKETS)
    final = create_graph(project, write_tools=[ticket]).invoke(QUESTION)
    assert "checkpointer" in final["messages"][-1].text
    assert filed == []


@pytest.mark.parametrize(
    ("decision", "titles"),
    [
        ("approve", ["planned"]),
        ("reject", []),
        (
            {
                "type": "edit",
                "edited_action": {"args": {"plan": node("a", "ticket", title="mine")}},
            },
            ["mine"],
        ),
    ],
)
def test_nothing_runs_before_a_plan_is_reviewed(ask, ticket, filed, decision, titles):
    def review(request):
        [action] = request["action_requests"]
        assert (action["name"], filed) == ("run_plan", [])
        assert '"title": "planned"' in action["args"]["plan"]
        return [decision]

    plan = Stream([node("a", "ticket", title="planned"), 0.05])
    record = ask(plan, "Ok.", tools=[ticket], review_plan=True, approve=review)
    assert (record.status, filed) == ("answered", titles)


def test_each_round_is_reviewed(ask):
    plans = []

    def review(request):
        plans.append(request["action_requests"][0]["args"]["plan"])
        return "approve"

    ask(TODOS, f"REPLAN: more\n{node('node2', 'ls')}", "Ok.", review_plan=True, approve=review)
    assert ["grep" in plan for plan in plans] == [True, False]
