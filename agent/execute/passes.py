"""Compiler passes. Each saves work without changing a result.

The plan is still streaming while it runs, so a pass looks at the jobs that are ready or queued
instead of rewriting a whole plan. None of them makes a job wait.
"""

from collections.abc import Hashable, Iterable, Mapping
from itertools import islice
from typing import Any

from dagrep.agent.execute.actions import SharedPass
from dagrep.agent.execute.job import Job, Outcome
from dagrep.tools.core.arguments import Role
from dagrep.tools.core.references import Data, Spliced
from dagrep.tools.core.result import Result

# Fused calls share one time limit, and more patterns than this save little more.
_MOST_RIDERS = 15


def merge(job: Job, filled: Mapping[str, Any]) -> Hashable | None:
    """A key that is the same for jobs that would make the very same call."""
    assert job.action
    return (job.action.name, _frozen(filled)) if job.traits.idempotent else None


def prune(job: Job, filled: Mapping[str, Any]) -> Outcome | None:
    """A tool that is given no paths to read returns no rows."""
    assert job.action
    for name, value in filled.items():
        if job.action.role(name) is Role.PATHS and isinstance(value, Data):
            return (
                None if value.result.rows else Outcome("completed", Result([], job.columns or ()))
            )
    return None


def fuse(job: Job, queued: Iterable[Job]) -> list[Job]:
    """The job, and the queued ones that will now share its pass over the files."""
    fusion = job.traits.fusion
    if not fusion or (key := fusion.key(job.arguments)) is None:
        return [job]
    alike = (j for j in queued if j.action is job.action and fusion.key(j.arguments) == key)
    group = [job, *islice(alike, _MOST_RIDERS)]
    if len(group) > 1:
        shared = SharedPass(fusion, {member.key: member.arguments for member in group})
        for member in group:
            member.shared = shared
    return group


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
