"""Plans and answers from the cache, and work done while the model thinks."""

import asyncio
import threading
import time
from datetime import date
from functools import partial

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.tools import tool

from dagrep import FilesystemAgent
from dagrep.agent.execute.prefetch import Prefetch
from dagrep.tools.call.call import Call, Limits
from dagrep.tools.fs.sandbox import Sandbox
from support.documents import pdf
from support.mock_openai import Stream
from support.plans import node, of_type, unsourced

PORT = node("node1", "grep", pattern="^port")


@pytest.fixture
def ask(project, mock, settle):
    def ask(*replies, question="Which port?", history=None, **settings):
        settle()
        mock.says(*replies)
        record = FilesystemAgent(project, **settings).chat(question, history)
        assert (record.status, mock.script) == ("answered", []), record.answer
        return record

    return ask


def test_a_repeated_question_calls_no_model(ask, project):
    first = ask(PORT, "8080 (app.ini:3).")
    events = list(FilesystemAgent(project).chat_stream("Which port?"))
    assert [e["route"] for e in of_type(events, "route")] == ["cached_plan"]
    assert of_type(events, "tool_result")[0]["cached"]
    assert (events[-1]["answer"], events[-1]["usage"]["model_calls"]) == (first.answer, 0)
    assert events[-1]["citations"][0]["verified"]


def test_the_answer_holds_until_its_evidence_changes(ask, project):
    ask(PORT, "8080.")
    (project / "README.md").write_text("Something else altogether.\n")
    assert ask().answer == "8080."
    (project / "app.ini").write_text("[server]\nhost = localhost\nport = 9090\n")
    record = ask("9090.")
    assert (record.route, record.answer, record.usage.model_calls) == ("cached_plan", "9090.", 1)
    assert ask().answer == "9090."


def test_an_answer_line_is_filled_in_anew(ask, project):
    ask(PORT + "ANSWER: #node1.text")
    (project / "app.ini").write_text("port = 9090\n")
    assert unsourced(ask().answer) == "port = 9090"


def test_words_that_came_from_a_sample_row_do_not_outlive_it(ask, project):
    (project / "s.csv").write_text("currency,amount\nEUR,10\nEUR,20\n")
    ask = partial(ask, question="What is the total amount?")
    total = node("a", "sql", query="SELECT sum(amount) s FROM 's.csv'") + "ANSWER: #a.s"
    ask(f"{total} EUR")
    for currency in ("USD", "JPY"):
        (project / "s.csv").write_text(f"currency,amount\n{currency},10\n{currency},20\n")
        record = ask(f"{total} {currency}")
        assert (record.route, record.answer.splitlines()[0]) == ("plan", f"30 {currency}")
        assert ask().answer == record.answer


def test_an_answer_from_the_first_look_is_replayed_while_that_is_the_same(ask, project):
    question = "What does serve() leave to do?"
    first = ask("ANSWER: TLS (src/server.py:2).", question=question)
    assert (first.route, [each.verified for each in first.citations]) == ("direct", [True])
    again = ask(question=question)
    assert (again.answer, again.citations, again.calls) == (first.answer, first.citations, [])
    (project / "src/server.py").write_text(
        "def serve():\n    # TODO: add SSH\n    # TODO: log errors\n    pass\n"
    )
    assert ask("ANSWER: SSH.", question=question).answer == "SSH."


def test_a_sample_that_the_plan_has_no_use_for_may_change(ask, project):
    (project / "s.csv").write_text("currency,amount\nEUR,10\nEUR,20\n")
    ask(PORT, "8080.")
    (project / "s.csv").write_text("currency,amount\nUSD,10\nEUR,20\n")
    assert ask().answer == "8080."


def test_a_later_round_is_replayed_only_on_the_same_evidence(ask, project):
    ask(PORT, f"REPLAN: more\n{node('node2', 'cat', path='README.md')}", "Both.")
    assert [n.round for n in ask().nodes] == [1, 2]
    (project / "app.ini").write_text("port = 9090\n")
    assert [n.round for n in ask("Enough.").nodes] == [1]


@tool
def echo(text: str) -> str:
    """Return the text."""
    return text


