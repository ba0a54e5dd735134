"""outline: the definitions, headings or tables of each file."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from operator import itemgetter
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import NAMES_IN_A_NOTE, Collector
from dagrep.tools.call.tool import Columns, Tool, Traits
from dagrep.tools.code.definitions import Definition, dotted, parse
from dagrep.tools.code.indentation import Nesting
from dagrep.tools.code.languages import Language, is_prose, language_of
from dagrep.tools.code.sections import MAX_BYTES, Heading, headings, may_have_structure, whole_text
from dagrep.tools.core.arguments import STRINGS, Arguments, Role, listed, taken_by, words_for
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.humanize import first_few, size_text
from dagrep.tools.core.note import UNREADABLE, doubt, gap, info
from dagrep.tools.core.origin import Origin, extended, located
from dagrep.tools.core.patterns import pattern_of
from dagrep.tools.core.references import Data, has_data, plain
from dagrep.tools.core.result import Result, Row
from dagrep.tools.formats.registry import named_format, suffix_of
from dagrep.tools.formats.text import TextFile
from dagrep.tools.fs.paths import shown
from dagrep.tools.process.cached import About, parsed
from dagrep.tools.process.isolation import ParserError
from dagrep.tools.ripgrep.prefilter import Prefilter
from dagrep.tools.ripgrep.process import Query
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import ROOT_BY_DEFAULT, Paths, may_be_a_tree
from dagrep.tools.tables.describe import is_settings, tables_in
from dagrep.tools.tables.request import table_format

COLUMNS = ("path", "name", "kind", "line", "end_line", "parent", "bases")
TABLE_COLUMNS = ("rows", "columns")  # added if a table is listed

_MAX_LISTED_BYTES = 64 << 20
_NAME = re.compile(r"(?=.*[^\s.:()]).{1,500}")
_STATEMENT = re.compile(r"\s++(?!typedef|using)[^{}]*;\s*")


class Outline(NamedTuple):
    definitions: list[Definition]
    # Those of them that rest on indentation alone.
    guessed: frozenset[Definition] = frozenset()


def _names(value: Any) -> tuple[str, ...]:
    if isinstance(value, Data) and value.column is None and "name" in value.result.columns:
        value = replace(value, column="name")
    is_data = has_data(value)
    written = [each for each in listed(plain(value, "array")) if each or not is_data]
    names = [unicodedata.normalize("NFC", str(name)).strip().strip("`") for name in written]
    if not (names or is_data) or not all(_NAME.fullmatch(name) for name in names):
        raise ValueError("give one name or a list of them, or leave it out to list them all")
    return tuple(dict.fromkeys(name.removesuffix("()") for name in names))


class OutlineArguments(Arguments):
    synonyms = Arguments.synonyms | words_for(name="names symbol function class definition heading")

    path: Paths = ROOT_BY_DEFAULT
    name: Annotated[tuple[str, ...], taken_by(_names, STRINGS), Role.DATA] = Field(
        (), description="Names, Class.method or headings to read whole"
    )


def outline(arguments: OutlineArguments, call: Call) -> Result:
    names = arguments.name
    if not names and "name" in arguments.model_fields_set:  # a reference without rows
        return Result(columns=(*COLUMNS, "text"))
    out = Collector(call, (*COLUMNS, "text") if names else COLUMNS)
    outliner = _Outliner(out, names)
    with Scope(out, arguments.path) as scope:
        for file in _files_with(names, scope) if names else scope.texts():
            tables = [] if names else outliner.tables(scope, file)
            if not tables or (not file.format.is_binary and _is_written(file)):
                out.extend(outliner.rows(file))
            out.extend(tables)
    if any(row["kind"] == "table" and "columns" in row for row in out.rows):
        out.columns += TABLE_COLUMNS
        out.rows = [extended(row, dict.fromkeys(TABLE_COLUMNS)) for row in out.rows]
    if names:
        out.rows.sort(key=itemgetter("path"))
    outliner.explain()
    return out.result()


def _files_with(names: Iterable[str], scope: Scope) -> Iterator[TextFile]:
    """Parsing is slow, so ripgrep first picks the files that hold a name's last part."""
    lasts = (re.split(r"[.:]", name.strip(".:"))[-1].strip() for name in names)
    pattern = "|".join(pattern_of(last).regex(literal=True) for last in lasts)
    query = Query(pattern, ("--crlf", "--ignore-case", "--word-regexp"))
    prefilter = Prefilter(scope.out, query)
    with closing(prefilter.among(scope.contents(None, None))) as paths:
        for path in paths:
            if scope.out.done():
                return
            # To name a file that was withheld for its content would tell that it matched.
            if file := scope.open(path, quietly=prefilter.ran):
                with file:
                    yield file


