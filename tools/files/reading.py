"""cat, head, tail and wc."""

from collections.abc import Callable, Iterable
from typing import Self

from pydantic import Field, model_validator

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.call.tool import Tool, Traits
from dagrep.tools.code.sections import SectionFinder, section_finder
from dagrep.tools.core.arguments import Arguments, words_for
from dagrep.tools.core.note import info
from dagrep.tools.core.origin import Origin, about, located
from dagrep.tools.core.result import Result, Row
from dagrep.tools.formats.text import TextFile
from dagrep.tools.fs.paths import shown
from dagrep.tools.scope.incremental import Names, Scan, only, search_changed
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import Paths, Target

LINE_COLUMNS = ("path", "line", "text")
# The last is there only when some of the lines come from a document.
_POSSIBLE_COLUMNS = (*LINE_COLUMNS, "section")
_SMALL_BYTES = 64_000
_UNTERMINATED = info(
    "no_line_end", "As with wc -l, a last line without a line end is not counted in"
)
WC_COLUMNS = ("path", "lines", "words", "bytes")

Lines = Iterable[tuple[int, str]]


class FileArguments(Arguments):
    path: Paths = Field(description="File, folder, glob, list or reference")


class CatArguments(FileArguments):
    synonyms = Arguments.synonyms | words_for(
        start="start_line from from_line offset",
        end="end_line to to_line",
        around="line",
        context="context_lines",
    )

    start: int | None = Field(None, ge=0, description="First line, from 1")
    end: int | None = Field(None, ge=-1, description="Last line")
    around: int | None = Field(None, ge=1, description="A line to read around")
    context: int = Field(10, ge=0, description="Lines on each side of `around`")

    @model_validator(mode="after")
    def _one_range(self) -> Self:
        if self.around is not None and (self.start, self.end) != (None, None):
            raise ValueError("give either start and end, or around")
        first, last = self.span()
        if last is not None and last < first:
            raise ValueError(f"end ({last}) is before start ({first})")
        return self

    def span(self) -> tuple[int, int | None]:
        if self.around is not None:
            return max(1, self.around - self.context), self.around + self.context
        return self.start or 1, None if self.end == -1 else self.end


class EndArguments(FileArguments):
    synonyms = Arguments.synonyms | words_for(lines="n count limit num_lines line_count")

    lines: int = Field(10, ge=0, description="Lines from each file")


def cat(arguments: CatArguments, call: Call) -> Result:
    first, last = arguments.span()
    result = _read(call, arguments.path, lambda file: file.lines(first, last))
    if first > 1 and result.complete and not result.rows and arguments.path:
        result.notes.append(info("no_match", f"There is no line {first:,}."))
    return result


def head(arguments: EndArguments, call: Call) -> Result:
    return _read(call, arguments.path, lambda file: file.lines(1, arguments.lines))


def tail(arguments: EndArguments, call: Call) -> Result:
    return _read(call, arguments.path, lambda file: file.last_lines(arguments.lines))


def wc(arguments: FileArguments, call: Call) -> Result:
    out = Collector(call, WC_COLUMNS)
    with Scope(out, arguments.path) as scope:
        listings, paths = scope.in_order()

        def read(scope: Scope, _: object, changed: Names | None) -> None:
            for file in scope.each_open(only(paths, changed)):
                row = _counts(file, scope.out)
                if not call.stopped():  # the counts of half a file would pass for the whole
                    scope.out.add(about(row))

        if len(paths) == 1 and _is_small(scope, paths[0]):
            read(scope, listings, None)
        else:
            places = {shown(path): place for place, path in enumerate(paths)}
            scan = Scan("wc", "wc", order=lambda row: places[row["path"]])
            search_changed(scan, scope, listings, read)
    return out.result()


def _read(call: Call, paths: tuple[Target, ...], choose: Callable[[TextFile], Lines]) -> Result:
    out = Collector(call, LINE_COLUMNS)
    with Scope(out, paths) as scope:
        for file in scope.texts():
            path = shown(file.path)
            section = section_finder(call, file) if file.sections else None
            out.columns = _POSSIBLE_COLUMNS if section else out.columns
            out.extend(_row(file, path, number, text, section) for number, text in choose(file))
    for row in out.rows if out.columns != LINE_COLUMNS else ():
        row.setdefault("section", None)
    return out.result()


def _row(file: TextFile, path: str, number: int, text: str, section: SectionFinder | None) -> Row:
    row = {"path": path, "line": number, "text": text}
    if section is None:
        return located(row, Origin(path, number, number))
    part = section(number)
    return located(
        row | {"section": part}, Origin(path, number, number, part).anchored(file.anchors)
    )


def _is_small(scope: Scope, path: str) -> bool:
    """Whether counting it is quicker than asking the cache."""
    try:
        return scope.measure(path)[0] < _SMALL_BYTES
    except OSError:  # opening it will give the reason
        return True


def _counts(file: TextFile, out: Collector) -> Row:
    row: Row = {"path": shown(file.path), "lines": None, "words": None, "bytes": file.size}
    if not file.is_text:
        return row
    lines, words, last = 0, 0, b"\n"
    for chunk in file.chunks():
        lines += chunk.count(b"\n")
        # A word starts wherever a space is followed by something else. Counting those in a
        # translated copy is several times faster than making an object of each word.
        words += (last + chunk).translate(_SPACE_OR_NOT).count(b" x")
        last = chunk[-1:]
    if last != b"\n":
        out.note_file(_UNTERMINATED, file.path)
    return row | {"lines": lines, "words": words}


_SPACE_OR_NOT = b"".join(b" " if bytes([byte]).isspace() else b"x" for byte in range(256))

CAT = Tool(
    "cat",
    "Read files: whole, lines start to end, or around a line -> path, line, text",
    CatArguments,
    cat,
    lambda *_: _POSSIBLE_COLUMNS,
    Traits(excerpt="start"),
)
HEAD = Tool(
    "head",
    "First lines of files -> path, line, text",
    EndArguments,
    head,
    lambda *_: _POSSIBLE_COLUMNS,
    Traits(excerpt="start"),
)
TAIL = Tool(
    "tail",
    "Last lines of files -> path, line, text",
    EndArguments,
    tail,
    lambda *_: _POSSIBLE_COLUMNS,
    Traits(excerpt="end"),
)
WC = Tool(
    "wc",
    "Measure each whole file -> path, lines, words, bytes",
    FileArguments,
    wc,
    lambda *_: WC_COLUMNS,
)
