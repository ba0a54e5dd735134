"""A plan's ANSWER: filled in with no model call, but only where nothing about it is in doubt."""

import re
from collections.abc import Iterator

from dagrep.agent.answer.filling import Parts, parts_of, table_in
from dagrep.agent.answer.writer import AnswerWriter
from dagrep.agent.execute.dag import Dag
from dagrep.agent.execute.job import Job
from dagrep.agent.plan.references import ITEM, Reference, references_in
from dagrep.tools.core.arguments import Role
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import TIE

# Scripts read what a saved plan prints, so it prints just the kinds of note that 0.1.0 did.
_PRINTED_NOTES = re.compile(
    "binary|century_guessed|damaged|day_counts|dead_link|empty|encoding_guessed|error_cells|footer|"
    "header_guessed|link|merged_cells|missing_values|no_header|notation_guessed|nul_bytes|"
    "one_table|path_guessed|preamble|renamed|short_rows|skipped|special|stays_text|subtotals|"
    "total|types_differ|unignored|unit|unused_option|withheld"
)


def doubt(template: str, dag: Dag, *, saved: bool = False) -> str | None:
    """The first reason why a model should look at the results before anyone answers.

    A saved plan has no model to turn to. There a count of zero is an answer, and what a data
    file's reader or a query doubts is only a note.
    """
    return next(_doubts(template, dag, saved), None)


def write(template: str, dag: Dag, writer: AnswerWriter, *, saved: bool = False) -> None:
    writer.filled = True
    for parts in _lines(template, dag):
        if wanted := table_in(parts, dag):
            writer.table(*wanted)
        else:
            writer.sentence(parts)
    if saved:
        notes = (n for job in dag.planned() if job.traits.reads_data for n in job.result.notes)
        writer.notes(note for note in notes if note.is_gap or _PRINTED_NOTES.fullmatch(note.code))
    else:
        write_doubts(_rests_on(writer.used, dag), writer)
        writer.sources_line()


def write_doubts(jobs: list[Job], writer: AnswerWriter) -> None:
    """For results that no model has read. Gaps are told by the answer's caveat."""
    writer.notes(note for job in jobs for note in job.result.notes if note.level == "doubt")


def without_sign_off(template: str, dag: Dag) -> str:
    """A model may close with words to its reader: paragraphs after the last reference."""
    paragraphs = re.split(r"(?=\n[ \t]*\n)", template)
    filled = [n for n, text in enumerate(paragraphs, 1) if any(references_in(text, dag.ids))]
    return "".join(paragraphs[: max(filled, default=None)])


def _doubts(template: str, dag: Dag, saved: bool) -> Iterator[str]:
    for job in dag.planned(dag.round):
        if job.status != "completed" and not (job.outcome and job.outcome.not_chosen):
            yield f"{job.id} did not complete"
    used: dict[Job, set[str | None]] = {}
    says_zero = False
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
            if table_in(parts, dag):
                continue
            if len(values) > 1:
                yield f"{reference} has several rows, but stands in a sentence"
            elif not values:
                yield f"{source.id} is empty"
            elif saved and values[0] == 0 and type(values[0]) is int:
                says_zero = True
            elif values[0] in (None, "", 0):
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
        if not job.result.rows and not says_zero:
            yield f"{job.id} is empty"
        yield from _result_doubts(job, used.get(job, set()), saved)


def _result_doubts(job: Job, columns: set[str | None], saved: bool) -> Iterator[str]:
    result = job.result
    if not result.complete:
        yield f"{job.id} is incomplete"
    for note in result.notes:
        if note.code == TIE.code and not (saved and job.traits.reads_data):
            yield f"{job.id} cut through a tie"
        elif note.is_doubt and not saved:
            yield f"{job.id} is in doubt: {note.text.rstrip('.')}"
    for column in result.columns if result.rows else ():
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


def _lines(template: str, dag: Dag) -> list[Parts]:
    return [parts_of(line.rstrip(), dag) for line in template.split("\n")]
