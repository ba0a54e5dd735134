"""Streams an answer, with its tables filled in and its citations checked on the way.

Only the few characters that could still become a table, a citation or `REPLAN:` are held back,
so the tokens always add up to the final answer.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from dagrep.agent.answer import markdown
from dagrep.agent.answer.citations import Checker
from dagrep.agent.execute.dag import Dag
from dagrep.agent.execute.job import Job
from dagrep.agent.journal import Journal
from dagrep.agent.plan.references import Reference, split
from dagrep.agent.plan.shape import call_text
from dagrep.agent.record import Citation
from dagrep.tools.core.errors import ToolError

UNVERIFIED = " (unverified)"

_REPLAN = re.compile(r"(?:\*\*)?REPLAN(?:\*\*)?:(?:\*\*)?")
# The start of a reply is a key however it is dressed up. Further on, that would be a quotation.
_OPENING = re.compile(r"[#>*`\s]*(REPLAN|ANSWER)[*`]*:\**[ \t]*", re.IGNORECASE)
_FENCE = re.compile(r"\s*(```|~~~)")
_LINE_NUMBER = re.compile(r":L?(\d{1,9})(?:[-–]L?(\d{1,9}))?(?::\d+)?(?!\d)`?")
_UNDECIDED = re.compile(r"(:[\dL:–-]*|\s+)$")
_MOST = 3


class AnswerWriter:
    def __init__(self, dag: Dag, journal: Journal) -> None:
        self._dag, self._journal = dag, journal
        self.text = ""
        self.reset()

    def reset(self) -> None:
        if self.text:
            self._journal.emit("reset")
        self.text = ""
        self.citations: list[Citation] = []
        # By the key of each job whose table the reader sees: how many of its rows.
        self.tables: dict[str, int] = {}
        self._checker = Checker(self._dag)
        self._line, self._sent, self._gap, self._fenced = "", 0, "", False
        # The reply began with `ANSWER:`, so its references stand for their values.
        self._filling = False

    def write(self, text: str) -> str | None:
        """Take more of the answer. From an unfenced `REPLAN:` on, hand the text back instead."""
        pieces = text.split("\n")
        for number, piece in enumerate(pieces, 1):
            self._line += piece
            replan = None if self._fenced else _REPLAN.match(self._line)
            if not self.text and not self._sent:
                self._line = self._line.lstrip()
                opening = _OPENING.match(self._line)
                replan = opening if opening and opening[1].upper() == "REPLAN" else None
                self._filling |= bool(opening and opening[1] == "ANSWER")
            if replan:
                rest, self._line = self._line[replan.end() :], ""
                return "\n".join([rest, *pieces[number:]])
            if number < len(pieces):
                self.end_line()
        if not self._may_be_special():
            undecided = _UNDECIDED.search(self._line, self._sent)
            self._send(undecided.start() if undecided else len(self._line))
        return None

    def end_line(self) -> None:
        line = self._line = self._line.rstrip("\r")
        if self._filling and not self.text:
            line = self._line = _OPENING.sub("", line, count=1) if _OPENING.match(line) else line
        if not self._fenced and (wanted := self._table_in(line)):
            self.table(*wanted)
        else:
            if self._filling and not self._fenced:
                line = self._line = "".join(map(self._filled, split(line, self._dag.ids)))
            self._send(len(line))
            self._fenced ^= bool(_FENCE.match(line))
            self._gap += "\n"
        self._line, self._sent = "", 0

    def paragraph(self, text: str) -> None:
        """Add dagrep's own words, which need no checking."""
        self._gap = ("\n```" if self._fenced else "") + "\n\n"
        self._fenced = False
        if text:
            self._emit(text)
            self._gap = "\n\n"

    def verbatim(self, text: str) -> None:
        """Add text that holds values from files, and so must not be searched for markers."""
        for self._line in text.split("\n"):
            self._send(len(self._line))
            self._gap, self._sent = self._gap + "\n", 0
        self._line = ""

    def label(self, job: Job) -> None:
        self.paragraph(f"{job.id}: {markdown.inline(call_text(job.record()))}")

    def table(self, job: Job, column: str | None = None, limit: int = markdown.MAX_ROWS) -> None:
        if job.status != "completed":
            self.paragraph(f"({job.id} has no result: {markdown.inline(job.error)})")
            return
        result = job.result
        self.tables[job.key] = min(limit, len(result.rows))
        if job.traits.calls_model and job.children is None:  # the model's own prose
            self.paragraph("")
            self.verbatim(result.rows[0]["text"])
            return
        read = [] if column else [self._checker.place_of(row) for row in result.rows[:limit]]
        cites = bool(read) and all(read)
        self.paragraph(markdown.table(result, [column] if column else (), limit, cites=cites))
        for citation in filter(None, read) if cites else ():
            self._cite(citation)

    def _table_in(self, line: str) -> tuple[Job, str | None] | None:
        parts = split(line.strip(), self._dag.ids)
        if len(parts) != 1 or isinstance(reference := parts[0], str):
            return None
        job = self._dag.newest(reference.id)
        known = job and reference.column in (None, *job.result.columns)
        return (job, reference.column) if job and known else None

    def _filled(self, part: str | Reference) -> str:
        if isinstance(part, Reference) and part.column and (job := self._dag.newest(part.id)):
            with suppress(ToolError):
                if job.status == "completed":
                    return markdown.inline(part.data(job.result).one())
        return str(part)

    def _may_be_special(self) -> bool:
        if self._sent or self._filling:
            return self._filling
        start = self._line.strip()
        bare = re.sub(r"[#>*`\s]", "", start).upper()
        may_open = "REPLAN:".startswith(bare) or (not self.text and "ANSWER:".startswith(bare))
        return may_open or bool(re.fullmatch(r"[#$][\w.-]*", start))

    def _send(self, end: int) -> None:
        line, text, position = self._line, "", self._sent
        for match in [] if self._fenced else _LINE_NUMBER.finditer(line, position, end):
            first = int(match[1])
            citation = self._checker.check(line[: match.start()], first, int(match[2] or first))
            if citation:
                self._cite(citation)
                text += line[position : match.end()] + ("" if citation.verified else UNVERIFIED)
                position = match.end()
        text += line[position:end]
        self._sent = max(end, self._sent)
        if text.strip():
            self._emit(text)

    def _cite(self, citation: Citation) -> None:
        if citation not in self.citations:
            self.citations.append(citation)

    def _emit(self, text: str) -> None:
        gap = re.sub("\n{3,}", "\n\n", self._gap) if not self._fenced else self._gap
        text, self._gap = (gap if self.text else "") + text, ""
        self.text += text
        self._journal.emit("token", text=text)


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
