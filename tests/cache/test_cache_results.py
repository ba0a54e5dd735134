"""Results from the cache: never stale, and no more work than a change calls for."""

import os

import pytest
from langchain_core.tools import tool

from dagrep import FilesystemAgent
from dagrep.tools.cache import snapshot
from dagrep.tools.fs import source
from dagrep.tools.ripgrep import process as ripgrep
from dagrep.tools.scope import incremental
from support.churn import Churn, clock
from support.documents import pdf
from support.plans import by_id, node


@pytest.mark.parametrize("by_content", [False, True])
def test_cached_and_uncached_results_are_always_equal(tmp_path, by_content):
    assert Churn(tmp_path, seed=by_content, by_content=by_content).run(150)["hits"] > 5


def test_also_under_a_coarse_clock(tmp_path):
    with clock(2 * 10**9) as coarse:
        assert Churn(tmp_path, seed=2).run(200, coarse)["hits"] > 5


@pytest.mark.parametrize("distrust", [True, False])
def test_an_edit_within_one_tick_is_seen_only_because_fresh_stamps_are_distrusted(
    run, project, monkeypatch, distrust
):
    if not distrust:
        monkeypatch.setattr(snapshot, "_COARSE_TICK_NS", -1)
    with clock(2 * 10**9):
        run("grep", pattern="^port")
        (project / "app.ini").write_text("[server]\nhost = localhost\nport = 9090\n")
        assert ("9090" in run("grep", pattern="^port").rows[0]["text"]) == distrust


def test_the_hash_check_sees_what_no_stamp_shows(run, project, monkeypatch):
    for module in (snapshot, source):
        monkeypatch.setattr(module, "stamp", lambda _: (0, 0, 0, 0))
    run("grep", {"cache_check": "hash"}, pattern="^port")
    assert run("grep", {"cache_check": "hash"}, pattern="^port").cached
    (project / "app.ini").write_text("port = 9090\n")
    assert run("grep", {"cache_check": "hash"}, pattern="^port").rows[0]["text"] == "port = 9090"


SEARCHES = [("grep", {"pattern": "TODO"}), ("wc", {"path": "."})]


