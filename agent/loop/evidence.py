"""The results of a round as the model sees them. Only this view is ever cut."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import zip_longest

from dagrep.agent import prompts
from dagrep.agent.execute.dag import Dag
from dagrep.agent.execute.job import Job
from dagrep.agent.execute.rendering import cost, fitting, render, row_lines, with_a_start
from dagrep.agent.plan.shape import call_text
from dagrep.agent.tokens import estimate
from dagrep.tools.core.result import Row, is_line

# A result that another node has used is only sampled: what came of it matters more.
_SAMPLE_TOKENS = 150
_LINE_SAMPLE_TOKENS = 600
_RESUME_HINTS = 5


@dataclass
class Evidence:
    # By the key of each job.
    texts: dict[str, str] = field(default_factory=dict)
    # For each result that mattered and was cut: how many of its rows the model saw.
    shown: dict[str, int] = field(default_factory=dict)


def is_final(job: Job, dag: Dag) -> bool:
    """Whether the result is an end of the plan, rather than a step on the way."""
    return not any(
        other.round == job.round and other.result.rows and job.id in other.reads
        for other in dag.dependents(job)
    )


def gather(dag: Dag, round: int, budget: int) -> Evidence:
    """Share `budget` tokens fairly: what a small result does not need goes to the larger ones."""
    jobs = dag.planned(round)
    evidence = Evidence({job.key: _heading(job) for job in jobs})
    if sum(map(estimate, evidence.texts.values())) > budget // 2:
        jobs = _abridge(jobs, evidence, budget // 2)
    left = budget - sum(map(estimate, evidence.texts.values()))
    seen: set[Hashable] = set()
    with_rows = [job for job in jobs if job.result.rows]
    wants = {
        job: cost(job.result.rows, left) if is_final(job, dag) else _sample(job)
        for job in with_rows
    }
    for place, job in enumerate(sorted(with_rows, key=wants.__getitem__)):
        final = is_final(job, dag)
        share = left // (len(with_rows) - place)
        body, shown = _body(job, share if final else min(share, _sample(job)), seen, final)
        evidence.texts[job.key] += "\n" + body
        left -= estimate(body)
        if final and shown < len(job.result.rows):
            evidence.shown[job.key] = shown
    return evidence


def _sample(job: Job) -> int:
    """Lines say more than the paths that a later node may have taken from them."""
    return _LINE_SAMPLE_TOKENS if is_line(job.result.rows[0]) else _SAMPLE_TOKENS


def _heading(job: Job) -> str:
    node = job.record()
    start = f"{node.id} = {call_text(node, 300)}"
    if node.status != "completed":
        return f"{start} {node.status}: {node.error}"
    rows = "1 row" if node.total == 1 else f"{node.total} rows"
    total = rows if node.complete else f"at least {rows} (incomplete)"
    return "\n".join([f"{start} -> {total}", *(f"note: {note[:400]}" for note in node.notes[:6])])


def _abridge(jobs: list[Job], evidence: Evidence, budget: int) -> list[Job]:
    """Keep the last nodes of a plan so large that even its headings do not fit."""
    kept = len(jobs)
    while kept and (budget := budget - estimate(evidence.texts[jobs[kept - 1].key])) > 0:
        kept -= 1
    first = min(kept, len(jobs) - 1)
    for job in jobs[:first]:
        evidence.texts[job.key] = ""
        evidence.shown[job.key] = 0
    if first:
        evidence.texts[jobs[0].key] = f"[no room for {first} nodes up to {jobs[first - 1].id}]"
    return jobs[first:]


def _body(job: Job, budget: int, seen: set[Hashable], final: bool) -> tuple[str, int]:
    """The rows that fit, with what was left out and how to get it."""
    rows, excerpt = job.result.rows, job.traits.excerpt

    def identity(row: Row) -> Hashable:
        return bool(excerpt), *row.items()

    fresh = rows
    if seen and is_line(rows[0]) and len(rows) <= budget:
        fresh = [row for row in rows if identity(row) not in seen]
    room = budget - 15 if cost(fresh, budget) < budget - 15 else budget - 70
    chosen = _spread(fresh, room, excerpt) if excerpt else fitting(fresh, room)
    if final:
        seen.update(identity(row) for row in chosen if is_line(row))
    text = render(chosen) if excerpt and chosen else with_a_start(fresh, chosen, room)
    lines = [prompts.as_data(text)] if text else []
    repeats = len(rows) - len(fresh)
    if repeats:
        lines.append(f"[{repeats} of these rows stand under another node]")
    if len(chosen) < len(fresh):
        how = _resume(fresh, chosen) if excerpt else f"filter or count #{job.id}"
        lines.append(f"[{len(chosen) + repeats} of {len(rows)} rows shown; for the rest: {how}]")
    return "\n".join(lines), len(chosen) + repeats


def _spread(rows: list[Row], budget: int, end: str) -> list[Row]:
    """Some of every file, rather than all of the first."""
    by_path: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_path[row["path"]].append(row)
    files = [lines[::-1] if end == "end" else lines for lines in by_path.values()]
    files = files[: max(1, budget // 100)]
    budget -= sum(estimate(lines[0]["path"]) for lines in files)
    budget -= sum(estimate(lines[0]["path"]) + 8 for lines in files[1:_RESUME_HINTS])
    turns = (row for turn in zip_longest(*files) for row in turn if row)
    chosen = set()
    for row in turns:
        if (budget := budget - estimate(row_lines(row))) < 0:
            break
        chosen.add(id(row))
    return [row for row in rows if id(row) in chosen]


def _resume(rows: list[Row], chosen: list[Row]) -> str:
    shown = set(map(id, chosen))
    gaps: dict[str, int] = {}
    for row in rows:
        if id(row) not in shown:
            gaps.setdefault(row["path"], row["line"])
    hints = [f"{path} start={line}" for path, line in gaps.items()]
    more = f", and {len(hints) - _RESUME_HINTS} more files" if len(hints) > _RESUME_HINTS else ""
    return "cat " + ", ".join(hints[:_RESUME_HINTS]) + more
