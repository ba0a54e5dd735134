import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dagrep import PlanError
from dagrep.agent.plan.nodes import Node, Plan
from dagrep.agent.plan.parser import PlanParser, looks_like_plan, parse_plan
from dagrep.agent.plan.thinking import ThinkSplitter
from support.plans import node

FIND = Node("node1", "find", {"name_pattern": "*.py"})
WC = Node("node2", "wc", {"path": "#node1"}, ("node1",))
CLEAN = node("node1", "find", name_pattern="*.py") + node("node2", "wc", ["node1"], path="#node1")
AS_JSON = [
    {"id": "node1", "tool": "find", "args": {"name_pattern": "*.py"}},
    {"id": "node2", "tool": "wc", "args": {"path": "#node1"}, "depends_on": ["node1"]},
]
FORMS = {
    "clean": CLEAN,
    "no final newline": CLEAN.rstrip(),
    "no blank lines": CLEAN.replace("\n\n", "\n"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "prose and fence": f"Sure! Here it is:\n```text\n{CLEAN}```\nWhen: it is done, I answer.",
    "think": f"<think>\n{node('node1', 'ls')}</think>\n{CLEAN}",
    "lower case": CLEAN.lower(),
    "capital ids": CLEAN.replace(": node", ": Node").replace("[node", "[NODE"),
    "indented": "".join(f"   {line}" for line in CLEAN.splitlines(keepends=True)),
    "markdown": (
        '1. **NODE:** node1\n- **TOOL:** `find`\n- **ARGS:** `{"name_pattern": "*.py"}`\n\n'
        '### NODE: node2\n**TOOL**: wc\nARGS:\n```json\n{"path": "#node1"}\n```\n'
        "Depends on:\n- node1\n"
    ),
    "any order": (
        'TOOL: find\nARGS: {"name_pattern": "*.py"}\nNODE: node1\n\n'
        'NODE: node2\nDEPENDS_ON: "#node1"\nARGS: {"path": "#node1"}\nTOOL: wc'
    ),
    "blank lines everywhere": CLEAN.replace("\n", "\n\n"),
    "other keys": CLEAN.replace("ARGS", "PARAMS").replace("DEPENDS_ON", "NOTE: hm\nDependencies"),
    "numbered": CLEAN.replace("NODE: node1", "NODE 1").replace("NODE: node2", "Node 2: measure"),
    "preface": f"Answer: let me look.\n\n{CLEAN.lower()}",
    "json after a bracket": f"[Plan]\n{json.dumps(AS_JSON)}",
    "loose json": (
        "NODE: node1\nTOOL: find\nARGS: {\n  name_pattern: '*.py',\n\n}\nDEPENDS_ON: none\n\n"
        'NODE: node2\nTOOL: wc\nARGS: {"path": #node1\nDEPENDS_ON: [node1]  # needs the files'
    ),
    "json": json.dumps({"nodes": AS_JSON}),
    "json list": json.dumps(AS_JSON, indent=2),
    "json under dag": f"Plan:\n```json\n{json.dumps({'dag': {'nodes': AS_JSON}})}\n```\nOK",
}


def streamed(text, cuts):
    splitter, parser, nodes = ThinkSplitter(), PlanParser(), []
    edges = [0, *sorted(cuts), len(text)]
    for start, end in pairwise(edges):
        nodes += parser.feed(splitter.feed(text[start:end])[1])
    nodes += parser.feed(splitter.close()[1]) + parser.close()
    return [(n, n.problem, n.place) for n in nodes], parser.answer


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_the_same_plan(form):
    plan = parse_plan(FORMS[form])
    assert plan == Plan((FIND, WC))
    assert [n.problem for n in plan.nodes] == [None, None]


FRAGMENTS = [*FORMS.values(), "ANSWER: #node1\nmore", "\r", "\n", "ARGS: {", '"', "```", "</think>"]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5), max_size=4), st.data())
def test_any_chunking_parses_the_same(fragments, data):
    text = "".join(fragments)
    cuts = data.draw(st.lists(st.integers(0, len(text)), max_size=60))
    assert streamed(text, cuts) == streamed(text, range(len(text))) == streamed(text, [])


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**60), 2**60)
    | st.text(st.characters(min_codepoint=32, codec="utf-8") | st.sampled_from("\n\t")),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("ab{}'", max_size=3), inner)
    ),
    max_leaves=6,
)


