"""What a person sees and decides on a terminal."""

import re
import shlex
import sys

import pytest

from support.mock_openai import Refusal, Stream, in_chunks
from support.plans import node

PORT = node("node1", "grep", pattern="port")
CHOICE, WHY = "[r]eject: ", "(optional) "
ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b2J\rover"


def links(terminal):
    return re.findall(r"\x1b]8;[^;]*;([^\x1b]+)\x1b\\", terminal.raw)


def test_the_plan_and_the_answer_show_as_they_come_and_stay_once(terminal, mock, until):
    def seen(text):
        return lambda: until(lambda: re.search(text, terminal.text))

    second = node("node2", "count", input="#node1")
    mock.says(
        Stream([PORT, seen(r"✓ node1.*\n. planning"), second]),
        Stream(["The port is\n", seen(r"The port is\n. answering"), "**8080**."]),
    )
    assert terminal.run("Port?") == 0
    assert re.fullmatch(
        r'✓ node1 grep\(pattern="port"\)  1 row, .*s\n'
        r'✓ node2 count\(input="#node1"\) ← node1  1 row, .*s\n\n'
        r"The port is\n8080\.\n\n.*2 model calls.*",
        terminal.text,
    )
    assert terminal.raw.rfind("\x1b[?25h") > terminal.raw.rfind("\x1b[?25l")  # the cursor is back


def test_an_answer_taller_than_the_screen_is_printed_once(terminal, mock, until):
    lines = [f"line {number}" for number in range(60)]
    shown = lambda: until(lambda: "line 58" in terminal.raw)  # noqa: E731
    mock.says(PORT, Stream(["\n".join(lines) + "\n", shown, "end"]))
    terminal.run("-q", "Port?")
    assert terminal.text.splitlines() == [*lines, "end"]


def test_a_large_plan_is_folded_around_its_failures(terminal, project):
    plan = node("all", "find", name_pattern="*.py") + node(
        "each", "wc", for_each="#all", path="#item.path"
    )
    plan += "".join(node(f"n{n}", "head", path="app.ini", lines=n) for n in range(1, 30))
    (project / "plan").write_text(plan + node("bad", "grep", pattern="("))
    assert terminal.run("run", "plan", encoding="ascii") == 1
    assert re.search(r"^x bad .*invalid regular expression", terminal.text, re.M)
    assert "<- all  2/2 items" in terminal.text
    assert "and 13 more: 13 completed" in terminal.text
    assert re.search(r"^path {11}lines  words", terminal.text, re.M)


def test_only_verified_citations_are_links(terminal, mock, project):
    (project / "my notes.txt").write_text("port\n")
    answer = "See `app.ini:3`, my notes.txt:1, gone.py:9 and [this](https://example.com/x)."
    mock.says(PORT, in_chunks(answer))
    terminal.run("Port?")
    assert set(links(terminal)) == {(project / n).as_uri() for n in ("app.ini", "my notes.txt")}
    assert "this (https://example.com/x)" in terminal.text


def test_markdown_drops_no_text(terminal, mock):
    path = "deep/" * 30 + "file.py"
    mock.says(f"__init__.py has List<T> and [red]\n\n```py\nx = 1\n```\n\n| a |\n|---|\n| {path} |")
    terminal.run("-q", "Hi")
    assert terminal.text.startswith("__init__.py has List<T> and [red]\n\nx = 1\n\na\n")
    assert path in "".join(terminal.text.split())


def test_files_and_models_cannot_send_escapes(terminal, mock, project, own):
    (project / f"{ESCAPES}.txt").write_text(f"port {ESCAPES}\n")
    plan = PORT + node("node2", "cat", path=f"no{ESCAPES}") + node("node3", "send", text=ESCAPES)
    mock.says(plan, f"{ESCAPES} &#27;[2J `{ESCAPES}`\n\n```\n{ESCAPES}\n```\n\n#node1\n")
    assert terminal.run(*own.options, "Port?", replies=[(CHOICE, "r\n"), (WHY, "\n")]) == 0
    for escape in ("\x1b]0", "\x1b[2J", "\x07", "\x9b", "\rover"):
        assert escape not in terminal.raw
    assert r"\u001b]0;title" in terminal.text


def test_a_failure_leaves_the_plan_and_one_line(terminal, mock):
    mock.says(PORT, Refusal(503), Refusal(401))
    assert terminal.run("Port?") == 2
    assert re.fullmatch(r"✓ node1 .*\n\ndagrep: .*401.*", terminal.text)


@pytest.mark.parametrize(
    ("replies", "calls", "told"),
    [
        ([(CHOICE, "what?\n"), (CHOICE, "a\n")], ["send hi"], "send did hi"),
        ([(CHOICE, "r\n"), (WHY, "too rude\n")], [], "too rude"),
        ([(CHOICE, "\x04")], [], "the input ended"),
        (
            [
                (CHOICE, "e\n"),
                ("JSON: ", "[1]\n"),
                (CHOICE, "e\n"),
                ("JSON: ", '{"text": "bye"}\n'),
                (CHOICE, "a\n"),
            ],
            ["send bye"],
            "send did bye",
        ),
    ],
    ids=["approve", "reject", "ctrl-d", "edit"],
)
def test_a_write_waits_for_a_decision(terminal, mock, own, replies, calls, told):
    mock.says(node("node1", "send", text="hi"), "Done.")
    assert terminal.run(*own.options, "Send", replies=replies) == 0
    assert own.calls == calls
    assert told in mock.told()
    assert 'text = "hi"' in terminal.text


def test_what_was_typed_before_the_question_approves_nothing(terminal, mock, own):
    terminal.type("y\n")
    mock.says(node("node1", "send", text="hi"), "Done.")
    terminal.run(*own.options, "Send", replies=[(CHOICE, "r\n"), (WHY, "\n")])
    assert own.calls == []


def test_a_reviewed_plan_can_be_retyped(terminal, mock, own):
    mock.says(node("node1", "look", text="old"), "Done.")
    retyped = node("node1", "look", text="new") + ".\n"
    replies = [(CHOICE, "e\n"), ("only a dot", retyped), (CHOICE, "a\n")]
    assert terminal.run("--review-plan", *own.options, "Look", replies=replies) == 0
    assert own.calls == ["look new"]


def test_a_reviewed_plan_opens_in_the_editor(terminal, mock, own, monkeypatch):
    edit = "import sys, pathlib; p = pathlib.Path(sys.argv[1])\n"
    edit += "p.write_text(p.read_text().replace('old', 'new'))"
    monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-c", edit]))
    mock.says(node("node1", "look", text="old"), "Done.")
    terminal.run("--review-plan", *own.options, "Look", replies=[(CHOICE, "e\n"), (CHOICE, "a\n")])
    assert own.calls == ["look new"]


def test_a_rejected_plan_runs_nothing(terminal, mock, own):
    mock.says(node("node1", "look", text="x"), "Very well.")
    terminal.run("--review-plan", *own.options, "Look", replies=[(CHOICE, "r\n"), (WHY, "\n")])
    assert own.calls == []
    assert "rejected" in mock.told()
