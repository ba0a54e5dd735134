"""A plan's ANSWER: filled in with no model call, but only where nothing about it is in doubt."""

import re
from collections.abc import Iterator

from dagrep.agent.answer import markdown
from dagrep.agent.answer.writer import AnswerWriter
from dagrep.agent.execute.dag import Dag
from dagrep.agent.execute.job import Job
from dagrep.agent.plan.references import ITEM, Reference, references_in, split
from dagrep.tools.core.arguments import Role
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import TIE
from dagrep.tools.core.result import Result


def doubt(template: str, dag: Dag) -> str | None:
    """The first reason why a model should look at the results before anyone answers."""
    return next(_doubts(template, dag), None)


def write(template: str, dag: Dag, writer: AnswerWriter) -> None:
    for parts in _lines(template, dag):
        if (only := _alone(parts)) and _is_table(only, dag) and (job := dag.newest(only.id)):
            writer.table(job, only.column)
        else:
            writer.verbatim("".join(p if isinstance(p, str) else _value(p, dag) for p in parts))
    # No model has read how the data files were taken, so the reader must.
    readers = (job for job in dag.planned(dag.round) if job.traits.reads_data)
    for note in dict.fromkeys(note for job in readers for note in job.result.note_texts):
        writer.paragraph(f"Note: {markdown.inline(note)}")


def _doubts(template: str, dag: Dag) -> Iterator[str]:
    for job in dag.planned(dag.round):
        if job.status != "completed" and not (job.outcome and job.outcome.not_chosen):
            yield f"{job.id} did not complete"
    used: dict[Job, set[str | None]] = {}
    for parts in _lines(template, dag):
        for reference in (part for part in parts if isinstance(part, Reference)):
            source = dag.newest(reference.id)
            if source is None or source.status != "completed":
                yield f"{reference} has no result"
                continue
            used.setdefault(source, set()).add(reference.column)
            try:
                values = reference.data(source.result).values()
            except ToolError as error:
                yield str(error)
                continue
            if _alone(parts) and _is_table(reference, dag):
                continue
            if len(values) > 1:
                yield f"{reference} has several rows, but stands in a sentence"
            elif values and values[0] in (None, "", 0):
                yield f"{reference} is null or zero"
    names = "|".join(map(re.escape, dag.ids))
    if re.search(rf"#({names})(\.\w+)?\[|\{{\s*#?({names})\b", template):
        yield "the answer has a reference in a form that does not exist"
    if not used:
        yield "the answer refers to no result"
    rests_on = _rests_on(list(used), dag)
    for job in rests_on:
        for source, column in _columns_read(job, dag):
            used.setdefault(source, set()).add(column)
    for job in rests_on:
        yield from _result_doubts(job, used.get(job, set()))


def _result_doubts(job: Job, columns: set[str | None]) -> Iterator[str]:
    result = job.result
    if not result.rows:
        yield f"{job.id} is empty"
    if not result.complete:
        yield f"{job.id} is incomplete"
    for note in result.notes:
        if note.code == TIE.code:
            yield f"{job.id} cut through a tie"
        elif note.is_doubt:
            yield f"{job.id} is in doubt: {note.text.rstrip('.')}"
    for column in result.columns:
        if column in columns and all(row.get(column) in (None, "") for row in result.rows):
            yield f"the column {column} of {job.id} is blank"


def _rests_on(jobs: list[Job], dag: Dag) -> list[Job]:
    """Their ancestors, less the branches that were not chosen and the tests that chose."""
    ancestors = dag.ancestors(jobs)
    read = {job.inputs[id] for job in ancestors if job.status == "completed" for id in job.reads}
    return [
        job for job in ancestors if job.status == "completed" and (job in jobs or job.key in read)
    ]


def _columns_read(job: Job, dag: Dag) -> Iterator[tuple[Job, str | None]]:
    """The columns that a job names, in references and in arguments such as `by`."""
    assert job.action
    sources = {id: dag.jobs[key] for id, key in job.inputs.items()}
    if job.node.for_each:
        sources[ITEM] = sources[job.node.for_each]
    for reference in references_in(job.args, sources):
        if reference.id in sources:
            yield sources[reference.id], reference.column
    for name in job.args:
        value = getattr(job.arguments, name, job.args[name])
        if job.action.role(name) is Role.COLUMN:
            columns = value if isinstance(value, list | tuple) else [value]
            yield from ((source, str(c)) for source in sources.values() for c in columns)
        elif job.action.role(name) is Role.DATA:  # a query names its columns in its own syntax
            text = str(job.args[name])
            yield from ((s, c) for s in sources.values() for c in s.result.columns if c in text)


def _lines(template: str, dag: Dag) -> list[list[str | Reference]]:
    return [
        split(line.rstrip(), dag.ids, lambda id: _result(id, dag).columns)
        for line in template.split("\n")
    ]


def _alone(parts: list[str | Reference]) -> Reference | None:
    rest = [part for part in parts if not isinstance(part, str) or part.strip()]
    return rest[0] if len(rest) == 1 and isinstance(rest[0], Reference) else None


def _is_table(reference: Reference, dag: Dag) -> bool:
    job = dag.newest(reference.id)
    stands_apart = bool(job and (len(job.result.rows) > 1 or job.traits.calls_model))
    return reference.column is None or (stands_apart and not reference.counts_rows)


def _value(reference: Reference, dag: Dag) -> str:
    return markdown.inline(reference.data(_result(reference.id, dag)).one())


def _result(id: str, dag: Dag) -> Result:
    job = dag.newest(id)
    return job.result if job else Result()
