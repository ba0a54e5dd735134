"""refs: the uses of a name, by syntax.

It searches in rounds. A round may learn of more to look for: a name under which a module passes
the wanted one on, or a subclass, whose own subclasses count too.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from operator import itemgetter
from typing import Annotated, Any

from pydantic import Field

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.call.tool import Columns, Occasion, Tool, Traits
from dagrep.tools.code.definitions import dotted
from dagrep.tools.code.languages import is_prose, language_of
from dagrep.tools.code.sections import MAX_BYTES, section_finder, whole_text
from dagrep.tools.code.uses import DEFAULT, Kind, Parsed, Use, parse
from dagrep.tools.core.arguments import (
    STRINGS,
    Arguments,
    Role,
    listed,
    spelled,
    taken_by,
    words_for,
)
from dagrep.tools.core.humanize import size_text
from dagrep.tools.core.note import UNREADABLE, doubt, info
from dagrep.tools.core.origin import Origin, located
from dagrep.tools.core.patterns import pattern_of
from dagrep.tools.core.references import plain
from dagrep.tools.core.result import Result, Row
from dagrep.tools.formats.text import MAX_LINE_BYTES, TextFile
from dagrep.tools.fs.paths import composed, shown
from dagrep.tools.process.cached import About, parsed
from dagrep.tools.process.isolation import ParserError
from dagrep.tools.ripgrep.prefilter import Prefilter
from dagrep.tools.ripgrep.process import Query
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import ROOT_BY_DEFAULT, Paths, may_be_a_tree

COLUMNS = ("path", "line", "text", "section", "kind")
_NAME = re.compile(r"[#$]?[\w$-]+[?!]?")
_PACKAGE_FILES = ("__init__", "index")
_BY_NAME = info(
    "by_name", "Matched by name, so namesakes count too, and a name in a string does not."
)
_NAMESAKES = doubt("namesakes", "The uses of several definitions are mixed, which are in")
_ROUGH = info("rough_refs", "The kind of a use may be wrong, since not all parsed in")
_NOT_CODE = "The name also stands in files of no language that refs knows (try grep)"


def _names(value: Any) -> tuple[str, ...]:
    written = [str(each) for each in listed(plain(value, "array")) if each is not None]
    bare = (composed(each).strip().strip("`@").removesuffix("()") for each in written)
    names = [dotted(each).rpartition(".")[2] for each in bare]
    if not all(map(_NAME.fullmatch, names)):
        raise ValueError(
            "give a name such as save or Cart.add, or a list of them; grep takes patterns"
        )
    return tuple(dict.fromkeys(names))


class RefsArguments(Arguments):
    synonyms = Arguments.synonyms | words_for(name="names symbol function class", kind="type")

    name: Annotated[tuple[str, ...], taken_by(_names, STRINGS), Role.DATA] = Field(
        description="A name in code, or several"
    )
    path: Paths = ROOT_BY_DEFAULT
    kind: Annotated[
        Kind | None,
        spelled(
            call="calls caller callers", base="bases subclass subclasses", **{"import": "imports"}
        ),
    ] = Field(None, description="Only such uses; base gives the subclasses at any depth")


def refs(arguments: RefsArguments, call: Call) -> Result:
    out = Collector(call, (*COLUMNS, "via") if arguments.kind == "base" else COLUMNS)
    with Scope(out, arguments.path) as scope:
        search = _Search(scope, arguments.name, arguments.kind)
        search.run()
    out.rows.sort(key=itemgetter("path", "line"))
    out.note(_BY_NAME)
    for name, counts in search.definitions.items():
        for path in counts if out.rows and sum(counts.values()) > 1 else ():
            out.note_file(_NAMESAKES, path, name)
    for path in search.not_code:
        out.note_file((info if out.rows else doubt)("not_code", _NOT_CODE), path)
    return out.result()


class _Search:
    def __init__(self, scope: Scope, names: tuple[str, ...], kind: Kind | None) -> None:
        self._scope, self._out, self._kind = scope, scope.out, kind
        self._asked = set(names)
        # The subclasses found so far, and the files that define each.
        self._heirs: dict[str, set[str]] = {}
        # What a name means if it is imported from a module, by that module's last name.
        self._exported: dict[tuple[str, str], str] = {}
        self._words = set(names)  # for the next round
        self._seen: set[tuple[str, int, str, str]] = set()
        self._bases: dict[str, Parsed] = {}
        self.not_code: set[str] = set()
        # For each name that was asked for: how often each file defines it.
        self.definitions: dict[str, dict[str, int]] = {name: {} for name in names}

    def run(self) -> None:
        listings = list(self._scope.contents(None, None))
        while self._words and not self._out.done():
            words, self._words = sorted(self._words), set()
            regex = pattern_of(words).regex(literal=True)
            prefilter = Prefilter(self._out, Query(regex, ("--crlf", "--word-regexp")))
            mention = re.compile(rf"(?<![\w$])(?:{regex})(?![\w$])")
            with closing(prefilter.among(iter(listings))) as paths:
                for path in paths:
                    if self._out.done():
                        return
                    if not language_of(path) and (is_prose(path) or prefilter.has_nul(path)):
                        continue
                    # To name a file that was withheld for its content would tell that it matched.
                    if file := self._scope.open(path, quietly=prefilter.ran):
                        with file:
                            self._read(file, mention)

    def _read(self, file: TextFile, mention: re.Pattern[str]) -> None:
        is_code = language_of(file.path) is not None
        if not is_code and (file.is_slow or not file.is_text):
            return
        if (text := whole_text(file)) is None:
            if is_code:
                reason = f"over {size_text(MAX_BYTES)} of text is too much to parse; use grep"
                self._out.note_file(UNREADABLE, file.path, reason)
        elif not mention.search(text):
            return
        elif language := language_of(file.path, text):
            try:
                found = self._parsed(file.path, text, language.grammar)
            except ParserError as error:
                self._out.note_file(UNREADABLE, file.path, str(error))
            else:
                self._out.extend(self._rows(file, text, found))
        elif any(name in text for name in self._asked):
            self.not_code.add(file.path)

    def _parsed(self, path: str, text: str, grammar: str) -> Parsed:
        if path in self._bases:
            return self._bases[path]
        names = (
            None
            if self._kind == "base"
            else sorted({*self._asked, *(n for _, n in self._exported)})
        )
        about = About("outline", [path])
        (reply,) = parsed(self._out.call, about, parse, text.encode(), grammar=grammar, names=names)
        found = Parsed.load(reply)
        if names is None:  # the same for every round
            self._bases[path] = found
        return found

    def _rows(self, file: TextFile, text: str, found: Parsed) -> Iterator[Row]:
        for name in self._asked.intersection(found.defined):
            self.definitions[name][file.path] = found.defined.count(name)
        for name, local in found.exports:
            meant = self._meaning(Use(0, "import", local, ""), file.path, found)
            key = (_module_name(file.path), name)
            if meant and key not in self._exported and not name.startswith("_"):
                self._exported[key] = meant
                self._words.add(key[0] if name == DEFAULT else name)
        path, lines, section = shown(file.path), text.split("\n"), None
        for use in found.uses:
            key_of_row = (path, use.line, use.kind, use.heir)
            meant = self._meaning(use, file.path, found)
            if not meant or self._kind not in (None, use.kind) or key_of_row in self._seen:
                continue
            self._seen.add(key_of_row)
            if found.is_damaged:
                self._out.note_file(_ROUGH, file.path)
            section = section or section_finder(self._out.call, file, text)
            line = lines[use.line - 1].removesuffix("\r")
            line = f"{line[:MAX_LINE_BYTES]}…" if len(line) > MAX_LINE_BYTES else line
            row = dict(
                zip(
                    COLUMNS,
                    (path, use.line, line, use.heir or section(use.line), use.kind),
                    strict=True,
                )
            )
            if self._kind == "base":
                heir = use.heir.rpartition(".")[2]
                self._heirs.setdefault(heir, set()).add(file.path)
                self._words.add(heir)
                row["via"] = meant if meant not in self._asked else None
            yield located(row, Origin(path, use.line, use.line))

    def _meaning(self, use: Use, path: str, found: Parsed) -> str | None:
        """The wanted name that a use stands for, if any."""
        name, module = use.name, use.qualifier
        imported = None if module else next((i for i in found.imports if i.local == name), None)
        if imported:
            name, module = imported.original, _imported_name(imported.module, path)
        if meant := self._exported.get((module, name)):
            return meant
        if name in self._asked or use.name in self._asked:
            return name if name in self._asked else use.name
        # A class of this file's own is not the subclass of that name in another.
        is_own = not module and name in found.defined
        return name if name in self._heirs and (not is_own or path in self._heirs[name]) else None


def _module_name(path: str) -> str:
    """What other files call this one when they import it."""
    folder, name = posixpath.split(path)
    stem = name.partition(".")[0]
    return posixpath.basename(folder) if stem in _PACKAGE_FILES else stem


def _imported_name(module: str, importer: str) -> str:
    """The same, from how `importer` writes it: `./a/b.js`, `..a.b` or `.`."""
    if importer.endswith((".py", ".pyi", ".pyw")):
        bare = module.lstrip(".")
        module = "./" + "../" * (len(module) - len(bare) - 1) + bare.replace(".", "/")
    return _module_name(posixpath.normpath(posixpath.join(posixpath.dirname(importer), module)))


def _columns(written: Mapping[str, Any], _: Columns) -> Columns:
    return COLUMNS if written.keys() <= {"name", "path"} else (*COLUMNS, "via")


def _has_code(occasion: Occasion) -> bool:
    return any(language_of(f"a{suffix}") for suffix in occasion.suffixes)


REFS = Tool(
    "refs",
    "Uses of a name in code -> path, line, text, section, kind (call, import, base, other); "
    "kind=base: all subclasses",
    RefsArguments,
    refs,
    _columns,
    Traits(heavy=lambda arguments: may_be_a_tree(arguments.path), offered=_has_code),
)
