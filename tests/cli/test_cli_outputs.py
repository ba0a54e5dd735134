"""--output, --save-plan, --expect-empty, --schema and charts."""

import csv
import io
import json
import os
from datetime import date, datetime
from xml.etree import ElementTree

import duckdb
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dagrep import FilesystemAgent
from dagrep.export import tables
from dagrep.tools.core.result import Result
from support.plans import node

ROWS = [
    {"text": "=1+1", "n": 2**60, "x": 0.1, "ok": True, "day": "2024-02-29", "mixed": 1},
    {"text": "00123", "n": -1, "x": 2.5, "ok": False, "day": None, "mixed": "a"},
    {
        "text": '<r>a\t"b",\nü</r>',
        "n": None,
        "x": None,
        "ok": None,
        "day": "1999-12-31",
        "mixed": None,
    },
]
RESULT = Result(ROWS)
TODOS = node("node1", "grep", pattern="TODO")
SALES = node("node1", "table", path="sales.csv")


@pytest.fixture
def plan(tmp_path, project):
    (project / "sales.csv").write_text(
        "shop,month,sum\n$a$ <b>,2024-01,3\n_c,2024-01,-4\n_c,2024-02,8\n"
    )

    def plan(text):
        (tmp_path / "a.plan").write_text(text)
        return tmp_path / "a.plan"

    return plan


def test_a_workbook_has_types_and_no_formulas():
    sheet = openpyxl.load_workbook(io.BytesIO(tables.WRITERS["xlsx"](RESULT))).active
    assert [*sheet.values][1:] == [
        ("=1+1", str(2**60), 0.1, True, datetime(2024, 2, 29), 1),
        ("00123", -1, 2.5, False, None, "a"),
        (ROWS[2]["text"], None, None, None, datetime(1999, 12, 31), None),
    ]
    assert sheet["A2"].data_type == "s"
    with pytest.raises(tables.ExportError, match="32,767"):
        tables.WRITERS["xlsx"](Result([{"a": "x" * 40_000}]))


def test_parquet_and_json_have_types(tmp_path):
    assert json.loads(tables.WRITERS["json"](RESULT)) == ROWS
    for result, first in (
        (RESULT, [("=1+1", 2**60, 0.1, True, date(2024, 2, 29), "1")]),
        (Result(columns=('a.b "c"',)), []),
    ):
        (tmp_path / "a.parquet").write_bytes(tables.WRITERS["parquet"](result))
        read = duckdb.read_parquet(str(tmp_path / "a.parquet"))
        assert (tuple(read.columns), read.fetchall()[:1]) == (result.columns, first)


@given(st.lists(st.lists(st.text(), min_size=2, max_size=2)))
def test_csv_reads_back_exactly_or_else_runs_nothing(cells):
    result = Result([dict(zip("ab", row, strict=True)) for row in cells], ("a", "b"))
    assert [*csv.reader(tables.delimited(result, guarded=False))] == [["a", "b"], *cells]
    assert not any(
        cell.startswith(("=", "@")) for row in csv.reader(tables.delimited(result)) for cell in row
    )


def test_every_row_is_written_and_asking_again_for_it_is_free(dagrep, mock, project, tmp_path):
    (project / "big.txt").write_text("=TODO\x1b\n" * 300)
    mock.says(TODOS + "ANSWER:\n#node1")
    assert "The first 200 of 303 rows" in dagrep("TODOs?").out
    ran = dagrep("TODOs?", "--output", "-")
    rows = [*csv.DictReader(io.StringIO(ran.out))]
    assert (ran.code, len(rows), rows[0]["text"], len(mock.requests)) == (0, 303, "=TODO\x1b", 1)
    ran = dagrep("TODOs?", "-o", tmp_path / "a.CSV")
    assert "Wrote 303 rows" in ran.err and "apostrophe" in ran.err
    assert "\"'=TODO" in (tmp_path / "a.CSV").read_text()


