"""The results of a round as the model sees them. Only this view is ever cut."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import zip_longest

from dagrep.agent import prompts
from dagrep.agent.answer.sources import Sources, origins_under, run_text
from dagrep.agent.execute.dag import Dag
from dagrep.agent.execute.job import Job
from dagrep.agent.execute.rendering import cost, fitting, render, row_lines, with_a_start
from dagrep.agent.plan.shape import call_text
from dagrep.agent.tokens import estimate
from dagrep.tools.core.note import BINARY, DEAD_LINK, LINK, SPECIAL, Note
from dagrep.tools.core.result import Row, is_line

# A result that another node has used is sampled, unless there is room for all of it.
_SAMPLE_TOKENS = 150
_LINE_SAMPLE_TOKENS = 600
_RESUME_HINTS = 5
_MOST_NOTES = 6
_MOST_SOURCES = 4
# What was passed over for holding no text matters only if nothing was found.
_ASIDES = {note.code for note in (BINARY, DEAD_LINK, LINK, SPECIAL)}


@dataclass
class Evidence:
    # By the key of each job.
    texts: dict[str, str] = field(default_factory=dict)
    # For each result that mattered and was cut: how many of its rows the model saw.
    shown: dict[str, int] = field(default_factory=dict)


def gather(dag: Dag, round: int, budget: int) -> Evidence:
    """Share `budget` tokens fairly: what a small result does not need goes to the larger ones."""
    jobs = dag.planned(round)
    told = {note for job in dag.planned() if job.round < round for note in _notes(job, set())}
    evidence = Evidence({job.key: _heading(job, dag, told) for job in jobs})
    if sum(map(estimate, evidence.texts.values())) > budget // 2:
        jobs = _abridge(jobs, evidence, budget // 2)
    left = budget - sum(map(estimate, evidence.texts.values()))
    whole = {job: cost(job.result.rows, left) + 20 for job in jobs if job.result.rows}
    wants = {job: whole[job] if dag.is_final(job) else _sample(job) for job in whole}
    spare = left - sum(map(min, wants.values(), whole.values()))
    for job in sorted(whole, key=whole.__getitem__):
        if 0 < (more := whole[job] - wants[job]) <= spare:
            wants[job], spare = whole[job], spare - more
    for place, job in enumerate(sorted(wants, key=lambda job: min(wants[job], whole[job]))):
        final = dag.is_final(job)
        share = left // (len(wants) - place)
        body, shown = _body(job, share if final else min(share, wants[job]))
        evidence.texts[job.key] += "\n" + body
        left -= estimate(body)
        if final and shown < len(job.result.rows):
            evidence.shown[job.key] = shown
    return evidence


def _sample(job: Job) -> int:
    """Lines say more than the paths that a later node may have taken from them."""
    return _LINE_SAMPLE_TOKENS if is_line(job.result.rows[0]) else _SAMPLE_TOKENS


def _heading(job: Job, dag: Dag, told: set[Note]) -> str:
    """Adds the notes that it shows to `told`."""
    node = job.record()
    start = f"{node.id} = {call_text(node, 300)}"
    if node.status != "completed":
        return f"{start} {node.status}: {node.error}"
    rows = "1 row" if node.total == 1 else f"{node.total} rows"
    total = rows if node.complete else f"at least {rows} (incomplete)"
    notes = _notes(job, told)
    told.update(notes)
    lines = (f"{'doubt' if note.is_doubt else 'note'}: {note.text[:400]}" for note in notes)
    return "\n".join([f"{start} -> {total}{_read_from(job, dag)}", *lines])


def _notes(job: Job, told: set[Note]) -> list[Note]:
    """Every doubt, and then the information that is news and may matter."""
    result = job.result
    bearing = [
        note
        for note in result.notes
        if note.is_doubt or not (note in told or (result.rows and note.code in _ASIDES))
    ]
    return sorted(bearing, key=lambda note: not note.is_doubt)[:_MOST_NOTES]


def _read_from(job: Job, dag: Dag) -> str:
    """Where rows that do not say so came from, so that the model can cite them."""
    if not job.result.rows or "path" in job.result.columns or not dag.is_final(job):
        return ""
    places = [
        f"{source.path}:{', '.join(map(run_text, runs))}"
        for source, runs in Sources(origins_under([job], dag)).first(_MOST_SOURCES)
        if runs
    ]
    return f", from {'; '.join(places)}".replace("\n", "\\n") if places else ""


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


def _body(job: Job, budget: int) -> tuple[str, int]:
    """The rows that fit, with what was left out and how to get it."""
    rows, excerpt = job.result.rows, job.traits.excerpt
    if cost(rows, budget) < budget - 15:
        return prompts.as_data(render(rows)), len(rows)
    room = budget - 70
    chosen = _spread(rows, room, excerpt) if excerpt else fitting(rows, room)
    text = render(chosen) if excerpt and chosen else with_a_start(rows, chosen, room)
    how = _resume(rows, chosen) if excerpt else f"filter or count #{job.id}"
    rest = f"[{len(chosen)} of {len(rows)} rows shown; for the rest: {how}]"
    return f"{prompts.as_data(text)}\n{rest}" if text else rest, len(chosen)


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
