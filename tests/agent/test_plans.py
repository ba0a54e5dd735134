"""Whole plans, run on real files with no model."""

import pytest
from langchain_core.tools import tool

from dagrep import FilesystemAgent, PlanError, SetupError
from dagrep.agent.engine import Engine
from dagrep.agent.loop.run import check_plan
from dagrep.agent.plan.parser import parse_plan
from dagrep.agent.plan.shape import draw_mermaid, draw_text, summarize
from support.plans import by_id, node


@tool
def echo(text: str) -> str:
    """Return the text."""
    return text


@pytest.fixture
def run(project):
    return lambda plan, **settings: by_id(
        FilesystemAgent(project, tools=[echo], **settings).run_plan(plan)
    )


def test_rows_flow_from_node_to_node(run):
    nodes = run(
        node("node1", "find", name_pattern="*.py")
        + node("node2", "wc", path="#node1")
        + node("node3", "filter", ["node2"], field="lines", op=">", value=3)
    )
    assert [(row["path"], row["lines"]) for row in nodes["node3"].rows] == [("src/server.py", 4)]
    assert nodes["node2"].depends_on == ["node1"]


def test_references_are_filled_in_one_pass(run):
    plan = node("node1", "echo", text="one ##node2")
    plan += "".join(node(f"node{n}", "echo", text=f"result {n}") for n in range(2, 11))
    nodes = run(plan + node("node11", "echo", text="#node1 and #node10"))
    assert nodes["node11"].rows == [{"text": "one #node2 and result 10"}]
    assert nodes["node11"].depends_on == ["node1", "node10"]


@pytest.mark.parametrize(
    ("written", "filled"),
    [
        ("#include #fff $HOME $5.00 ## x", "#include #fff $HOME $5.00 ## x"),
        ("##node1 ##first", "#node1 #first"),
        ("#first.rows lines, #first.", "1 lines, app.ini:3: port = 8080."),
        ("#first.line-#first.path", "3-app.ini"),
        ("#first-class", "app.ini:3: port = 8080-class"),
        ("$first.output.text", "port = 8080"),
    ],
)
def test_what_is_a_reference(run, written, filled):
    nodes = run(node("first", "grep", pattern="^port") + node("second", "echo", text=written))
    assert nodes["second"].rows == [{"text": filled}]


def test_the_json_form_with_numeric_ids_and_a_forward_reference(run):
    nodes = run(
        {
            "dag": {
                "nodes": [
                    {"id": 2, "tool": "count", "args": {}, "depends_on": [1]},
                    {"id": 3, "tool": "wc", "args": {"files": "$1.output"}},
                    {"id": 1, "tool": "grep", "args": {"pattern": "TODO"}},
                ]
            }
        }
    )
    assert nodes["2"].rows == [{"count": 3}]
    assert nodes["3"].total == 2


def test_data_is_never_syntax(project, run):
    (project / "names.txt").write_text("a.c\n")
    (project / "words.txt").write_text("abc\na.c\n")
    nodes = run(
        node("node1", "cat", path="names.txt")
        + node("node2", "grep", pattern="^#node1.text$", path="words.txt")
    )
    assert [row["line"] for row in nodes["node2"].rows] == [2]


def test_an_empty_reference_never_means_the_whole_root(run):
    nodes = run(
        node("node1", "grep", pattern="absent")
        + node("node2", "grep", pattern="TODO", path="#node1")
        + node("node3", "grep", pattern="#node1.text")
    )
    assert [(n.status, n.total) for n in nodes.values()] == [("completed", 0)] * 3


def test_one_value_cannot_be_several(run):
    nodes = run(
        node("node1", "grep", pattern="TODO")
        + node("node2", "cat", path="src/main.py", around="#node1.line")
    )
    assert "#node1.line has 3 values where one is needed" in nodes["node2"].error


def test_a_missing_node_and_a_loop_are_named(run):
    nodes = run(
        node("node1", "ls")
        + node("node2", "ls", ["node9"])
        + node("node3", "ls", ["node3"])
        + node("node4", "ls", ["node5"])
        + node("node5", "ls", ["node4"])
        + node("node6", "ls", ["node5"])
    )
    assert nodes["node1"].total == 3
    assert nodes["node2"].error.startswith("line 6: unknown node 'node9'")
    assert nodes["node3"].error == "line 11: a cycle: node3 → node3"
    assert "a cycle" in nodes["node4"].error
    assert (nodes["node6"].status, nodes["node6"].error) == (
        "skipped",
        "it needs node5, which failed",
    )


