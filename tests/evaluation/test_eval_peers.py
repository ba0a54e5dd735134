"""The harness of benchmarks/peers, with scripted replies in place of a model's."""

import io
import json
import os
import subprocess
import sys
from argparse import Namespace
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import pytest

from dagrep.evaluation.grading import missing
from dagrep.evaluation.questions import read_questions

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
QUESTION = {"id": "q", "folder": "shop", "kind": "read", "question": "Which port?"}
QUESTION |= {"expected": ["8080"], "end_to_end": True}
SCRIPTS = {
    "dagrep": ['NODE: node1\nTOOL: grep\nARGS: {"pattern": "port"}', "It is 8080."],
    "deepagents": [
        '{"tool": "read_file", "args": {"file_path": "/app.ini"}}\n'
        '{"tool": "delete", "args": {"file_path": "/README.md"}}',
        "It is 8080.",
    ],
    "deepagents-shell": [
        '{"tool": "execute", "args": {"command": "rm README.md && cat app.ini 2>/dev/null"}}',
        "It is 8080 (app.ini).",
    ],
}


@pytest.fixture
def load(monkeypatch):
    """Its scripts change the path and the environment, which are put back."""
    monkeypatch.setattr(sys, "path", [str(BENCHMARKS)] * 2 + sys.path)
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY", "PATH"):
        monkeypatch.setenv(name, os.environ.get(name, ""))
    return import_module


@pytest.fixture
def relay(load, tmp_path, monkeypatch, capsys):
    (tmp_path / "relay").mkdir()
    module = load("peers.relay")

    def relay(reply="", *options):
        monkeypatch.setattr(sys, "argv", ["relay.py", str(tmp_path / "relay"), *options])
        monkeypatch.setattr(module, "_standard_input", io.StringIO(reply).read)
        module.main()
        return capsys.readouterr().out

    return relay


def test_the_question_set_is_balanced_and_can_be_graded():
    file = BENCHMARKS / "questions/questions.jsonl"
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    assert set(Counter((r["kind"], r["folder"]) for r in rows).values()) == {6}
    assert set(Counter((r["kind"], r["folder"]) for r in rows if r["held_out"]).values()) == {2}
    assert [*Counter(r["kind"] for r in rows if r["end_to_end"] and r["held_out"]).values()] == [
        4
    ] * 5
    for question in read_questions(file):
        assert missing("\n".join(question.expected), question.expected) == []
        assert missing(question.text, question.expected), question.id


@pytest.mark.parametrize("agent", SCRIPTS)
def test_what_is_recorded_is_replayed(load, relay, project, tmp_path, agent):
    (tmp_path / "q.jsonl").write_text(json.dumps(QUESTION))
    folders = {"dir": tmp_path / "relay", "corpora": tmp_path, "transcripts": tmp_path / "kept"}
    given = Namespace(
        agent=agent, part=(1, 1), only=None, questions=tmp_path / "q.jsonl", **folders
    )
    record, replay, wire = (load(f"peers.{name}") for name in ("record", "replay", "wire"))

    def recording():
        record.record(given)
        (given.dir / "done").touch()

    with ThreadPoolExecutor() as pool, record.FileLock(given.dir / "recorder.lock"):
        recorder = pool.submit(recording)
        first, second, last = [relay(reply) for reply in ("", *SCRIPTS[agent])]
        recorder.result()
    assert "Which port?" in first and "8080" not in first
    assert "port = 8080" in second and "Which port?" not in second and "--- system" not in second
    assert "All done" in last
    assert (project / "README.md").exists()

    def replayed(change=lambda replies: None):
        kept = replay.Transcript(given.transcripts, agent, "q", QUESTION["question"])
        run = replay.Run(agent, QUESTION, kept)
        change(run.transcript.replies)
        meter = lambda _, *tokens: run.tokens.append(tokens)  # noqa: E731
        with replay.serve(lambda _, request: run.reply_to(request), wire.INSTANT, meter) as server:
            return run, run.result(replay.ask(agent, project, "Which port?", server.url, "m"))

    run, result = replayed()
    assert (result.correct, result.model_calls, run.divergence()) == (True, 2, None)
    assert run.changed == set()
    assert 0 < result.first_word < result.seconds
    assert result.sourced == (agent != "deepagents")
    (project / "app.ini").write_text("[server]\nhost = localhost\nport = 9090\n")
    run, _ = replayed(lambda replies: replies.update(other_1={"text": "unused"}))
    assert (run.changed, run.divergence()) == ({"results"}, "it left recorded replies unused")
    run, result = replayed(lambda replies: replies.popitem())
    assert (result.correct, run.divergence()) == (False, "it made a request that was not recorded")