class _Outliner:
    def __init__(self, out: Collector, names: tuple[str, ...]) -> None:
        self._out = out
        self._names = names
        self._missing = dict.fromkeys(names)
        self._unsupported: list[str] = []
        self._rough: list[str] = []

    def rows(self, file: TextFile) -> Iterator[Row]:
        if (text := self._text(file)) is None:
            return
        try:
            found = self._outline(file, text)
        except ParserError as error:
            self._out.note_file(UNREADABLE, file.path, str(error))
            return
        path = shown(file.path)
        chosen = [each for each in found.definitions if self._take(each, path)]
        if not found.guessed.isdisjoint(chosen):
            self._rough.append(path)
        lines = text.replace("\r\n", "\n").split("\n") if self._names and chosen else None
        for each in chosen:
            row = {"path": path, **each._asdict(), "parent": each.parent or None}
            row["bases"] = each.bases or None
            if lines:
                row["text"] = "\n".join(lines[each.line - 1 : each.end_line])
            part = each.name if file.sections else None
            origin = Origin(path, each.line, each.end_line, part, bool(lines))
            yield located(row, origin.anchored(file.anchors))

    def tables(self, scope: Scope, file: TextFile) -> list[Row]:
        """Among many files, not those that may be settings, code or prose."""
        is_named = any(
            target.text.endswith(file.path.rpartition("/")[2]) for target in scope.targets
        )
        if not (file.format.tables or file.format.grids or (is_named and not _is_written(file))):
            return []
        if not (format := table_format(file)) or (is_settings(file, format) and not is_named):
            return []
        try:
            found = tables_in(scope, file, format, _MAX_LISTED_BYTES, has_values=False)
        except ToolError as error:
            if format.tables and is_named:
                self._out.note_file(UNREADABLE, file.path, str(error))
            return []
        path, rows = shown(file.path), []
        for each in sorted(found, key=lambda table: (table.first_line, table.name or "")):
            first, last = each.first_line, each.last_line if each.count is not None else 0
            values = (path, each.name or "1", "table", first or None, last or None)
            more = (each.title or each.part, None, each.count, ", ".join(each.columns))
            row = dict(zip(COLUMNS + TABLE_COLUMNS, (*values, *more), strict=True))
            origin = Origin(path, first, last or first, each.part, False, each.name)
            rows.append(located(row, origin.anchored(each.anchors)))
        return rows

    def explain(self) -> None:
        out = self._out
        if self._rough:
            text = f"Read partly by indentation, as it did not all parse: {_few(self._rough)}"
            out.note(info("rough_outline", text))
        if self._unsupported and not (self._names and out.rows):
            text = f"No outline for this kind of file (try grep): {_few(self._unsupported)}"
            out.note((info if out.rows else gap)("no_outline", text))
        if self._missing and not out.done():
            names = " or ".join(map(repr, self._missing))
            text = f"No definition or heading is named {names}; grep finds variables."
            out.note((doubt if out.rows else info)("no_match", text))

    def _text(self, file: TextFile) -> str | None:
        if not file.is_text:
            return None
        if not file.sections and not may_have_structure(file):
            self._unsupported.append(shown(file.path))
            return None
        text = whole_text(file)
        if text is None:
            reason = f"over {size_text(MAX_BYTES)} of text is too much to outline; use grep"
            self._out.note_file(UNREADABLE, file.path, reason)
        return None if self._out.done() else text

    def _outline(self, file: TextFile, text: str) -> Outline:
        last_line = text.count("\n") + (not text.endswith("\n"))
        if file.sections:
            parts = [Heading(line, 1, label) for line, label in file.sections]
            return _prose_outline(parts, last_line, "section")
        if language := language_of(file.path, text):
            lasts = [dotted(name).rpartition(".")[2] for name in self._names]
            if lasts and not any(_may_define(text, language, name) for name in lasts):
                return Outline([])
            return _code_outline(self._out.call, file.path, text, language)
        if is_prose(file.path):
            return _prose_outline(headings(text, file.path), last_line)
        self._unsupported.append(shown(file.path))
        return Outline([])

    def _take(self, found: Definition, path: str) -> bool:
        """Whether it is wanted. Its name is then no longer missing."""
        names = [name for name in self._names if _is_named(found, path, name)]
        for name in names:
            self._missing.pop(name, None)
        return bool(names) or not self._names


