"""Compiler passes. Each is a pure function that saves work without changing a result.

The plan is still streaming while it runs, so a pass looks at the jobs that are ready or queued
instead of rewriting a whole plan. None of them makes a job wait.
"""

from collections.abc import Hashable, Iterable, Mapping
from itertools import islice
from typing import Any

from dagrep.agent.execute.dag import Dag
from dagrep.agent.execute.job import Job, Outcome
from dagrep.tools.core.arguments import Role
from dagrep.tools.core.references import Data, Spliced
from dagrep.tools.core.result import Result
from dagrep.tools.grep.fusion import fusion_key
from dagrep.tools.grep.grep import GrepArguments

# Fused greps share one time limit, and more patterns than this save little more.
_MOST_RIDERS = 15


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


def fuse(job: Job, queued: Iterable[Job]) -> list[Job]:
    """The queued greps that can share this one's pass over its scope."""
    scope = _scope(job)
    riders = (other for other in queued if _scope(other) == scope)
    return list(islice(riders, _MOST_RIDERS)) if scope else []


def push_down(job: Job, dag: Dag) -> bool:
    """Whether ripgrep need only count this grep's lines. Ask once the plan is whole."""
    if job.parent or not _scope(job) or job.arguments.mode != "lines" or job.arguments.groups():
        return False
    readers = [other for other in dag.dependents(job) if job.id in other.reads]
    return bool(readers) and not any(needs_lines(reader, job, dag) for reader in readers)


def needs_lines(reader: Job, source: Job, dag: Dag) -> bool:
    """Whether `reader` takes more from `source` than its paths and its number of rows."""
    if reader.node.for_each == source.id:
        return True
    by = reader.args.get("by")
    tallies = reader.tool == "count" and "sum" not in reader.args and by in (None, "path", ["path"])
    for name, value in reader.args.items():
        role = reader.action and reader.action.role(name)
        harmless = role is Role.PATHS or (role is Role.ROWS and tallies)
        for reference in dag.references(reader, value):
            column = reference.column or ("path" if harmless else None)
            if reference.id == source.id and column not in ("path", "rows"):
                return True
    return False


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


def _scope(job: Job) -> Hashable | None:
    """What a grep of a whole tree searches."""
    return fusion_key(job.arguments) if isinstance(job.arguments, GrepArguments) else None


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
