"""What an answer must own up to, whatever the model wrote."""

from collections.abc import Mapping, Sequence

from dagrep.agent.answer import markdown
from dagrep.agent.execute.dag import Dag

_MOST = 3


def caveat(
    dag: Dag, shown: Mapping[str, int], tables: Mapping[str, int], gaps: Sequence[str]
) -> str | None:
    """Of each cut result, the model saw the rows in `shown` and the reader those in `tables`."""
    reasons = list(gaps)
    for job in dag.planned():
        result, name = job.result, f"{job.id} ({job.tool})"
        # A later round may well have made up for a failed read, but never for a failed write.
        if job.status == "failed" and (job.round == dag.round or job.writes):
            reasons.append(f"{name} failed: {markdown.inline(job.error)}")
        elif not result.complete and all(s.result.complete for s in dag.sources(job)):
            missing = [note.text for note in result.notes if note.is_gap] or result.note_texts
            why = markdown.inline("; ".join(missing[-2:]))
            reasons.append(f"{name} is incomplete: {why}")
        elif job.key in shown and tables.get(job.key) != len(result.rows):
            rows = f"{shown[job.key]:,} of {len(result.rows):,} rows"
            reasons.append(f"the model saw {rows if shown[job.key] else 'only a part'} of {name}")
    if not reasons:
        return None
    more = f"; and {len(reasons) - _MOST} more" if len(reasons) > _MOST else ""
    line = f"Partial evidence: {'; '.join(reasons[:_MOST]).rstrip('.')}{more}"
    return line if line.endswith("?") else f"{line}."