def _is_named(found: Definition, path: str, name: str) -> bool:
    if found.kind in ("heading", "section"):
        return found.name.strip("`*").removesuffix("()").casefold() == name.casefold()
    # People also put the module in front, as in `shop.cart.Cart.add`.
    module = path.rpartition(".")[0].removesuffix("/__init__").replace("/", ".")
    return f".{module}.{found.full_name}".endswith(f".{dotted(name)}")


def _is_written(file: TextFile) -> bool:
    """Whether it is code or a document, however much its lines look like rows."""
    return bool(file.sections) or (may_have_structure(file) and suffix_of(file.path) != "txt")


def _few(paths: list[str]) -> str:
    return first_few(sorted(paths), NAMES_IN_A_NOTE)


def _columns(written: Mapping[str, Any], _: Columns) -> Columns:
    if any(key != "path" for key in written):
        return (*COLUMNS, "text")
    format = named_format(str(written.get("path")))
    return None if format and (format.tables or format.grids) else COLUMNS


def _may_define(text: str, language: Language, name: str) -> bool:
    """False only where parsing the text could not find a definition of this plain name."""
    if not language.has_macros:
        return name in text
    # A common type or function of a C project is used in thousands of files.
    for found in re.finditer(rf"{re.escape(name)}(?!\w)(\s*\*)?", text):
        start = text.rfind("\n", 0, found.start()) + 1
        line = text[start : found.end() + 200].partition("\n")[0]
        if "define" in line or not (found[1] or _STATEMENT.fullmatch(line)):
            return True
    return False


def _code_outline(call: Call, path: str, text: str, language: Language) -> Outline:
    """Raises ParserError."""
    (reply,) = parsed(
        call, About("outline", [path]), parse, text.encode(), grammar=language.grammar
    )
    rows, damaged = json.loads(reply)
    found = [Definition(*row) for row in rows]
    if not damaged and not language.has_macros:  # a macro can mislead it without any error
        return Outline(found)
    # One unclosed bracket or unknown macro can hide every later definition from the parser.
    by_name = defaultdict(list)
    for known in found:
        by_name[known.name].append(known)
    missed = [
        guess
        for guess in Nesting(text, language).definitions(call.stopped)
        if not any(_overlap(guess, known) for known in by_name[guess.name])
    ]
    return Outline(sorted(found + missed, key=lambda each: each.line), frozenset(missed))


def _overlap(one: Definition, other: Definition) -> bool:
    return one.line <= other.end_line and other.line <= one.end_line


def _prose_outline(headings: Iterable[Heading], last_line: int, kind: str = "heading") -> Outline:
    """Each heading reaches to the next of its own or a higher level."""
    found: list[Definition] = []
    unended: list[tuple[int, int]] = []  # levels, and places in `found`
    for line, level, title in headings:
        while unended and unended[-1][0] >= level:
            place = unended.pop()[1]
            found[place] = found[place]._replace(end_line=max(line - 1, found[place].line))
        parent = found[unended[-1][1]].name if unended else ""
        unended.append((level, len(found)))
        found.append(Definition(title, kind, line, max(line, last_line), parent))
    return Outline(found)


OUTLINE = Tool(
    "outline",
    "Definitions, headings, tables -> path, name, kind, line, end_line, bases; name adds the text",
    OutlineArguments,
    outline,
    _columns,
    Traits(heavy=lambda arguments: may_be_a_tree(arguments.path)),
)
