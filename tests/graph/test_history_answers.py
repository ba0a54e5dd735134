"""Commits and old lines in answers, and which tools the model is told of."""

import pytest

from dagrep import FilesystemAgent
from dagrep.agent.settings import Settings
from dagrep.tools.fs.sandbox import Sandbox
from dagrep.web import viewer
from support.plans import node
from support.repos import commit

DIFF = node("a", "diff", old="HEAD~1", path="app.ini")


@pytest.fixture
def ids(project):
    first = commit(project, "Start")
    (project / "app.ini").write_text("[server]\nhost = localhost\nport = 9090\n")
    return first, commit(project, "Move the port\n\n8080 was taken.")


def cited(record):
    return [(each.path, each.line, each.verified) for each in record.citations]


def opened(project, path, first=1):
    files = viewer.Files(Sandbox(project), Settings(), None)
    return viewer.excerpt(files, path, range(first, first + 50))["lines"]


def test_a_commit_is_cited_and_opens(project, mock, ids):
    mock.says(
        node("a", "blame", path="app.ini", start=3),
        f"See `{ids[1][:7]}`, not commit abc1234, for 1234567.",
    )
    record = FilesystemAgent(project).chat("Why?")
    assert record.answer == f"See `{ids[1][:7]}`, not commit abc1234 (unverified), for 1234567."
    assert cited(record) == [(f"commit {ids[1]}", 1, True), ("commit abc1234", 1, False)]
    assert opened(project, f"commit {ids[1]}")[-3:] == ["8080 was taken.", "", "app.ini  +1 -1"]


def test_an_old_line_neither_verifies_nor_opens_as_todays(project, mock, ids):
    old = f"app.ini@{ids[0]}"
    mock.says(
        node("a", "cat", path="app.ini", rev="HEAD~1"),
        f"{old[:-3]}:3, app.ini:3 and app.ini@{ids[1]}:3.",
    )
    record = FilesystemAgent(project).chat("Before?")
    assert f"{old}\n1: [server]" in mock.told()
    assert cited(record) == [(old, 3, True), ("app.ini", 3, False), (f"app.ini@{ids[1]}", 3, False)]
    assert opened(project, old, 3) == ["port = 8080"]


@pytest.mark.parametrize("answer", ["#b", "At #b.path:#b.line."])
@pytest.mark.parametrize(
    "step",
    [
        node("b", "filter", input="#a", field="change", value="removed"),
        node("b", "sql", query="SELECT path, line, text FROM #a WHERE change = 'removed'"),
    ],
)
def test_a_removed_line_is_not_the_one_that_took_its_place(project, ids, step, answer):
    record = FilesystemAgent(project).run_plan(f"{DIFF}{step}ANSWER: {answer}")
    assert ("app.ini", 3, True) not in cited(record)
    assert "sql" in step or cited(record) == [(f"app.ini@{ids[0]}", 3, True)]


def test_the_cache_sees_a_new_commit(project, mock, ids):
    agent = FilesystemAgent(project)
    mock.says(node("a", "log", limit=1) + "ANSWER: #a.subject")
    assert agent.chat("Latest?").answer.startswith("Move the port")
    (project / "app.ini").write_text("x\n")
    commit(project, "Empty it")
    assert FilesystemAgent(project).chat("Latest?").answer.startswith("Empty it")


@pytest.mark.parametrize("mode", ["plan", "iterative"])
def test_tools_are_offered_where_they_have_a_use(tmp_path, mock, mode):
    def offered(question):
        mock.says("ANSWER: No.")
        FilesystemAgent(tmp_path, mode=mode, cache=False).chat(question)
        marks = ["{}(", "'name': '{}'", "{}?)", "'{}': {{"]
        told, names = str(mock.requests[-1]), ("log", "blame", "diff", "refs", "rev")
        return [name for name in names if any(mark.format(name) in told for mark in marks)]

    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text("x\n")
    assert offered("Who signed?") == []
    assert offered("What changed?") == ["diff"]
    (tmp_path / "a.py").write_text("x = 1\n")
    assert offered("Who signed?") == ["refs"]
    commit(tmp_path, "Start")
    assert offered("Who signed?") == ["log", "blame", "diff", "refs", "rev"]
