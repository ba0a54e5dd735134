"""What a small model is given for a question: a few lines to read, or else tables to query."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from pydantic import BaseModel

from dagrep.agent.local.excerpts import Excerpts, Line, introduction, project_names, written
from dagrep.agent.local.queries import words_known
from dagrep.agent.local.tables import Table, data_tables, folder_table
from dagrep.tools.call.call import Call
from dagrep.tools.look.findings import Finding, size
from dagrep.tools.look.first_look import first_look
from dagrep.tools.look.folder_map import folder_map
from dagrep.tools.look.question import Question
from dagrep.tools.search.terms import words

# The look itself is quick, so it may find far more than the model will read.
_LOOK_CHARS = 24_000
_TRIED_TABLES, _MOST_TABLES = 3, 2
_IN_GENERAL = "What is this project?"
_KEPT_ELSEWHERE = {"version": "__version__", "test": "CONTRIBUTING"}
# A small model takes what was true of an old release for true today.
_CHANGELOG = re.compile(r"(?i)(?:^|/)(?:change(?:log|s)|history|news)(?:\.(?:md|rst|txt))?$")
_ABOUT_THE_PAST = re.compile(r"(?i)chang|releas|histor|deprecat|\b(?:when|new|news|added|was)\b")
_AS_A_CLASS = re.compile(r"(?i)\b(?:class|defined|constructor)\b")
_WORD = re.compile(r"(?<![\w.`])[A-Z][a-z]+\b(?![.(]\w)")
_OVERVIEW = re.compile(
    r"(?i)\bwhat(?:'s| is| are)?(?: kinds? of| sort of)? (?:data\w*|files?|in)\b.*\b"
    r"(?:here|this|there|folder|have)\b"
)
_ABOUT_A_TABLE = re.compile(
    r"(?i)\b(?:columns|fields|describe)\b|\bwhat(?:'s| is) in\b|\b(?:about|contain)\W*$"
)


class Offer(BaseModel):
    lines: list[Line] = []
    tables: list[Table] = []

    def __str__(self) -> str:
        return "\n".join(map(str, self.tables)) or written(self.lines)


def offer(call: Call, question: str, earlier: str, room: int) -> Offer:
    """Its text takes about `room` characters at most."""
    if view := folder_table(call, question):
        return Offer(tables=_rivals_of(view, call, question, room) or [view])
    if not room:
        return Offer()
    # The README and the manifest answer many questions that do not ask for them.
    general = first_look(call, _IN_GENERAL, _LOOK_CHARS)
    name = " ".join([*(path.name for path in call.sandbox.roots.paths), *project_names(general)])
    asked = _asked(question, earlier, name)
    found = first_look(call, asked.text, _LOOK_CHARS)
    if not found and asked.values:
        found = first_look(call, " ".join(f'"{value}"' for value in asked.values), _LOOK_CHARS)
    is_overview = bool(_OVERVIEW.search(question)) and len(asked.subject(name)) <= 1
    is_general = is_overview or asked.is_about_the_folder(name)
    if is_general and not (asked.asks_for_a_fact or "test" in question):
        return Offer(lines=introduction(general, room // 2) or _contents(call, found, room))
    if asked.words and (is_general or not asked.subject(name)):
        found = [*_beside_the_manifest(call, question), *general, *found]
    texts = [each for each in dict.fromkeys(found + general) if each.kind != "table"]
    if not _ABOUT_THE_PAST.search(question):
        texts = [e for e in texts if not _CHANGELOG.search(e.label) or asked.files_among([e.label])]
    excerpts = Excerpts(asked, texts, name)
    lines, tables = excerpts.best(room), _likeliest(data_tables(call, asked, found), excerpts, room)
    if not found and not excerpts.match(lines):
        return Offer()
    if named := [table for table in tables if asked.files_among([table.source.strip("'")])]:
        is_described = _ABOUT_A_TABLE.search(question)
        return Offer(lines=[_described(named[0])]) if is_described else Offer(tables=named)
    if not tables or excerpts.coverage(lines) > max(excerpts.words_among(str(t)) for t in tables):
        return Offer(lines=lines)
    if _ABOUT_A_TABLE.search(question):
        return Offer(lines=[_described(tables[0]), *excerpts.best(room // 2)])
    return Offer(tables=tables)


def _rivals_of(view: Table, call: Call, question: str, room: int) -> list[Table]:
    """The words "payment methods" and "order lines" may well be about a data file."""
    if not room or not view.may_filter or re.search(r"(?i)file|folder|director", question):
        return []
    found = first_look(call, question, _LOOK_CHARS)
    tables = islice(data_tables(call, Question(question), found), _TRIED_TABLES)
    least = words_known(question, str(view))[0]
    return [table for table in tables if words_known(question, str(table))[0] > least][:1]


def _asked(question: str, earlier: str, name: str) -> Question:
    """What to look for: a follow-up with the question before it, and not the project's name."""
    asked = Question(question)
    if earlier and asked.leans_back and not asked.is_about_the_folder(name):
        return Question(f"{question}\n{earlier}")
    if _AS_A_CLASS.search(question):
        return asked
    # With a capital, the name would be taken for that of a class.
    return Question(
        _WORD.sub(lambda w: w[0].lower() if w[0].lower() in words(name) else w[0], question)
    )


def _beside_the_manifest(call: Call, question: str) -> list[Finding]:
    """What it often leaves to other files."""
    return [
        finding
        for word, sought in _KEPT_ELSEWHERE.items()
        if word in question.lower()
        for finding in first_look(call, f"{sought} {word}", _LOOK_CHARS)[:1]
        if sought in finding.text.partition("\n")[0]
    ]


def _likeliest(tables: Iterable[Table], excerpts: Excerpts, room: int) -> list[Table]:
    """The first, and those that have as much of the question and fit."""
    chosen: dict[str, Table] = {}
    least = 0
    for table in islice(tables, _TRIED_TABLES):
        held, cost = excerpts.words_among(str(table)), size(str(table))
        if not chosen or (held >= least and cost <= room and len(chosen) < _MOST_TABLES):
            chosen.setdefault(table.name, table)
            room, least = room - cost, held
    return [*chosen.values()]


def _described(table: Table) -> Line:
    names = ", ".join(column.name for column in table.columns)
    return Line(table.source.strip("'"), 0, f"{table.about} Columns: {names}".strip())


def _contents(call: Call, found: Sequence[Finding], room: int) -> list[Line]:
    """For a folder that has no README: the names of its files, and the titles of a few tables."""
    titled = (re.match(r"## '.*?' \"(.+)\": ", each.text) for each in found)
    titles = [Line(".", 0, title[1]) for title in islice(filter(None, titled), 2)]
    listed = folder_map(call, room - sum(len(line.text) for line in titles))
    return [*(Line(".", 0, line) for line in listed.text.split("\n")), *titles]
