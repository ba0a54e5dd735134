"""Rows know where they came from, and only that makes a citation."""

import pytest
from langchain_core.tools import tool

from dagrep import FilesystemAgent
from support.plans import node

TODOS = node("a", "grep", pattern="TODO", path="src/server.py")


def cited(record):
    return [(each.path, each.line, each.verified) for each in record.citations]


@pytest.mark.parametrize(
    "reader",
    [
        node("a", "sql", query="SELECT 'nothere.py' AS path, 999 AS line, 'x' AS text"),
        node("a", "table", path="findings.csv"),
    ],
)
def test_columns_named_path_and_line_are_only_values(project, mock, reader):
    (project / "findings.csv").write_text("path,line,text\nnothere.py,999,x\n")
    shown = FilesystemAgent(project).run_plan(reader + "ANSWER: #a")
    assert shown.answer.splitlines()[::2] == ["| path | line | text |", "| nothere.py | 999 | x |"]
    assert shown.citations == []

    mock.says(reader, "See nothere.py:999.")
    told = FilesystemAgent(project).chat("Where?")
    assert cited(told) == [("nothere.py", 999, False)]
    assert "nothere.py | 999 | x" in mock.told()


@pytest.mark.parametrize(
    "step",
    [
        node("b", "filter", input="#a", field="line", op=">", value=0),
        node("b", "sort", input="#a", by="line"),
        node("c", "grep", pattern="(?P<x>absent)") + node("b", "combine", inputs=["#a", "#c"]),
        node("b", "sql", query="SELECT path, line FROM #a"),
        node("b", "cat", for_each="#a", path="#item.path", around="#item.line", context=0),
    ],
)
def test_lines_stay_citations_through_other_tools(project, step):
    record = FilesystemAgent(project).run_plan(TODOS + step)
    assert cited(record) == [("src/server.py", 2, True), ("src/server.py", 3, True)]


@pytest.mark.parametrize(
    ("reader", "verified"),
    [
        (node("a", "grep", pattern="TLS"), [2]),
        (node("a", "grep", pattern="TLS", context=1), [1, 2, 3]),
        (node("a", "grep", pattern=r"add (?P<what>\w+)"), [2]),
        (node("a", "tail", path="src/server.py", lines=1), [4]),
        (node("a", "outline", path="src/server.py"), [1, 4]),
        (node("a", "outline", name="serve"), [1, 2, 3, 4]),
        (node("a", "search", query="TLS errors", path="src/server.py"), [1, 2, 3, 4]),
        (node("a", "wc", path="src/server.py"), []),
    ],
)
def test_only_lines_that_a_row_shows_are_verified_also_from_the_cache(
    project, mock, reader, verified
):
    for question in ("First?", "Again?"):
        mock.says(reader, " ".join(f"src/server.py:{line}" for line in range(1, 6)))
        record = FilesystemAgent(project).chat(question)
        assert [line for _, line, is_verified in cited(record) if is_verified] == verified


def test_users_get_ordinary_dicts(project):
    given = []

    @tool
    def keep(rows: list) -> str:
        """Keep rows."""
        given.extend(rows)
        return "kept"

    record = FilesystemAgent(project, tools=[keep]).run_plan(TODOS + node("b", "keep", rows="#a"))
    assert [type(row) for row in [*given, *record.nodes[0].rows]] == [dict] * 4
