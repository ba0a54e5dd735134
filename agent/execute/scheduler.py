"""The task fetching unit: each job runs as soon as its own dependencies have ended.

Nodes are added while the planner is still writing. Nothing polls and there are no layers: the end
of one job is what releases the next. A failure skips only what depends on it. An invalid node
stays pending until the round is closed, so that the model can still replace it.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import replace

from dagrep.agent.execute import conditions, passes
from dagrep.agent.execute.dag import Dag
from dagrep.agent.execute.dispatcher import Dispatcher
from dagrep.agent.execute.executor import Executor
from dagrep.agent.execute.job import Job, Outcome
from dagrep.agent.execute.saved import Saved, load_outcome
from dagrep.agent.journal import Journal
from dagrep.agent.plan.nodes import Node
from dagrep.agent.plan.references import ITEM, fill
from dagrep.agent.record import NodeStatus
from dagrep.agent.settings import Settings
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.result import Result

_BATCH_SECONDS = 0.01


class Scheduler:
    def __init__(self, dag: Dag, executor: Executor, journal: Journal, settings: Settings) -> None:
        self.dag = dag
        self.dispatcher = Dispatcher(dag, executor, journal, settings, self.finish)
        # Outcomes from a checkpoint, by key. A job takes its own instead of running again.
        self.saved: dict[str, Saved] = {}
        self._executor, self._journal, self._settings = executor, journal, settings
        self._undecided: deque[Job] = deque()
        self._deciding = False
        self._ended: list[Job] = []
        self._changed: set[str] = set()
        self._withdrawn: set[str] = set()
        self._first_callers: dict[Hashable, Job] = {}
        self._twins: dict[Job, list[Job]] = defaultdict(list)

    @property
    def active(self) -> bool:
        return bool(self._ended) or self.dispatcher.busy

    def open_round(self) -> None:
        if self.dag.round:  # the first round keeps the snapshot that its planner was shown
            self._executor.look_afresh()
            self._first_callers.clear()
        self.dag.round += 1
        self.dispatcher.plan_is_whole = False

    def add(self, node: Node, iteration: int | None = None, bound: Mapping[str, str] = {}) -> Job:
        job = self.dag.add(node, iteration, bound)
        for source in self.dag.sources(job):
            if source.abridged and passes.needs_lines(job, source, self.dag):
                self._rerun(source)
        self._admit(job)
        if job.key in self._withdrawn:
            self._withdrawn.remove(job.key)
            for other in sorted(self.dag.descendants(job)[1:], key=lambda each: each.position):
                if not other.outcome and other.arguments is None:
                    self.dag.compile(other)
                    self._consider(other)
        return job

    def close_round(self) -> None:
        """No more nodes come, so what is still invalid or undeclared never will be valid."""
        for job, problem in self.dag.problems().items():
            job.problem = problem
        for job in self.dag.planned(self.dag.round):
            if job.problem and not job.outcome:
                self.finish(job, Outcome("failed", error=job.problem))
        if any(job.node.misnamed for job in self.dag.planned(self.dag.round)):
            self.skip_writes("a part of the plan could not be placed")
        self.dispatcher.plan_is_whole = True
        self.dispatcher.wake()

    def skip_writes(self, why: str) -> None:
        """Before the round is closed. What is missing may have been a condition, or an undoing."""
        for job in self.dag.planned(self.dag.round):
            if job.writes and not job.outcome:
                items, job.children = job.children or [], None
                self.dispatcher.stop({job, *items})
                for item in items:
                    self.dag.remove(item)
                self.finish(job, Outcome("skipped", error=f"{why}, so no write runs"))

    def withdraw(self, job: Job) -> None:
        """Take back a node that the model has replaced. What rested on it waits again."""
        resting = self.dag.descendants(job)
        children = [child for other in resting for child in other.children or []]
        undone = {*resting, *children}
        self.dispatcher.stop(undone)
        self._first_callers = {k: j for k, j in self._first_callers.items() if j not in undone}
        for followers in self._twins.values():
            followers[:] = [twin for twin in followers if twin not in undone]
        twins = [twin for other in undone for twin in self._twins.pop(other, [])]
        self._withdrawn.add(job.key)
        job.outcome = Outcome("skipped", error="the model withdrew this node")
        self._journal.emit("tool_result", **job.fields())
        for gone in (job, *children):
            self.dag.remove(gone)
        for other in resting[1:]:
            other.reset()
        for other in resting[1:]:
            self._admit(other)
        for twin in twins:
            twin.arguments = None
            self._consider(twin)

    async def next_ended(self) -> list[Job]:
        """Wait for jobs to end. Empty when nothing more can run, or not without approval."""
        await self.dispatcher.until(lambda: bool(self._ended))
        # Each batch costs the caller a checkpoint, so quick jobs share one. No job waits for this.
        with suppress(TimeoutError):
            async with asyncio.timeout(_BATCH_SECONDS):
                await self.drain()
        return self.take_ended()

    def take_ended(self) -> list[Job]:
        ended, self._ended = self._ended, []
        return ended

    async def drain(self) -> None:
        await self.dispatcher.until(lambda: False)

    def cancel(self) -> list[asyncio.Task[None]]:
        """Stop all work, and return the tasks that are winding down."""
        self.dispatcher.paused = True
        self._executor.prefetch.stop()
        return self.dispatcher.stop(set(self.dag.jobs.values()))

    def abandon(self, reason: str) -> None:
        """After `cancel`: give every job that has not ended a final state."""
        for job in self.dag.jobs.values():
            if not job.outcome:
                status: NodeStatus = "failed" if job.problem else "skipped"
                job.outcome = Outcome(status, error=job.problem or reason)
                self._journal.emit("tool_result", **job.fields())

    def finish(self, job: Job, outcome: Outcome) -> None:
        for twin in self._twins.pop(job, []):
            twin.foregone = None if job.abridged else outcome
            self.dispatcher.put(twin)
        if outcome.result.complete and not all(s.result.complete for s in self.dag.sources(job)):
            outcome = replace(outcome, result=replace(outcome.result, complete=False))
        job.outcome = outcome
        if job.started_ms is not None:
            job.duration_ms = round(self._journal.now_ms() - job.started_ms, 2)
        saved = self.saved.pop(job.key, None)
        if saved and saved["digest"] != outcome.fingerprint[0]:
            self._changed.add(job.key)
        elif saved:
            job.started_ms, job.duration_ms = saved["started_ms"], saved["duration_ms"]
        if job.writes:
            self._first_callers.clear()  # the same call may now find something else
        self._ended.append(job)
        self._journal.emit("tool_result", **job.fields())
        for dependent in [job.parent] if job.parent else self.dag.dependents(job):
            dependent.waiting.discard(job.key)
            if not job.parent:
                dependent.released_by = job
            if not dependent.waiting or outcome.not_chosen:
                self._consider(dependent)

    def _admit(self, job: Job) -> None:
        ended = {source.key for source in self.dag.sources(job) if source.outcome}
        job.waiting = set(job.inputs.values()) - ended
        job.released_by = max(self.dag.sources(job), key=_end_ms, default=None)
        self._journal.emit("node_planned", **job.fields())
        self._consider(job)

    def _rerun(self, job: Job) -> None:
        job.reset()
        for dependent in self.dag.dependents(job):
            dependent.waiting.add(job.key)
        self._consider(job)

    def _consider(self, job: Job) -> None:
        # A queue instead of recursion: one failure may skip a chain of a thousand nodes.
        self._undecided.append(job)
        if self._deciding:
            return
        self._deciding = True
        while self._undecided:
            self._decide(self._undecided.popleft())
        self._deciding = False

    def _decide(self, job: Job) -> None:
        settled = job.outcome or job.problem or job.foregone or job.arguments is not None
        if settled or self.dag.jobs.get(job.key) is not job:
            return
        skip = None if job.parent else conditions.skip(job, self.dag.sources(job))
        if skip and (not job.waiting or (skip.not_chosen and "prune" in self._settings.passes)):
            self.finish(job, skip)
        elif job.waiting:
            return
        elif outcome := self._recall(job):
            self.finish(job, outcome)
        elif job.node.for_each:
            self._fan_out(job)
        else:
            try:
                self._prepare(job)
            except (ToolError, ValueError) as error:
                self.finish(job, Outcome("failed", error=str(error)))

    def _prepare(self, job: Job) -> None:
        assert job.action
        results = {id: self.dag.jobs[key].result for id, key in job.inputs.items()}
        if job.item is not None:
            results[ITEM] = Result([job.item])
        filled = fill(job.args, self.dag.visible_ids(job), results)
        job.arguments = job.action.prepare(filled)
        enabled = self._settings.passes
        job.foregone = passes.prune(job, filled) if "prune" in enabled else None
        call = passes.merge(job, filled) if "merge" in enabled else None
        first = self._first_callers.setdefault(call, job) if call else job
        if first is not job and not first.outcome:
            self._twins[first].append(job)
            return
        if first is not job and first.status == "completed" and first.result.complete:
            job.foregone = None if first.abridged else first.outcome
        self.dispatcher.put(job)

    def _fan_out(self, job: Job) -> None:
        """Insert a job for each item. Called again when they have all ended, to add them up."""
        assert job.node.for_each
        items = self.dag.jobs[job.inputs[job.node.for_each]].result.rows
        setting = "max_llm_items" if job.node.tool.lower() == "llm" else "max_items"
        limit = getattr(self._settings, setting)
        excess = f"{len(items):,} items, and the limit is {limit:,} (DAGREP_{setting.upper()})"
        if job.writes and len(items) > limit:
            self.finish(job, Outcome("failed", error=f"FOR_EACH has {excess}"))
        elif job.children is None and items:
            job.children = [self.dag.add_item(job, *entry) for entry in enumerate(items[:limit])]
            job.waiting = {child.key for child in job.children}
            self.dispatcher.announce(job)
            for child in job.children:
                self._admit(child)
        else:
            job.children = job.children or []
            notes = [f"ran only the first of {excess}"] if len(items) > limit else []
            job.foregone = conditions.gather(job.children, notes)
            self.dispatcher.put(job)

    def _recall(self, job: Job) -> Outcome | None:
        saved = self.saved.get(job.key)
        outcome = load_outcome(saved) if saved else None
        if not outcome or self._changed.isdisjoint(job.inputs.values()):
            return outcome
        if not job.writes:
            return None
        notes = [*outcome.result.notes, "it ran before its input changed, and was not run again"]
        return replace(outcome, result=replace(outcome.result, notes=notes, complete=False))


def _end_ms(job: Job) -> float:
    return (job.started_ms or 0.0) + (job.duration_ms or 0.0)