def test_an_empty_result_is_written_as_that_and_a_partial_one_says_so(dagrep, plan, monkeypatch):
    none = plan(TODOS + node("node2", "filter", input="#node1", field="line", value=99))
    assert dagrep("run", none, "-o", "-").out == '"path","line","text","section"\r\n'
    monkeypatch.setenv("DAGREP_MAX_ROWS", "2")
    ran = dagrep("run", plan(TODOS), "-o", "-")
    assert (ran.code, ran.out.count("\n")) == (1, 3) and "is partial" in ran.err


def test_a_failure_leaves_the_old_file(dagrep, plan, project, monkeypatch):
    (project / "old.csv").write_text("old")
    assert dagrep("run", plan(node("node1", "cat", path="absent")), "-o", "old.csv").code == 2

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in dagrep("run", plan(TODOS), "-o", "old.csv").err
    assert (project / "old.csv").read_text() == "old" and not [*project.glob(".*")]


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        (["-o", "a.doc"], "implies no format"),
        (["-o", "absent/a.csv"], "folder is missing"),
        (["-o", "src"], "no file that you may change"),
        (["-o", "-", "--schema", "a.json"], "needs stdout"),
        (["app.ini", "--save-plan", "app.ini"], "for something else"),
        (["--schema", "app.ini"], "is not JSON"),
        (["--schema", "absent.json"], "Cannot read the schema"),
        (["--plan-only", "-o", "a.csv"], "runs nothing"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(dagrep, mock, arguments, why):
    assert why in dagrep("Why?", *arguments).complaint and not mock.requests


def test_a_result_does_not_replace_the_file_that_it_came_from(dagrep, plan, project):
    sales = project / "sales.csv"
    totals = plan(node("node1", "sql", query="SELECT count(*) n FROM 'sales.csv'"))
    before = sales.read_text()
    ran = dagrep("run", totals, "-o", sales)
    assert (ran.code, sales.read_text()) == (2, before) and "was read from it" in ran.err
    assert [dagrep("run", totals, "-o", project / "n.csv").code for _ in "12"] == [0, 0]


def test_two_rounds_become_one_plan_that_checks(dagrep, mock, project, tmp_path):
    again = node("node1", "filter", input="#node1", field="text", op="contains", value="TLS")
    dead_end = node("node2", "grep", pattern="nowhere")
    mock.says(TODOS + dead_end, f"REPLAN: narrow it\n{again}ANSWER: #node1.rows about TLS.")
    saved = tmp_path / "tls.plan"
    assert dagrep("TLS?\nNODE: x", "--save-plan", saved).code == 0
    assert "nowhere" not in saved.read_text()
    ran = dagrep("run", saved, "--expect-empty", "node1")
    assert (ran.code, ran.out) == (1, "1 about TLS.\n") and "node1 has 1 row" in ran.err
    (project / "src/server.py").write_text("pass\n")
    ran = dagrep("run", saved, "--expect-empty", "node1")
    assert (ran.code, ran.out, len(mock.requests)) == (0, "0 about TLS.\n", 2)


def test_an_answer_that_no_plan_of_its_own_gave_is_refused(dagrep, mock, tmp_path):
    saved = tmp_path / "a.plan"
    mock.says("Hello.", TODOS + "ANSWER:\n#node1", node("node1", "count", input="#prev1"), "Three.")
    ran = dagrep("Hi", "--save-plan", saved)
    assert (ran.code, ran.out) == (2, "Hello.\n") and "no tool gave the answer" in ran.err
    dagrep("TODOs?")
    assert "builds on #prev1" in dagrep("-c", "How many?", "--save-plan", saved).err
    assert not saved.exists()


def test_a_check_fails_where_it_cannot_be_sure(dagrep, plan, project):
    (project / "broken.pdf").write_bytes(b"%PDF-1.4 and no more")
    file = plan(node("node1", "grep", pattern="nowhere"))
    ran = dagrep("run", file, "--expect-empty", "node1")
    assert ran.code == 1 and "not sure that node1 is empty" in ran.err
    assert dagrep("run", file, "src", "--expect-empty", "node1").code == 0
    assert "did you mean 'node1'" in dagrep("run", file, "--expect-empty", "node9").complaint


def test_a_check_that_read_no_file_fails(dagrep, plan, project):
    (project / "empty").mkdir()
    none = node("none", "find", name_pattern="*.rs")
    for nodes in [
        node("a", "grep", pattern="nowhere", path="src/*.rs"),
        node("a", "grep", pattern="nowhere", path=["src", "empty"]),
        node("a", "grep", pattern="nowhere", glob="*.rs"),
        node("a", "outline", path=[f"*.{n}" for n in range(9)]),
        node("b", "cat", path="*.rs") + node("a", "sort", input="#b", by="line"),
        none + node("a", "grep", pattern="nowhere", path="#none"),
        none + node("a", "cat", path="#item.path").rstrip() + "\nFOR_EACH: #none\n",
    ]:
        ran = dagrep("run", plan(nodes), "--expect-empty", "a")
        assert ran.code == 1 and "not sure that a is empty" in ran.err, nodes


def test_a_check_may_be_that_there_is_no_such_file_or_line(dagrep, plan):
    for nodes in [
        node("a", "ls", path="*.rs"),
        node("b", "find", name_pattern="*.rs") + node("a", "sort", input="#b", by="path"),
        node("b", "grep", pattern="nowhere") + node("a", "cat", path="#b"),
        node("a", "grep", pattern="nowhere", glob="*.py"),
    ]:
        assert dagrep("run", plan(nodes), "--expect-empty", "a").code == 0, nodes


def test_the_schema_gives_stdout_only_json(dagrep, mock, tmp_path):
    (tmp_path / "s.json").write_text('{"type": "array", "items": {"type": "integer"}}', "utf-16")
    mock.says(TODOS, "There are three, as in src/main.py:2.", '["#node1.line"]')
    ran = dagrep("TODOs?", "--schema", tmp_path / "s.json")
    assert (ran.code, json.loads(ran.out)) == (0, [2, 2, 3]) and "src/main.py:2" in ran.err


@pytest.mark.parametrize("kind", ["bar", "line", "scatter"])
@pytest.mark.slow
def test_a_chart_is_drawn_with_its_text_as_text(dagrep, plan, tmp_path, kind):
    chart = node("node2", "chart", input="#node1", x="month", y="sum", series="shop", kind=kind)
    assert dagrep("run", plan(SALES + chart), "-o", tmp_path / "a.svg").code == 0
    texts = {each.text for each in ElementTree.parse(tmp_path / "a.svg").iter()}
    assert {"$a$ <b>", "_c", "month", "sum"} <= texts


@pytest.mark.slow
def test_a_chart_in_a_terminal_and_in_a_notebook(terminal, plan, project):
    file = plan(SALES + node("node2", "chart", input="#node1", x="month", y="sum", series="shop"))
    assert terminal.run("run", file) == 0
    assert f"2024-02 _c       {'█' * 40} 8" in terminal.text and f"{'░' * 20} -4" in terminal.text
    agent = FilesystemAgent(project)
    agent.run_plan(file.read_text())
    assert "<svg" in agent.chart()._repr_svg_() and agent.chart().png().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("args", "why"),
    [({"x": "month", "y": "sum"}, "add them up first"), ({"x": "sum", "y": "shop"}, "be numbers")],
)
def test_a_chart_that_would_mislead_is_an_error(dagrep, plan, args, why):
    assert why in dagrep("run", plan(SALES + node("node2", "chart", input="#node1", **args))).err


def test_a_dear_extraction_asks_at_the_terminal(terminal, mock, monkeypatch):
    monkeypatch.setenv("DAGREP_EXTRACT_TOKENS", "1")
    plan = node("node1", "extract", path="app.ini", fields={"host": "text"})
    mock.says(plan + "ANSWER: It is #node1.host.", '{"#": 1, "host": "localhost"}')
    assert terminal.run("Host?", replies=[("Run extract? [a]pprove, [r]eject", "a\n")]) == 0
    assert "it would spend about" in terminal.text and "It is localhost." in terminal.text
