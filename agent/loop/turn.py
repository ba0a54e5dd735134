"""One question: its state, and beside it the live things that its steps work with."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from dagrep.agent import prompts
from dagrep.agent.answer.writer import Given
from dagrep.agent.engine import Engine
from dagrep.agent.events import Listener
from dagrep.agent.execute import previous
from dagrep.agent.execute.actions import of_no_use, offered, stoppable
from dagrep.agent.execute.previous import Previous
from dagrep.agent.execute.writes import Write
from dagrep.agent.journal import Journal
from dagrep.agent.kept import KeptRun
from dagrep.agent.loop.replay import Replies
from dagrep.agent.loop.run import Run
from dagrep.agent.loop.state import Progress, TurnState
from dagrep.agent.loop.transcript import Transcript
from dagrep.agent.model.caller import Reader, Reply, Request
from dagrep.agent.plan.parser import looks_like_plan
from dagrep.agent.profile import Profile
from dagrep.agent.record import CallRole, LookRecord
from dagrep.agent.settings import Settings
from dagrep.agent.tokens import estimate
from dagrep.tools.cache.call_cache import Stopwatch
from dagrep.tools.cache.store import key_of
from dagrep.tools.fs.sandbox import Sandbox
from dagrep.tools.look import warming
from dagrep.tools.look.occasion import occasion
from dagrep.tools.search import index

_NAMES_SECONDS = 2.0


class Turn:
    def __init__(
        self,
        engine: Engine,
        sandbox: Sandbox,
        settings: Settings,
        conversation: Sequence[BaseMessage],
        state: TurnState | None = None,
        last: KeptRun | None = None,
    ) -> None:
        """With a saved state, its nodes are declared again, and take their saved outcomes."""
        self.state = state or TurnState()
        self.run = run = Run(engine, sandbox, settings, Journal(self.state.journal))
        self._transcript = Transcript(conversation, settings.instructions)
        self.question = self._transcript.question
        self._previous = None if previous.NAME in run.dag.actions else Previous.of(last, settings)
        if self._previous:
            run.dag.actions = {**run.dag.actions, previous.NAME: self._previous}
        # None where replies are not replayed, and so after a resume.
        self._replies: Replies | None = None
        run.writer.given = lambda: Given(
            f"{self.question}\n{self.state.look.map}\n{self.state.look.text}",
            self.state.look.origins,
            self.state.look.listed,
        )
        run.journal.listen(lambda _: None)  # these events were sent the first time
        run.scheduler.restore(self.state.work)
        run.journal.listen(None)

    # For the steps

    async def profile(self) -> Profile:
        profile = await self.run.engine.profile(self.run.settings)
        return replace(profile, actions=offered(profile.actions, self.state.left_out))

    @property
    def unreviewed(self) -> bool:
        """Whether a person wants to see the plan before any of it runs."""
        return self.run.settings.review_plan and self.state.reviewed < self.run.dag.round

    @property
    def writes(self) -> list[Write]:
        """Those that have started in this conversation."""
        return self.run.executor.ledger.writes if self.run.executor.ledger else []

    def open_round(self) -> None:
        self.state.template = None
        self.run.scheduler.open_round()
        self.run.scheduler.pause(self.unreviewed)

    def declare_previous(self, written: object, iteration: int | None) -> None:
        """Make a node of each table of the last answer that this refers to."""
        for node in self._previous.nodes_for(written) if self._previous else ():
            if not self.run.dag.newest(node.id):
                self.run.scheduler.add(node, iteration)

    async def ask(self, role: CallRole, reader: Reader, **request: Any) -> Reply:
        """The reply to the transcript: the one kept from the last time, or else the model's."""
        journal = self.run.journal
        if self._replies is None or role == "iterative":
            return await self._ask_model(role, reader, **request)
        key, watch = self._replies.key(self.state.exchanges), Stopwatch()
        reply = await self._replies.recall(key)
        # Wanting the plan is no part of the key, so that asking again for a file costs nothing.
        needs_plan = self.run.engine.wanted.plan and not self.state.exchanges
        if reply and (not needs_plan or looks_like_plan(reply.text)):
            journal.take_route(
                "cached_plan", "this question was planned before, for the same files"
            )
            reader.begin(None)
            reader.feed(reply.text)
            reader.end(reply)
            return reply
        reply = await self._ask_model(role, reader, **request)
        self._replies.note(key, reply.text, watch.ms, journal.facts.calls[-1].tool_count > 0)
        if reply.cut or reply.misread:
            self.forget_replies()
        return reply

    async def look(self) -> None:
        """See the folder. From then on, replay earlier replies, and get files ready meanwhile."""
        await self._choose_tools()
        run, state, told, profile = self.run, self.state, self._transcript, await self.profile()
        new_call = run.executor.context.new_call
        await self._first_look(profile)
        if not run.settings.cache:
            return
        # A reviewed plan may not be the one that the model wrote.
        replays = run.settings.mode == "plan" and not run.settings.review_plan
        if replays and (names := await stoppable(warming.names_digest, new_call(), _NAMES_SECONDS)):
            asked = (told.host_instructions, told.history, self._after_writes(told.question))
            model = (await run.caller()).model.identity
            tools = profile.instructions(iterative=False), self._also_told()
            seen = (run.sandbox.identity, names, state.look.text)
            setting = key_of(asked, model, tools, seen, state.today)
            self._replies = Replies(run, self.question, setting, state.look)
        if any(finding.kind == "table" for finding in state.look.findings):
            run.executor.prefetch.add(warming.start_duckdb)
        run.executor.prefetch.add(warming.take_snapshot)
        run.executor.prefetch.add(lambda call: warming.prepare_named(call, self.question))
        run.executor.prefetch.add(index.update)

    def forget_replies(self) -> None:
        """One was cut or malformed. The next time, the model may do better."""
        self._replies = None

    async def keep_replies(self) -> None:
        if self._replies and self.run.journal.facts.route != "iterative":
            await self._replies.keep()

    # For whoever runs the steps

    def attach(self, config: RunnableConfig, listener: Listener) -> None:
        """Go on under this trace and listener."""
        self.run.journal.config = config
        self.run.journal.listen(listener)
        self.run.scheduler.pause(self.unreviewed)

    def detach(self) -> None:
        """Until it is attached again, nothing new starts and events wait."""
        self.run.scheduler.pause()
        self.run.journal.listen(None)

    async def progress(self) -> Progress:
        """Wait for jobs to end."""
        outcomes = await self.run.scheduler.next_outcomes()
        return Progress(outcomes=outcomes, **dict(self.run.journal.save()))

    def save(self) -> TurnState:
        self.state.journal, self.state.work = self.run.journal.save(), self.run.scheduler.save()
        return self.state

    async def _choose_tools(self) -> None:
        run, see = self.run, partial(occasion, question=self.question)
        seen = await stoppable(see, run.executor.context.new_call(), run.settings.tool_timeout)
        self.state.left_out = of_no_use(run.dag.actions, seen)

    async def _first_look(self, profile: Profile) -> None:
        journal, history = self.run.journal, self._transcript.history
        started, call = journal.now_ms(), self.run.executor.context.new_call()
        ahead = self.run.engine.ahead
        see = partial(
            partial(ahead.look, profile) if ahead else profile.look,
            question=self.question,
            earlier=history[-1][0] if history else "",
        )
        async with self.run.tracer.step("first look", question=self.question) as traced:
            self.state.look = look = await stoppable(see, call, profile.look_seconds)
            traced |= {"map": look.map, "found": look.text}
        if call.stopped():
            journal.warn(f"The first look was given up after {profile.look_seconds:g} s.")
        if look.findings:
            journal.facts.look = LookRecord(
                findings=list(look.findings),
                tokens=estimate(look.text),
                started_ms=started,
                duration_ms=round(journal.now_ms() - started, 2),
            )
            journal.emit("look", **journal.facts.look.model_dump())

    def _also_told(self) -> list[str]:
        """What the system message says of this question alone."""
        wanted = self.run.engine.wanted
        told = prompts.wanted(wanted.chart, wanted.format.schema if wanted.format else None)
        return told + ([self._previous.described()] if self._previous else [])

    def _after_writes(self, question: str) -> str:
        earlier = [f"{w.call}: {w.outcome}" for w in self.writes if w.turn != self.state.id]
        return f"{prompts.earlier_writes(earlier)}\n\n{question}" if earlier else question

    async def _ask_model(self, role: CallRole, reader: Reader, **request: Any) -> Reply:
        run, state, profile = self.run, self.state, await self.profile()
        instructions = profile.instructions(iterative=role == "iterative")
        opening = profile.opening(instructions, state.today, state.look, self.question)
        if profile.takes_wishes:
            plan = [prompts.NEEDS_A_PLAN] * run.engine.wanted.plan
            opening = "\n\n".join([opening[0], *self._also_told(), *plan]), opening[1]
        opening = opening[0], self._after_writes(opening[1])
        messages = partial(self._transcript.messages, opening, state.exchanges, run.dag)
        ran = sum(job.started_ms is not None for job in run.dag.jobs.values())
        return await (await run.caller()).call(Request(role, messages, reader, **request), ran)
