"""grep: its arguments, and how one call or several fused ones get from a scope to rows.

Fused greps of one scope cost one walk and one reading of the tree. The shared pass only
shortlists the files in which any of the patterns matches. Each call then runs as it would alone,
but on those files, so there is no second way to make rows or notes.
"""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import compress, islice, tee
from operator import itemgetter
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.call.tool import Columns, Fusion, Tool, Traits
from dagrep.tools.core.arguments import Arguments, spelled, words_for
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import BINARY, UNOPENED, WORDLESS, info
from dagrep.tools.core.origin import about
from dagrep.tools.core.patterns import Regex, group_names, has_plain_text, without_names
from dagrep.tools.core.result import Result
from dagrep.tools.core.values import type_column
from dagrep.tools.formats.registry import named_format, names_picture
from dagrep.tools.formats.text import TextFile, converted_ahead, note_for, unrecognised
from dagrep.tools.fs.globs import split
from dagrep.tools.fs.listing import Listing
from dagrep.tools.fs.paths import composed, shown
from dagrep.tools.grep.matches import Batch, Rows, batch_size
from dagrep.tools.grep.phrases import phrase_of
from dagrep.tools.ripgrep.any_encoding import WideQuery, widened
from dagrep.tools.ripgrep.prefilter import Prefilter, Reading, Shortlist
from dagrep.tools.ripgrep.process import Query, Ripgrep
from dagrep.tools.scope.incremental import Names, Scan, checked_first, only, search_changed
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import ROOT_BY_DEFAULT, Filters, Paths, may_be_a_tree

_SNIPPET_COLUMNS = ("snippet", "start_line", "end_line")
# Unpacked copies wait on disk for their search, so a batch ends once they hold this much.
_BATCH_COPY_BYTES = 64 << 20

Mode = Annotated[
    Literal["lines", "files", "count"],
    spelled(
        lines="line content matches text",
        files="file paths list files_with_matches",
        count="counts",
    ),
]

# The calls end side by side, so that one with many rows does not use up the others' time.
_CALLS_AT_ONCE = 8
# A longer shortlist costs more to spell out than it saves.
_MAX_SHORTLIST = 20_000


class GrepArguments(Arguments):
    synonyms = Arguments.synonyms | words_for(
        pattern="regex regexp query patterns text",
        glob="include name_pattern file_pattern globs",
        ignore_case="case_insensitive ignorecase i -i",
        literal="fixed fixed_strings",
        word="whole_word word_regexp",
        context="context_lines",
        mode="output_mode",
    )

    pattern: Regex = Field(description="Regular expression; each (?P<name>...) becomes a column")
    path: Paths = ROOT_BY_DEFAULT
    glob: Filters = Field(None, description="Only files like this, such as *.py; ! excludes")
    ignore_case: bool = Field(False, description="Ignore letter case")
    literal: bool = Field(False, description="The pattern is plain text")
    word: bool = Field(False, description="Match whole words only")
    recursive: bool = Field(True, description="Search subfolders")
    context: int = Field(0, ge=0, le=1_000, description="Lines to show on each side")
    mode: Mode = Field("lines", description="A row per matching line, or per file")

    @model_validator(mode="after")
    def _free_group_names(self) -> Self:
        for name in {"path", "line", *_SNIPPET_COLUMNS}.intersection(self.groups()):
            raise ValueError(f"grep has its own column {name!r}; give the group another name")
        return self

    def groups(self) -> tuple[str, ...]:
        return () if self.literal or self.mode != "lines" else group_names(self.pattern.written())

    def columns(self) -> tuple[str, ...]:
        if self.mode != "lines":
            return ("path",) if self.mode == "files" else ("path", "count")
        snippet = _SNIPPET_COLUMNS if self.context else ()
        return tuple(dict.fromkeys(("path", "line", "text", "section", *snippet, *self.groups())))

    def query(self) -> Query:
        flags = {"--crlf": True, "--ignore-case": self.ignore_case, "--word-regexp": self.word}
        regex = composed(self.pattern.regex(literal=self.literal))
        return Query(regex, tuple(filter(flags.get, flags)))

    def readings(self) -> tuple[Reading, ...]:
        return phrase.readings if (phrase := phrase_of(self.query())) else ()

    def scan(self) -> Scan:
        query = self.query()
        asked = ("grep", query, self.glob, self.recursive, self.context, self.mode)
        return Scan(asked, f"grep {query.regex[:60]}", quick=has_plain_text(query.regex))

    def listings(self, scope: Scope) -> Iterator[Listing]:
        return scope.contents(None if self.recursive else 1, self.glob)


