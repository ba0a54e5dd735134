import re

import pytest

from dagrep.agent import prompts
from dagrep.agent.engine import Engine
from dagrep.agent.loop.run import check_plan
from dagrep.agent.plan.parser import parse_plan
from dagrep.agent.tokens import estimate


def signatures(engine):
    return [action.signature for action in engine.actions.values()]


@pytest.mark.parametrize("form", ["node", "compact"])
def test_the_fixed_part_stays_under_1500_tokens(project, form):
    """By dagrep's estimate, which is on the high side."""
    assert estimate(prompts.planner(signatures(Engine(project)), form)) < 1_500


def test_every_example_in_the_prompt_is_a_valid_plan(project):
    engine = Engine(project)
    examples = re.split(r"(?m)^Q: .*\n", prompts.planner(signatures(engine)))[1:]
    assert len(examples) >= 2
    for example in examples:
        assert [node.error for node in check_plan(engine, parse_plan(example)) if node.error] == []


def test_both_forms_teach_the_same_plans(project):
    def plans(prompt):
        examples = re.split(r"(?m)^Q: .*\n", prompt.partition("Results come")[0])[1:]
        return [(check_plan(Engine(project), p), p.answer) for p in map(parse_plan, examples)]

    shortened = re.sub(r"node(?=\d)", "n", prompts.planner([], "node"))
    assert plans(prompts.planner([], "compact")) == plans(shortened) != []
