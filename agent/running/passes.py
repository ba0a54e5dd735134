"""Compiler passes. Each is a pure function that saves work without changing a result.

The plan is still streaming while it runs, so a pass looks at the jobs that are ready or queued
instead of rewriting a whole plan. None of them makes a job wait.
"""

from collections.abc import Hashable, Mapping
from typing import Any

from dagrep.agent.running.dag import Dag
from dagrep.agent.running.job import Job, Outcome
from dagrep.tools.arguments import Role
from dagrep.tools.data import Data, Spliced
from dagrep.tools.rows import Result


def merge(job: Job, filled: Mapping[str, Any]) -> Hashable | None:
    """A key that is the same for jobs that would make the very same call."""
    assert job.action
    return (job.action.name, _frozen(filled)) if job.action.idempotent else None


def prune(job: Job, filled: Mapping[str, Any]) -> Outcome | None:
    """A tool that is given no paths to read returns no rows."""
    assert job.action
    for name, value in filled.items():
        if job.action.role(name) is Role.PATHS and isinstance(value, Data):
            return (
                None if value.result.rows else Outcome("completed", Result([], job.columns or ()))
            )
    return None


def prioritize(dag: Dag) -> dict[Job, int]:
    """The length of the longest chain of unfinished jobs that waits for each job."""
    height: dict[Job, int] = {}
    stack = [job for job in dag.planned() if not job.outcome]
    while stack:
        job = stack[-1]
        dependents = dag.dependents(job)
        if job not in height:
            height[job] = 0  # also marks it as seen, so that a cycle ends
            stack += [dependent for dependent in dependents if dependent not in height]
        else:
            height[job] = max((height[dependent] + 1 for dependent in dependents), default=0)
            stack.pop()
    return height


def _frozen(value: Any) -> Hashable:
    if isinstance(value, Mapping):
        return frozenset((key, _frozen(item)) for key, item in value.items())
    if isinstance(value, list):
        return ("list", *map(_frozen, value))
    if isinstance(value, Spliced):
        return ("spliced", *map(_frozen, value.parts))
    if isinstance(value, Data):
        # Merged jobs share their rows, which the dag keeps alive, so identity tells equality.
        rows = value.result.rows
        return ("data", value.column, id(rows) if len(rows) > 1 else _frozen(rows))
    return (type(value).__name__, value)
