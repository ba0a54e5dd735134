import re

from dagrep.agent import prompts
from dagrep.agent.engine import Engine
from dagrep.agent.plan.parser import parse_plan
from dagrep.agent.run import check_plan
from dagrep.agent.tokens import estimate


def test_the_fixed_part_stays_under_1500_tokens(project):
    """By dagrep's estimate, which is on the high side."""
    assert estimate(prompts.planner(Engine(project).actions.values())) < 1_500


def test_every_example_in_the_prompt_is_a_valid_plan(project):
    engine = Engine(project)
    examples = re.split(r"(?m)^Q: .*\n", prompts.planner(engine.actions.values()))[1:]
    assert len(examples) >= 2
    for example in examples:
        assert [node.error for node in check_plan(engine, parse_plan(example)) if node.error] == []
