"""FOR_EACH, WHEN, UNLESS and the llm tool."""

import threading

import pytest

from dagrep import FilesystemAgent
from support.mock_openai import Refusal, Stream
from support.plans import by_id, node

TODOS = node("todos", "grep", pattern="TODO: (?P<task>.*)")
NOTHING = node("nothing", "grep", pattern="absent")
BROKEN = node("broken", "cat", path="missing.txt")
RATE = node("rate", "llm", for_each="#todos", prompt="Rate #item.task")


@pytest.fixture
def run(project):
    return lambda plan, **settings: by_id(FilesystemAgent(project, **settings).run_plan(plan))


def test_for_each_gathers_in_order_and_carries_the_items_columns(run):
    read = node("read", "cat", for_each="#todos", path="#item.path", around="#item.line", context=0)
    nodes = run(TODOS + read)
    assert [(r["path"], r["line"], r["task"]) for r in nodes["read"].rows] == [
        ("src/main.py", 2, "parse flags"),
        ("src/server.py", 2, "add TLS"),
        ("src/server.py", 3, "log errors"),
    ]
    assert (nodes["read"].items, nodes["read[2]"].item["task"]) == (3, "log errors")


def test_for_each_over_nothing_is_empty(run):
    nodes = run(NOTHING + node("read", "cat", for_each="#nothing", path="#item.path"))
    assert (nodes["read"].status, nodes["read"].total, nodes["read"].items) == ("completed", 0, 0)


@pytest.mark.parametrize(
    ("names", "status", "complete"),
    [("app.ini\ngone", "completed", False), ("a\nb", "failed", None)],
)
def test_items_that_fail(run, project, names, status, complete):
    (project / "list.txt").write_text(names)
    plan = node("list", "cat", path="list.txt") + node(
        "n", "wc", for_each="#list", path="#item.text"
    )
    result = run(plan)["n"]
    assert (result.status, result.complete) == (status, complete)
    assert "n[" in (result.error or result.notes[-1])


def test_too_many_items_are_cut_with_a_note(run, mock):
    mock.respond = lambda _: "low"
    nodes = run(
        TODOS + RATE + node("wc", "wc", for_each="#todos", path="#item.path"),
        max_items=1,
        max_llm_items=2,
    )
    assert [(nodes[id].total, nodes[id].complete) for id in ("wc", "rate")] == [
        (1, False),
        (2, False),
    ]
    assert "DAGREP_MAX_ITEMS" in nodes["wc"].notes[0]
    assert "DAGREP_MAX_LLM_ITEMS" in nodes["rate"].notes[0]


@pytest.mark.parametrize(
    ("written", "problem"),
    [
        (node("n", "cat", for_each="#todos", path="#item.pth"), "'path'"),
        (node("n", "cat", path="#item.path"), "FOR_EACH"),
    ],
)
def test_a_wrong_item_is_named(run, written, problem):
    assert problem in run(TODOS + written)["n"].error


@pytest.mark.parametrize(
    ("source", "when", "unless"),
    [
        ("todos", "completed", "skipped"),
        ("nothing", "skipped", "completed"),
        ("broken", "skipped", "skipped"),
    ],
)
def test_when_and_unless(run, source, when, unless):
    branches = node("a", "ls", when=f"#{source}") + node("b", "ls", unless=f"#{source}")
    nodes = run(TODOS + NOTHING + BROKEN + branches + node("after", "count", input="#a"))
    assert (nodes["a"].status, nodes["b"].status, nodes["after"].status) == (when, unless, when)


def test_an_incomplete_search_is_not_absence(run):
    some = node("some", "filter", input="#todos", field="task", op="=", value="log errors")
    nodes = run(TODOS + some + node("n", "ls", unless="#some"), max_rows=1)
    assert (nodes["n"].status, "incomplete" in nodes["n"].error) == ("skipped", True)


def test_combine_joins_branches_but_not_past_a_failure(run):
    plan = (
        TODOS
        + BROKEN
        + node("a", "wc", when="#todos", path="app.ini")
        + node("b", "ls", unless="#todos")
    )
    nodes = run(
        plan + node("joined", "combine", ["a", "b"]) + node("bad", "combine", ["a", "broken"])
    )
    assert (nodes["joined"].total, nodes["joined"].complete) == (1, True)
    assert nodes["bad"].status == "skipped"


def test_llm_calls_run_at_once_and_are_on_the_bill(project, mock):
    together = threading.Barrier(3, timeout=20)
    mock.respond = lambda r: Stream([together.wait, r["messages"][-1]["content"]], usage=(10, 2))
    record = FilesystemAgent(project).run_plan(TODOS + RATE)
    assert by_id(record)["rate"].rows[1]["text"] == "Rate <data>\nadd TLS\n</data>"
    assert (record.usage.model_calls, record.usage.input_tokens) == (3, 30)


def test_llm_calls_stop_at_the_token_budget(run, mock):
    mock.respond = lambda _: Stream(["low"], usage=(100, 1))
    rate = run(TODOS + RATE, max_tokens=150, max_parallel=1)["rate"]
    assert (rate.total, rate.complete, len(mock.requests)) == (2, False, 2)
    assert "DAGREP_MAX_TOKENS" in rate.notes[-1]


def test_llm_says_when_its_input_was_cut(run, mock, project):
    (project / "long.txt").write_text("some words\n" * 500)
    mock.says("Words.")
    plan = node("a", "cat", path="long.txt") + node("b", "llm", prompt="Sum up", input="#a")
    result = run(plan, evidence_tokens=200)["b"]
    assert not result.complete
    assert "of the 500 rows" in result.notes[0]


def test_llm_takes_its_one_dependency_as_input(run, mock):
    mock.says("Three.")
    run(TODOS + node("b", "llm", ["todos"], prompt="Sum up"))
    assert "add TLS" in mock.told()


def test_a_refused_llm_call_fails_only_its_node(run, mock):
    mock.says(Refusal(400, "no thanks"))
    nodes = run(TODOS + node("b", "llm", prompt="Hello"))
    assert (nodes["todos"].status, "no thanks" in nodes["b"].error) == ("completed", True)
