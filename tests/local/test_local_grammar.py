import re
from enum import StrEnum
from typing import Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dagrep.agent.local import prompts
from dagrep.agent.local.grammar import plan_grammar
from dagrep.agent.plan.parser import parse_plan
from dagrep.tools.call.tool import Occasion, Tool
from dagrep.tools.catalog import TOOLS
from dagrep.tools.core.arguments import Arguments
from support.gbnf import as_regex

PLANS = as_regex(plan_grammar(TOOLS.values(), max_nodes=3))


def plan(*calls):
    return "".join(f"n{number} = {call}\n" for number, call in enumerate(calls, 1))


def assert_sound(text):
    nodes = parse_plan(text).nodes
    assert [node.id for node in nodes] == [f"n{n + 1}" for n in range(text.count("\n"))]
    for number, node in enumerate(nodes, 1):
        fields = TOOLS[node.tool].arguments.model_fields
        required = {name for name, field in fields.items() if field.is_required()}
        assert node.problem is None
        assert required <= node.args.keys() <= fields.keys()
        assert all(int(earlier) < number for earlier in re.findall(r"#n(\d+)", str(node.args)))


@given(st.from_regex(PLANS, fullmatch=True))
def test_whatever_the_grammar_allows_is_a_sound_plan(text):
    assert_sound(text)


@pytest.mark.parametrize(
    "calls",
    [
        ["ls()"],
        [r'grep(pattern="^#include \\w+$", mode="files")'],
        ['find(name_pattern="*.c")', "wc(path=#n1.path)"],
        ["ls()", "ls()", "combine(inputs=[#n1, #n2])"],
    ],
)
def test_allowed(calls):
    assert PLANS.fullmatch(plan(*calls))


@pytest.mark.parametrize(
    "calls",
    [
        ["grep()"],
        ['grep(pattern="a", mode="words")'],
        [r'grep(pattern="\d")'],
        [f'grep(pattern="{"a" * 500}")'],
        ["count(input=#n1)"],
        ["ls()", "count()"],
        ["ls()", 'count(input="src")'],
        ["ls()", "wc(path=#n2)"],
        ["ls()"] * 4,
    ],
)
def test_ruled_out(calls):
    assert not PLANS.fullmatch(plan(*calls))


def test_a_new_tool_needs_nothing_but_its_definition():
    class Unit(StrEnum):
        METRE = "m"

    class Measure(Arguments):
        unit: Unit
        kind: Literal["length"] = "length"
        scale: float | None = None
        labels: dict[str, str] | None = None
        extra: Any = None

    tool = Tool("measure", "measures things", Measure, run=None, columns=None)
    written = 'measure(unit="m", kind="length", scale=-1.5, labels={"a": "b"}, extra=true)'
    assert as_regex(plan_grammar([tool], 1)).fullmatch(plan(written))
    assert "measure(unit, kind, scale, labels, extra): measures things" in prompts.short([tool])


def test_the_examples_in_the_prompt_obey_the_grammar():
    examples = re.findall(r"n1 = .*\n(?:n\d = .*\n)*", prompts.short([]))
    assert len(examples) >= 3
    assert all(PLANS.fullmatch(example) for example in examples)


def test_braces_in_a_message_are_text():
    assert prompts.short_answer("Why {b}?").endswith("Why {b}?")
    assert "2030-01-02" in prompts.short_question("2030-01-02", "{a}", "Why {b}?")


def test_a_real_model_writes_a_sound_plan(tiny_model):
    plain = Occasion("", {}, has_history=False)
    prompt = prompts.short(t for t in TOOLS.values() if t.traits.local and t.traits.offered(plain))
    assert len(tiny_model.runtime.server.ask("/tokenize", {"content": prompt})["tokens"]) < 750
    question = prompts.short_question("2030-01-02", "notes.txt", "Where is the word budget?")
    reply = tiny_model.invoke(
        [("system", prompt), ("user", question)], grammar=plan_grammar(TOOLS.values(), 2)
    )
    assert reply.response_metadata["finish_reason"] == "stop"
    assert PLANS.fullmatch(reply.text)
    assert_sound(reply.text)
