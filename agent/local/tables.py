"""The tables that a small model may query: data files, and views of the folder itself."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from posixpath import basename, splitext

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.code.languages import language_of
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.result import Row
from dagrep.tools.fs.paths import shown
from dagrep.tools.look.findings import Finding, printable
from dagrep.tools.look.masking import is_private, masked, names_a_secret
from dagrep.tools.look.question import QUOTED, Question
from dagrep.tools.scope.walk import Walker
from dagrep.tools.search.terms import folded, is_filler, stem, words
from dagrep.tools.tables.describe import Description, describe
from dagrep.tools.tables.sql import TABLE, TableArguments
from dagrep.tools.tables.tree import identifier, literal

_MOST_COLUMNS, _MOST_VALUES, _VALUE_CHARS, _MOST_SUFFIXES = 30, 8, 30, 6
_MOST_SEARCHED_ROWS = 50_000
_UNITS = (
    r"files?|(?:sub)?folders?|(?:sub)?director(?:y|ies)|modules?|lines|class(?:es)?|functions?"
    r"|methods?|pdfs|csvs|todos|fixmes"
)
_MOST = r"(?:bigg|larg|long|small|short|new|old)est"
_VERB = r"(?:mention|contain|say|import)s?"
# Such a question is answered by counting or ranking, which no passage has done.
_ABOUT_FILES = re.compile(
    rf"(?i)\b(?:how many|number of|count|list|total|{_MOST})(?: (?!rows|records)\S+){{0,2}}? "
    rf"(?:{_UNITS}|documents|scripts|images)\b"
    rf"|\b(?:file|module)s?(?: \S+){{0,4}}? (?:{_MOST}|most lines)\b"
    rf"|\b(?:which|what) files? {_VERB}|\bwhat files are\b|\bin lines\b"
)
_SOUGHT = re.compile(
    rf"\b(TODO|FIXME)|\b([A-Z]{{4,}}) lines|\b(?:{_VERB}(?: the \w+)?|the word) ([\w@#][\w.-]*\w)"
)
_COUNTS_FILES = re.compile(
    r"(?i)(?:many|number of|count the|list the|which|what)(?: \S+)? files?\b"
)
_COUNTED = re.compile(r"(?:how many|number of)(?: different| distinct| unique)? (\w+)")
# Words that say what to do with a view. Any other may narrow it.
_PLAIN = re.compile(
    rf"{_UNITS}|{_MOST}|{_VERB}|many|number|count|list|total|long|most|here|code|text|word|appear"
    r"|define[sd]?|project|repo|all|each|per|under|inside"
)
_KINDS = {"integer": "number", "number": "number", "date": "date", "time": "date"}
_ROOT = re.compile(r"(?:the|this|that|my|our|each|whole|entire|current|root|top|main|project)\b")
_WORD = re.compile(r"[\w.-]*\w(?:/[\w.-]*\w)*")


@dataclass
class Column:
    name: str
    kind: str  # number, date or text
    # What it is known to hold, and whether that is all.
    values: list[str] = field(default_factory=list)
    is_listed: bool = False

    def __str__(self) -> str:
        values = ", ".join(map(literal, self.values))
        more = "" if self.is_listed else ", …"
        return f"{self.spelled} ({values}{more})" if values else self.spelled

    @property
    def spelled(self) -> str:
        is_plain = re.fullmatch(r"[A-Za-z_]\w*", self.name, re.ASCII)
        return (
            self.name if is_plain and self.name.lower() not in _RESERVED else identifier(self.name)
        )


# Words of SQL that people also name columns by.
_RESERVED = frozenset(
    words(
        "all and any as asc at both by case cast check column default desc distinct do else end "
        "for from full group having in into is join left like limit not null offset on only or "
        "order primary right select show table then to union unique when where window with"
    )
)


@dataclass
class Table:
    # As the model writes it, and what a query reads in its place.
    name: str
    source: str
    about: str
    columns: list[Column]
    # The nodes that `source` refers to.
    nodes: list[str] = field(default_factory=list)
    # The values in it that the question names. A query that leaves one out answers another.
    named: list[str] = field(default_factory=list)
    # Whether the question leaves room for `count(*)`, and for a WHERE.
    may_count: bool = True
    may_filter: bool = True

    def __str__(self) -> str:
        about = f" ({self.about})" if self.about else ""
        return f"Table {self.name}{about}: {', '.join(map(str, self.columns))}"


# Data files


def data_tables(call: Call, question: Question, findings: Sequence[Finding]) -> Iterator[Table]:
    """The first look's tables in its order, but first those whose file the question names."""
    counts = question.matcher.counts
    found = [finding for finding in findings if finding.kind == "table"]
    for finding in sorted(found, key=lambda each: -len(counts(_stem_of(each.origins[0].source)))):
        path, part = finding.origins[0].source, finding.origins[0].table
        one = f"{path}:{part}" if part else path
        # Files of one shape are one table, unless the question says which it means.
        source = one if len(counts(one)) > len(counts(finding.label)) else finding.label
        for table in describe(call, path):
            if table.name == part:
                yield _data_table(call, question.text, source, table)


