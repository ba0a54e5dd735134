"""Repairs, retries, breakers, overflow and budgets."""

import threading
import time

import pytest
from langchain_core.tools import tool

from dagrep import FilesystemAgent
from support.mock_openai import CUT, STALL, Refusal, Stream, in_chunks, tool_calls
from support.plans import answer_text, by_id, node, of_type, unsourced

PORT = node("node1", "grep", pattern="^port")


@pytest.fixture
def note():
    """A tool that may not be merged or retried, so that any second call shows."""

    @tool
    def note(text: str) -> str:
        """Note something."""
        note.metadata["calls"].append(text)
        note.metadata["called"].set()
        return text

    note.metadata = {"calls": [], "called": threading.Event()}
    return note


def test_an_invalid_node_goes_back_once_while_the_valid_ones_run(ask, mock, note):
    plan = node("a", "note", text="a") + node("b", "grap", pattern="x") + node("c", "count", ["b"])

    def repair(_):
        assert note.metadata["called"].wait(20)
        return node("b", "grep", pattern="TODO")

    record = ask(plan + "ANSWER: #c.count", repair, tools=[note])
    assert "b: line 6: " in mock.told(1)
    assert "'grap'" in mock.told(1).partition("cannot run")[2]
    assert (unsourced(record.answer), note.metadata["calls"]) == ("3", ["a"])


def test_a_repair_that_repeats_the_whole_plan_runs_nothing_twice(ask, note):
    good = node("a", "note", text="a")
    record = ask(good + node("b", "cat", pth="x"), good + node("b", "ls"), "Ok.", tools=[note])
    assert ([n.status for n in record.nodes], note.metadata["calls"]) == (["completed"] * 2, ["a"])


def test_a_node_that_is_still_invalid_is_evidence(ask, mock):
    record = ask(PORT + node("b", "grap"), node("b", "grop"), "8080.")
    assert (by_id(record)["b"].status, record.usage.model_calls) == ("failed", 3)
    assert "Partial evidence: b (grop) failed" in record.answer


@pytest.mark.parametrize("plan", [node("a", "bash", command="ls"), "NODE: a\nARGS: {{{"])
def test_with_no_usable_plan_the_loop_takes_over(ask, plan):
    record = ask(plan, plan, tool_calls(("grep", {"pattern": "^port"})), "8080 (app.ini:3).")
    route = of_type(ask.events, "route")[-1]
    assert (route["route"], "no usable plan" in route["reason"]) == ("iterative", True)
    assert (record.status, record.answer) == ("answered", "8080 (app.ini:3).")


@pytest.mark.parametrize(
    "fault",
    [
        Refusal(429),
        Refusal(500),
        Refusal(503),
        Stream([CUT]),
        Stream(["It", STALL]),
        Stream([]),
        Stream([{"error": {"message": "overloaded"}}]),
    ],
)
def test_a_passing_failure_is_retried(ask, fault):
    record = ask(fault, PORT, fault, "8080.", stream_timeout=1)
    assert (record.answer, record.usage.model_calls) == ("8080.", 2)
    assert [(e["target"], e["attempt"]) for e in of_type(ask.events, "retry")] == [("model", 1)] * 2


@pytest.mark.parametrize(
    "refusal",
    [
        Refusal(400),
        Refusal(401),
        Refusal(429, fields={"code": "insufficient_quota"}),
        Refusal(429, headers={"Retry-After": "3600"}),
    ],
)
def test_a_lasting_failure_is_not(ask, mock, refusal):
    assert (ask(refusal).status, len(mock.requests)) == ("error", 1)


def test_retry_after_is_honoured(ask):
    times = []

    def at(reply):
        return lambda _: times.append(time.monotonic()) or reply

    ask(at(Refusal(429, headers={"Retry-After": "0.3"})), at("Hello."))
    assert times[1] - times[0] >= 0.3


def test_a_plan_cut_midway_doubles_no_node(ask, note):
    first, second = node("a", "note", text="a"), node("b", "note", text="b")
    cut = Stream([first, lambda: note.metadata["called"].wait(20), second[:25], CUT])
    record = ask(cut, first + second, "Ok.", tools=[note])
    assert (note.metadata["calls"], list(by_id(record))) == (["a", "b"], ["a", "b"])


