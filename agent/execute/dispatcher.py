"""Starts ready jobs as slots come free, and tells when nothing more can start."""

import asyncio
from collections.abc import Callable
from typing import Any

from dagrep.agent.execute import passes
from dagrep.agent.execute.dag import Dag
from dagrep.agent.execute.executor import Executor
from dagrep.agent.execute.job import Job, Outcome
from dagrep.agent.execute.shortcuts import Search
from dagrep.agent.execute.slots import Slots
from dagrep.agent.journal import Journal
from dagrep.agent.settings import Settings
from dagrep.tools.core.result import value_text


class Dispatcher:
    def __init__(
        self,
        dag: Dag,
        executor: Executor,
        journal: Journal,
        settings: Settings,
        finished: Callable[[Job, Outcome], None],
    ) -> None:
        self.slots = Slots(settings.max_parallel)
        self.plan_is_whole = False
        self.paused = False
        # By the key of each write: the arguments that a person was `shown`, and either the `args`
        # that they approved or their `rejection`.
        self.decisions: dict[str, dict[str, Any]] = {}
        # Set whenever a job has ended, or there is nothing more to start.
        self._progress = asyncio.Event()
        self._dag, self._executor, self._journal = dag, executor, journal
        self._settings, self._finished = settings, finished
        self._running: dict[Job, asyncio.Task[None]] = {}
        self._due = False
        self._ranked_for = 0
        self._crash: Exception | None = None

    @property
    def busy(self) -> bool:
        return self._due or bool(self._running)

    async def until(self, enough: Callable[[], bool]) -> None:
        """Wait for a condition that the end of a job may bring, or until nothing runs."""
        while self.busy and not enough() and not self._crash:
            self._progress.clear()
            await self._progress.wait()
        if self._crash:
            raise self._crash

    def put(self, job: Job) -> None:
        self.slots.put(job)
        self.wake()

    def wake(self) -> None:
        # On the loop's next turn, so that jobs that become ready together are seen together.
        if not self._due:
            self._due = True
            asyncio.get_running_loop().call_soon(self._guarded, self._dispatch)

    def stop(self, jobs: set[Job]) -> list[asyncio.Task[None]]:
        self.slots.remove(jobs)
        tasks = [self._running.pop(job) for job in jobs & self._running.keys()]
        for job in jobs:
            self.slots.release(job)
        for task in tasks:
            task.cancel()
        self.wake()
        return tasks

    def unapproved(self) -> list[Job]:
        if not self._settings.approve_writes:
            return []
        return [job for job in self.slots.writes if not self._decision(job)]

    def _decision(self, job: Job) -> dict[str, Any]:
        """It holds only for what was shown, and a resume may find that the input has changed."""
        decision = self.decisions.get(job.key, {})
        return decision if decision.get("shown") == job.arguments else {}

    def _dispatch(self) -> None:
        self._due = False
        self._progress.set()
        if self.paused or any(job.writes and not job.foregone for job in self._running):
            return
        stale = self._ranked_for != self._dag.declared
        if "prioritize" in self._settings.passes and stale and self.slots.crowded:
            self._ranked_for = self._dag.declared
            self.slots.rank(passes.prioritize(self._dag))
        while job := self.slots.take():
            for member in [job] if job.foregone else self._with_riders(job):
                self._start(member)
        if self.slots.writes and self.plan_is_whole and not self._running:
            self._start_write()

    def _with_riders(self, job: Job) -> list[Job]:
        """The job, and any greps that share its pass and so need no slot of their own."""
        enabled = self._settings.passes
        riders = passes.fuse(job, self.slots.searches()) if "fuse" in enabled else []
        group = [job, *riders]
        if "push_down" in enabled and self.plan_is_whole:
            for member in group:
                member.abridged = passes.push_down(member, self._dag)
        if riders or job.abridged:
            self.slots.remove(set(riders))
            search = Search(group)
            for member in group:
                member.search = search
        return group

    def _start_write(self) -> None:
        decision = self._decision(self.slots.writes[0])
        if self._settings.approve_writes and not decision:
            return
        job = self.slots.writes.pop(0)
        if "rejection" in decision:
            self.wake()
            self._finished(job, Outcome("skipped", error=decision["rejection"]))
            return
        if decision and decision["args"] != job.arguments:
            job.args = job.arguments = decision["args"]
            job.notes = (f"the user edited the arguments into {value_text(job.args)}",)
        self._start(job)

    def _start(self, job: Job) -> None:
        self.announce(job)
        self._running[job] = asyncio.create_task(self._run(job))

    def announce(self, job: Job) -> None:
        if job.started_ms is None:
            job.started_ms = self._journal.now_ms()
            self._journal.emit("tool_call", **job.fields())

    async def _run(self, job: Job) -> None:
        outcome = await self._executor.run(job)
        outcome.result.notes += job.notes
        if self._running.get(job) is asyncio.current_task():  # else it was stopped meanwhile
            del self._running[job]
            self.slots.release(job)
            self.wake()
            self._guarded(self._finished, job, outcome)

    def _guarded(self, step: Callable[..., None], *arguments: Any) -> None:
        """Nobody awaits these steps, so an error in one, or in a listener, goes to `until`."""
        try:
            step(*arguments)
        except Exception as error:
            self._crash = error
            self._progress.set()