def _data_table(call: Call, question: str, source: str, table: Description) -> Table:
    is_short = table.count is not None and table.count <= _MOST_SEARCHED_ROWS
    rows = _rows(call, source) if is_short else []
    holds_secrets = any(names_a_secret(cell) for row in table.rows for cell in row)
    columns, named = [], []
    for at, (name, type) in enumerate(
        zip(table.columns[:_MOST_COLUMNS], table.types, strict=False)
    ):
        kind = _KINDS.get(type, "text")
        cells = [row[at] for row in table.rows[:1] if kind != "number"]
        few = table.values.get(name, []) if kind == "text" else []
        asked = _named(question, rows, name) if kind == "text" else []
        is_listed = 0 < len(few) <= _MOST_VALUES
        values = [
            printable(str(value), _VALUE_CHARS + len(question) * (value in asked))
            for value in (few if is_listed else asked or cells)
            if value not in (None, "") and not (holds_secrets or is_private(name, value))
        ]
        columns.append(Column(name, kind, values, is_listed))
        named += asked
    columns.sort(key=lambda column: not _is_spelled_out(column.name, question))
    name = re.sub(r"\W+", "_", _stem_of(source) + "_" + (table.name or "")).strip("_") or "data"
    about = printable(masked(table.title), 80)
    may_count = not _counts_a_column(question, name, columns)
    return Table(name, literal(source), about, columns, named=named, may_count=may_count)


def _counts_a_column(question: str, table: str, columns: list[Column]) -> bool:
    """As "how many countries" does, in a table that has many rows for each."""
    noun = _COUNTED.search(question.lower())
    if not noun or stem(noun[1]) in map(stem, words(table)):
        return False
    return any([*map(stem, words(column.name))] == [stem(noun[1])] for column in columns)


def _is_spelled_out(column: str, question: str) -> bool:
    """Such a column is listed first, since a small model takes the first that seems to fit."""
    own = {stem(word) for word in words(column) if not is_filler(word)} - {"total"}
    return bool(own) and own <= {*map(stem, words(question))}


def _rows(call: Call, source: str) -> list[Row]:
    try:
        return TABLE.run(TableArguments.parse({"path": source}), call).rows
    except (ToolError, OSError):  # the query will meet the same error, and report it
        return []


def _named(question: str, rows: list[Row], column: str) -> list[str]:
    """The column's values that stand in the question, less those that are part of another."""
    asked = folded(question)
    found = [
        cell
        for cell in {row.get(column) for row in rows}
        if isinstance(cell, str) and len(cell) > 1 and folded(cell) in asked
        if re.search(rf"(?<!\w){re.escape(folded(cell))}s?(?!\w)", asked)
        # OR is a state, and Many a town, only if they are written so.
        if cell in question or (len(cell) > 2 and Question(cell).words)
    ]
    return sorted(cell for cell in found if not any(cell in other != cell for other in found))


def _stem_of(path: str) -> str:
    return splitext(basename(path))[0]


# The folder itself


