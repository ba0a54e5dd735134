import json
import re
from enum import StrEnum
from typing import Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dagrep.agent import prompts
from dagrep.agent.local.grammar import plan_grammar
from dagrep.agent.plan.parser import parse_plan
from dagrep.tools.arguments import Arguments
from dagrep.tools.catalog import TOOLS
from dagrep.tools.definition import Tool

GBNF_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\[(?:[^\]\\]|\\.)*\]|\{[\d,]+\}|\w+|\S')


def as_regex(grammar):
    """No rule is recursive, so the grammar is also a regular expression."""
    rules = dict(line.split(" ::= ") for line in grammar.splitlines())

    def expand(token):
        if token.startswith('"'):
            return f"(?:{re.escape(json.loads(token))})"
        if token in rules:
            return f"(?:{''.join(map(expand, GBNF_TOKEN.findall(rules[token])))})"
        return "(?:" if token == "(" else token

    return re.compile(expand("root"))


PLANS = as_regex(plan_grammar(TOOLS.values(), max_nodes=3))


def plan(*calls):
    nodes = (
        f"NODE: node{number}\nTOOL: {tool}\nARGS: {arguments}\n\n"
        for number, (tool, arguments) in enumerate(calls, 1)
    )
    return "".join(nodes)


def assert_sound(text):
    blocks = re.findall(r"NODE: node(\d)\nTOOL: (\w+)\nARGS: (.*)\n\n", text)
    assert [node.tool for node in parse_plan(text).nodes] == [tool for _, tool, _ in blocks]
    for expected, (number, tool, written) in enumerate(blocks, 1):
        fields = TOOLS[tool].arguments.model_fields
        required = {name for name, field in fields.items() if field.is_required()}
        assert int(number) == expected
        assert required <= json.loads(written).keys() <= fields.keys()
        assert all(int(earlier) < expected for earlier in re.findall(r"#node(\d+)", written))


@given(st.from_regex(PLANS, fullmatch=True))
def test_whatever_the_grammar_allows_is_a_sound_plan(text):
    assert_sound(text)


@pytest.mark.parametrize(
    "calls",
    [
        [("ls", "{}")],
        [("grep", r'{"pattern": "^#include \\w+$", "mode": "files"}')],
        [("find", '{"name_pattern": "*.c"}'), ("wc", '{"path": "#node1.path"}')],
        [("ls", "{}"), ("ls", "{}"), ("combine", '{"inputs": ["#node1", "#node2"]}')],
    ],
)
def test_allowed(calls):
    assert PLANS.fullmatch(plan(*calls))


@pytest.mark.parametrize(
    "calls",
    [
        [("grep", "{}")],
        [("grep", '{"pattern": "a", "mode": "words"}')],
        [("grep", r'{"pattern": "\d"}')],
        [("grep", json.dumps({"pattern": "a" * 500}))],
        [("count", '{"input": "#node1"}')],
        [("ls", "{}"), ("count", "{}")],
        [("ls", "{}"), ("count", '{"input": "src"}')],
        [("ls", "{}"), ("wc", '{"path": "#node2"}')],
        [("ls", "{}")] * 4,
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
    written = '{"unit": "m", "kind": "length", "scale": -1.5, "labels": {"a": "b"}, "extra": true}'
    assert as_regex(plan_grammar([tool], 1)).fullmatch(plan(("measure", written)))
    assert "measure(unit, kind, scale, labels, extra): measures things" in prompts.short([tool])


def test_the_examples_in_the_prompt_obey_the_grammar():
    examples = re.findall(r"(?:NODE: .*\nTOOL: .*\nARGS: .*\n\n)+", prompts.short([]))
    assert len(examples) >= 3
    assert all(PLANS.fullmatch(example) for example in examples)


def test_braces_in_a_message_are_text():
    assert prompts.short_answer("Why {b}?").endswith("Why {b}?")
    assert "2030-01-02" in prompts.short_question("2030-01-02", "{a}", "Why {b}?")


def test_a_real_model_writes_a_sound_plan(tiny_model):
    prompt = prompts.short(TOOLS.values())
    assert len(tiny_model.engine.server.ask("/tokenize", {"content": prompt})["tokens"]) < 750
    question = prompts.short_question("2030-01-02", "notes.txt", "Where is the word budget?")
    reply = tiny_model.invoke(
        [("system", prompt), ("user", question)], grammar=plan_grammar(TOOLS.values(), 2)
    )
    assert reply.response_metadata["finish_reason"] == "stop"
    assert PLANS.fullmatch(reply.text)
    assert_sound(reply.text)
