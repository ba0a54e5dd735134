"""Which of the ready jobs starts next.

Reads fill the slots, longest chain first, with no more whole-tree searches than cores. A write
waits for the whole plan and for every read that can run, then runs alone.
"""

import heapq
import os
from collections.abc import Iterator, Mapping

from dagrep.agent.execute.job import Job

_Entry = tuple[int, tuple[int, int], Job]


class Slots:
    def __init__(self, capacity: int) -> None:
        self.writes: list[Job] = []
        self._capacity = capacity
        self._cores = os.cpu_count() or 1
        self._foregone: list[Job] = []
        self._queues: dict[bool, list[_Entry]] = {False: [], True: []}  # by heaviness
        self._heights: Mapping[Job, int] = {}
        self._taken: dict[Job, bool] = {}

    @property
    def crowded(self) -> bool:
        """Whether order matters, because not every queued job can start."""
        light, heavy = map(len, self._queues.values())
        free = self._capacity - len(self._taken)
        return light + heavy > free or heavy > self._cores - sum(self._taken.values())

    def searches(self) -> Iterator[Job]:
        """The queued jobs that each would keep all cores busy."""
        return (job for *_, job in self._queues[True])

    def put(self, job: Job) -> None:
        assert job.action
        if job.foregone:
            self._foregone.append(job)
        elif job.writes:
            self.writes = sorted([*self.writes, job], key=lambda write: write.position)
        else:
            heapq.heappush(self._queues[job.action.heavy(job.arguments)], self._entry(job))

    def rank(self, heights: Mapping[Job, int]) -> None:
        self._heights = heights
        self._rebuild(set())

    def take(self) -> Job | None:
        """The next read that may start. One whose outcome is known needs no slot."""
        if self._foregone:
            return self._foregone.pop(0)
        if len(self._taken) >= self._capacity:
            return None
        kinds = [False, True] if sum(self._taken.values()) < self._cores else [False]
        heads = [(self._queues[heavy][0], heavy) for heavy in kinds if self._queues[heavy]]
        if not heads:
            return None
        _, heavy = min(heads)
        job = heapq.heappop(self._queues[heavy])[-1]
        self._taken[job] = heavy
        return job

    def release(self, job: Job) -> None:
        self._taken.pop(job, None)

    def remove(self, jobs: set[Job]) -> None:
        self._foregone = [job for job in self._foregone if job not in jobs]
        self.writes = [job for job in self.writes if job not in jobs]
        self._rebuild(jobs)

    def _rebuild(self, without: set[Job]) -> None:
        for queue in self._queues.values():
            queue[:] = sorted(self._entry(job) for *_, job in queue if job not in without)

    def _entry(self, job: Job) -> _Entry:
        return -self._heights.get(job.parent or job, 0), job.position, job