def folder_table(call: Call, question: str) -> Table | None:
    """Its files, folders, definitions or matching lines, if the question counts or ranks those."""
    if not _ABOUT_FILES.search(question):
        return None
    files, folders = _tree(call)
    place, rest = _place(question, files, folders)
    path, within = json.dumps(place), "the folder" if place == "." else place
    under = [each for each in files if place in (".", each) or each.startswith(f"{place}/")]
    suffixes = Counter(splitext(each)[1][1:].lower() for each in under)
    common = [suffix for suffix, _ in suffixes.most_common(_MOST_SUFFIXES) if suffix]
    extension = Column("extension", "text", common, is_listed=len(suffixes) <= _MOST_SUFFIXES)

    def view(name: str, about: str, nodes: list[str], *more: Column, where: str = "") -> Table:
        suffix = r"lower(regexp_extract(path, '\.(\w+)$', 1)) AS extension"
        kept = ", ".join(["path", *(column.name for column in more), suffix])
        source = f"(SELECT {kept} FROM #n{len(nodes)}{where})"
        columns = [Column("path", "text"), extension, *more]
        about = f"{about} in {within}"
        left = [word for word in words(rest) if not is_filler(word) and word not in words(about)]
        named = [suffix for suffix, _ in suffixes.most_common() if _names_of(suffix) & {*left}]
        may_filter = bool(named) or not all(map(_PLAIN.fullmatch, left))
        sums = any(each.name == "lines" for each in more) and not _COUNTS_FILES.search(rest)
        return Table(name, source, about, columns, nodes, named[:1], not sums, may_filter)

    if sought := QUOTED.search(rest) or _SOUGHT.search(rest):
        text = next(filter(None, sought.groups()))
        grep = f"grep(pattern={plan_text(text)}, path={path}, literal=true"
        grep += ", ignore_case=true)" if text.islower() else ")"
        if _COUNTS_FILES.search(rest):
            grep = f'{grep[:-1]}, mode="files")'
            return view("files", f"the files that contain “{text}”", [grep])
        return view("lines", f"the lines that contain “{text}”", [grep], Column("text", "text"))
    if kind := re.search(r"(?i)\b(class|function|method)", rest):
        where, nodes = f" WHERE kind = '{kind[1].lower()}'", [f"outline(path={path})"]
        about = f"the {kind[1].lower()} definitions"
        return view("definitions", about, nodes, Column("name", "text"), where=where)
    if re.search(r"(?i)folders|directories", rest):
        nodes, where = [f"ls(path={path})"], " WHERE type = 'dir'"
        return view("folders", "the folders directly", nodes, where=where)
    find = f'find(path={path}, type="file")'
    if re.search(r"(?i)\blines\b|(?:long|short)est", rest):
        return view("files", "the files", [find, "wc(path=#n1)"], Column("lines", "number"))
    return view("files", "the files", [find], Column("size", "number"), Column("modified", "date"))


def _names_of(suffix: str) -> set[str]:
    """As in "py files", "PDFs" and "Python files"."""
    language = language_of(f"a.{suffix}")
    return {suffix, f"{suffix}s", language.grammar if language else suffix} if suffix else set()


def plan_text(text: str) -> str:
    """As an argument in a plan, where `#n1` would be a reference."""
    return json.dumps(re.sub(r"(?i)#(?=n(?:ode)?\d)", "##", text), ensure_ascii=False)


def _tree(call: Call) -> tuple[list[str], list[str]]:
    """The files and the folders, the nearest to the root first."""
    files: list[str] = []
    folders: list[str] = []
    with call.sandbox.opener() as opener:
        for listing in Walker(Collector(call), opener).walk(""):
            files += (shown(listing.prefix + name) for name in sorted(listing.files))
            folders += (shown(listing.prefix + name) for name in sorted(listing.folders))
    return files, folders


def _place(question: str, files: list[str], folders: list[str]) -> tuple[str, str]:
    """The file or folder that the question is about, and the question without it."""
    for word in _WORD.finditer(question):
        follows_in = re.search(
            r"\b(?:in|under|inside|does)(?: the)? \W?$", question[: word.start()]
        )
        if "/" in word[0] or "." in word[0] or follows_in:
            fitting = [path for path in folders + files if f"/{path}".endswith(f"/{word[0]}")]
            # A mistyped path should fail with the nearest real one, not stand for the whole folder.
            is_path = "/" in word[0] or (
                re.match(r"\W? (?:folder|dir)", question[word.end() :]) and not _ROOT.match(word[0])
            )
            if fitting or (is_path and follows_in):
                place = min(fitting, key=len, default=word[0])
                return place, re.sub(rf"[`'\"]?{re.escape(word[0])}/?[`'\"]?", "it", question)
    return ".", question
