import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dagrep import FilesystemAgent
from dagrep.agent.plan.nodes import Node, Plan
from dagrep.agent.plan.parser import PlanParser, parse_plan
from support.plans import node

FIND = Node("n1", "find", {"name_pattern": "*.py"})
WC = Node("n2", "wc", {"path": "#n1"}, ("n1",))
CLEAN = 'n1 = find(name_pattern="*.py")\nn2 = wc(path=#n1)\n'
FORMS = {
    "clean": CLEAN,
    "no final newline": CLEAN.rstrip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "prose and fence": f"Plan: look (twice).\n```python\n{CLEAN}```\nAfter that, I answer.",
    "capital ids": CLEAN.replace("n1", "N1"),
    "markdown": '1. `n1 = find(name_pattern="*.py")`\n\n- **n2** = wc(path=#n1)',
    "python": "n1=find(name_pattern=r'*.py',);  # all (of them\nn2 = wc(path = n1) // sizes",
    "colons": 'n1: find(name_pattern: "*.py")\n#n2 := wc("path": "#n1") DEPENDS_ON: [n1]',
    "json inside": 'n1 = find({"name_pattern": "*.py"})\nn2 = wc({path: #n1})',
    "wrapped": 'n1 = find(\n  name_pattern="""*.py""",  # it\'s code\n\n)\nn2 = wc(\npath=#n1)',
    "unquoted": CLEAN.replace('"', ""),
    "after a block": node("n1", "find", name_pattern="*.py").rstrip() + "\nn2 = wc(path=#n1)",
    "before a block": 'n1 = find(name_pattern="*.py")\n' + node("n2", "wc", ["n1"], path="#n1"),
}


def streamed(text, cuts=()):
    parser, nodes = PlanParser({"find", "wc"}), []
    for start, end in pairwise([0, *sorted(cuts), len(text)]):
        nodes += parser.feed(text[start:end])
    return [(n, n.problem, n.place) for n in nodes + parser.close()], parser.answer


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_the_same_plan(form):
    assert parse_plan(FORMS[form]) == Plan((FIND, WC))
    assert [found[:2] for found in streamed(FORMS[form])[0]] == [(FIND, None), (WC, None)]


FRAGMENTS = [*FORMS.values(), "ANSWER: #n1\nmore", "x = f(", "a=", "WHEN #n1", *"\r\n\"')]\\"]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5), max_size=5), st.data())
def test_any_chunking_parses_the_same(fragments, data):
    text = "".join(fragments)
    cuts = data.draw(st.lists(st.integers(0, len(text)), max_size=60))
    assert streamed(text, cuts) == streamed(text, range(len(text))) == streamed(text)


texts = st.text(st.sampled_from("an1#\"'\\()[],=: \n\té"))
scalars = st.none() | st.booleans() | st.integers(-(2**60), 2**60) | texts


@given(st.recursive(scalars, lambda v: st.lists(v) | st.dictionaries(texts, v), max_leaves=6))
def test_values_and_clauses_mean_what_they_do_in_a_block(value):
    line = f"a = t(x={json.dumps(value)}) FOR_EACH #c when: #d, UNLESS e AFTER #b, #f"
    assert parse_plan(line).nodes == (Node("a", "t", {"x": value}, ("b", "f"), "c", "d", "e"),)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r'"\bport\b"', r"\bport\b"),
        (r"r'a\n'", r"a\n"),
        (r"""'it\'s "x"'""", 'it\'s "x"'),
        ('"SELECT 1 WHERE\n  a = lower(b)"', "SELECT 1 WHERE\n  a = lower(b)"),
        ("[#n1.path, #item, True, None, 007,]", ["#n1.path", "#item", True, None, "007"]),
    ],
)
def test_values(written, meant):
    assert [n.args for n in parse_plan(f"n2 = t(x={written})").nodes] == [{"x": meant}]


def test_a_node_is_handed_over_at_the_end_of_its_line():
    parser = PlanParser({"find"})
    assert parser.feed('n1 = find(name_pattern="*.py")') == []
    assert parser.feed("\n") == [FIND]


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        ('grep(pattern="hal)', "a string is never closed"),
        ('grep(pattern="a"', "a bracket is never closed"),
        ('grep("a")', "needs a name and a value"),
        ("grep(pattern=)", "needs a name and a value"),
        ('grep(pattern="a" path="b")', "pattern is not one value"),
        ('grep(pattern="a" + "b")', "pattern is not one value"),
        ("wc(path=find())", "path is not one value"),
        ('grep(pattern="a", pattern="b")', "given twice"),
        ('grep(pattern="a"), path="b")', "follows the call"),
        ("ls(); n4 = ls()", "follows the call"),
        ("ls() if #n1", "follows the call"),
        ("ls() WHEN #n1.rows > 3", "WHEN takes one reference"),
        ("ls() WHEN", "WHEN takes a reference"),
        ("ls() WHEN #n1 WHEN #n3", "WHEN is given twice"),
        (f"ls(a={'[' * 5000}{']' * 5000})", "nested too deeply"),
        ("#n1", "calls no tool"),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_node_keeps_its_id_and_spares_the_next(call, problem):
    _, broken, last = parse_plan(f"n1 = ls()\nn2 = {call}\nn3 = ls()").nodes
    assert (broken.id, broken.place, last.problem) == ("n2", "line 2", None)
    assert problem in broken.problem


@pytest.mark.parametrize("line", ["  WHEN #n0", "WHEN: #n0", "for each #n0", 'wc(path="a")'])
def test_a_line_that_belongs_to_no_node_is_reported(line):
    assert parse_plan(f"n1 = ls()\n{line}").nodes[1].problem


def test_code_is_a_plan_only_beside_a_node():
    code = "Use this:\nbest = sorted(items, key=len)\n"
    assert streamed(code)[0] == []
    assert [n.id for n, *_ in streamed(code + "sizes = wc()")[0]] == ["best", "sizes"]


@pytest.mark.parametrize("pattern", ["#names", '"a|#n7"'])
def test_an_unknown_reference_is_never_text(project, pattern):
    (ran,) = FilesystemAgent(project).run_plan(f"n1 = grep(pattern={pattern})").nodes
    assert "unknown node" in ran.error


def test_a_model_plans_repairs_and_replans_in_it(project, mock):
    replies = iter(
        [
            'n1 = grep("TODO")',
            'n1 = grep(pattern="TODO")',
            "REPLAN: n2 = count(input=#n1)\nANSWER: #n2.count TODOs.",
        ]
    )
    asked = []
    mock.respond = lambda request: asked.append(str(request)) or next(replies)
    record = FilesystemAgent(project, plan_format="compact").chat("How many TODOs?")
    assert record.answer == "3 TODOs.\n\nSources: src/main.py:2; src/server.py:2-3"
    assert "n1 = wc(" in asked[0]
    assert "NODE:" not in asked[-1]
