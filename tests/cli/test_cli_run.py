"""`dagrep run`."""

import codecs
import json

import pytest

from support.plans import node

TODOS = node("node1", "grep", pattern="TODO: (add|log)")
LINES = "src/server.py:2:     # TODO: add TLS\nsrc/server.py:3:     # TODO: log errors\n"


def test_it_prints_every_row(dagrep, project):
    (project / "long.txt").write_text("".join(f"row {n}\n" for n in range(1, 3001)))
    plan = node("node1", "grep", pattern="^row")
    lines = dagrep("run", "-", input=plan).out.splitlines()
    assert lines == [f"long.txt:{n}: row {n}" for n in range(1, 3001)]
    assert len(dagrep("run", "-", "--json", input=plan).events[-1]["nodes"][0]["rows"]) == 3000


def test_only_final_nodes_are_printed_each_under_its_name(dagrep):
    plan = TODOS + node("node2", "count", input="#node1", by="path")
    ran = dagrep("-q", "run", "-", input=plan + node("node3", "grep", pattern="absent"))
    assert ran.out == (
        '# node2: count(input="#node1", by="path")\npath\tcount\nsrc/server.py\t2\n'
        '\n# node3: grep(pattern="absent")\n'
    )
    assert "node3: no rows" in ran.err


def test_an_answer_is_filled_in_unless_it_is_in_doubt(dagrep):
    assert dagrep("run", "-", input=TODOS + "ANSWER: #node1.rows left").out == "2 left\n"
    ran = dagrep("run", "-", input=TODOS + "ANSWER: It is on line #node1.line.")
    assert ran.out == LINES
    assert "warning: ANSWER was not filled in" in ran.err


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        *((b"", e) for e in ("utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be")),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-32"),
    ],
)
def test_a_plan_reads_the_same_however_it_was_saved(dagrep, project, mark, encoding, line_end):
    (project / "menu.txt").write_text("café €3\n", encoding="utf-8")
    plan = 'NODE: a\nTOOL: grep\nARGS: {"pattern": "café €"}\n\nANSWER: #a.text\n'
    file = project.parent / "plan.txt"
    file.write_bytes(mark + plan.replace("\n", line_end).encode(encoding))
    assert dagrep("run", file).out == "café €3\n"


def test_a_plan_in_a_cyrillic_encoding_finds_its_words(dagrep, project):
    (project / "log.txt").write_text("Ошибка подключения\n", encoding="utf-8")
    plan = 'NODE: a\nTOOL: grep\nARGS: {"pattern": "Ошибка"}\n\nANSWER: #a.text\n'
    file = project.parent / "plan.txt"
    file.write_bytes(plan.encode("cp1251"))
    result = dagrep("run", file)
    assert result.out == "Ошибка подключения\n"
    assert "guessed for: the plan (Windows-1251)" in result.err


def test_a_plan_may_be_json(dagrep):
    plan = {"nodes": [{"id": "a", "tool": "grep", "args": {"pattern": "TODO: (add|log)"}}]}
    assert dagrep("run", "-", input=json.dumps(plan)).out == LINES


def test_a_failed_node_exits_with_1_and_the_others_still_run(dagrep):
    ran = dagrep("run", "-q", "-", input=TODOS + node("node2", "grep", pattern="("))
    assert (ran.code, ran.err.count("\n")) == (1, 1)
    assert ran.err.startswith("node2 failed: invalid regular expression")
    assert ran.out.endswith(LINES)


def test_a_partial_result_says_so(dagrep, monkeypatch):
    monkeypatch.setenv("DAGREP_MAX_ROWS", "1")
    ran = dagrep("run", "-q", "-", input=TODOS)
    assert ran.out.count("\n") == 1
    assert "max_rows" in ran.err.lower()


def test_plan_only_checks_a_plan_and_runs_nothing(dagrep, own):
    plan = node("node1", "look", text="x")
    assert dagrep("run", "-", "--plan-only", *own.options[:2], input=plan).code == 0
    assert own.calls == []
    ran = dagrep("run", "-", "--plan-only", "--json", input=node("node1", "grpe"))
    assert ran.code == 1
    assert "did you mean 'grep'" in ran.events[-1]["nodes"][0]["error"]


def test_an_llm_node_gets_the_model(dagrep, mock):
    mock.says("Two chores.")
    plan = TODOS + node("node2", "llm", prompt="Sum up", input="#node1")
    assert dagrep("run", "-", input=plan).out == "Two chores.\n"


@pytest.mark.parametrize(
    ("name", "input", "cause"),
    [
        ("absent.txt", "", "Cannot read the plan 'absent.txt'"),
        ("src", "", "Is a directory"),
        ("-", "", "no nodes"),
        ("-", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "no nodes"),
        ("-", "x" * 5000, "DAGREP_MAX_PLAN_BYTES"),
        ("-", node("node1", "grep", pattern="x" * 1000), "DAGREP_MAX_PLAN_BYTES"),
    ],
    ids=["missing", "folder", "empty", "binary", "huge", "large"],
)
def test_a_broken_plan_is_one_line(dagrep, monkeypatch, name, input, cause):
    monkeypatch.setenv("DAGREP_MAX_PLAN_BYTES", "1000")
    assert cause in dagrep("run", name, input=input).complaint


@pytest.mark.parametrize(
    ("plan", "lines"), [(node("a", "grep", pattern="x"), 1), (node("a", "wc", path="."), 2)]
)
def test_a_file_name_cannot_pose_as_another_row_or_an_escape(dagrep, tmp_path, plan, lines):
    (tmp_path / "odd").mkdir()
    (tmp_path / "odd/a\nb\tc\x1b[2J").write_text("x\n")
    ran = dagrep("run", "-", tmp_path / "odd", input=plan)
    assert ran.out.count("\n") == lines
    assert r"a\nb\tc\u001b[2J" in ran.out
