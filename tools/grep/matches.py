"""Searching files that are already open, and turning what ripgrep prints into rows."""

import os
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Container, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.code.sections import SectionFinder, section_finder
from dagrep.tools.core.note import NOT_SEARCHED, UNREADABLE, gap
from dagrep.tools.core.origin import Origin, about, located, origin_of
from dagrep.tools.core.result import Row
from dagrep.tools.formats.text import MAX_LINE_BYTES, TextFile, decode
from dagrep.tools.fs.paths import shown
from dagrep.tools.grep.phrases import BETWEEN_GROUPS, Hit, hits_in
from dagrep.tools.ripgrep.process import Query, Ripgrep

Rows = Generator[Row, None, None]

_OMITTED = b"[Omitted long "


class _Line(NamedTuple):
    number: int
    text: str
    matches: bool


def batch_size() -> int:
    """How many files to hold open at once, leaving room for the calls that run alongside."""
    if sys.platform == "win32":
        return 64
    import resource

    return max(8, min(512, abs(resource.getrlimit(resource.RLIMIT_NOFILE)[0]) // 16))


class Batch:
    def __init__(
        self,
        out: Collector,
        call: Call,
        query: Query,
        files: Sequence[TextFile],
        groups: tuple[str, ...],
    ) -> None:
        self._groups = groups
        self._out = out
        self._call = call
        self._query = query
        # Through /dev/fd ripgrep reads the very file that was checked, whatever has its name now.
        by_descriptor = os.path.exists(f"/dev/fd/{files[0].descriptor}")
        self._descriptors = [file.descriptor for file in files] if by_descriptor else []
        self._files = {
            os.fsencode(f"/dev/fd/{file.descriptor}" if by_descriptor else file.location): file
            for file in files
        }

    def paths(self) -> Rows:
        found = {file for file, _ in self._counted("--max-count=1")}
        found.update(self._phrases(each for each in self._files.values() if each not in found))
        for path in sorted(shown(file.path) for file in found):
            yield about({"path": path})

    def counts(self) -> Rows:
        counts = dict(self._counted())
        if phrases := self._phrases(self._files.values()):
            lines = {file: {hit.line for hit in hits} for file, hits in phrases.items()}
            for file, record in self._search("--line-number", "--max-columns=1", among=phrases):
                lines[file].add(int(record.partition(b":")[0]))
            counts |= {file: len(numbers) for file, numbers in lines.items()}
        for path, count in sorted((shown(file.path), count) for file, count in counts.items()):
            yield about({"path": path, "count": count})

    def lines(self, context: int) -> Rows:
        return self._rows(context, self._phrases(self._files.values()))

    def captures(self, context: int) -> Rows:
        """A row for each match. ripgrep prints either lines or groups, so it runs twice."""
        captured = Collector(self._out.call)  # holds the first run to the same limits
        with closing(self._captured()) as rows:
            for row in rows:
                if not captured.add(row):
                    break
        by_line = defaultdict(list)
        for row in captured.rows:
            by_line[row["path"], row["line"]].append(row)
        phrases = {} if captured.full else self._phrases(self._files.values())
        for file, hits in phrases.items():
            self._capture_phrases(shown(file.path), hits, by_line)
        with closing(self._rows(context, phrases)) as lines:
            for line in lines:
                for row in by_line.pop((line["path"], line["line"]), ()):
                    yield located(line | row, origin_of(line))
                if not by_line:
                    break
        for note in captured.result().notes:
            self._out.note(note)

    def _phrases(self, files: Iterable[TextFile]) -> dict[TextFile, list[Hit]]:
        return hits_in(self._out, self._call, self._query, self._groups, files)

    def _rows(self, context: int, phrases: dict[TextFile, list[Hit]]) -> Rows:
        flags = ["--line-number", "--column", "--byte-offset", f"--max-columns={MAX_LINE_BYTES}"]
        if context:
            flags += [f"--context={context}", "--no-context-separator"]
        left = dict(phrases)
        with closing(self._search(*flags)) as records:
            for file, group in groupby(records, itemgetter(0)):
                lines = (_parse(file, record) for _, record in group)
                yield from self._rows_of(file, lines, left.pop(file, []), context)
        for file, hits in left.items():
            yield from self._rows_of(file, (), hits, context)

    def _rows_of(
        self, file: TextFile, lines: Iterable[_Line], phrases: list[Hit], context: int
    ) -> Iterator[Row]:
        hit = partial(
            _hit,
            shown(file.path),
            section_finder(self._call, file),
            file if file.sections else None,
        )
        if phrases:
            lines = _with_phrases(file, lines, phrases, context)
        if context:
            return _with_snippets(lines, context, hit)
        return (hit(line, line.number, line.number) for line in lines)

    def _capture_phrases(
        self, path: str, hits: list[Hit], by_line: dict[tuple[str, int], list[Row]]
    ) -> None:
        """A line keeps the matches of one search only, since both may have found the same."""
        rows = defaultdict(list)
        for hit in hits:
            rows[hit.line].append(self._capture(path, hit.line, hit.groups))
        wrapped = {n for h in hits if h.last_line > h.line for n in range(h.line, h.last_line + 1)}
        for line in wrapped | rows.keys():
            if line in wrapped or len(rows[line]) > len(by_line[path, line]):
                by_line[path, line] = rows[line]

    def _capture(self, path: str, line: int, values: Sequence[str]) -> Row:
        if len(values) != len(self._groups):
            self._out.note(gap("long_captures", "Some captures were too long to keep."))
            values = [""] * len(self._groups)
        found = {name: value or None for name, value in zip(self._groups, values, strict=True)}
        return {"path": path, "line": line, **found}

    def _counted(self, *flags: str) -> list[tuple[TextFile, int]]:
        # A count is short, so every core can work.
        return [(file, int(n)) for file, n in self._search("--count", "--threads=0", *flags)]

    def _captured(self) -> Rows:
        template = BETWEEN_GROUPS.join(f"${{{name}}}" for name in self._groups)
        flags = ["--line-number", "--only-matching", f"--replace={template}"]
        with closing(self._search(*flags, f"--max-columns={MAX_LINE_BYTES}")) as records:
            for file, record in records:
                number, _, text = record.partition(b":")
                values = [] if text.startswith(_OMITTED) else decode(text).split(BETWEEN_GROUPS)
                yield self._capture(shown(file.path), int(number), values)

    def _search(
        self, *flags: str, among: Container[TextFile] = ()
    ) -> Generator[tuple[TextFile, bytes], None, None]:
        for descriptor in self._descriptors:
            os.lseek(descriptor, 0, os.SEEK_SET)  # on macOS an earlier run has moved it
        # One thread streams its output in order; several would each hold a whole file's.
        names = [os.fsdecode(n) for n, file in self._files.items() if not among or file in among]
        arguments = ["--threads=1", "--text", *flags, "--", *names]
        if len(self._files) == 1:
            arguments.insert(0, "--line-buffered")  # so that a timeout keeps the hits so far
        with Ripgrep(self._call, self._query, arguments, self._descriptors) as search:
            for name, record in search.records():
                yield self._files[name], record
        for unread in search.unread:
            if file := self._files.get(os.fsencode(unread)):
                self._out.note_file(UNREADABLE, file.path)
        if search.crashed or search.unread:
            self._out.note(NOT_SEARCHED)


def _parse(file: TextFile, record: bytes) -> _Line:
    """A match is `line:column:offset:text`, and a line of context is `line-offset-text`."""
    fields = record.split(b":", 3)
    if matches := fields[0].isdigit():
        number, column, offset, text = fields
    else:
        (number, offset, text), column = record.split(b"-", 2), b"1"
    if text.startswith(_OMITTED):
        return _Line(int(number), file.excerpt(int(offset), int(column)), matches)
    return _Line(int(number), decode(text), matches)


def _with_phrases(
    file: TextFile, lines: Iterable[_Line], hits: list[Hit], context: int
) -> list[_Line]:
    """With the lines where these start, and the context of those."""
    found = {line.number: line for line in lines}
    starts = {h.line: h for h in hits if h.line not in found or not found[h.line].matches}
    wanted = {n for start in starts for n in range(max(start - context, 1), start + context + 1)}
    for number, text in file.lines_among(wanted):
        if number in starts:
            is_long = len(text.encode()) > MAX_LINE_BYTES
            found[number] = _Line(number, f"…{starts[number].excerpt}…" if is_long else text, True)
        else:
            found.setdefault(number, _Line(number, text, False))
    return sorted(found.values())


def _hit(
    path: str,
    section: SectionFinder,
    document: TextFile | None,
    match: _Line,
    first: int,
    last: int,
) -> Row:
    label = section(match.number)
    row = {"path": path, "line": match.number, "text": match.text, "section": label}
    if document:
        return located(row, Origin(path, first, last, label).anchored(document.anchors))
    return located(row, Origin(path, first, last))


def _with_snippets(
    lines: Iterable[_Line], context: int, hit: Callable[[_Line, int, int], Row]
) -> Iterator[Row]:
    window: deque[_Line] = deque(maxlen=2 * context + 1)
    waiting: deque[_Line] = deque()

    def row(match: _Line) -> Row:
        near = [line for line in window if abs(line.number - match.number) <= context]
        first, last = near[0].number, near[-1].number
        found = hit(match, first, last)
        found.update(snippet="\n".join(line.text for line in near), start_line=first, end_line=last)
        return found

    for line in lines:
        window.append(line)
        if line.matches:
            waiting.append(line)
        if waiting and waiting[0].number + context <= line.number:
            yield row(waiting.popleft())
    yield from map(row, waiting)
