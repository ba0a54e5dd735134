"""The ordinary tool-calling loop."""

import threading

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.tools import tool

from dagrep import FilesystemAgent
from dagrep.tools.catalog import TOOLS
from support.mock_openai import CUT, Stream, tool_calls
from support.plans import answer_text, of_type
from support.repos import commit

TODOS = ("grep", {"pattern": "TODO"})


def test_it_has_the_same_tools_map_references_and_checks(project, ask, mock):
    commit(project, "Start")  # or the tools for history are not offered
    count = tool_calls(("count", {"input": "#node1"}))
    record = ask(tool_calls(TODOS, ("ls", {})), count, "3: src/main.py:2, a.py:9", mode="iterative")
    assert {tool["function"]["name"] for tool in mock.requests[0]["tools"]} == set(TOOLS)
    assert "server.py" in mock.told(0)
    results = [m["content"] for m in mock.requests[2]["messages"] if m["role"] == "tool"]
    assert ("add TLS" in results[0], "app.ini" in results[1], "count\n3" in results[2]) == (
        True,
    ) * 3
    assert record.answer == "3: src/main.py:2, a.py:9 (unverified)"
    assert [e["tool_count"] for e in of_type(ask.events, "iteration_end")] == [2, 1, 0]
    assert record.route == "iterative"


def test_its_calls_run_in_parallel(ask):
    both = threading.Barrier(2, timeout=20)

    @tool
    def meet() -> int:
        """Wait for the other call."""
        return both.wait()

    record = ask(tool_calls(("meet", {}), ("meet", {})), "Met.", mode="iterative", tools=[meet])
    assert [node.status for node in record.nodes] == ["completed"] * 2


def test_a_bad_call_gets_its_error_as_the_result(ask, mock):
    calls = tool_calls(("grap", {}), ("cat", "path=]"), ("cat", {"pth": "a"}))
    record = ask(calls, tool_calls(TODOS), "Three.", mode="iterative")
    assert [node.status for node in record.nodes] == ["failed"] * 3 + ["completed"]
    assert all(word in mock.told(1) for word in ("'grep'", "not valid JSON", "'path'"))
    assert record.answer == "Three."


def test_words_before_a_call_and_a_cut_call_leave_no_trace(ask):
    chatty = tool_calls(TODOS)
    chatty.pieces.insert(0, "Let me look.")
    record = ask(Stream([*chatty.pieces, CUT]), chatty, "Three.", mode="iterative")
    assert (record.answer, answer_text(ask.events), len(record.nodes)) == ("Three.", "Three.", 1)


def test_a_loop_that_repeats_itself_ends(ask, mock):
    mock.respond = lambda _: tool_calls(TODOS)
    record = ask(mode="iterative")
    assert (record.status, len(mock.requests)) == ("limit", 3)
    assert "nothing new" in record.answer


def test_a_model_without_tool_calling_is_named_as_the_cause(project):
    agent = FilesystemAgent(project, GenericFakeChatModel(messages=iter([])), mode="iterative")
    assert "cannot call tools" in agent.chat("?").answer
