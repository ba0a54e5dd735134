"""The task fetching unit: each job runs as soon as its own dependencies have ended.

Nodes are added while the planner is still writing. Nothing polls and there are no layers: the end
of one job is what releases the next. A job is always in one phase:

    INVALID ─┐    ┌─ FANNED_OUT  until its items have ended ─────┐
             ▼    ├─ FOLLOWING   until its twin has ended ───────┤
    add ─► WAITING┼──────────────────────────────────────────────┴─► QUEUED ─► RUNNING ─► ENDED
                  └─ skipped, failed, or recalled from a checkpoint ────────────────────► ENDED

The policy:
- An invalid node stays INVALID until the round is closed, so that the model can still replace it.
- A failure skips only what depends on it.
- Reads fill the slots in plan order, with no more whole-tree searches than cores.
- A write waits for the whole plan, for every read that can run and for approval. It runs alone.
- A job that finds that it would go over its budget is queued again, to wait for approval.
"""

import asyncio
import heapq
import os
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from dagrep.agent.execute import conditions, passes
from dagrep.agent.execute.dag import Dag
from dagrep.agent.execute.executor import Executor
from dagrep.agent.execute.job import Job, Outcome, Phase
from dagrep.agent.execute.saved import Decision, SavedNode, SavedOutcome, SavedWork
from dagrep.agent.execute.writes import MAY_HAVE_RUN
from dagrep.agent.journal import Journal
from dagrep.agent.plan.nodes import Node, Plan
from dagrep.agent.plan.references import ITEM, fill
from dagrep.agent.record import NodeStatus
from dagrep.agent.settings import Settings
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import gap, info
from dagrep.tools.core.result import Result, value_text

# What a queued job waits for: nothing, a slot, a slot and a core, approval, or everything else.
_Lane = Literal["foregone", "light", "heavy", "dear", "write"]

_BATCH_SECONDS = 0.01
# A server's clients can write to the saved state, so it cannot be trusted to be small.
_MOST_ROUNDS = 1_000
_STALE_WRITE = gap("stale_write", "it ran before its input changed, and was not run again")