@pytest.mark.parametrize(
    ("broken", "error"),
    [
        (node("b", "gerp", pattern="x"), "unknown tool 'gerp'; did you mean 'grep'?"),
        (node("b", "grep", patern="x"), "unknown argument 'patern'; did you mean 'pattern'?"),
        (node("b", "grep"), "argument 'pattern' is missing"),
        (node("b", "cat", path="#a.pth"), "unknown column 'pth'; did you mean 'path'?"),
        (node("b", "sort", input="#a", by="sise"), "unknown column 'sise'; did you mean 'size'?"),
        (node("b", "head", path="#a", lines="many"), "argument 'lines'"),
        (node("b", "cat", path="#item.path"), "#item needs a FOR_EACH line"),
        (node("b", "echo", txt="x"), "unknown argument 'txt'; did you mean 'text'?"),
        (node("a", "ls"), "the id a is already taken"),
    ],
)
def test_an_invalid_node_is_reported_and_the_rest_runs(project, run, broken, error):
    plan = node("a", "ls") + broken
    good, bad = run(plan).values()
    assert (good.status, bad.status) == ("completed", "failed")
    assert bad.error.startswith(f"line 6: {error}")
    checked = check_plan(Engine(project, tools=[echo]), parse_plan(plan))
    assert [n.error for n in checked] == [None, bad.error]


def test_incompleteness_travels_down(run):
    nodes = run(
        node("node1", "grep", pattern="TODO") + node("node2", "count", ["node1"]), max_rows=2
    )
    assert (nodes["node2"].rows, nodes["node2"].complete) == ([{"count": 2}], False)


def test_a_search_that_runs_out_of_time_says_so(project):
    (project / "big.txt").write_text("word\n" * 3_000_000)
    record = FilesystemAgent(project, tool_timeout=0.001).run_plan(node("n", "grep", pattern="o"))
    assert record.nodes[0].complete is False
    assert "DAGREP_TOOL_TIMEOUT" in record.answer.splitlines()[-1]


def test_a_failure_skips_a_chain_of_any_length(run):
    chain = "".join(node(f"n{n}", "count", input=f"#n{n - 1}") for n in range(1, 1000))
    nodes = run(node("n0", "cat", path="missing") + chain)
    assert [n.status for n in nodes.values()] == ["failed"] + ["skipped"] * 999


@pytest.mark.parametrize("setting", [{"max_nodes": 1}, {"max_plan_bytes": 20}])
def test_a_plan_past_a_limit_is_refused(run, setting):
    with pytest.raises(PlanError, match=f"DAGREP_{next(iter(setting)).upper()}"):
        run(node("a", "ls") + node("b", "ls"), **setting)


def test_shape_and_drawings(project):
    plan = (
        node("a", "grep", pattern='"<b>')
        + node("b", "count", input="#a")
        + node("c", "wc", path="#a")
        + node("d", "combine", ["b", "c"])
    )
    nodes = check_plan(Engine(project), parse_plan(plan))
    assert str(summarize(nodes)) == "4 nodes in 3 layers, 2 at the widest"
    assert draw_text(nodes).splitlines()[2:5] == [
        "layer 2",
        '  ├─ b count(input="#a")  ← a',
        '  └─ c wc(path="#a")  ← a',
    ]
    mermaid = draw_mermaid(nodes)
    assert "n1 --> n3" in mermaid
    assert mermaid.splitlines()[1] == '    n0["a<br>grep(pattern=#34;#92;#34;#60;b#62;#34;)"]'


def test_bad_setup_names_its_cause(project, monkeypatch):
    with pytest.raises(SetupError, match="nowhere"):
        FilesystemAgent(project / "nowhere")
    with pytest.raises(SetupError, match="did you mean 'max_rounds'"):
        FilesystemAgent(project, max_round=3)
    with pytest.raises(SetupError, match="No model is configured"):
        FilesystemAgent(project).chat("Why?")
    monkeypatch.setenv("DAGREP_TOOL_TIMEOUT", "soon")
    with pytest.raises(SetupError, match=r"DAGREP_TOOL_TIMEOUT\) cannot be 'soon'"):
        FilesystemAgent(project)


def test_lists_come_from_variables(project, monkeypatch):
    monkeypatch.setenv("DAGREP_DENY", "*.{ini,md}, src/main.py")
    record = FilesystemAgent(project).run_plan(node("n", "grep", pattern=".", mode="files"))
    assert record.nodes[0].rows == [{"path": "src/server.py"}]
