"""Limits hold, and a stop really stops."""

import gc
import os
import shutil
import threading
import tracemalloc

import pytest

from dagrep.tools.call.call import Limits
from dagrep.tools.core.bulk import in_bulk
from dagrep.tools.core.errors import ToolError
from dagrep.tools.fs.opener import Opener
from dagrep.tools.process import landlock
from dagrep.tools.ripgrep import process as ripgrep
from dagrep.tools.scope import walk

CALLS = [
    ("find", {}),
    ("cat", {"path": "."}),
    ("tail", {"path": "."}),
    ("wc", {"path": "."}),
    ("grep", {"pattern": "x"}),
    ("grep", {"pattern": "(?P<found>x)"}),
    ("filter", {"field": "n", "op": "matches", "value": "."}),
    ("sort", {"by": "n"}),
    ("count", {"by": "n"}),
    ("combine", {}),
]


@pytest.fixture
def five_rows(folder, data):
    """Runs a call that gives five rows if nothing is in its way."""
    folder.write({f"{n}": "x\n" for n in range(5)})

    def run(tool, written, call=None):
        if tool in ("filter", "sort", "count", "combine"):
            written = written | {"input": data(range(5), "n")}
        return folder.run(tool, call, **written)

    return run


@pytest.fixture
def processes(monkeypatch):
    """Every ripgrep that the test starts. Each must have been reaped by its end."""
    started, spawn = [], ripgrep._spawn

    def watched(*arguments):
        started.append(spawn(*arguments))
        return started[-1]

    monkeypatch.setattr(ripgrep, "_spawn", watched)
    before = len(os.listdir("/dev/fd"))
    yield started
    assert None not in [process.returncode for process in started]
    assert len(os.listdir("/dev/fd")) <= before


def script(folder, body):
    """Stands in for ripgrep, to stall or die at a chosen moment."""
    path, real = folder.root.with_name("bin") / "rg", folder.root.with_name("lib") / "rg"
    for file in (path, real):  # Landlock lets a program read the lib folder beside its own
        file.parent.mkdir()
    shutil.copy(ripgrep.program(folder.sandbox()), real)
    path.write_text(f'#!/bin/sh\nrg="{real}"\n{body}\n')
    path.chmod(0o755)
    folder.options = {"ripgrep": path}


@pytest.mark.usefixtures("either_search", "processes")
@pytest.mark.parametrize(("tool", "written"), CALLS)
def test_max_rows(folder, five_rows, tool, written):
    folder.limits = Limits(max_rows=5)
    assert five_rows(tool, written).complete
    folder.limits = Limits(max_rows=4)
    result = five_rows(tool, written)
    assert (len(result.rows), result.complete) == (4, False)
    assert "4 rows (DAGREP_MAX_ROWS)" in result.note_texts[0]


@pytest.mark.parametrize(("tool", "written"), CALLS)
def test_a_stopped_call_does_no_more(folder, five_rows, tool, written):
    call = folder.call()
    call.stop()
    result = five_rows(tool, written, call)
    assert not result.complete
    assert len(result.rows) <= 1


@pytest.mark.usefixtures("processes")
@pytest.mark.parametrize(("tool", "written"), [("cat", {}), ("grep", {"pattern": "x"})])
def test_max_result_mb(folder, tool, written):
    folder.write({"a": ("x" * 999 + "\n") * 5_000}).limits = Limits(max_result_mb=1)
    result = folder.run(tool, path="a", **written)
    assert 900 < len(result.rows) < 1_049
    assert "DAGREP_MAX_RESULT_MB" in result.note_texts[0]


def test_a_stop_ends_the_walk_and_keeps_the_hits_so_far(folder, processes, monkeypatch):
    folder.write({f"{n // 10:02}/{n}": "hit\n" for n in range(600)})
    monkeypatch.setattr("dagrep.tools.ripgrep.prefilter._FIRST_SHARE_FILES", 10)
    monkeypatch.setattr("dagrep.tools.call.call.GRACE_SECONDS", 60)
    call, scanned, scan = folder.call(), [], Opener.scan

    def scan_until_stopped(self, prefix):
        scanned.append(prefix)
        if prefix == "20/":
            call.stop()
        return scan(self, prefix)

    monkeypatch.setattr(Opener, "scan", scan_until_stopped)
    result = folder.run("grep", call, pattern="hit")
    assert 0 < len(result.rows) <= 200
    assert not result.complete
    assert scanned[-1] == "20/"


@pytest.mark.usefixtures("either_search")
def test_a_stop_kills_a_search_that_would_never_end(folder, processes):
    folder.write({"a": "hit\n"})
    signal = folder.root.with_name("lib") / "started"
    script(folder, f"read nothing < {signal}; exec /bin/sleep 1000")
    os.mkfifo(signal)
    call = folder.call()
    stopper = threading.Thread(target=lambda: (signal.write_text(""), call.stop(), call.stop()))
    stopper.start()
    assert not folder.run("grep", call, pattern="hit").complete
    stopper.join()
    assert [process.returncode for process in processes] == [-9]


@pytest.mark.usefixtures("either_search")
def test_a_search_that_dies_is_incomplete(folder, five_rows):
    script(folder, '"$rg" "$@"; exit 134')
    for tool, written in (CALLS[4], CALLS[6]):
        result = five_rows(tool, written)
        assert (len(result.rows), result.complete) == (5, False)


def test_a_folder_larger_than_one_batch_is_listed_whole(folder, five_rows, monkeypatch):
    monkeypatch.setattr(walk, "_ENTRIES_BETWEEN_CHECKS", 2)
    assert len(five_rows("find", {}).rows) == 5


@pytest.mark.parametrize("tool", ["cat", "tail", "wc", "grep"])
def test_memory_does_not_grow_with_a_line(folder, tool):
    folder.write({"a": b"word " * 4_000_000 + b"needle\n"})
    written = {"pattern": "needle"} if tool == "grep" else {}
    tracemalloc.start()
    try:
        assert len(folder.run(tool, path="a", **written).rows) == 1
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(not landlock.version(), reason="this system has no Landlock")
def test_ripgrep_runs_behind_the_second_wall(folder):
    folder.write({"a": "hit\n"})
    (outside := folder.root.with_name("outside")).write_text("canary\n")
    script(folder, f'! /bin/cat {outside} >&2 && ! /bin/touch new && exec "$rg" "$@"; exit 134')
    assert folder.run("grep", pattern="hit").complete
    assert os.listdir(folder.root) == ["a"]


def test_a_limit_of_one_is_singular(folder):
    folder.write({"a": "1\n2\n"}).limits = Limits(max_rows=1)
    assert "limit of 1 row (" in folder.notes("cat", path="a")


@pytest.mark.parametrize("threshold", [0, 700, 900_000])
def test_a_call_leaves_the_garbage_collector_as_it_was(folder, threshold):
    before = gc.get_threshold()
    gc.set_threshold(threshold)
    try:
        with in_bulk():
            folder.run("find")
            assert gc.get_threshold()[0] == (threshold and max(threshold, 500_000))
        with pytest.raises(ToolError):
            folder.run("find", path="missing")
        assert gc.get_threshold() == (threshold, *before[1:])
    finally:
        gc.set_threshold(*before)