def test_a_retry_that_plans_otherwise_leaves_nothing_of_the_first(ask):
    cut = Stream([node("a", "ls") + node("b", "count", ["a"]) + node("c", "tree"), 0.05, CUT])
    again = node("a", "grep", pattern="TODO") + node("b", "count", ["a"]) + "ANSWER: #b.count"
    record = ask(cut, again)
    assert (unsourced(record.answer), sorted(by_id(record))) == ("3", ["a", "b"])


def test_a_retry_may_answer_without_a_plan(ask):
    assert ask(Stream([PORT, CUT]), "Hello.").answer == "Hello."
    record = ask(PORT, Stream([f"REPLAN: more\n{node('b', 'ls')}", CUT]), "8080.")
    assert (record.answer, list(by_id(record))) == ("8080.", ["node1"])


def test_an_answer_cut_midway_is_not_doubled(ask):
    record = ask(PORT, Stream(["It is ", "80", CUT]), "It is 8080.")
    assert record.answer == answer_text(ask.events) == "It is 8080."
    assert of_type(ask.events, "reset")


def test_the_breaker_spares_a_tool_and_later_tries_it_again(project):
    calls, healthy = [], False

    @tool
    def flaky(n: int) -> int:
        """Fail until healed."""
        calls.append(n)
        if not healthy:
            raise ConnectionError("down")
        return n

    flaky.metadata = {"idempotent": True}
    plan = "".join(node(f"n{n}", "flaky", n=n) for n in range(20))
    agent = FilesystemAgent(
        project, tools=[flaky], retry_delay=0, max_parallel=1, breaker_seconds=0.5
    )
    assert "keeps failing" in agent.run_plan(plan).nodes[-1].error
    assert calls[:5] == [0, 0, 0, 0, 1]
    assert len(calls) < 10
    healthy = True
    time.sleep(0.5)
    assert agent.run_plan(plan).status == "answered"


def test_the_breaker_spares_the_model_and_shows_in_the_events(project, mock):
    mock.respond = lambda _: Refusal(500)
    agent = FilesystemAgent(project)
    runs = [list(agent.chat_stream("?")) for _ in range(3)]
    assert len(mock.requests) == 5
    assert [of_type(run, "retry")[-1]["breaker_open"] for run in runs] == [False, True, True]
    assert "keeps failing" in runs[-1][-1]["answer"]


def test_a_burst_of_rate_limits_on_parallel_calls_is_one_failure(ask, mock, project):
    (project / "items.txt").write_text("".join(f"{n}\n" for n in range(8)))
    together = threading.Barrier(8, timeout=20)

    def limited(_):
        together.wait()
        return Refusal(429)

    plan = node("a", "cat", path="items.txt") + node("b", "llm", for_each="#a", prompt="#item.text")
    mock.respond = lambda _: "fine"
    assert unsourced(ask(plan + "ANSWER: #b.rows rated", *[limited] * 8).answer) == "8 rated"


@pytest.mark.parametrize(
    "fields", [{"code": "context_length_exceeded"}, {"type": "exceed_context_size_error"}]
)
def test_an_overflow_shrinks_the_evidence(ask, mock, project, fields):
    (project / "long.txt").write_text("some more words\n" * 1500)
    record = ask(node("a", "cat", path="long.txt"), Refusal(400, fields=fields), "Words.")
    assert len(mock.told(2)) < len(mock.told(1)) * 0.7
    assert record.answer.startswith("Words.\n\nPartial evidence: the model saw")


def test_an_overflow_with_nothing_to_shrink_is_a_clear_error(ask):
    record = ask(Refusal(400, fields={"code": "context_length_exceeded"}))
    assert (record.status, "DAGREP_CONTEXT_TOKENS" in record.answer) == ("error", True)


@pytest.mark.parametrize("mode", ["plan", "iterative"])
@pytest.mark.parametrize("budget", [{"max_tokens": 100}, {"max_seconds": 0.2}])
def test_a_spent_budget_ends_with_the_results_so_far(ask, mock, mode, budget):
    reply = Stream([PORT]) if mode == "plan" else tool_calls(("grep", {"pattern": "^port"}))
    reply.pieces.insert(0, 0.2 if "max_seconds" in budget else 0)
    record = ask(reply, mode=mode, **budget)
    assert record.status == "limit"
    assert f"DAGREP_{next(iter(budget)).upper()}" in record.answer
    assert ("port = 8080" in record.answer) == (len(mock.requests) == 1)
    assert len(mock.requests) <= 1


