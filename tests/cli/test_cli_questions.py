"""The question form, with its output in pipes."""

import re
from importlib.metadata import version

import pytest
from langchain_core.language_models import GenericFakeChatModel

from support.mock_openai import CUT, STALL, MockOpenAI, Refusal, Stream, tool_calls
from support.plans import node, of_type

PORT = node("node1", "grep", pattern="port")


def test_the_answer_is_on_stdout_and_the_bill_on_stderr(dagrep, mock, project, monkeypatch):
    monkeypatch.setenv("DAGREP_INPUT_PRICE", "10")
    monkeypatch.setenv("DAGREP_OUTPUT_PRICE", "20")
    monkeypatch.chdir(project.parent)
    mock.says(Stream([PORT], usage=(1000, 20)), Stream(["See app.ini:3."], usage=(200, 5)))
    ran = dagrep("Which port?", "shop")
    assert (ran.code, ran.out) == (0, "See app.ini:3.\n")
    assert re.fullmatch(
        r"[\d.]+ m?s, 2 model calls, 1,200 tokens in, 25 out, cost 0.0125\n", ran.err
    )
    assert "port = 8080" in mock.told()


def test_quiet_prints_only_the_answer_of_the_model_that_was_named(dagrep, mock):
    mock.says("Hello.")
    ran = dagrep("-qm", "openai:other", "Hi")
    assert (ran.code, ran.out, ran.err) == (0, "Hello.\n", "")
    assert mock.requests[0]["model"] == "other"


@pytest.mark.parametrize("arguments", [("ask", "run"), ("--", "run"), ("-m", "chat", "ask", "run")])
def test_a_question_may_be_the_name_of_a_command(dagrep, mock, arguments):
    mock.says("Where to?")
    assert dagrep(*arguments).out == "Where to?\n"
    assert "run" in mock.requests[0]["messages"][-1]["content"]


def test_json_is_one_event_a_line(dagrep, mock):
    mock.says(PORT, "8080")
    ran = dagrep("--json", "Port?")
    assert (ran.code, ran.err) == (0, "")
    assert of_type(ran.events, "tool_result")[0]["total"] == 1
    assert (ran.events[-1]["type"], ran.events[-1]["answer"]) == ("done", "8080")


@pytest.mark.parametrize("arguments", [("Port?", "missing"), ("Port?",), ("--bogus",)])
def test_json_ends_with_done_whatever_fails(dagrep, mock, arguments):
    mock.says(Refusal(401))
    ran = dagrep("--json", *arguments)
    assert (ran.code, ran.err.count("\n")) == (2, 1)
    assert [event["type"] for event in ran.events[-2:]] == ["error", "done"]
    assert ran.events[-1]["status"] == "error"


def test_the_iterative_mode_calls_tools_natively(dagrep, mock):
    mock.says(tool_calls(("grep", {"pattern": "port"})), "8080")
    assert dagrep("--mode", "iterative", "Port?").out == "8080\n"
    assert mock.requests[0]["tools"]


def test_a_limit_exits_with_1(dagrep, mock):
    mock.says(PORT, "REPLAN: need more\n" + node("node2", "ls"))
    ran = dagrep("--max-rounds", "1", "Port?")
    assert (ran.code, len(mock.requests)) == (1, 2)
    assert "port = 8080" in ran.out


def test_a_drafted_plan_runs_nothing_and_feeds_run(dagrep, mock, own):
    mock.says(node("node1", "look", text="é"))
    ran = dagrep("--plan-only", *own.options, "Look", encoding="ascii")
    assert (ran.code, own.calls) == (0, [])
    assert "1 node in 1 layer" in ran.err
    ran = dagrep("run", "-", *own.options[:2], input=ran.out)
    assert ran.out == "look did é\n"


def test_a_draft_follows_the_conversation_and_says_when_there_is_no_plan(dagrep, mock):
    mock.says("Hello.", "Hello again.")
    dagrep("First words")
    ran = dagrep("-c", "--plan-only", "Hi")
    assert (ran.code, ran.out) == (1, "")
    assert "There is no plan" in ran.err
    assert "First words" in mock.told()


@pytest.mark.parametrize(
    ("options", "found"),
    [
        ((), {"a.txt"}),
        (("--deny", "a.*"), set()),
        (("--allow", ".env"), {"a.txt", ".env"}),
        (("--include-ignored",), {"a.txt", "built.txt"}),
    ],
)
def test_options_decide_which_files_are_read(dagrep, mock, project, monkeypatch, options, found):
    monkeypatch.setenv("DAGREP_DENY", "denied.txt")
    for name in ("a.txt", ".env", "built.txt", "denied.txt"):
        (project / name).write_text("needle\n")
    (project / ".gitignore").write_text("built.txt\n")
    mock.says(node("node1", "grep", pattern="needle"), "Done.")
    [searched] = dagrep("--json", *options, "Needles?").events[-1]["nodes"]
    assert {row["path"] for row in searched["rows"]} == found


def test_with_nothing_configured_the_embedded_model_answers(dagrep, monkeypatch):
    def load(source, home, **_):
        return GenericFakeChatModel(messages=iter([f"Embedded, from {source}."]))

    monkeypatch.setattr("dagrep.agent.local.loading.load_local_model", load)
    assert dagrep("Hi").out == "Embedded, from None.\n"


