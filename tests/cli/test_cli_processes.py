"""The real program: what it imports, and how it ends when it is stopped."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pexpect
import pytest

from support.mock_openai import STALL, Stream
from support.plans import node


def imports(start, *arguments, input=""):
    process = start(*arguments, python=("-X", "importtime"))
    _, err = process.communicate(input)
    assert process.returncode == 0
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in err.splitlines()}


def saved(home, text):
    """Whether a checkpoint holds `text`. LangGraph writes them in the background."""
    with closing(sqlite3.connect(home / "conversations/conversations.db")) as store:
        query = "SELECT value FROM writes UNION ALL SELECT checkpoint FROM checkpoints"
        return any(text.encode() in (value or b"") for (value,) in store.execute(query))


def kill(process):
    process.kill()
    assert process.wait() == -signal.SIGKILL


def assert_group_is_gone(process):
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_help_imports_nothing_slow(start):
    loaded = imports(start, "--help")
    assert "typer" in loaded
    assert not loaded & {"asyncio", "langchain_core", "langgraph", "pydantic", "rich"}


def test_run_imports_no_langgraph(start):
    loaded = imports(start, "run", "-", input=node("node1", "grep", pattern="port"))
    assert "pydantic" in loaded
    assert not loaded & {"langchain_core", "langgraph", "openai", "rich"}


def test_a_question_imports_only_its_own_provider_and_no_parser(start, mock):
    mock.says("It is 8080.")
    loaded = imports(start, "-q", "Which port?")
    assert {"langgraph", "openai"} <= loaded
    assert not loaded & {"anthropic", "langchain", "langchain_google_genai", "ollama", "xllamacpp"}
    assert not loaded & {"fastapi", "jsonschema", "markdown_it", "mcp", "uvicorn"}
    assert not loaded & {"ast_grep_py", "duckdb", "numpy", "pygit2", "pypdfium2"}


def test_the_first_look_can_start_before_langchain_is_imported():
    code = "import sys, dagrep.cli.engine, dagrep.agent.look_ahead; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"langchain_core", "langgraph", "langsmith"} & {*loaded}


@pytest.mark.slow
def test_one_signal_ends_the_mcp_server_while_its_stdin_is_open(start):
    process = start("mcp")
    print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=process.stdin, flush=True)
    assert json.loads(process.stdout.readline())["id"] == 1
    process.terminate()
    assert process.wait(30) == 130


def test_a_reader_that_leaves_is_no_error(start):
    process = start("run", "-q", "-")
    process.stdout.close()
    assert process.communicate(node("node1", "ls"))[1] == ""
    assert process.returncode == 0


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_output_that_cannot_be_written_is_an_error(start):
    with open("/dev/full", "w") as full:
        process = start("run", "-q", "-", stdout=full)
    _, err = process.communicate(node("node1", "ls"))
    assert (process.returncode, err.count("\n")) == (2, 1)
    assert "No space left" in err


def children(parent):
    listed = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,comm="], text=True)
    rows = (line.split(None, 2) for line in listed.splitlines())
    return [int(pid) for pid, ppid, name in rows if int(ppid) == parent and name.endswith("sleep")]


def test_sigterm_stops_a_search_that_is_running(start, tmp_path, monkeypatch, until):
    ripgrep = tmp_path / "rg"
    ripgrep.write_text("#!/bin/sh\nexec sleep 100\n")
    ripgrep.chmod(0o700)
    monkeypatch.setenv("DAGREP_RIPGREP", str(ripgrep))
    (tmp_path / "plan").write_text(node("node1", "grep", pattern="x"))
    process = start("run", "--json", tmp_path / "plan")
    until(lambda: children(process.pid))
    [search] = children(process.pid)
    process.terminate()
    out, err = process.communicate()
    assert (process.returncode, err) == (130, "dagrep: Interrupted.\n")
    assert json.loads(out.splitlines()[-1])["type"] == "done"
    with pytest.raises(ProcessLookupError):
        os.kill(search, 0)


def test_ctrl_c_ends_a_tool_that_hangs_and_c_goes_on(start, dagrep, mock, own, home, until):
    plan = node("node1", "look", text="quick") + node("node2", "look", ["node1"], text="slow")
    mock.says(plan, "Done.")
    process = start(*own.options, "Look")
    until(lambda: "look slow" in own.calls and saved(home, "look did quick"))
    os.killpg(process.pid, signal.SIGINT)
    out, err = process.communicate()
    assert (process.returncode, out) == (130, "")
    [line] = err.replace("looking\n", "").splitlines()
    assert line.startswith("dagrep: Interrupted. To go on")
    assert_group_is_gone(process)

    own.release()
    assert "was asked with --tools" in dagrep("-c").complaint
    assert dagrep("-c", *own.options).out == "Done.\n"
    assert own.calls == ["look quick", "look slow", "look slow"]
    assert len(mock.requests) == 2


def test_after_kill_9_nothing_that_had_finished_is_repeated(start, dagrep, mock, own, home, until):
    second = node("node2", "look", text="second") + node("node3", "look", ["node2"], text="slow")
    mock.says(node("node1", "look", text="first"), f"REPLAN: more\n{second}", "Done.")
    process = start(*own.options, "Look")
    until(
        lambda: (
            "look slow" in own.calls
            and saved(home, "look did second")
            and saved(home, "REPLAN: more")
        )
    )
    kill(process)

    own.release()
    done = dagrep("--resume", ".", "--json", *own.options).events[-1]
    assert (done["answer"], done["usage"]["model_calls"], len(mock.requests)) == ("Done.", 3, 3)
    assert own.calls == ["look first", "look second", "look slow", "look slow"]
    assert all(f"look did {text}" in mock.told() for text in ("first", "second", "slow"))
    assert "no unfinished question" in dagrep("-c", *own.options).complaint


def test_a_write_that_was_killed_is_not_run_again(start, dagrep, mock, own, monkeypatch, until):
    monkeypatch.setenv("DAGREP_APPROVE_WRITES", "false")  # so that nothing else would stop it
    mock.says(node("node1", "send", text="slow"), "Done.")
    process = start(*own.options, "Send")
    until(lambda: own.calls)
    kill(process)

    own.release()
    ran = dagrep("-c", *own.options)
    assert (own.calls, len(mock.requests)) == (["send slow"], 2)
    assert "may have taken effect" in mock.told()
    assert "may have taken effect" in ran.out + ran.err


def test_in_chat_ctrl_c_stops_one_answer_or_prompt(dagrep, mock, own):
    mock.says(node("node1", "send", text="hi"), Stream(["Half of it\n", STALL]), "All of it.")
    arguments = ["-m", "dagrep", "chat", *own.options]
    with pexpect.spawn(sys.executable, arguments, encoding="utf-8", timeout=90) as chat:
        for shown, keys in [
            ("> ", "never asked\x03"),
            ("\n> ", "Send it\n"),
            ("[r]eject: ", "\x03"),
            ("/resume goes on.", ""),
            ("> ", "/resume\n"),
            ("[r]eject: ", "a\n"),
            ("Half of it", "\x03"),
            ("/resume goes on.", ""),
            ("> ", "/resume\n"),
            ("model calls", ""),
            ("> ", "\x04"),
        ]:
            chat.expect_exact(shown)
            chat.send(keys)
        chat.expect(pexpect.EOF)
        assert chat.wait() == 0
    assert own.calls == ["send hi"]
    mock.says("Yes.")
    assert dagrep("chat", "-c", input="Sent?\n").out == "Yes.\n"
    assert "All of it." in mock.told()
    assert "never asked" not in mock.told()