def test_a_repair_upstream_mends_what_rests_on_it(ask):
    uses = node("b", "count", input="#a", by="name")
    named = node("a", "grep", pattern=r"def (?P<name>\w+)")
    record = ask(node("a", "grep", pattern="def") + uses + "ANSWER: #a.rows", named + uses, "Two.")
    assert (by_id(record)["b"].total, record.answer) == (2, "Two.")


def test_a_repair_that_is_cut_takes_no_valid_node_with_it(ask):
    bad, good = node("b", "cont", ["node1"]), node("b", "count", ["node1"])
    assert unsourced(ask(PORT + bad + "ANSWER: #b.count", Stream([PORT, CUT]), good).answer) == "1"


@pytest.mark.parametrize("id", ["node1_2", "other"])
def test_a_duplicate_id_can_be_repaired(ask, mock, id):
    record = ask(PORT + node("node1", "ls"), node(id, "ls"), "Ok.")
    assert "- node1_2: " in mock.told(1)
    assert (record.answer, [(n.id, n.tool) for n in record.nodes]) == (
        "Ok.",
        [("node1", "grep"), (id, "ls")],
    )


def test_a_write_that_a_repair_renames_runs_once(ask, note):
    plan, again = (
        node("a", "note", text="x") + node("b", "lss"),
        node("b", "ls") + node("c", "note", text="x"),
    )
    ask(plan, again, "Ok.", write_tools=[note], approve_writes=False)
    assert note.metadata["calls"] == ["x"]


WRITE = PORT + node("w", "note", for_each="#node1", text="#item.text")


@pytest.mark.parametrize(
    "replies",
    [
        [Stream([WRITE, 0.2, "NODE: n\nTOOL: no"], finish="length")],
        [WRITE + "UNLESS: #node1\n\n", "Fine."],
    ],
)
def test_no_write_runs_from_a_plan_that_is_not_whole(ask, note, replies):
    record = ask(*replies, "Ok.", write_tools=[note], approve_writes=False)
    assert (note.metadata["calls"], "no write runs" in by_id(record)["w"].error) == ([], True)


def test_a_name_that_is_declared_later_is_a_reference_after_all(ask):
    early = node("hits", "grep", pattern="#names.n", word=True, mode="files")
    late = node("names", "grep", pattern="def (?P<n>serve)")
    assert unsourced(ask(Stream([early, 0.1, late, "ANSWER: #hits.rows"])).answer) == "2"


def test_a_draft_before_a_lone_end_of_thought_is_dropped(ask):
    draft = f"Maybe:\n{node('node1', 'ls')}{node('node2', 'tree')}No.\n</think>\n"
    record = ask(in_chunks(f"{draft}{PORT}ANSWER: #node1.text"))
    assert (unsourced(record.answer), len(record.nodes)) == ("port = 8080", 1)


def test_a_native_call_that_nobody_asked_for_is_no_answer(ask):
    assert ask(PORT, tool_calls(("ls", {})), "8080.").answer == "8080."


def test_one_bad_llm_item_fails_alone(ask, mock):
    mock.respond = lambda r: Refusal(500) if "main" in str(r) and "Do just" in str(r) else "Ok."
    plan = node("a", "find", name_pattern="*.py") + node(
        "b", "llm", for_each="#a", prompt="#item.path"
    )
    record = ask(plan)
    assert (record.status, by_id(record)["b"].total, len(mock.requests)) == ("answered", 1, 7)


@pytest.mark.parametrize(
    ("pieces", "cause"),
    [
        ([{"content": ""}, 0.05] * 200, "silent"),
        (["It", *[{"content": ""}, 0.02] * 500], "silent"),
        ([{"reasoning": "x" * 900}] * 9, "wrote over"),
    ],
)
def test_a_stream_that_says_nothing_for_ever_is_ended(ask, pieces, cause):
    limits = {"stream_timeout": 0.1, "thinking_timeout": 1, "max_plan_bytes": 5000}
    record = ask(Stream([*pieces, "Hi."]), retries=0, **limits)
    assert cause in record.answer
