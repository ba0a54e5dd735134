"""A weak model's answer: the results themselves, since it garbles what it retells."""

import math
import re
from collections import Counter
from typing import NamedTuple

from dagrep.agent.answer import markdown, template
from dagrep.agent.answer.writer import AnswerWriter
from dagrep.agent.execute.dag import Dag
from dagrep.agent.execute.job import Job
from dagrep.agent.plan.references import references_in
from dagrep.tools.core.result import Row
from dagrep.tools.search.terms import Matcher, terms_of

_ROWS = 15
_OPENING_LINES = 20
_BEST_LINES = 3
_LINE_CHARS = 240
_MOST_RANKED = 200
# For a word of the question that stands near a line, or in its path, but not in it.
_NEARBY = 0.6


class _Line(NamedTuple):
    path: str
    number: int
    text: str

    def __str__(self) -> str:
        text = self.text.strip()
        text = text if len(text) <= _LINE_CHARS else f"{text[:_LINE_CHARS]}…"
        return f"- {markdown.inline(f'{self.path}:{self.number}')}: {markdown.inline(text)}"


def show(question: str, answer: str | None, dag: Dag, writer: AnswerWriter) -> None:
    """`answer` is the plan's ANSWER, if it has one."""
    if answer and _can_fill(answer, dag):
        template.write(answer, dag, writer)
        return
    jobs = dag.planned(dag.round)
    found = [job for job in jobs if job.result.rows and not any(job.id in j.reads for j in jobs)]
    if found and found[0].traits.finds == "definitions":  # the rest is for want of one
        del found[1:]
    for job in found:
        if job.traits.finds and "text" in job.result.columns:
            _quote(job, question, writer)
        elif _opens_one_file(job):
            rows = job.result.rows
            writer.paragraph(f"{markdown.inline(rows[0]['path'])} begins:")
            writer.paragraph(_fenced("\n".join(row["text"] for row in rows)))
        else:
            writer.table(job, limit=_ROWS)
    template.write_doubts(found, writer)
    if not found:
        writer.paragraph("No result came from:")
        for job in jobs:
            if job.started_ms is not None:
                writer.label(job)


def _can_fill(answer: str, dag: Dag) -> bool:
    """Whether each reference has its value. A recipe's answer says what it counted, even if 0."""
    for reference in references_in(answer, dag.ids):
        job = dag.newest(reference.id)
        if job is None or job.status != "completed":
            return False
        if reference.column and not reference.counts_rows:
            rows = job.result.rows
            if len(rows) != 1 or rows[0].get(reference.column) is None:
                return False
    return True


def _opens_one_file(job: Job) -> bool:
    rows = job.result.rows
    if job.traits.excerpt != "start" or len(rows) > _OPENING_LINES:
        return False
    return rows[0]["line"] == 1 and len({row["path"] for row in rows}) == 1


def _quote(job: Job, question: str, writer: AnswerWriter) -> None:
    """The lines that bear most on the question, and then the passage of the first."""
    rows, finds = job.result.rows, job.traits.finds
    ranked = _ranked(rows[:_MOST_RANKED], question)
    if finds == "definitions":
        heads = [_head(row) for row in rows[:_ROWS]]
        lines = heads if len(rows) > 1 else list(dict.fromkeys([*heads, *ranked[:2]]))
    else:
        lines = ranked[:_BEST_LINES] if finds == "passages" else ranked[:_ROWS]
    lines = lines or [_lines(row)[0] for row in rows[:_ROWS]]
    writer.paragraph("")
    writer.verbatim("\n".join(map(str, lines)))
    if finds == "passages":
        first = next(row for row in rows if lines[0] in _lines(row))
        missed = "There is no exact match. " if job.node.unless else ""
        writer.paragraph(f"{missed}These lines are closest to the question. The first, in context:")
        writer.paragraph(_fenced(first["text"]))
    elif len(rows) > len(lines):
        writer.paragraph(f"{len(lines)} of {len(rows):,} matches are shown.")


def _ranked(rows: list[Row], question: str) -> list[_Line]:
    """The lines that have a word of the question: rare words first, and else in their order."""
    matcher = Matcher(terms_of(question))
    has = {line: matcher.counts(line.text) for row in rows for line in _lines(row)}
    spread = Counter(term for counts in has.values() for term in counts)
    scores: dict[_Line, float] = {}
    for place, row in enumerate(rows):
        near = matcher.counts(f"{row['path']} {row.get('section') or ''} {row['text']}")
        # Only the order of a search says how good a row is.
        standing = 1 - place / (20 + len(rows)) if "score" in row else 1
        for line in filter(has.get, _lines(row)):
            scores[line] = (
                sum(
                    max(min(has[line].get(term, 0), 1), _NEARBY * min(count, 1))
                    * math.log(2 + len(has) / (1 + spread[term]))
                    for term, count in near.items()
                )
                * standing
            )
    ranked = sorted(scores, key=lambda line: -scores[line])
    # Every row of a grep is a match, whatever its words.
    return ranked + [line for line in has if line not in scores and len(has) == len(rows)]


def _lines(row: Row) -> list[_Line]:
    numbered = enumerate(str(row["text"]).split("\n"), row["line"])
    return [_Line(row["path"], number, text) for number, text in numbered]


def _head(row: Row) -> _Line:
    """The line that names a definition, which decorators may precede."""
    lines = _lines(row)
    named = (line for line in lines if row["name"] in line.text and line.text.strip()[0] != "@")
    return next(named, lines[0])


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"
