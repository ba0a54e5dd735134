"""Streams an answer, with its references filled in and its citations checked on the way.

Only the few characters that could still become a reference, a citation or `REPLAN:` are held back,
so the tokens always add up to the final answer.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from dagrep.agent.answer import markdown
from dagrep.agent.answer.amounts import grouped, is_amount
from dagrep.agent.answer.citations import LONGEST_NAME, LOOKAHEAD, SHORT_SO_FAR, UNVERIFIED, Checker
from dagrep.agent.answer.figures import figures
from dagrep.agent.answer.filling import Parts, parts_of, settled, table_in
from dagrep.agent.answer.sources import (
    ROWS_SO_FAR,
    SHEET_ROWS,
    Sources,
    is_worked_out,
    last_results,
    origins_in,
    origins_under,
    run_text,
    sheet_rows,
)
from dagrep.agent.execute.dag import Dag
from dagrep.agent.execute.job import Job
from dagrep.agent.journal import Journal
from dagrep.agent.plan.references import Reference
from dagrep.agent.plan.shape import call_text
from dagrep.agent.record import Citation, Spelling
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.humanize import counted
from dagrep.tools.core.note import Note
from dagrep.tools.core.origin import Origin, cited_path, origin_of, whole
from dagrep.tools.core.result import Row

_REPLAN = re.compile(r"(?:\*\*)?REPLAN(?:\*\*)?:(?:\*\*)?")
# The start of a reply is a key however it is dressed up. Further on, that would be a quotation.
OPENING = re.compile(r"[#>*`\s]*(REPLAN|ANSWER)[*`]*:\**[ \t]*", re.IGNORECASE)
_FENCE = re.compile(r"\s*(```|~~~)")
_SOURCES_IN_THE_LINE = 4
_SOURCES_IN_THE_RECORD = 1_000


class Given(NamedTuple):
    """What the model knew before any tool ran: the question and the first look."""

    text: str = ""
    origins: Sequence[Origin] = ()
    # The files on the folder's map.
    listed: Sequence[str] = ()


class AnswerWriter:
    def __init__(self, dag: Dag, journal: Journal) -> None:
        self._dag, self._journal = dag, journal
        self.given: Callable[[], Given] = Given
        self.groups_digits = True
        self.text = ""
        self.reset()

    def reset(self) -> None:
        if self.text:
            self._journal.emit("reset")
        self.text = ""
        # Whether the answer is a plan's ANSWER, filled in.
        self.filled = False
        # The jobs that its references and tables name.
        self.used: list[Job] = []
        # By the key of each job whose table the reader sees: how many of its rows.
        self.tables: dict[str, int] = {}
        self._spellings: dict[tuple[str, str], Spelling] = {}
        self._checker: Checker | None = None
        self._sources: Sources | None = None
        # The model's own words, without their citations.
        self._words = ""
        # A line arrives in `_raw`, and moves to `_line` as its references are filled in. That is
        # sent up to `_sent`, and has no more citations before `_cited`.
        self._raw = self._line = self._gap = ""
        # The text up to the line that is being written.
        self._earlier = ""
        self._sent = self._cited = 0
        self._fenced = False
        # Whether the last citation was unverified.
        self._is_marked = False

    # The model's words

    def write(self, text: str) -> str | None:
        """Take more of the answer. From an unfenced `REPLAN:` on, hand the text back instead."""
        pieces = text.split("\n")
        for number, piece in enumerate(pieces, 1):
            self._raw += piece
            if replan := self._replan():
                rest, self._raw = self._raw[replan.end() :], ""
                return "\n".join([rest, *pieces[number:]])
            if number < len(pieces):
                self.end_line()
        if not self._may_be_a_key():
            self._fill(len(self._raw) if self._fenced else settled(self._raw, self._dag))
            self._send(prose=True, whole=False)
        return None

    def end_line(self) -> None:
        self._raw = self._raw.rstrip("\r")
        self._drop_opening()
        alone = not self._fenced and not self._line
        if alone and (wanted := table_in(parts_of(self._raw, self._dag), self._dag)):
            self._raw = ""
            self.table(*wanted)
            return
        self._fill(len(self._raw))
        is_fence = bool(_FENCE.match(self._line))
        self._finish_line(prose=True)
        self._fenced ^= is_fence

    def prose(self, text: str) -> None:
        """Add a whole reply that cannot ask for more."""
        for self._raw in text.split("\n"):
            self.end_line()

    # dagrep's own

    def paragraph(self, text: str) -> None:
        """Add words that need no checking."""
        self._gap = ("\n```" if self._fenced else "") + "\n\n"
        self._fenced = False
        if text:
            self._emit(text)
            self._gap = "\n\n"

    def verbatim(self, text: str) -> None:
        """Add text that holds values from files, and so must not be searched for markers."""
        for self._line in text.split("\n"):
            self._finish_line(prose=False)

    def quote(self, path: str, line: int, text: str) -> None:
        """Add a line that was read to a list. What looks like a citation in it is only text."""
        place = f"{path}:{line}"
        self._cite(Spelling(path=path, line=line, last_line=line, verified=True, text=place))
        self._emit(f"- {markdown.inline(place)}: {markdown.inline(text)}")
        self._gap = "\n"

    def sentence(self, parts: Parts) -> None:
        """Add a line of a plan's ANSWER."""
        self.verbatim(self._joined(parts))

    def notes(self, notes: Iterable[Note]) -> None:
        for text in dict.fromkeys(note.text for note in notes):
            self.paragraph(f"Note: {markdown.inline(text)}")

    def label(self, job: Job) -> None:
        self.paragraph(f"{job.id}: {markdown.inline(call_text(job.record()))}")

    def table(self, job: Job, column: str | None = None, limit: int = markdown.MAX_ROWS) -> None:
        if job.status != "completed":
            self.paragraph(f"({job.id} has no result: {markdown.inline(job.error)})")
            return
        result = job.result
        self._use(job)
        self.tables[job.key] = min(limit, len(result.rows))
        if job.traits.prose and job.children is None:  # the model's own prose
            self.paragraph("")
            self.verbatim(result.rows[0]["text"])
            return
        read = [] if column else [self._place_of(row) for row in result.rows[:limit]]
        cites = bool(read) and all(read)
        amounts = [name for name in result.columns if self.groups_digits and is_amount(job, name)]
        columns = [column] if column else ()
        self.paragraph(markdown.table(result, columns, limit, cites=cites, amounts=amounts))
        for place in filter(None, read) if cites else ():
            self._cite(place)

    def sources_line(self) -> None:
        sources, named = self._rests_on(), []
        for source, runs in sources.first(_SOURCES_IN_THE_LINE):
            text = ""
            for run in runs:
                own = run_text(run) if text else f"{source.path}:{run_text(run)}"
                text += ", " if text else ""
                cited = {"path": source.path, "line": run[0], "last_line": run[1]}
                self._cite(Spelling(**cited, verified=True, text=own, after=text))
                text += own
            place = source.sheet_rows or (source.table and f"table {source.table}")
            named.append(markdown.inline(text or source.path) + _aside(place))
        if more := len(sources) - len(named):
            named.append(f"and {counted(more, 'other')}")
        if named:
            self.paragraph(f"Sources: {'; '.join(named)}")

    def shown_work(self) -> dict[str, Any]:
        """The fields of the record by which the answer can be checked."""
        spellings = self._spellings.values()
        places = dict.fromkeys((each.path, each.line, each.verified) for each in spellings)
        return {
            "filled": self.filled,
            "citations": [Citation(path=p, line=n, verified=read) for p, n, read in places],
            "spellings": [each for each in spellings if each.text != f"{each.path}:{each.line}"],
            "sources": [source for source, _ in self._rests_on().first(_SOURCES_IN_THE_RECORD)],
            "figures": figures(self._words, self.given().text, self._dag.planned()),
        }

    # References

    def _replan(self) -> re.Match[str] | None:
        if self._line or self._fenced:
            return None
        if self.text:
            return _REPLAN.match(self._raw)
        self._raw = self._raw.lstrip()
        opening = OPENING.match(self._raw)
        return opening if opening and opening[1].upper() == "REPLAN" else None

    def _may_be_a_key(self) -> bool:
        if self._line:
            return False
        bare = re.sub(r"[#>*`\s]", "", self._raw).upper()
        return "REPLAN:".startswith(bare) or (not self.text and "ANSWER:".startswith(bare))

    def _drop_opening(self) -> None:
        opening = not self.text and not self._line and OPENING.match(self._raw)
        if opening and opening[1] == "ANSWER":
            self._raw = self._raw[opening.end() :]

    def _fill(self, end: int) -> None:
        rest, self._raw = self._raw[end:], self._raw[:end]
        self._drop_opening()
        text, self._raw = self._raw, rest
        if self._line or text.strip() or not rest:
            self._line += text if self._fenced else self._joined(parts_of(text, self._dag), True)
        else:  # an indented reference may yet be a table
            self._raw = text + rest

    def _joined(self, parts: Parts, prose: bool = False) -> str:
        text = ""
        for part, after in zip(parts, [*parts[1:], ""], strict=False):
            if isinstance(part, Reference):
                # In `a.py:#n.lines` or `v#n.count`, the number is a piece of something else.
                glued = bool(re.match(r"[\w:/=#]", (self._line + text)[-1:]))
                whole_result = prose and part.column is None
                part = (
                    str(part) if whole_result else self._value(part, glued, str(after)[:1] == ":")
                )
            text += part
        return text

    def _value(self, reference: Reference, glued: bool, is_cited: bool) -> str:
        job = self._dag.newest(reference.id)
        if job is None or job.status != "completed":
            return str(reference)
        try:
            value = reference.data(job.result).one()
        except ToolError:
            self._journal.warn(f"{reference} in the answer stands for no single value.")
            return str(reference)
        self._use(job)
        column = reference.column or job.result.columns[0]
        if is_cited and column == "path":
            value = cited_path(row := job.result.rows[0])
            if not origin_of(row):
                self._checking().of_any_version.add(value)
        if self.groups_digits and not glued and (reference.counts_rows or is_amount(job, column)):
            value = grouped(value)
        return markdown.inline(value) or "(blank)"

    def _use(self, job: Job) -> None:
        if job not in self.used:
            self.used.append(job)

    # Citations

    def _checking(self) -> Checker:
        if self._checker is None:
            read = (origin for job in self._dag.planned() for origin in origins_in(job))
            given = self.given()
            self._checker = Checker(chain(given.origins, map(whole, given.listed), read))
        return self._checker

    def _place_of(self, row: Row) -> Spelling | None:
        """The row's `path` and `line`, if they name a line that was read: else they are values."""
        path, line, own = cited_path(row), row.get("line"), origin_of(row)
        if not isinstance(path, str) or not isinstance(line, int):
            return None
        if not (own and own.source == path) and self._checking().has_older(path, line):
            return None  # nothing tells which version the row is about
        if (own and own.source == path and own.shows(line)) or self._checking().showing(path, line):
            text = f"{path}:{line}"
            return Spelling(path=path, line=line, verified=True, last_line=line, text=text)
        return None

    def _finish_line(self, prose: bool) -> None:
        self._send(prose, whole=True)
        self._words += f"{self._line[self._cited :]}\n" if prose else ""
        self._line, self._sent, self._cited, self._earlier = "", 0, 0, f"{self.text}\n"
        self._gap += "\n"

    def _send(self, prose: bool, whole: bool) -> None:
        unfinished = None if whole else SHORT_SO_FAR.search(self._line, self._sent)
        if prose and not self._fenced:
            cut = unfinished.start() if unfinished else len(self._line)
            done = self._checking().in_full(self._earlier, self._line[:cut], self._sent)
            self._line = done + self._line[cut:]
        line, text, position = self._line, "", self._sent
        if unfinished:
            line = line[: -len(unfinished[0])]
        end = len(line.rstrip() if prose else line)
        start = max(self._cited, self._sent - LONGEST_NAME)
        for group in () if self._fenced else self._checking().find(line, start, prose=prose):
            after = group[-1].end
            if not whole and (after + LOOKAHEAD > len(line) or ROWS_SO_FAR.fullmatch(line, after)):
                end = max(position, group[0].start)
                break
            for spelling, begins, ends in group:
                # A link's target need not repeat the mark of its label.
                is_target = self._cited and re.fullmatch(r"`?\]\(", line[self._cited : begins])
                repeats, self._is_marked = is_target and self._is_marked, not spelling.verified
                text += line[position:ends] + ("" if spelling.verified or repeats else UNVERIFIED)
                self._words += f"{line[self._cited : begins]} " if prose else ""
                self._cite(spelling)
                position, self._cited = max(position, ends), ends
            read = self._read(each.spelling for each in group) if prose and not is_target else []
            if place := sheet_rows(read):
                text += _aside(place)
                # A model copies the form from earlier answers, but it sees only lines.
                if own := SHEET_ROWS.match(line, position):
                    position = self._cited = own.end()
        text += line[position:end]
        if text.strip():
            self._sent = max(position, end)
            self._emit(text)

    def _cite(self, spelling: Spelling) -> None:
        self._spellings.setdefault((spelling.after, spelling.text), spelling)

    def _read(self, spellings: Iterable[Spelling]) -> list[Origin]:
        verified = (each for each in spellings if each.verified)
        return [origin for each in verified for origin in self._checking().origins(each)]

    def _rests_on(self) -> Sources:
        if self._sources is None:
            own_words = bool(self._words.strip()) or not self.used
            origins = self._origins_of_words() if own_words else []
            self._sources = Sources([*origins_under(self.used, self._dag), *origins])
        return self._sources

    def _origins_of_words(self) -> list[Origin]:
        """What the model cited, and what was worked out for it. Failing that, all that it read."""
        cited = self._read(self._spellings.values())
        read = last_results(self._dag)
        if cited or self.used:
            read = list(filter(is_worked_out, read))
        seen = [*self.given().origins]
        named = [origin for origin in seen if origin.source.rpartition("/")[2] in self.text]
        return [*cited, *origins_under(read, self._dag)] or named or seen

    def _emit(self, text: str) -> None:
        gap = re.sub("\n{3,}", "\n\n", self._gap) if not self._fenced else self._gap
        text, self._gap = (gap if self.text else "") + text, ""
        self.text += text
        self._journal.emit("token", text=text)


def _aside(text: str | None) -> str:
    return f" ({markdown.inline(text)})" if text else ""
