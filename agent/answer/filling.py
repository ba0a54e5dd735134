"""What a reference in an answer stands for, whether a plan or the model's own words hold it."""

import re
from collections.abc import Sequence

from dagrep.agent.execute.dag import Dag
from dagrep.agent.execute.job import Job
from dagrep.agent.plan.references import Reference, split

Parts = list[str | Reference]

_GROWING = re.compile(r"(?:##?|\$)[\w.-]*\s*")


def parts_of(text: str, dag: Dag) -> Parts:
    return split(text, dag.ids, lambda id: _columns(id, dag))


def table_in(parts: Parts, dag: Dag) -> tuple[Job, str | None] | None:
    """The result and the column, if the line is just a reference to more than one value."""
    rest = [part for part in parts if not isinstance(part, str) or part.strip()]
    if len(rest) != 1 or isinstance(only := rest[0], str) or not (job := dag.newest(only.id)):
        return None
    stands_apart = len(job.result.rows) > 1 or job.traits.prose
    is_column = only.column in job.result.columns and not only.counts_rows
    return (job, only.column) if only.column is None or (stands_apart and is_column) else None


def settled(text: str, dag: Dag) -> int:
    """How much of a line that is still arriving holds no reference that could go on."""
    for sign in re.finditer(r"[#$]", text):
        tail = text[sign.start() :].rstrip()
        id, _, column = tail.lstrip("#").partition(".")
        if _GROWING.fullmatch(tail) or any(c.startswith(column) for c in _columns(id, dag)):
            return sign.start()
    return len(text)


def _columns(id: str, dag: Dag) -> Sequence[str]:
    job = dag.newest(id)
    return job.result.columns if job else ()
