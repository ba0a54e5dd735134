"""One call of grep: its arguments, and how it gets from a scope to rows."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from itertools import islice
from operator import itemgetter
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.arguments import Arguments
from dagrep.tools.core.fields import spelled
from dagrep.tools.core.note import BINARY, info
from dagrep.tools.core.patterns import Regex, group_names, has_plain_text
from dagrep.tools.core.result import Result
from dagrep.tools.core.values import type_column
from dagrep.tools.formats.text import TextFile, converted_ahead
from dagrep.tools.fs.listing import Listing
from dagrep.tools.fs.paths import composed, shown
from dagrep.tools.grep.matches import Batch, Rows, batch_size
from dagrep.tools.ripgrep.prefilter import Prefilter, Shortlist
from dagrep.tools.ripgrep.process import Query
from dagrep.tools.scope.incremental import Names, Scan, only, search_changed
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import Filters, Paths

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


class GrepArguments(Arguments):
    synonyms: ClassVar[Mapping[str, str]] = {
        **Arguments.synonyms,
        **dict.fromkeys(["regex", "regexp", "query", "patterns", "text"], "pattern"),
        **dict.fromkeys(["include", "name_pattern", "file_pattern", "globs"], "glob"),
        **dict.fromkeys(["case_insensitive", "ignorecase", "i", "-i"], "ignore_case"),
        **dict.fromkeys(["fixed", "fixed_strings"], "literal"),
        **dict.fromkeys(["whole_word", "word_regexp"], "word"),
        "context_lines": "context",
        "output_mode": "mode",
    }

    pattern: Regex = Field(description="Regular expression; each (?P<name>...) becomes a column")
    path: Paths = Field(
        ".", validate_default=True, description="File, folder, glob, list or reference"
    )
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

    def scan(self) -> Scan:
        query = self.query()
        asked = ("grep", query, self.glob, self.recursive, self.context, self.mode)
        return Scan(asked, f"grep {query.regex[:60]}", quick=has_plain_text(query.regex))

    def listings(self, scope: Scope) -> Iterator[Listing]:
        return scope.contents(None if self.recursive else 1, self.glob)


def grep(arguments: GrepArguments, call: Call) -> Result:
    with Scope(Collector(call, arguments.columns()), arguments.path) as scope:
        return grep_among(arguments, scope, arguments.listings(scope))


def grep_among(
    arguments: GrepArguments,
    scope: Scope,
    listings: Iterator[Listing],
    shortlist: Shortlist | None = None,
) -> Result:
    out, prefiltered, in_scope = scope.out, False, 0

    def read(scope: Scope, listings: Iterator[Listing], changed: Names | None) -> None:
        nonlocal prefiltered, in_scope
        prefilter = Prefilter(
            scope.out, arguments.query(), shortlist if changed is None else changed
        )
        with closing(prefilter.among(listings)) as nominees:
            paths = _without_binary(only(nominees, changed), prefilter, scope.out)
            _read(arguments, scope, prefilter, paths)
        prefiltered, in_scope = prefilter.ran, prefilter.files

    search_changed(arguments.scan(), scope, listings, read)
    out.rows.sort(key=itemgetter("path"))
    for name in arguments.groups():
        type_column(out.rows, name)
    if not out.rows:
        _explain_absence(arguments, out, in_scope)
    elif prefiltered:
        out.retract(BINARY)  # a large tree has some, and nobody expects them to match
    return out.result()


def _without_binary(paths: Iterable[str], prefilter: Prefilter, out: Collector) -> Iterator[str]:
    for path in paths:
        if prefilter.is_binary(path):
            out.note_file(BINARY, path)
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
            out.add({"path": shown(file.path)})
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
        batch = Batch(out, stack.enter_context(out.call.with_grace()), query, files)
        for row in stack.enter_context(closing(_rows(arguments, batch))):
            if not out.add(row):
                break
        return True


def _rows(arguments: GrepArguments, batch: Batch) -> Rows:
    if arguments.mode != "lines":
        return batch.paths() if arguments.mode == "files" else batch.counts()
    if groups := arguments.groups():
        return batch.captures(groups, arguments.context)
    return batch.lines(arguments.context)


def _explain_absence(arguments: GrepArguments, out: Collector, in_scope: int) -> None:
    if not arguments.literal and r"\|" in arguments.pattern.written():
        out.note(info("hint", r"In this syntax \| is a literal bar; write a|b for alternatives."))
    if arguments.glob and not in_scope:
        out.note(info("no_match", "No file matches the glob."))
