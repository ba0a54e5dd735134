"""What an answer rests on: the origins under its results, joined into one source for each file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from dagrep.agent.execute.dag import Dag
from dagrep.agent.execute.job import Job
from dagrep.agent.plan.references import references_in
from dagrep.agent.record import Source
from dagrep.tools.core.arguments import Role
from dagrep.tools.core.humanize import counted
from dagrep.tools.core.origin import Origin, origin_of
from dagrep.tools.core.result import is_line

_MOST_RUNS, _MOST_SHEETS = 3, 3
# What `sheet_rows` gives, as it stands after a citation: whole, and while it is being written.
SHEET_ROWS = re.compile(
    r" \(`?sheet (?:[^()]|\([^()]*\))*, rows? [\d, -]+(?:; and \d+ other sheets?)?`?\)"
)
ROWS_SO_FAR = re.compile(r" \(`?sheet(?:[^()]|\([^()]*+\)?)*+")


def origins_in(job: Job) -> Iterator[Origin]:
    """Of all that the job itself read."""
    yield from filter(None, map(origin_of, job.result.rows))
    yield from _basis(job)


def origins_under(jobs: Iterable[Job], dag: Dag) -> list[Origin]:
    """Rows that know their origins speak for themselves. Others rest on all that they took in."""
    found: list[Origin] = []
    # With each job, whether its rows count, or only what they were chosen by.
    waiting = [(job, True) for job in jobs]
    seen = set(waiting)
    for job, with_rows in waiting:
        own = [*map(origin_of, job.result.rows)]
        found += [*filter(None, own if with_rows else ()), *_basis(job)]
        taken_whole = _values_read(job) if own and all(own) else job.reads
        for id, key in job.inputs.items():
            if id in job.reads and key in dag.jobs:
                step = (dag.jobs[key], id in taken_whole and id not in job.result.narrowed)
                waiting += [] if step in seen else [step]
                seen.add(step)
    return found


def last_results(dag: Dag) -> list[Job]:
    """The ends of the last plan that found anything."""
    found = [job for job in dag.planned() if job.result.rows and dag.is_final(job)]
    return [job for job in found if job.round == found[-1].round]


def is_worked_out(job: Job) -> bool:
    """As opposed to lines or names of files, which count only if an answer points at them."""
    origin = origin_of(row := job.result.rows[0])
    return origin is None or (origin.first_line > 0 and not is_line(row))


def _basis(job: Job) -> list[Origin]:
    return [origin for each in job.children or [job] for origin in each.result.basis]


def _values_read(job: Job) -> set[str]:
    """The inputs that it used as values, as opposed to rows to pass on or paths to open."""
    values = [
        v for name, v in job.args.items() if job.action and job.action.role(name) is Role.DATA
    ]
    return {reference.id for reference in references_in(values, job.inputs)}


class Sources:
    """Origins by their file and table, in the order in which they came."""

    def __init__(self, origins: Iterable[Origin]) -> None:
        # No sets: rows come nearly sorted, which makes sorting a million of them quick.
        self._origins: dict[tuple[str, str | None], dict[Origin, None]] = defaultdict(dict)
        for origin in origins:
            self._origins[origin.source, origin.table][origin] = None

    def __len__(self) -> int:
        return len(self._origins)

    def first(self, most: int) -> Iterator[tuple[Source, list[tuple[int, int]]]]:
        """Each source with its runs of lines. Many runs are given as one that spans them."""
        for (path, table), origins in islice(self._origins.items(), most):
            lined = [origin for origin in origins if origin.first_line]
            if not lined:
                yield Source(path=path, table=table, rows=sum(o.rows for o in origins)), []
                continue
            runs = _runs(origin[1:3] for origin in lined)
            first, last = runs[0][0], runs[-1][1]
            # Two nodes may have used the same rows.
            counts = [origin.rows for origin in lined]
            rows = max(*counts, min(sum(counts), sum(end - start + 1 for start, end in runs)))
            source = Source(path=path, table=table, first_line=first, last_line=last, rows=rows)
            source.sheet_rows = sheet_rows(lined)
            yield source, _few(runs)


def sheet_rows(origins: Sequence[Origin]) -> str | None:
    """Their lines as a spreadsheet program numbers them, if they are all a workbook's."""
    if not (origins and all(origin.anchors for origin in origins)):
        return None
    by_sheet = defaultdict(list)
    for origin in origins:
        for sheet, first, last in origin.in_sheets():
            by_sheet[sheet].append((first, last))
    places = []
    for sheet, spans in islice(by_sheet.items(), _MOST_SHEETS):
        runs = _few(_runs(spans))
        noun = "row" if runs[0][0] == runs[-1][1] else "rows"
        places.append(f"sheet {sheet}, {noun} {', '.join(map(run_text, runs))}")
    if more := len(by_sheet) - len(places):
        places.append(f"and {counted(more, 'other sheet')}")
    return "; ".join(places) or None


def run_text(run: tuple[int, int]) -> str:
    return "-".join(map(str, dict.fromkeys(run)))


def _few(runs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    return runs if len(runs) <= _MOST_RUNS else [(runs[0][0], runs[-1][1])]


def _runs(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for first, last in sorted(spans):
        if runs and first <= runs[-1][1] + 1:
            runs[-1] = (runs[-1][0], max(last, runs[-1][1]))
        else:
            runs.append((first, last))
    return runs
