"""Whether a job runs at all, and how the items of a FOR_EACH add up."""

from collections.abc import Iterable

from dagrep.agent.execute.job import Job, Outcome
from dagrep.tools.core.note import gap
from dagrep.tools.core.origin import extended
from dagrep.tools.core.result import Result

_NOTES_OF_ITEMS = 5


def skip(job: Job, sources: Iterable[Job]) -> Outcome | None:
    """Why the job does not run, if so. A branch not chosen stays so, whatever else failed."""
    skips = [found for source in sources if (found := _blocks(source, job))]
    return max(skips, key=lambda outcome: outcome.not_chosen, default=None)


def _blocks(source: Job, job: Job) -> Outcome | None:
    outcome = source.outcome
    if outcome is None:
        return None
    if outcome.status != "completed":
        if outcome.not_chosen and job.traits.joins_branches:
            return None
        ended = "failed" if outcome.status == "failed" else "was skipped"
        return _skip(f"it needs {source.id}, which {ended}", outcome.not_chosen)
    result = outcome.result
    conditions = {"WHEN": job.node.when, "UNLESS": job.node.unless}
    for keyword, id in conditions.items():
        if id is None or job.inputs[id] != source.key:
            continue
        if not result.rows and not result.complete:
            return _skip(f"{keyword} #{id} cannot be decided: {id} is empty but incomplete")
        if bool(result.rows) != (keyword == "WHEN"):
            has = "has rows" if result.rows else "has no rows"
            return _skip(f"{keyword} #{id}: it {has}", not_chosen=True)
    if job.writes and not result.complete:
        return _skip(f"a write never runs on incomplete input, and {source.id} is incomplete")
    return None


def add_up(job: Job) -> Outcome:
    """All the items' rows in order, each with the columns of its item that it lacks."""
    children = job.children or []
    failed = [child for child in children if child.status != "completed"]
    first = f"{failed[0].id}: {failed[0].error}" if failed else ""
    if children and len(failed) == len(children):
        return Outcome("failed", error=f"all {len(children)} items failed; {first}")
    rows = [extended(row, child.item or {}) for child in children for row in child.result.rows]
    own = [*dict.fromkeys(note for child in children for note in child.result.notes)]
    notes = [*job.notes, *sorted(own, key=lambda note: not note.is_doubt)[:_NOTES_OF_ITEMS]]
    if failed:
        notes.append(gap("items_failed", f"{len(failed)} of {len(children)} items failed; {first}"))
    complete = all(child.result.complete for child in children)
    cached = bool(children) and all(child.result.cached for child in children)
    return Outcome("completed", Result(rows, complete=complete, cached=cached).noting(*notes))


def _skip(reason: str, not_chosen: bool = False) -> Outcome:
    return Outcome("skipped", error=reason, not_chosen=not_chosen)