def grep(arguments: GrepArguments, call: Call) -> Result:
    with Scope(Collector(call, arguments.columns()), arguments.path, inside=True) as scope:
        return _grep_among(arguments, scope, arguments.listings(scope))


def _grep_among(
    arguments: GrepArguments,
    scope: Scope,
    listings: Iterator[Listing],
    shortlist: Shortlist | None = None,
) -> Result:
    out, prefiltered = scope.out, False

    def read(scope: Scope, listings: Iterator[Listing], changed: Names | None) -> None:
        nonlocal prefiltered
        among = shortlist if changed is None else Shortlist(changed)
        prefilter = Prefilter(scope.out, arguments.query(), among, arguments.readings())
        with closing(prefilter.among(listings)) as nominees:
            paths = _without_binary(only(nominees, changed), prefilter, scope.out)
            _read(arguments, scope, prefilter, paths)
        prefiltered = prefilter.ran

    search_changed(arguments.scan(), scope, listings, read)
    out.rows.sort(key=itemgetter("path"))
    for name in arguments.groups():
        type_column(out.rows, name)
    if not out.rows:
        out.count_as_gap(UNOPENED)
        _explain_absence(arguments, out)
    elif prefiltered:
        out.retract(WORDLESS)  # a large tree has some, and nobody expects them to match
    return out.result()


def _without_binary(paths: Iterable[str], prefilter: Prefilter, out: Collector) -> Iterator[str]:
    for path in paths:
        if prefilter.is_binary(path) and (format := named_format(path)):
            out.note_file(note_for(format), path)
        else:
            yield path


def _read(
    arguments: GrepArguments, scope: Scope, prefilter: Prefilter, paths: Iterator[str]
) -> None:
    out, query = scope.out, arguments.query()
    while not out.done() and (batch := list(islice(paths, batch_size()))):
        # To name a file that was withheld for its content would tell that it matched.
        opened = (scope.open(path, quietly=prefilter.ran) for path in sorted(batch))
        with closing(converted_ahead(filter(None, opened))) as ahead:
            files = _unsettled(ahead, prefilter, out) if arguments.mode == "files" else ahead
            while _search(arguments, query, out, files) and not out.full:
                pass


def _unsettled(
    files: Iterable[TextFile], prefilter: Prefilter, out: Collector
) -> Iterator[TextFile]:
    """List the files that the first pass has seen to match, and pass on the rest."""
    for file in files:
        if prefilter.matched(file.path) and not file.copy and file.is_text:
            file.close()
            out.add(about({"path": shown(file.path)}))
        else:
            yield file


def _search(
    arguments: GrepArguments, query: Query, out: Collector, opened: Iterator[TextFile]
) -> bool:
    """Search the next of the files together. False once there are none left."""
    with ExitStack() as stack:
        files, copied = [], 0
        for file in opened:
            stack.enter_context(file).keep_only_text()
            if file.is_text:
                files.append(file)
            copied += os.fstat(file.descriptor).st_size if file.copy else 0
            if copied > _BATCH_COPY_BYTES:
                break
        if not files:
            return False
        batch = Batch(
            out, stack.enter_context(out.call.with_grace()), query, files, arguments.groups()
        )
        for row in stack.enter_context(closing(_rows(arguments, batch))):
            if not out.add(row):
                break
        return True


def _rows(arguments: GrepArguments, batch: Batch) -> Rows:
    if arguments.mode != "lines":
        return batch.paths() if arguments.mode == "files" else batch.counts()
    if arguments.groups():
        return batch.captures(arguments.context)
    return batch.lines(arguments.context)


def _explain_absence(arguments: GrepArguments, out: Collector) -> None:
    if not arguments.literal and r"\|" in arguments.pattern.written():
        out.note(info("hint", r"In this syntax \| is a literal bar; write a|b for alternatives."))
    pictures = [
        path for note, path, _ in out.file_notes() if note == BINARY and names_picture(path)
    ]
    for path in pictures:
        out.note_file(unrecognised(), path)


def fusion_key(arguments: GrepArguments) -> Hashable | None:
    """Calls with equal keys can run together. None for a few named files: nothing is gained."""
    return _scope_of(arguments) if may_be_a_tree(arguments.path) else None