class Scheduler:
    def __init__(self, dag: Dag, executor: Executor, journal: Journal, settings: Settings) -> None:
        self.dag = dag
        self._executor, self._journal, self._settings = executor, journal, settings
        self._cores = os.cpu_count() or 1
        # Whether a person can be asked about a job that is over its budget. If not, it fails.
        self.may_ask = False
        self._paused = False
        self._plan_is_whole = False

        # QUEUED jobs, as heaps in plan order.
        self._queued: dict[_Lane, list[tuple[tuple[int, int], Job]]] = defaultdict(list)
        # RUNNING jobs, and the lanes of those among them that hold a slot.
        self._running: dict[Job, asyncio.Task[None]] = {}
        self._slots: dict[Job, _Lane] = {}
        # The first job to make each call, and the jobs that are FOLLOWING it.
        self._first_callers: dict[Hashable, Job] = {}
        self._followers: dict[Job, list[Job]] = defaultdict(list)
        # ENDED jobs that no checkpoint has yet.
        self._unsaved: list[Job] = []

        # By key: outcomes from a checkpoint, which jobs take instead of running again; the jobs
        # that came out otherwise this time; people's decisions; and the ids that may come back.
        self._saved: dict[str, SavedOutcome] = {}
        self._changed: set[str] = set()
        self._decisions: dict[str, Decision] = {}
        self._withdrawn: set[str] = set()

        self._to_advance: deque[Job] = deque()
        self._dispatch_is_due = False
        self._progress = asyncio.Event()
        self._crash: Exception | None = None

    # The plan, as it is written

    def open_round(self) -> None:
        if self.dag.round:  # the first round keeps the snapshot that its planner was shown
            self._executor.look_afresh()
            self._first_callers.clear()
        self.dag.round += 1
        self._plan_is_whole = False

    def add(self, node: Node, iteration: int | None = None, bound: Mapping[str, str] = {}) -> Job:
        job = self.dag.add(node, iteration, bound)
        self._admit(job)
        if job.key in self._withdrawn:  # what rested on the old node is checked against this one
            self._withdrawn.remove(job.key)
            for other in sorted(self.dag.descendants(job)[1:], key=lambda each: each.position):
                if other.phase in (Phase.INVALID, Phase.WAITING):
                    self.dag.compile(other)
                    other.phase = Phase.INVALID if other.problem else Phase.WAITING
                    self._advance(other)
        return job

    def add_plan(self, plan: Plan, iteration: int | None = None) -> None:
        """A plan that is known whole, so that a node can refer to one that comes later."""
        self.dag.ids.update(node.id for node in plan.nodes)
        for node in plan.nodes:
            self.add(node, iteration)

    def withdraw(self, job: Job) -> None:
        """Take back a node that the model has replaced. What rested on it waits again."""
        resting = self.dag.descendants(job)
        items = [item for other in resting for item in other.children or []]
        undone = {*resting, *items}
        self._stop(undone)
        self._first_callers = {k: j for k, j in self._first_callers.items() if j not in undone}
        for followers in self._followers.values():
            followers[:] = [twin for twin in followers if twin not in undone]
        orphans = [twin for other in undone for twin in self._followers.pop(other, [])]
        self._withdrawn.add(job.key)
        self._mark_ended(job, Outcome("skipped", error="the model withdrew this node"))
        for gone in (job, *items):
            self.dag.remove(gone)
        for other in (*resting[1:], *orphans):
            other.reset()
        for other in resting[1:]:
            self._admit(other)
        for twin in orphans:
            self._advance(twin)

    def skip_writes(self, why: str) -> None:
        """Before the round is closed. What is missing may have been a condition, or an undoing."""
        for job in self.dag.planned(self.dag.round):
            if job.writes and job.phase is not Phase.ENDED:
                items, job.children = job.children or [], None
                self._stop({job, *items})
                for item in items:
                    self.dag.remove(item)
                self._end(job, Outcome("skipped", error=f"{why}, so no write runs"))

    def drop_round(self) -> None:
        """Take back the open round, with any nodes in it."""
        for job in self.dag.planned(self.dag.round):
            self.withdraw(job)
        self.dag.round -= 1

    def close_round(self) -> None:
        """No more nodes come, so what is still invalid or undeclared never will be valid."""
        for job, problem in self.dag.problems().items():
            job.problem, job.phase = problem, Phase.INVALID
        jobs = self.dag.planned(self.dag.round)
        for job in jobs:
            if job.phase is Phase.INVALID:
                self._end(job, Outcome("failed", error=job.problem))
        if any(job.node.misnamed for job in jobs):
            self.skip_writes("a part of the plan could not be placed")
        self._plan_is_whole = True
        self._wake()

    # Waiting, pausing and approval

    @property
    def active(self) -> bool:
        return bool(self._unsaved) or self._is_busy

    async def drain(self) -> None:
        """Wait until nothing more can run, or not without approval."""
        await self._until(lambda: False)

    async def next_outcomes(self) -> dict[str, SavedOutcome]:
        """Wait for jobs to end, and give what a checkpoint must add for them."""
        await self._until(lambda: bool(self._unsaved))
        # Each batch costs the caller a checkpoint, so quick jobs share one. No job waits for this.
        with suppress(TimeoutError):
            async with asyncio.timeout(_BATCH_SECONDS):
                await self.drain()
        return self._outcomes(self._unsaved)

    def pause(self, paused: bool = True) -> None:
        """While paused, nothing starts. What is running goes on."""
        self._paused = paused
        self._wake()

    def unapproved(self) -> list[Job]:
        writes = sorted(self._queued["write"]) if self._settings.approve_writes else []
        waiting = [*sorted(self._queued["dear"]), *writes]
        return [job for _, job in waiting if not self._decision(job)]

    def decide(self, key: str, decision: Decision) -> None:
        self._decisions[key] = decision
        self._wake()

    def cancel(self) -> list[asyncio.Task[None]]:
        """Stop all work, and return the tasks that are winding down."""
        self._paused = True
        self._executor.prefetch.stop()
        return self._stop(set(self.dag.jobs.values()))

    def abandon(self, reason: str) -> None:
        """After `cancel`: give every job that has not ended a final state."""
        for job in self.dag.jobs.values():
            if job.phase is Phase.RUNNING and job.writes:
                self._mark_ended(job, Outcome("failed", error=MAY_HAVE_RUN))
            elif job.phase is not Phase.ENDED:
                status: NodeStatus = "failed" if job.problem else "skipped"
                self._mark_ended(job, Outcome(status, error=job.problem or reason))

    # Checkpoints

    def save(self) -> SavedWork:
        nodes = [
            SavedNode(node=job.node, round=job.round, iteration=job.iteration, inputs=job.inputs)
            for job in self.dag.planned()
        ]
        return SavedWork(
            round=self.dag.round,
            whole=self._plan_is_whole,
            nodes=nodes,
            outcomes=self._saved | self._outcomes(self.dag.jobs.values()),
            decisions=self._decisions,
        )

    def restore(self, work: SavedWork) -> None:
        """Declare the saved nodes again. Each that had ended takes its saved outcome."""
        self._saved, self._decisions = dict(work.outcomes), dict(work.decisions)
        for round in range(1, min(work.round, _MOST_ROUNDS) + 1):
            self.open_round()
            for saved in work.nodes:
                if saved.round == round:
                    self.add(saved.node, saved.iteration, saved.inputs)
            if round < work.round or work.whole:
                self.close_round()
        self._unsaved = []

    def _outcomes(self, jobs: Iterable[Job]) -> dict[str, SavedOutcome]:
        limit, self._unsaved = self._settings.checkpoint_node_kb * 1000, []
        return {job.key: SavedOutcome.of(job, limit) for job in jobs if job.outcome}

    def _recall(self, job: Job) -> Outcome | None:
        saved = self._saved.get(job.key)
        outcome = saved.restored() if saved else None
        if not outcome or self._changed.isdisjoint(job.inputs.values()):
            return outcome
        return replace(outcome, result=outcome.result.noting(_STALE_WRITE)) if job.writes else None

    # From WAITING to QUEUED

    def _admit(self, job: Job) -> None:
        sources = self.dag.sources(job)
        job.phase = Phase.INVALID if job.problem else Phase.WAITING
        job.waiting = set(job.inputs.values()) - {each.key for each in sources if each.outcome}
        job.released_by = max(sources, key=lambda each: each.ended_ms, default=None)
        self._journal.emit("node_planned", **job.fields())
        self._advance(job)

    def _advance(self, job: Job) -> None:
        # A queue instead of recursion: one failure may skip a chain of a thousand nodes.
        self._to_advance.append(job)
        if len(self._to_advance) > 1:
            return
        while self._to_advance:
            job = self._to_advance[0]
            if self.dag.jobs.get(job.key) is job:  # else it was withdrawn meanwhile
                if job.phase is Phase.WAITING:
                    self._leave_waiting(job)
                elif job.phase is Phase.FANNED_OUT and not job.waiting:
                    self._queue(job, conditions.add_up(job))
            self._to_advance.popleft()

    def _leave_waiting(self, job: Job) -> None:
        skip = None if job.parent else conditions.skip(job, self.dag.sources(job))
        if skip and (not job.waiting or (skip.not_chosen and "prune" in self._settings.passes)):
            self._end(job, skip)
        elif job.waiting:
            return
        elif outcome := self._recall(job):
            self._end(job, outcome)
        elif job.node.for_each:
            self._fan_out(job)
        else:
            try:
                self._prepare(job)
            except (ToolError, ValueError) as error:
                self._end(job, Outcome("failed", error=str(error)))

    def _prepare(self, job: Job) -> None:
        assert job.action
        results = {id: self.dag.jobs[key].result for id, key in job.inputs.items()}
        if job.item is not None:
            results[ITEM] = Result([job.item])
        filled = fill(job.args, self.dag.visible_ids(job), results)
        job.arguments = job.action.prepare(filled)
        enabled = self._settings.passes
        call = passes.merge(job, filled) if "merge" in enabled else None
        first = self._first_callers.setdefault(call, job) if call else job
        if first is not job and first.phase is not Phase.ENDED:
            job.phase = Phase.FOLLOWING
            self._followers[first].append(job)
        elif first is not job and first.status == "completed" and first.result.complete:
            self._queue(job, first.outcome)
        else:
            self._queue(job, passes.prune(job, filled) if "prune" in enabled else None)

    def _fan_out(self, job: Job) -> None:
        assert job.node.for_each
        items = self.dag.jobs[job.inputs[job.node.for_each]].result.rows
        setting = "max_llm_items" if job.traits.calls_model else "max_items"
        limit = getattr(self._settings, setting)
        excess = f"{len(items):,} items, and the limit is {limit:,} (DAGREP_{setting.upper()})"
        if job.writes and len(items) > limit:
            self._end(job, Outcome("failed", error=f"FOR_EACH has {excess}"))
            return
        job.children = [self.dag.add_item(job, *entry) for entry in enumerate(items[:limit])]
        job.notes = (gap("limit", f"ran only the first of {excess}"),) if items[limit:] else ()
        job.phase, job.waiting = Phase.FANNED_OUT, {item.key for item in job.children}
        self._announce(job)
        for item in job.children:
            self._admit(item)
        self._advance(job)

    def _queue(self, job: Job, foregone: Outcome | None) -> None:
        """A job whose outcome is `foregone` calls no tool, but is traced like any other."""
        job.phase, job.foregone, job.queued_ms = Phase.QUEUED, foregone, self._journal.now_ms()
        lane: _Lane = "foregone" if foregone else "write" if job.writes else "light"
        if job.over_budget:
            lane = "dear"
        elif lane == "light" and job.traits.heavy(job.arguments):
            lane = "heavy"
        heapq.heappush(self._queued[lane], (job.position, job))
        self._wake()

    # From QUEUED to RUNNING

    def _wake(self) -> None:
        # On the loop's next turn, so that jobs that become ready together are seen together.
        if not self._dispatch_is_due:
            self._dispatch_is_due = True
            asyncio.get_running_loop().call_soon(self._guarded, self._dispatch)

    def _dispatch(self) -> None:
        self._dispatch_is_due = False
        self._progress.set()
        if self._paused or "write" in self._slots.values():
            return
        self._release_dear()
        while self._queued["foregone"]:
            self._start(self._take("foregone"))
        while lane := self._next_read():
            job = self._take(lane)
            self._slots[job] = lane
            for member in self._with_riders(job):
                self._start(member)
        if self._queued["write"] and self._plan_is_whole and not self._running:
            self._start_write()

    def _release_dear(self) -> None:
        for _, job in [*self._queued["dear"]]:
            if decision := self._decision(job):
                self._unqueue({job})
                refusal = Outcome("failed", error=f"{decision.rejection}; {job.over_budget}")
                job.approved, job.over_budget = decision.shown["tokens"], None
                self._queue(job, refusal if decision.rejection else None)

    def _take(self, lane: _Lane) -> Job:
        return heapq.heappop(self._queued[lane])[1]

    def _next_read(self) -> _Lane | None:
        """The lane of the first read in the plan that there is room for."""
        if len(self._slots) >= self._settings.max_parallel:
            return None
        lanes: list[_Lane] = ["light"]
        if list(self._slots.values()).count("heavy") < self._cores:
            lanes.append("heavy")
        heads = [(self._queued[lane][0], lane) for lane in lanes if self._queued[lane]]
        return min(heads)[1] if heads else None

    def _with_riders(self, job: Job) -> list[Job]:
        """The job, and those that share its pass over the files and so need no slot."""
        if "fuse" not in self._settings.passes:
            return [job]
        group = passes.fuse(job, (other for _, other in self._queued["heavy"]))
        if len(group) > 1:
            self._unqueue(set(group))
        return group

    def _start_write(self) -> None:
        decision = self._decision(self._queued["write"][0][1])
        if self._settings.approve_writes and not decision:
            return
        job = self._take("write")
        if decision and decision.rejection:
            self._wake()
            self._end(job, Outcome("skipped", error=decision.rejection))
            return
        if decision and decision.args is not None and decision.args != job.arguments:
            job.args = job.arguments = decision.args
            edit = f"the user edited the arguments into {value_text(job.args)}"
            job.notes = (info("edited", edit),)
        self._slots[job] = "write"
        self._start(job)

    def _decision(self, job: Job) -> Decision | None:
        """A resume may find that the input has changed since the person saw it."""
        decision = self._decisions.get(job.key)
        return decision if decision and decision.shown == job.to_approve else None

    def _start(self, job: Job) -> None:
        job.phase = Phase.RUNNING
        self._announce(job)
        self._running[job] = asyncio.create_task(self._run(job))

    def _announce(self, job: Job) -> None:
        if job.started_ms is None:
            job.started_ms = self._journal.now_ms()
            job.waited_ms = job.queued_ms and round(job.started_ms - job.queued_ms, 2)
            self._journal.emit("tool_call", **job.fields())

    # From RUNNING to ENDED

    async def _run(self, job: Job) -> None:
        outcome = await self._executor.run(job)
        if not job.foregone:  # the sum of a FOR_EACH has them already
            outcome.result.notes += job.notes
        if self._running.get(job) is asyncio.current_task():  # else it was stopped meanwhile
            del self._running[job]
            self._slots.pop(job, None)
            self._wake()
            if job.over_budget and self.may_ask:
                self._queue(job, None)
            else:
                self._guarded(self._end, job, outcome)

    def _end(self, job: Job, outcome: Outcome) -> None:
        for twin in self._followers.pop(job, []):
            self._queue(twin, outcome)
        if outcome.result.complete and not all(s.result.complete for s in self.dag.sources(job)):
            outcome = replace(outcome, result=replace(outcome.result, complete=False))
        if job.started_ms is not None:
            job.duration_ms = round(self._journal.now_ms() - job.started_ms, 2)
        saved = self._saved.pop(job.key, None)
        if saved and saved.digest != outcome.fingerprint[0]:
            self._changed.add(job.key)
        elif saved:
            job.started_ms, job.duration_ms = saved.started_ms, saved.duration_ms
            job.waited_ms = saved.waited_ms
        if job.writes:
            self._first_callers.clear()  # the same call may now find something else
        self._unsaved.append(job)
        self._mark_ended(job, outcome)
        for dependent in [job.parent] if job.parent else self.dag.dependents(job):
            dependent.waiting.discard(job.key)
            if not job.parent:
                dependent.released_by = job
            if not dependent.waiting or outcome.not_chosen:
                self._advance(dependent)

    def _mark_ended(self, job: Job, outcome: Outcome) -> None:
        job.phase, job.outcome = Phase.ENDED, outcome
        self._journal.emit("tool_result", **job.fields())

    def _stop(self, jobs: set[Job]) -> list[asyncio.Task[None]]:
        """Take the jobs out of the queues and slots. The caller gives them their next phase."""
        self._unqueue(jobs)
        tasks = [self._running.pop(job) for job in jobs & self._running.keys()]
        self._slots = {job: lane for job, lane in self._slots.items() if job not in jobs}
        for task in tasks:
            task.cancel()
        self._wake()
        return tasks

    def _unqueue(self, jobs: set[Job]) -> None:
        for queue in self._queued.values():
            queue[:] = sorted(entry for entry in queue if entry[1] not in jobs)

    # The event loop

    @property
    def _is_busy(self) -> bool:
        return self._dispatch_is_due or bool(self._running)

    async def _until(self, enough: Callable[[], bool]) -> None:
        while self._is_busy and not enough() and not self._crash:
            self._progress.clear()
            await self._progress.wait()
        if self._crash:
            raise self._crash

    def _guarded(self, step: Callable[..., None], *arguments: Any) -> None:
        """Nobody awaits these steps, so an error in one, or in a listener, goes to `_until`."""
        try:
            step(*arguments)
        except Exception as error:
            self._crash = error
            self._progress.set()
