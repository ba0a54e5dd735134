"""The two faster ways to run a grep that the passes `fuse` and `push_down` choose."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from dagrep.agent.answer.markdown import MAX_ROWS
from dagrep.agent.execute.actions import Context, in_time
from dagrep.agent.execute.job import Job
from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.result import Result
from dagrep.tools.grep.fusion import grep_fused
from dagrep.tools.grep.grep import GrepArguments, grep
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import Target


class Search:
    """One pass over a scope for one or more grep jobs. It stops when the last of them leaves."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = list(jobs)
        self._waiting = set(jobs)
        self._counted: set[Job] = set()
        self._pass: asyncio.Task[Sequence[Result | ToolError]] | None = None

    async def result(self, job: Job, context: Context) -> Result:
        self._pass = self._pass or asyncio.create_task(in_time(self._run, context))
        try:
            found = (await asyncio.shield(self._pass))[self._jobs.index(job)]
        finally:
            self._waiting.discard(job)
            if not self._waiting:
                self._pass.cancel()
        if isinstance(found, ToolError):
            raise found
        if job in self._counted:
            # As many whole rows as a model or a reader could ever be shown.
            whole = max(context.settings.evidence_tokens, MAX_ROWS)
            counts = found
            [found] = await in_time(lambda c: [_lines(job.arguments, counts, whole, c)], context)
        return found

    def _run(self, call: Call) -> Sequence[Result | ToolError]:
        greps = []
        for job in self._jobs:
            arguments: GrepArguments = job.arguments
            with Scope(Collector(call), arguments.path) as scope:
                # To take the lines from the cache is quicker still than to count them.
                if job.abridged and not arguments.search().is_known(scope):
                    self._counted.add(job)
                    arguments = arguments.model_copy(update={"mode": "count"})
            greps.append(arguments)
        return grep_fused(greps, call) if len(greps) > 1 else [grep(greps[0], call)]


def _lines(arguments: GrepArguments, counts: Result, whole: int, call: Call) -> Result:
    """A row for each line that was counted. After the first `whole`, a row has only its path."""
    totals = list(accumulate(counts.column("count"), initial=0))
    if totals[-1] > call.limits.max_rows:
        return grep(arguments, call)  # which stops at the limit, and says so
    files = sum(total < whole for total in totals[:-1])
    first = tuple(Target(row["path"]) for row in counts.rows[:files])
    lines = grep(arguments.model_copy(update={"path": first, "glob": None}), call)
    blank = dict.fromkeys(lines.columns)
    for row in counts.rows[files:]:
        lines.rows += [blank | {"path": row["path"]}] * row["count"]
    notes = list(dict.fromkeys(counts.notes + lines.notes)) if first else counts.notes
    complete = counts.complete and lines.complete
    return replace(counts, rows=lines.rows, columns=lines.columns, notes=notes, complete=complete)
