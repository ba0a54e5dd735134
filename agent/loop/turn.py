"""One question on its way to an answer, and how it survives in a checkpoint."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any, Literal
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage

from dagrep.agent import prompts
from dagrep.agent.answer.caveats import caveat
from dagrep.agent.engine import Engine
from dagrep.agent.errors import SetupError
from dagrep.agent.execute.actions import Builtin, stoppable
from dagrep.agent.execute.saved import SavedOutcome, SavedWork
from dagrep.agent.local import prompts as local_prompts
from dagrep.agent.loop.replay import Replies
from dagrep.agent.loop.run import Run
from dagrep.agent.loop.transcript import Exchange, Transcript
from dagrep.agent.model.caller import Reader, Reply, Request
from dagrep.agent.model.choice import Model
from dagrep.agent.record import CallRole, ModelCall, RunRecord, RunStatus
from dagrep.agent.settings import Settings
from dagrep.tools.cache.memory import Stopwatch
from dagrep.tools.cache.store import key_of
from dagrep.tools.fs.sandbox import Sandbox
from dagrep.tools.look import warming
from dagrep.tools.look.folder_map import folder_map

if TYPE_CHECKING:
    from dagrep.agent.local.mentions import Mentions

FORMAT = 1

Step = Literal["task_fetching_unit", "joiner", "replan", "approve", "iterative", "__end__"]

_MAP_SECONDS = 2.0
_MENTIONS_SECONDS = 10.0
_MAP_CHARS = 5_000
# An embedded model reads a few dozen tokens a second.
_EMBEDDED_MAP_CHARS = 600
_EMBEDDED_EVIDENCE_TOKENS = 1_500
_SHOWN_ROWS = 20
Saved = dict[str, Any]
_PLAIN_FIELDS = ("id", "today", "folder_map", "template", "reviewed", "route", "reason")


class Turn(Run):
    def __init__(
        self,
        engine: Engine,
        sandbox: Sandbox,
        settings: Settings,
        conversation: Sequence[BaseMessage],
        elapsed_ms: float = 0.0,
    ) -> None:
        super().__init__(engine, sandbox, settings, elapsed_ms)
        self.id = uuid4().hex
        self.transcript = Transcript(conversation)
        self.today = date.today().isoformat()
        self.folder_map = ""
        # What a weak model gets in place of the map.
        self.mentions: Mentions | None = None
        # The ANSWER of the newest plan.
        self.template: str | None = None
        # The last round whose plan a person has reviewed.
        self.reviewed = 0
        self.record: RunRecord | None = None
        # None where replies are not replayed, and so after a resume.
        self._replies: Replies | None = None

    async def look_around(self) -> None:
        model = (await self.caller()).model
        chars = min(_MAP_CHARS, (model.window or 10**9) // 4)
        chars = _EMBEDDED_MAP_CHARS if model.embedded else chars
        new_call = self.executor.context.new_call
        if model.weak and self.settings.mode == "plan":
            from dagrep.agent.local.mentions import mentions

            look = partial(mentions, question=self.transcript.question)
            self.mentions = await stoppable(look, new_call(), _MENTIONS_SECONDS)
        else:
            draw = partial(folder_map, max_chars=chars)
            self.folder_map = await stoppable(draw, new_call(), _MAP_SECONDS)
        if not self.settings.cache:
            return
        transcript = self.transcript
        # A reviewed plan may not be the one that the model wrote.
        replays = self.settings.mode == "plan" and not self.settings.review_plan
        if replays and (names := await stoppable(warming.names_digest, new_call(), _MAP_SECONDS)):
            asked = (transcript.host_instructions, transcript.history, transcript.question)
            tools = self._instructions(model)
            setting = key_of(asked, model.identity, tools, self.sandbox.identity, self.today, names)
            self._replies = Replies(
                self.engine.store, transcript.question, setting, self.folder_map
            )
        self.executor.prefetch.add(warming.take_snapshot)
        self.executor.prefetch.add(lambda call: warming.prepare_named(call, transcript.question))

    def open_round(self) -> None:
        self.template = None
        self.scheduler.open_round()
        self.allow_work()

    def allow_work(self) -> None:
        """Let jobs start, unless a person wants to see their plan first."""
        self.scheduler.pause(self.unreviewed)

    @property
    def unreviewed(self) -> bool:
        return self.settings.review_plan and self.reviewed < self.dag.round

    async def call(self, role: CallRole, reader: Reader, **request: Any) -> Reply:
        """The reply to the transcript: the one kept from the last time, or else the model's."""
        if self._replies is None or role == "iterative":
            return await self._call_model(role, reader, **request)
        key, watch = self._replies.key(self.transcript.exchanges), Stopwatch()
        if (text := await self._replies.recall(key)) is not None:
            self.take_route("cached_plan", "this question was planned before, for the same files")
            reply = Reply(text, AIMessage(text), cut=False)
            reader.begin(None)
            reader.feed(text)
            reader.end(reply)
            return reply
        reply = await self._call_model(role, reader, **request)
        self._replies.note(key, reply.text, watch.ms, self.journal.calls[-1].tool_count > 0)
        if reply.cut:
            self._replies = None
        return reply

    async def answered(self) -> Step:
        if self._replies and self.route != "iterative":
            await self._replies.keep(self.dag, [*map(str, self.sandbox.roots.folders)])
        return self.conclude("answered")

    async def _call_model(self, role: CallRole, reader: Reader, **request: Any) -> Reply:
        caller = await self.caller()
        system, question = self._opening(caller.model)
        ran = sum(job.started_ms is not None for job in self.dag.jobs.values())

        def messages(room: int | None) -> list[BaseMessage]:
            return self.transcript.messages(system, question, self.dag, room)

        return await caller.call(Request(role, messages, reader, **request), ran)

    def show_evidence(self, model: Model, instruction: str) -> None:
        budget = self.settings.evidence_tokens
        if model.embedded and "evidence_tokens" not in self.settings.model_fields_set:
            budget = _EMBEDDED_EVIDENCE_TOKENS
        self.transcript.show(self.dag, budget, instruction)

    def conclude(self, status: RunStatus, remark: str | None = None) -> Step:
        shown = {k: n for e in self.transcript.exchanges for k, n in e.evidence.shown.items()}
        for line in (remark, caveat(self.dag, shown, self.writer.tables, self.journal.gaps)):
            if line:
                self.writer.paragraph(line)
        self.record = self.finish(status)
        return "__end__"

    def give_up(self, why: str, missing: str | None = None) -> Step:
        """End at a limit with the best there is: the model's words, or else the results."""
        if not self.writer.text:
            self.writer.paragraph("No full answer was found.")
            self.show_results(_SHOWN_ROWS)
        lacking = f" Still missing: {missing.rstrip('.')}." if missing else ""
        return self.conclude("limit", f"Stopped early: {why}.{lacking}")

    async def fail(self, message: str) -> Step:
        await self.cancel()
        self.scheduler.abandon("the run ended with an error")
        self.writer.reset()
        self.journal.emit("error", message=message)
        self.writer.text = message
        self.record = self.finish("error")
        return "__end__"

    def progress(self, ended: dict[str, SavedOutcome]) -> Saved:
        """What a checkpoint must add when these jobs have ended."""
        return {
            "outcomes": {key: outcome.model_dump(mode="json") for key, outcome in ended.items()},
            "calls": [call.model_dump() for call in self.journal.calls],
            "tokens_spent": self.journal.tokens_spent,
            "elapsed_ms": self.journal.now_ms(),
        }

    def save(self) -> Saved:
        return {
            "v": FORMAT,
            **{name: getattr(self, name) for name in _PLAIN_FIELDS},
            **self.progress({}),
            **self.scheduler.save().model_dump(mode="json"),
            "exchanges": [exchange.save() for exchange in self.transcript.exchanges],
            "warnings": list(self.journal.warnings),
            "gaps": list(self.journal.gaps),
        }

    def restore(self, saved: Saved) -> None:
        """Declare the saved nodes again. Each that had ended takes its saved outcome."""
        if saved.get("v") != FORMAT:
            raise SetupError("A newer dagrep paused this question. Upgrade, or ask it again.")
        for name in _PLAIN_FIELDS:
            setattr(self, name, saved[name])
        self.transcript.exchanges = [Exchange.load(exchange) for exchange in saved["exchanges"]]
        self.journal.calls = [ModelCall(**call) for call in saved["calls"]]
        self.journal.tokens_spent = saved["tokens_spent"]
        self.journal.warnings = list(saved["warnings"])
        self.journal.gaps = list(saved["gaps"])
        self.journal.listen(lambda _: None)  # these events were sent the first time
        self.scheduler.restore(SavedWork.model_validate(saved))
        self.journal.listen(None)

    def _opening(self, model: Model) -> tuple[str, str]:
        fixed, question = self._instructions(model), self.transcript.question
        if self.mentions:
            return fixed, local_prompts.recipe_question(question, map(str, self.mentions.tables))
        if model.embedded:
            return fixed, local_prompts.short_question(self.today, self.folder_map, question)
        return f"{fixed}\n\n{prompts.folder(self.today, self.folder_map)}", question

    def _instructions(self, model: Model) -> str:
        if model.embedded:
            return (
                local_prompts.RECIPES
                if self.mentions
                else local_prompts.short(self.embedded_tools())
            )
        if self.route == "iterative":
            return prompts.iterative()
        return prompts.planner(
            (a.signature for a in self.engine.actions.values()), self.settings.plan_format
        )

    def embedded_tools(self) -> list[Any]:
        return [a.tool for a in self.engine.actions.values() if type(a) is Builtin]
