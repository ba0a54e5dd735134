"""The cache's file: its bounds, its privacy, and what may go wrong with it."""

import os
import resource
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from dagrep import FilesystemAgent
from dagrep.tools.cache import database
from dagrep.tools.cache.store import Entry, Store
from support.plans import node

PLAN = node("a", "grep", pattern="TODO") + node("b", "wc", path=".") + "ANSWER: #a.rows"


@pytest.fixture
def file(project, home, settle):
    """Of a cache that has been used, and that nobody has open."""
    settle()
    agent = FilesystemAgent(project)
    agent.run_plan(PLAN)
    agent._engine.store.database.close()
    return home / "cache/cache.db"


def one_warning(project):
    record = FilesystemAgent(project).run_plan(PLAN)
    assert record.answer == "3"
    [warning] = record.warnings
    return warning


def test_the_least_recently_used_go_first(home):
    store = Store(home, max_mb=1)
    for number in range(30):
        store.put(str(number), Entry("text", "", {}, data=os.urandom(100_000)))
        assert store.get("0")
    kept = [number for number in range(30) if store.has(str(number))]
    assert kept == [0, *range(31 - len(kept), 30)]
    assert len(kept) > 5
    store.database.close()
    assert store.database.file.stat().st_size < 1.1 * 2**20


def test_it_is_private_and_holds_no_secret(project, home, settle):
    (project / ".env").write_text("TODO=fake-canary\n")
    (project / "notes.txt").write_text("-----BEGIN PRIVATE KEY-----\nTODO fake-canary\n")
    settle()
    agent = FilesystemAgent(project)
    agent.run_plan(PLAN)
    files = list((home / "cache").iterdir())
    stored = b"".join(file.read_bytes() for file in files)
    assert (b"parse flags" in stored, b"canary" in stored) == (True, False)
    assert {path.stat().st_mode & 0o077 for path in [home / "cache", *files]} == {0}


def test_what_was_allowed_once_is_withheld_again(run, project):
    (project / ".env").write_text("TODO=fake-canary\n")
    assert run("grep", {"allow": [".env"]}, pattern="TODO").total == 4
    assert run("grep", pattern="TODO").total == 3


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"junk" * 2000,
        lambda data: data[:5000],
        lambda data: data.replace(b"TLS", b"SSL"),
    ],
    ids=["replaced", "cut", "one value"],
)
def test_a_damaged_cache_starts_afresh(project, file, run, damage):
    file.write_bytes(damage(file.read_bytes()))
    assert "damaged" in one_warning(project)
    assert FilesystemAgent(project).run_plan(PLAN).warnings == []
    assert run("grep", pattern="TODO").cached


def test_a_locked_cache(project, file, monkeypatch):
    monkeypatch.setattr(database, "_BUSY_SECONDS", 0.05)
    with closing(sqlite3.connect(file)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert "locked" in one_warning(project)


def test_a_cache_that_cannot_be_made(project, home):
    (home / "cache").write_text("a file is in the way")
    assert "DAGREP_HOME" in one_warning(project)


def test_a_full_disk(project):
    program = f"import dagrep; r = dagrep.FilesystemAgent({str(project)!r}).run_plan({PLAN!r})"
    printed = subprocess.check_output(
        [sys.executable, "-B", "-c", f"{program}; print(r.answer, len(r.warnings))"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
    )
    assert printed == b"3 1\n"


def test_the_cache_of_a_newer_version_is_left_alone(project, file):
    with closing(sqlite3.connect(file)) as connection:
        connection.execute(f"PRAGMA user_version = {database.FORMAT + 1}")
    before = file.read_bytes()
    assert "newer dagrep" in one_warning(project)
    assert file.read_bytes() == before


WRITER = """
import pathlib, sys
from dagrep.tools.cache.store import Entry, Store
store = Store(pathlib.Path(sys.argv[1]), 10)
for number in range(50):
    store.put(f"{sys.argv[2]} {number}", Entry("llm", "", number))
    store.count("llm", "misses")
store.flush()
sys.exit(store.database.take_warning())
"""


def test_threads_and_processes_share_it(home):
    store = Store(home, 10)

    def write(name):
        for number in range(50):
            store.put(f"{name} {number}", Entry("llm", "", number))
            assert store.get(f"{name} {number}").value == number

    others = [subprocess.Popen([sys.executable, "-c", WRITER, home, name]) for name in "ab"]
    with ThreadPoolExecutor() as threads:
        list(threads.map(write, "cdef"))
    assert [other.wait() for other in others] == [0, 0]
    assert (store.stats()["entries"], store.stats()["misses"]) == (300, 100)