@pytest.mark.parametrize(
    "change",
    [
        {"question": "Which host?"},
        {"history": [("user", "Hi"), ("ai", "Hello")]},
        {"history": [("system", "Be brief.")]},
        {"model": "openai:other"},
        {"temperature": 0.5},
        {"tools": [echo]},
        {"deny": ["*.md"]},
        {"include_ignored": True},
        {"cache": False},
        "a new file",
        "another day",
    ],
)
def test_any_other_setting_gets_a_new_plan(ask, project, monkeypatch, change):
    ask(PORT, "8080.")
    if change == "a new file":
        (project / "src/other.ini").touch()
    elif change == "another day":
        tomorrow = type("Tomorrow", (), {"today": staticmethod(lambda: date(2099, 1, 1))})
        monkeypatch.setattr("dagrep.agent.loop.state.date", tomorrow)
    assert ask(PORT, "Again.", **change if isinstance(change, dict) else {}).route == "plan"


@pytest.mark.parametrize(
    "plan",
    [
        node("a", "echo", text="x"),
        node("a", "sql", query="SELECT current_date"),
        node("a", "cat", path="gone"),
    ],
)
def test_some_plans_are_never_kept(ask, plan):
    ask(plan, "So.", tools=[echo])
    assert ask(plan, "So.", tools=[echo]).route == "plan"


def test_a_plan_that_led_to_no_answer_is_not_kept(ask, project, mock):
    mock.says(PORT)
    assert FilesystemAgent(project).chat("Which port?").status == "error"
    assert ask(PORT, "8080.").route == "plan"


def test_an_answer_from_partial_rows_is_not_kept(ask):
    ask(node("a", "grep", pattern="TODO"), "Some.", max_rows=1)
    assert ask("Some.", max_rows=1).usage.model_calls == 1


def test_models_that_do_not_describe_themselves_share_nothing(project):
    for answer in ("One.", "Two."):
        model = GenericFakeChatModel(messages=iter([PORT, answer]))
        assert FilesystemAgent(project, model).chat("Which port?").answer == answer


def test_with_the_cache_off_nothing_is_written(ask, home):
    ask(PORT, "8080.", cache=False)
    assert list(home.iterdir()) == []


def test_the_statistics(ask, project):
    ask(Stream([0.1, PORT]), "8080.")
    ask()
    stats = FilesystemAgent(project).get_cache_stats()
    assert (stats["hits"], stats["misses"], stats["entries"], stats["hit_rate"]) == (3, 3, 3, 0.5)
    assert stats["kinds"]["plan"]["saved_ms"] >= 100
    assert stats["size_bytes"] > 0


def until_documents(project, count):
    def wait():
        agent, deadline = FilesystemAgent(project), time.monotonic() + 20
        while agent.get_cache_stats()["kinds"].get("text", {}).get("entries", 0) < count:
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return wait


def test_a_document_that_the_question_names_is_ready_before_the_plan(ask, project):
    for name in ("annual_report", "other"):
        (project / f"{name}.pdf").write_bytes(pdf([name]))
    plan = node("a", "cat", path="annual_report.pdf") + node("b", "cat", path="other.pdf")
    replies = Stream([until_documents(project, 1), plan]), "Ok."
    record = ask(*replies, question="The Annual Report?", first_look_tokens=0)
    assert [n.cached for n in record.nodes] == [True, False]


async def test_a_chore_gives_way_to_a_node_and_ends_with_the_run(project):
    starts, ends = asyncio.Queue(), asyncio.Queue()
    loop = asyncio.get_running_loop()

    def chore(call):
        stopped = threading.Event()
        with call.stopping(stopped.set):
            loop.call_soon_threadsafe(starts.put_nowait, None)
            loop.call_soon_threadsafe(ends.put_nowait, stopped.wait(20))

    prefetch = Prefetch(lambda: Call(Sandbox(project), Limits()))
    prefetch.add(chore)
    await starts.get()
    with prefetch.giving_way():
        assert await ends.get()
        assert starts.empty()
    await starts.get()
    prefetch.stop()
    assert await ends.get()