def test_a_question_that_is_not_utf8_is_still_asked(dagrep, mock):
    mock.says("Yes.")
    assert dagrep("caf\udce9?").out == "Yes.\n"


def test_the_version(dagrep):
    ran = dagrep("--version")
    assert (ran.code, ran.out) == (0, f"dagrep {version('dagrep')}\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("Hi", "missing"), "'missing' does not exist"),
        (("Hi", "app.ini/x"), "app.ini/x"),
        (("chat", "missing"), "'missing' does not exist"),
        (("where", "is", "main"), "in quotes"),
        ((" ",), "no question"),
        ((".",), "no question"),
        (("--resume", "Hi"), "takes only a folder"),
        (("-c", "."), "no unfinished question"),
        (("--jsn", "Hi"), "--jsn"),
        (("--mode", "fast", "Hi"), "'--mode': 'fast' is not one of"),
        (("--max-rounds", "0", "Hi"), "max_rounds"),
        (("--tools", "look", "Hi"), "MODULE:NAME"),
        (("--tools", "absent_module:look", "Hi"), "Cannot import absent_module"),
        (("--tools", "app.ini:look", "Hi"), "not a Python file"),
        (("--tools", "../own.py:lok", "Hi"), "Its tools are: look, send"),
        (("--tools", "../own.py:plain", "Hi"), "not a LangChain tool"),
        (("--tools", "../own.py:both", "--tools", "../own.py:look", "Hi"), "already a tool"),
    ],
)
def test_a_bad_command_line_is_one_line(dagrep, mock, own, arguments, cause):
    assert cause in dagrep(*arguments).complaint
    assert not mock.requests


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Refusal(401, "Incorrect\n\x1b[2Jkey"), r"401: Incorrect \u001b[2Jkey"),
        (Stream(["It", STALL]), "DAGREP_STREAM_TIMEOUT"),
        (Stream(["Half an ans", CUT]), "model"),
    ],
)
def test_a_failing_server_is_one_line_and_loses_no_conversation(
    dagrep, mock, monkeypatch, reply, cause
):
    mock.says("Noted.", PORT)
    dagrep("My name is Ada")
    mock.respond = lambda _: reply
    with monkeypatch.context() as patch:
        patch.setenv("DAGREP_RETRIES", "0")
        if "TIMEOUT" in cause:
            patch.setenv("DAGREP_STREAM_TIMEOUT", "0.5")
        assert cause in dagrep("-c", "Port?").complaint
    mock.script[:] = ["Ada."]
    assert dagrep("-c", "Who am I?").out == "Ada.\n"
    assert "My name is Ada" in mock.told()


def test_a_server_that_is_down_is_named(dagrep, mock, monkeypatch):
    with MockOpenAI() as stopped:
        monkeypatch.setenv("OPENAI_BASE_URL", stopped.url)
    assert stopped.url.split("/")[2] in dagrep("Hi").complaint


def test_debug_shows_where_an_error_came_from(dagrep, mock, project, monkeypatch):
    (project / "broken.py").write_text("1 / 0")
    monkeypatch.setenv("DAGREP_DEBUG", "1")
    assert 'broken.py", line 1' in dagrep("--tools", "broken:tool", "Hi").err


def test_what_a_tool_prints_is_no_part_of_the_answer(dagrep, mock, own):
    mock.says(node("node1", "look", text="x"), "Done.")
    ran = dagrep("-q", *own.options, "Look")
    assert (ran.out, ran.err) == ("Done.\n", "looking\n")


def test_a_write_is_rejected_when_there_is_no_terminal(dagrep, mock, own):
    mock.says(node("node1", "send", text="x"), "Not sent.")
    ran = dagrep(*own.options, "Send", input="a\n")
    assert own.calls == []
    assert "Rejected send: there is no terminal" in ran.err


def test_only_c_continues_and_only_for_the_same_folder(dagrep, mock):
    mock.respond = lambda _: "Fine."
    dagrep("alpha")
    dagrep("beta")
    assert "This starts one" in dagrep("-c", "gamma", "src").err
    dagrep("-c", "delta")
    assert re.findall("alpha|beta|gamma|delta", mock.told()) == ["beta", "delta"]


def test_a_damaged_store_is_left_alone_and_questions_are_still_answered(dagrep, mock, home):
    file = home / "conversations/conversations.db"
    file.parent.mkdir()
    file.write_text("not a database\n" * 100)
    mock.says("Hello.")
    ran = dagrep("Hi")
    assert (ran.code, ran.out) == (0, "Hello.\n")
    assert "will not be saved" in ran.err
    assert "Move conversations.db away" in dagrep("-c", "Hi").complaint
    assert file.read_text() == "not a database\n" * 100


def test_chat_reads_questions_from_a_pipe_and_exits_with_the_worst(dagrep, mock):
    mock.says("One.", "Two.", Refusal(401), "Three.")
    lines = "\ufeffalpha\r\n\nbeta\n/resume\n/help\ngamma\n/new\ndelta\n/exit\nnever\n"
    ran = dagrep("chat", "-q", input=lines)
    assert (ran.code, ran.out) == (2, "One.\nTwo.\nThree.\n")
    assert "no unfinished question" in ran.err
    assert "alpha" in mock.told(1)
    assert "alpha" not in mock.told(3)
