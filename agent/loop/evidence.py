"""The results of a round as the model sees them. Only this view is ever cut."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import groupby, zip_longest

from dagrep.agent import prompts
from dagrep.agent.execute.dag import Dag
from dagrep.agent.execute.job import Job
from dagrep.agent.plan.shape import call_text
from dagrep.agent.tokens import estimate
from dagrep.tools.core.result import Row, value_text

# A result that another node has used is only sampled: what came of it matters more.
_SAMPLE_TOKENS = 150
_LINE_SAMPLE_TOKENS = 600
# Less than this of a long row is not worth showing.
_LEAST_OF_A_ROW = 100
_READERS = ("cat", "head", "tail")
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
        job: _cost(job.result.rows, left) if is_final(job, dag) else _sample(job)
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


def rows_text(rows: Sequence[Row], budget: int) -> tuple[str, int]:
    """As many of the first rows as fit in `budget` tokens, and how many that is."""
    chosen = _fitting(rows, budget)
    return _with_a_start(rows, chosen, budget), len(chosen)


def _sample(job: Job) -> int:
    """Lines say more than the paths that a later node may have taken from them."""
    return _LINE_SAMPLE_TOKENS if _is_line(job.result.rows[0]) else _SAMPLE_TOKENS


def _with_a_start(rows: Sequence[Row], chosen: list[Row], budget: int) -> str:
    """The chosen rows, and if the next is a long one, such as a whole class, its start."""
    text = _render(chosen)
    room = budget - _cost(chosen, budget)
    if len(chosen) == len(rows) or room < _LEAST_OF_A_ROW:
        return text
    long = _render([rows[len(chosen)]])
    return f"{text}\n{long[: len(long) * (room - 5) // estimate(long)]}… [cut]".lstrip()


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
    rows, tool = job.result.rows, job.tool

    def identity(row: Row) -> Hashable:
        return tool in _READERS, *row.items()

    fresh = rows
    if seen and _is_line(rows[0]) and len(rows) <= budget:
        fresh = [row for row in rows if identity(row) not in seen]
    room = budget - 15 if _cost(fresh, budget) < budget - 15 else budget - 70
    chosen = _spread(fresh, room, tool) if tool in _READERS else _fitting(fresh, room)
    if final:
        seen.update(identity(row) for row in chosen if _is_line(row))
    text = _render(chosen) if tool in _READERS and chosen else _with_a_start(fresh, chosen, room)
    lines = [prompts.as_data(text)] if text else []
    repeats = len(rows) - len(fresh)
    if repeats:
        lines.append(f"[{repeats} of these rows stand under another node]")
    if len(chosen) < len(fresh):
        how = _resume(fresh, chosen) if tool in _READERS else f"filter or count #{job.id}"
        lines.append(f"[{len(chosen) + repeats} of {len(rows)} rows shown; for the rest: {how}]")
    return "\n".join(lines), len(chosen) + repeats


def _spread(rows: list[Row], budget: int, tool: str) -> list[Row]:
    """Some of every file, rather than all of the first."""
    by_path: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_path[row["path"]].append(row)
    files = [lines[::-1] if tool == "tail" else lines for lines in by_path.values()]
    files = files[: max(1, budget // 100)]
    budget -= sum(estimate(lines[0]["path"]) for lines in files)
    budget -= sum(estimate(lines[0]["path"]) + 8 for lines in files[1:_RESUME_HINTS])
    turns = (row for turn in zip_longest(*files) for row in turn if row)
    chosen = set()
    for row in turns:
        if (budget := budget - estimate(_line(row))) < 0:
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


def _fitting(rows: Sequence[Row], budget: int) -> list[Row]:
    chosen: list[Row] = []
    for row in rows:
        budget -= _row_cost(row, chosen[-1] if chosen else None)
        if budget < 0:
            break
        chosen.append(row)
    return chosen


def _cost(rows: Sequence[Row], ceiling: int) -> int:
    total = 0
    for index, row in enumerate(rows):
        total += _row_cost(row, rows[index - 1] if index else None)
        if total > ceiling:
            break
    return total


def _row_cost(row: Row, before: Row | None) -> int:
    title = _title(row)
    return estimate(_line(row)) + (0 if before and _title(before) == title else estimate(title))


def _render(rows: Sequence[Row]) -> str:
    lines: list[str] = []
    for title, group in groupby(rows, _title):
        lines += [title] if title else []
        lines += map(_line, group)
    return "\n".join(lines)


def _is_line(row: Row) -> bool:
    return "path" in row and "line" in row and "text" in row


def _title(row: Row) -> str:
    """What a run of rows has in common: their file, or else their column names."""
    if not _is_line(row):
        return " | ".join(row)
    skipped = ("path", "line", "text", "snippet", "start_line", "end_line")
    rest = [
        f"{name}: {_cell(v)}"
        for name, v in row.items()
        if name not in skipped and v not in (None, "")
    ]
    return f"{_cell(row['path'])}" + (f" ({', '.join(rest)})" if rest else "")


def _line(row: Row) -> str:
    if not _is_line(row):
        return " | ".join(map(_cell, row.values()))
    text, first = value_text(row["text"]), row["line"]
    if row.get("snippet") and "start_line" in row:
        text, first = row["snippet"], row["start_line"]
    if not isinstance(first, int):
        return f"{first}: {_cell(text)}"
    return "\n".join(f"{n}: {_cell(line)}" for n, line in enumerate(text.split("\n"), first))


def _cell(value: object) -> str:
    return value_text(value).replace("\n", "\\n")