def test_the_peers_shell_stays_in_its_copy(load, project, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    shell = load("peers.agents")._shell(scratch, scratch)
    assert shell.execute("echo 7 > a && cat a").output == "7\n"
    assert shell.execute(f"cat {project}/app.ini").exit_code != 0
    assert shell.execute(f"touch {project}/new").exit_code != 0


@pytest.mark.slow
def test_one_command_records_one_question(project, tmp_path):
    (tmp_path / "q.jsonl").write_text(json.dumps(QUESTION))
    command = [sys.executable, BENCHMARKS / "peers/converse.py", "dagrep", "q"]
    command += ["--questions", tmp_path / "q.jsonl", "--corpora", tmp_path]
    command += ["--transcripts", tmp_path / "kept"]
    first, second, last, again = (
        subprocess.run(command, input=reply, text=True, capture_output=True, check=True).stdout
        for reply in ("", *SCRIPTS["dagrep"], "")
    )
    assert "Which port?" in first and "port = 8080" in second
    assert "All done" in last and "All done" in again
    assert len(json.loads((tmp_path / "kept/dagrep/q.json").read_text())["replies"]) == 2


def test_a_long_request_is_read_whole_before_the_reply(relay, tmp_path):
    request = {"messages": [{"role": "user", "text": "a line\n" * 5_000}], "tools": ["{}"]}
    (tmp_path / "relay/0_a_1.request").write_text(json.dumps(request))
    first = relay()
    with pytest.raises(SystemExit, match="--page 2"):
        relay("Too early")
    second = relay("", "--page", "2")
    assert len(first) <= 25_000 and (first + second).count("a line\n") == 5_000
    with pytest.raises(SystemExit, match="Nothing was sent"):
        relay('{"tool": "ls", "args": {')
    assert not list(tmp_path.rglob("*.reply"))


def test_tokens_fall_due_at_the_pace(load):
    wire = load("peers.wire")
    request = {"messages": [{"text": "one two three four five six"}], "tools": []}
    reply = {"text": "Größe is 1,024_b\n  ✓", "calls": [{"tool": "ls", "args": {"path": "/"}}]}
    stream = wire.paced(request, reply, "k", wire.Pace(0.5, 10, 5), arrived=100)
    due = [piece.args[0] for piece in stream.pieces if callable(piece)]
    assert stream.usage == (10, len(due))
    assert due == pytest.approx([102.5 + number / 10 for number in range(len(due))])
    assert "".join(piece for piece in stream.pieces if isinstance(piece, str)) == reply["text"]


def test_ratios_are_over_the_questions_that_both_ran(load):
    replay, report = load("peers.replay"), load("peers.report")

    def result(agent, id, calls, answer):
        run = replay.Run(agent, QUESTION | {"id": id}, None, [(100, 10)] * calls)
        return run.result(replay.Outcome(answer, seconds=calls))

    results = [result("dagrep", id, 2, "8080") for id in "abc"]
    results += [result("deepagents", "a", 3, "8080"), result("deepagents", "b", 7, "No idea")]
    aims = [(t.questions, t.value, t.met) for t in report.targets(results) if "calls" in t.figure]
    assert aims == [("all (2)", 0.4, True), ("both right (1)", 2 / 3, False)]
