"""Every example in docs/plans.md."""

import re
from pathlib import Path

import pytest

from dagrep import FilesystemAgent

PAGE = (Path(__file__).parents[2] / "docs/plans.md").read_text()
EXAMPLES = re.findall(r"(?s)```plan\n(.*?)```\n```answer\n(.*?)\n```", PAGE)


def test_every_plan_shows_its_answer():
    assert len(EXAMPLES) == PAGE.count("```plan") > 0


@pytest.mark.parametrize(("plan", "answer"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_a_plan_gives_the_answer_shown(project, mock, plan, answer):
    mock.respond = lambda _: "high"
    assert FilesystemAgent(project).run_plan(plan).answer == answer
