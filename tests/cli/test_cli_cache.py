"""`dagrep cache`, and --no-cache."""

import json
import time

from support.documents import pdf
from support.plans import node

PLAN = node("node1", "grep", pattern="TODO") + node("node2", "count", input="#node1")


def test_show_stats_and_clear(dagrep, mock):
    time.sleep(0.03)
    mock.says(PLAN + node("node3", "cat", path="README.md"), "Three.")
    assert [dagrep("-q", "How many?").out for _ in range(2)] == ["Three.\n"] * 2
    assert dagrep("cache", "show", "README.md").out.splitlines() == [
        "README.md",
        "├─ grep TODO",
        '│  └─ node1 grep(pattern="TODO")',
        '│     └─ node2 count(input="#node1")',
        "│        └─ the answer to: How many?",
        '└─ node3 cat(path="README.md")',
        "   └─ the answer to: How many?",
    ]
    assert dagrep("cache", "stats").out.splitlines()[-1].split()[:4] == ["all", "3", "0", "3"]
    assert dagrep("cache", "clear").code == 0
    assert json.loads(dagrep("cache", "stats", "--json").out)["entries"] == 0
    assert "Nothing" in dagrep("cache", "show", "README.md").out


def test_no_cache(dagrep, mock):
    mock.says(PLAN, "Three.", PLAN, "Again.")
    dagrep("How many?")
    assert dagrep("-q", "--no-cache", "How many?").out == "Again.\n"


def test_warm(dagrep, project):
    (project / "a.pdf").write_bytes(pdf(["text"]))
    assert dagrep("cache", "warm").out == "Went through 5 files, 1 document among them.\n"
    ran = dagrep("run", "--json", "-", input=node("n", "cat", path="a.pdf"))
    assert ran.events[-1]["nodes"][0]["cached"]
    assert "its text" in dagrep("cache", "show", "a.pdf").out


def test_warm_shows_progress_on_a_terminal(terminal):
    assert terminal.run("cache", "warm") == 0
    assert b"Counting lines" in terminal._received


def test_mistakes_are_one_line(dagrep, home):
    assert "does not exist" in dagrep("cache", "show", "gone.txt").complaint
    assert "is a folder" in dagrep("cache", "show", "src").complaint
    assert "--help" in dagrep("cache", "wipe").complaint
    assert "--help" in dagrep("cache").complaint


def test_a_cache_that_is_out_of_order_is_not_said_to_be_cleared(dagrep, home):
    (home / "cache").write_text("a file is in the way")
    assert "DAGREP_HOME" in dagrep("cache", "clear").complaint
