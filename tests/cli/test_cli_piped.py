"""Piped data and single files as PATH."""

import os
import sys

import pytest

from dagrep.cli import piped, streams
from support.documents import docx, pdf, xlsx
from support.mock_openai import STALL, Stream
from support.plans import node

READ = node("node1", "cat", path="stdin")


def test_piped_data_is_the_file_stdin_and_alone_it_is_all(dagrep, mock):
    mock.says(node("node1", "grep", pattern="port"), "It changes, stdin:2.")
    ran = dagrep("--json", "Review this", "-", input="-port = 1\n+port = 2\n")
    assert "+port = 2" in mock.told() and "app.ini" not in mock.told()
    assert ran.events[-1]["citations"][0]["verified"]


@pytest.mark.parametrize(
    "data", ["a,n\nx,2\ny,3\n", "a\tn\nx\t2\ny\t3\n", '[{"n": 2}, {"n": 3}]', '{"n":2}\n{"n":3}\n']
)
def test_piped_records_are_a_table(dagrep, tmp_path, data):
    plan = node("node1", "sql", query="SELECT sum(n) s FROM 'stdin'") + "\nANSWER: #node1.s"
    (tmp_path / "plan").write_text(plan)
    assert dagrep("run", tmp_path / "plan", ".", "-", input=data).out == "5\n"


@pytest.mark.parametrize(
    "data",
    [docx(["Rent"]), xlsx({"Costs": [["Rent"]]}), pdf(["Rent"])],
    ids=["docx", "xlsx", "pdf"],
)
def test_a_piped_document_is_known_by_its_content(dagrep, tmp_path, data):
    (tmp_path / "plan").write_text(node("node1", "cat", path="stdin"))
    assert "stdin:1: Rent" in dagrep("run", tmp_path / "plan", "-", input=data).out


def test_a_follow_up_has_the_data_until_more_is_piped(dagrep, mock):
    mock.says("Seen.", READ, "One.", READ, "Two.")
    assert dagrep("Look", "-", input="first data\n").code == 0
    assert dagrep("-c", "Again").out == "One.\n"
    assert "first data" in mock.told()
    assert dagrep("-c", "And this?", "-", input="second data\n").out == "Two.\n"
    assert "second data" in mock.told()


@pytest.mark.slow
@pytest.mark.parametrize("path", [(), ("-",)])
def test_a_resumed_question_has_its_own_data(dagrep, mock, start, until, path):
    mock.says(Stream([STALL]), READ, "Done.")
    process = start("Look", "-")
    process.stdin.write("first data\n")
    process.stdin.close()
    until(lambda: mock.requests)
    process.terminate()
    process.wait()
    assert dagrep("--resume", *path, input="other data\n").out == "Done.\n"
    assert "first data" in mock.told()


def test_a_single_file_has_a_conversation_of_its_own(dagrep, mock):
    mock.says(node("node1", "grep", pattern="port|main"), "8080.", "Yes.", "No.")
    assert dagrep("Which port?", "app.ini").out == "8080.\n"
    assert "port = 8080" in mock.told() and "main.py" not in mock.told()
    assert "no conversation" not in dagrep("-c", "Sure?", "app.ini").err
    assert "no conversation" in dagrep("-c", "Sure?", "README.md").err


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [(("Why?", "-"), "is empty"), (("chat", "-"), "questions"), (("run", "-", "-"), "both")],
)
def test_what_cannot_be_piped_is_refused(dagrep, arguments, reason):
    assert reason in dagrep(*arguments).complaint


@pytest.mark.parametrize(("early", "late"), [(b"", b""), (b"x", b""), (b"", b"x"), (b"x", b"y")])
def test_data_that_nobody_reads_gets_one_warning_and_stays_there(monkeypatch, early, late):
    said = []
    monkeypatch.setattr(streams, "complain", said.append)
    reader, writer = os.pipe()
    with open(reader) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        os.write(writer, early)
        with piped.watched(True):
            assert len(said) == len(early)
            os.write(writer, late)
        os.close(writer)
        assert len(said) == bool(early + late)
        assert stdin.buffer.read() == early + late