def grep_fused(greps: Sequence[GrepArguments], call: Call) -> list[Result | ToolError]:
    """For each of the greps, in order, what it would return or raise alone."""
    if len(set(map(_scope_of, greps))) != 1:
        raise ValueError("grep_fused takes one or more calls with the same fusion key")
    with ThreadPoolExecutor(_CALLS_AT_ONCE) as threads:
        sound = list(threads.map(lambda grep: _compiles(grep.query(), call), greps))
        try:
            with Scope(Collector(call), greps[0].path, inside=True) as scope:
                # A call that the cache knows reads only what has changed, and needs no pass.
                shares = [
                    ok and not grep.scan().is_known(scope)
                    for grep, ok in zip(greps, sound, strict=True)
                ]
                sharing = list(compress(greps, shares))
                walk = checked_first(
                    [grep.scan() for grep in greps], scope, greps[0].listings(scope)
                )
                listings, shortlist = (
                    _survey(walk, sharing, call) if sharing else (list(walk), None)
                )
        except ToolError as error:  # about the scope, so it is everyone's
            return [error] * len(greps)

        def finish(grep: GrepArguments, shared: bool) -> Result | ToolError:
            # The grace lets a stopped pass still give the hits that it has found.
            with call.with_grace() as own, scope.fork(scope.out.fork(own, grep.columns())) as fork:
                own.cache = own.cache and own.cache.for_another_call()
                try:
                    return _grep_among(grep, fork, iter(listings), shortlist if shared else None)
                except ToolError as error:
                    return error

        return list(threads.map(finish, greps, shares))


def _scope_of(arguments: GrepArguments) -> Hashable:
    return arguments.path, arguments.glob, arguments.recursive


def _compiles(query: Query, call: Call) -> bool:
    """Each is tried alone: side by side, the broken `[a` and `b]` would make a valid pattern."""
    try:
        with Ripgrep(call, query, ["--", os.devnull]) as search:
            list(search.records())
    except ToolError:  # its own search will meet this again, and report it
        return False
    return not search.crashed


def _any_of(greps: Sequence[GrepArguments]) -> Query:
    """It nominates at least every file that one of the greps does."""
    alternatives = [
        # The inner group is the one that ripgrep adds, which makes even `a)(b` valid.
        f"(?{'i' * grep.ignore_case}:(?:{without_names(widened(grep.query()).regex)}))"
        for grep in greps
    ]
    return WideQuery("|".join(alternatives) or r"[^\s\S]", ("--crlf",))


def _survey(
    walk: Iterator[Listing], greps: Sequence[GrepArguments], call: Call
) -> tuple[list[Listing], Shortlist | None]:
    """All the listings, and unless every file needs searching, those that match."""
    failures: list[ToolError] = []

    def until_failure() -> Iterator[Listing]:
        try:
            yield from walk
        except ToolError as error:
            failures.append(error)

    prefiltered, kept = tee(until_failure())
    shortlist = _shortlist(prefiltered, greps, call)
    listings = list(kept)
    if failures:
        raise failures[0]
    return listings, shortlist


def _shortlist(
    listings: Iterator[Listing], greps: Sequence[GrepArguments], call: Call
) -> Shortlist | None:
    out = Collector(call)
    readings = [reading for grep in greps for reading in grep.readings()]
    try:
        prefilter = Prefilter(out, _any_of(greps), None, readings)
        with closing(prefilter.among(listings)) as nominees:
            paths = list(islice(nominees, _MAX_SHORTLIST + 1))
    except ToolError:  # patterns that compile one by one may be too large together
        return None
    if len(paths) > _MAX_SHORTLIST or not out.complete:
        return None
    names = defaultdict(set)
    for prefix, name in map(split, paths):
        names[prefix].add(name)
    return Shortlist(names, {path for path in paths if not prefilter.has_nul(path)})


def _columns(written: Mapping[str, Any], _: Columns) -> Columns:
    try:
        given = GrepArguments.canonical(written)
        deciding = {"pattern", "literal", "context", "mode"}
        return GrepArguments.parse(
            {name: given[name] for name in deciding & given.keys()}
        ).columns()
    except ToolError:  # they rest on a reference, or on a mistake that is reported elsewhere
        return None


GREP = Tool(
    "grep",
    "Regex search -> path, line, text, section, and a column per (?P<name>..); "
    "mode files -> path; mode count -> path, count",
    GrepArguments,
    grep,
    _columns,
    Traits(
        heavy=lambda arguments: may_be_a_tree(arguments.path),
        fusion=Fusion(fusion_key, grep_fused),
    ),
)
