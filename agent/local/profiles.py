"""The profiles of the embedded model, which reads a few dozen tokens a second."""

from dataclasses import replace
from typing import Any

from dagrep.agent.answer.writer import AnswerWriter
from dagrep.agent.execute.dag import Dag
from dagrep.agent.local import prompts, showing
from dagrep.agent.local.grammar import plan_grammar
from dagrep.agent.local.mentions import mentions
from dagrep.agent.local.recipes import expand, recipe_grammar
from dagrep.agent.model.caller import Reader, Reply
from dagrep.agent.profile import Look, Profile
from dagrep.tools.call.call import Call
from dagrep.tools.call.tool import Tool
from dagrep.tools.catalog import TOOLS


class Embedded(Profile):
    """Short prompts, and one plan under a grammar."""

    plans_once = "the embedded model plans only once"
    takes_wishes = False
    map_chars = 600

    @property
    def first_look_tokens(self) -> int:
        is_chosen = "first_look_tokens" in self.settings.model_fields_set
        return self.settings.first_look_tokens if is_chosen else 300

    @property
    def evidence_tokens(self) -> int:
        is_chosen = "evidence_tokens" in self.settings.model_fields_set
        return self.settings.evidence_tokens if is_chosen else 1_500

    def instructions(self, iterative: bool) -> str:
        return prompts.short(self._tools())

    def opening(self, instructions: str, today: str, look: Look, question: str) -> tuple[str, str]:
        return instructions, prompts.short_question(
            today, f"{look.map}\n{look.text}".strip(), question
        )

    def after_results(self, question: str, last_round: bool) -> str:
        return prompts.short_answer(question)

    def plan_options(self, look: Look) -> dict[str, Any]:
        return {"grammar": plan_grammar(self._tools())}

    def _tools(self) -> list[Tool[Any]]:
        return [TOOLS[name] for name, action in self.actions.items() if action.traits.local]


class Weak(Embedded):
    """It only picks a recipe, and never retells a result."""

    look_seconds = 10.0

    def look(self, call: Call, question: str, earlier: str = "") -> Look:
        found = mentions(call, question)
        tables = prompts.recipe_tables(map(str, found.tables))
        return Look(text=tables, grammar=recipe_grammar(found), names=tuple(found.marked))

    def instructions(self, iterative: bool) -> str:
        return prompts.RECIPES

    def opening(self, instructions: str, today: str, look: Look, question: str) -> tuple[str, str]:
        return instructions, question + look.text

    def plan_options(self, look: Look) -> dict[str, Any]:
        return {"grammar": look.grammar}

    def plan_reader(self, reader: Reader, look: Look, question: str) -> Reader:
        return _RecipeReader(reader, look, question)

    def show(self, question: str, template: str | None, dag: Dag, writer: AnswerWriter) -> bool:
        showing.show(question, template, dag, writer)
        return True


class _RecipeReader(Reader):
    """Passes on the plan that one call of a recipe stands for. Half a call stands for nothing."""

    def __init__(self, plans: Reader, look: Look, question: str) -> None:
        self._plans, self._look, self._question = plans, look, question

    def begin(self, iteration: int | None) -> None:
        self._plans.begin(iteration)

    def end(self, reply: Reply) -> int:
        self._plans.feed(expand(reply.text, self._question, self._look.names))
        return self._plans.end(replace(reply, cut=None))
