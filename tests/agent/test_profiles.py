"""The loop takes all that differs between kinds of model from a profile."""

import pytest
from langchain_core.language_models import GenericFakeChatModel

from dagrep import FilesystemAgent
from dagrep.agent.engine import Engine
from dagrep.agent.profile import Look, Profile
from support.plans import node


class Local(GenericFakeChatModel):
    embedded: bool = True


class Terse(Profile):
    plans_once = "it is terse"

    def look(self, call, question, earlier):
        return Look(f"a look for {question}")

    def instructions(self, iterative):
        return "Plan."

    def after_results(self, question, last_round):
        return "Say it."

    def plan_options(self, look):
        return {"seed": 7}


def test_a_new_kind_of_model_is_one_profile(project, mock, monkeypatch):
    async def profile(engine, settings):
        return Terse(engine.actions, settings, None)

    monkeypatch.setattr(Engine, "profile", profile)
    mock.says(node("a", "ls"), f"REPLAN: more\n{node('b', 'tree')}")
    record = FilesystemAgent(project).chat("Port?")
    planner, joiner = mock.requests
    assert planner["messages"][0]["content"].startswith("Plan.")
    assert "a look for Port?" in planner["messages"][0]["content"]
    assert (planner["seed"], joiner.get("seed")) == (7, None)
    assert joiner["messages"][-1]["content"].endswith("Say it.")
    assert "Stopped early: it is terse." in record.answer


@pytest.mark.parametrize(("chosen", "budget"), [({}, 300), ({"first_look_tokens": 900}, 900)])
async def test_the_embedded_model_reads_little_unless_a_budget_is_chosen(project, chosen, budget):
    engine = Engine(project, Local(messages=iter([])), **chosen)
    assert (await engine.profile(engine.settings)).first_look_tokens == budget