@given(json_values)
def test_a_printed_plan_reads_back(value):
    plan = Plan((Node("a", "t", {"x": value}, ("b",), "c", "d", "e"),), "#a.rows\n\n#a")
    assert parse_plan(plan.text()) == plan


def test_a_node_is_handed_over_at_its_blank_line():
    parser = PlanParser()
    assert parser.feed(CLEAN[: CLEAN.index("\n\n") + 1]) == []
    assert parser.feed("\n") == [FIND]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r"\bport\b", r"\bport\b"),
        (r"\d+\t\\w", r"\d+\t\w"),
        (r"docs\new\guide", r"docs\new\guide"),
        (r"\\d+\n\u00e9 \"x\"", '\\d+\né "x"'),
    ],
)
def test_backslashes_mean_what_the_model_meant(written, meant):
    plan = parse_plan(f'NODE: a\nTOOL: grep\nARGS: {{"pattern": "{written}"}}')
    assert plan.nodes[0].args == {"pattern": meant}


@pytest.mark.parametrize(
    ("lines", "problem"),
    [
        ('TOOL: grep\nARGS: {"pattern": "hal', "a string is never closed"),
        ("TOOL: grep\nARGS: pattern is port", "not valid JSON"),
        ("TOOL: grep\nARGS: [1]", "must be a JSON object"),
        ("TOOL: grep\nARGS: " + "[" * 5000, "nested too deeply"),
        ('TOOL: grep\nARGS: {"n": 99999999999999999999999}', "64-bit"),
        ("ARGS: {}", "names no tool"),
        ("TOOL: find\nPATH: src", "'PATH: src' is no line of a node"),
        ("TOOL: ls\nARGS: {}\nIf: #node1", "is no line of a node"),
        ('TOOL: find\n{"path": "src"}', "is no line of a node"),
        ('TOOL: find(path="src")', "TOOL takes only a name"),
        ('TOOL: grep\nARGS: {"pattern": "a"}, "path": "src"}', "more follows"),
        ("TOOL: ls\nTOOL: cat", "TOOL is given twice"),
        ("TOOL: ls\nWHEN: #node1.rows > 3", "WHEN takes one reference"),
        ("TOOL: ls\nWHEN: not #node1", "WHEN takes one reference"),
    ],
)
def test_a_broken_node_keeps_its_id_and_place(lines, problem):
    broken = parse_plan(f"{node('node1', 'ls')}NODE: node2\n{lines}").nodes[1]
    assert (broken.id, broken.place) == ("node2", "line 6")
    assert problem in broken.problem


def test_a_condition_cut_off_from_its_node_is_not_dropped_in_silence():
    nodes = parse_plan(node("node1", "ls") + "WHEN: #node0\n\n" + node("node2", "ls")).nodes
    assert [(n.when, n.problem) for n in nodes] == [
        (None, None),
        ("node0", "the node has no id"),
        (None, None),
    ]


def test_the_answer_ends_with_the_fence():
    plan = parse_plan(f"```\n{CLEAN}ANSWER: #node2.rows files:\n#node2\n```\nAnything else?")
    assert plan.answer == "#node2.rows files:\n#node2"


def test_json_nodes_report_what_is_wrong():
    nodes = parse_plan({"nodes": [{"id": 1, "tool": "ls", "depend_on": []}, 7]}).nodes
    assert nodes[0].problem == "unknown key 'depend_on'; did you mean 'depends_on'?"
    assert nodes[1].problem == "a node must be a JSON object"


@pytest.mark.parametrize("text", ["", "Node: a JavaScript runtime.", '{"port": 8080}', "[x] done"])
def test_prose_is_no_plan(text):
    assert not looks_like_plan(text)
    with pytest.raises(PlanError, match="no nodes"):
        parse_plan(text)