@pytest.mark.parametrize("many", [0, 100])
@pytest.mark.parametrize(("name", "args"), SEARCHES)
def test_after_one_edit_only_that_file_is_read(run, project, opened, monkeypatch, name, args, many):
    for number in range(many):
        (project / f"{number}.txt").write_text("TODO\n")
    first = run(name, **args)
    commands, spawn = [], ripgrep._spawn
    monkeypatch.setattr(ripgrep, "_spawn", lambda *a: commands.append(a[1]) or spawn(*a))
    opened.clear()
    again = run(name, **args)
    assert (first.cached, again.cached, again.rows) == (False, True, first.rows)
    assert opened == commands == []

    file = project / "src/main.py"
    before = file.stat()
    file.write_text(file.read_text().replace("parse flags", "parse\nflags"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    edited = run(name, **args)
    assert (opened, edited.cached) == (["src/main.py"], False)
    assert all("/dev/fd/" in c[-1] or "--glob=/src/main.py" in c for c in commands)
    assert first.rows != edited.rows == run(name, {"cache": False}, **args).rows


@pytest.mark.parametrize("scope", [{"path": "src"}, {"glob": "*.py"}])
def test_an_edit_outside_the_scope_invalidates_nothing(run, project, scope):
    run("grep", pattern="TODO", **scope)
    (project / "README.md").write_text("TODO\n")
    (project / "new.md").write_text("TODO\n")
    assert run("grep", pattern="TODO", **scope).cached


def test_fused_greps_are_cached_each_by_itself(project, settle):
    def cached(*patterns):
        settle()
        plan = "".join(node(f"n{n}", "grep", pattern=p) for n, p in enumerate(patterns))
        return [(n.cached, n.total) for n in FilesystemAgent(project).run_plan(plan).nodes]

    assert cached("TODO", "port") == [(False, 3), (False, 1)]
    assert cached("TODO", "def", "port") == [(True, 3), (False, 2), (True, 1)]


def test_what_is_quicker_to_do_than_to_check_is_not_kept(run, project, monkeypatch):
    monkeypatch.setattr(incremental, "FEW_TO_CHECK", 2)
    monkeypatch.setattr(incremental, "_SLOW_MS", 10**6)
    for name, args in [("find", {}), ("wc", {"path": "app.ini"}), ("grep", {"pattern": "TODO"})]:
        run(name, **args)
    assert FilesystemAgent(project).get_cache_stats()["entries"] == 0
    assert [run("grep", pattern=r"\w+\s\w+:").cached for _ in range(2)] == [False, True]
    monkeypatch.setattr(incremental, "_SLOW_MS", -1)
    assert [run("grep", pattern="TODO").cached for _ in range(3)] == [False, False, True]


def test_a_partial_result_is_not_kept(run):
    assert not run("grep", {"max_rows": 1}, pattern="TODO").complete
    whole = run("grep", pattern="TODO")
    assert (whole.cached, whole.total) == (False, 3)
    cut = run("grep", {"max_rows": 1}, pattern="TODO")
    assert (cut.complete, cut.total) == (False, 1)


def test_a_file_that_could_not_be_read_is_tried_again(run, project, opened):
    (project / "broken.pdf").write_bytes(b"%PDF-1.4 nothing")
    run("grep", pattern="TODO")
    opened.clear()
    again = run("grep", pattern="TODO")
    assert (opened, again.complete, again.cached, again.total) == (["broken.pdf"], False, False, 3)


def test_a_document_is_parsed_once_for_all_tools_and_under_any_name(run, project):
    (project / "a.pdf").write_bytes(pdf(["one", "two"]))
    first = run("cat", path="a.pdf")
    (project / "a.pdf").rename(project / "b.pdf")
    assert (first.cached, run("tail", path="b.pdf").cached) == (False, True)
    (project / "b.pdf").write_bytes(pdf(["one", "TWO"]))
    assert run("tail", path="b.pdf", lines=1).rows[0]["text"] == "TWO"


def test_queries_and_outlines_are_kept_unless_they_read_the_clock(run, project):
    (project / "n.csv").write_text("n\n1\n2\n")
    total = {"query": "SELECT sum(n) AS n FROM 'n.csv'"}
    for name, args, kept in [
        ("sql", total, True),
        ("outline", {"path": "src"}, True),
        ("search", {"query": "log errors"}, True),
        ("sql", {"query": "SELECT now() FROM 'n.csv'"}, False),
    ]:
        assert [run(name, **args).cached for _ in range(2)] == [False, kept]
    (project / "n.csv").write_text("n\n1\n5\n")
    assert run("sql", **total).rows == [{"n": 6}]


def test_a_change_travels_up_only_while_results_differ(project, mock, settle):
    mock.respond = lambda _: "low"
    plan = node("a", "grep", pattern="TODO: (?P<task>.*)")
    plan += node("b", "llm", for_each="#a", prompt="Rate #item.task")
    agent = FilesystemAgent(project)
    agent.run_plan(plan)
    (project / "src/main.py").write_text("\n\n# TODO: parse flags\n")
    assert (by_id(agent.run_plan(plan))["b"].cached, len(mock.requests)) == (True, 3)
    (project / "src/main.py").write_text("# TODO: something else\n")
    assert (by_id(agent.run_plan(plan))["b"].cached, len(mock.requests)) == (False, 4)


def test_a_write_drops_the_snapshot(project, settle):
    @tool
    def add_todo() -> None:
        """Add a file."""
        (project / "new.txt").write_text("TODO\n")

    settle()
    plan = node("a", "grep", pattern="TODO") + node("w", "add_todo", ["a"])
    agent = FilesystemAgent(project, write_tools=[add_todo], approve_writes=False)
    nodes = by_id(agent.run_plan(plan + node("b", "grep", ["w"], pattern="TODO")))
    assert (nodes["a"].total, nodes["b"].total) == (3, 4)


def test_a_name_that_is_not_utf_8_is_kept_too(run, project):
    with open(os.fsencode(project) + b"/\xff.txt", "w") as file:
        file.write("TODO\n")
    first = run("grep", pattern="TODO")
    assert (run("grep", pattern="TODO").rows, first.total) == (first.rows, 4)
    os.unlink(os.fsencode(project) + b"/\xff.txt")
    assert run("grep", pattern="TODO").total == 3
