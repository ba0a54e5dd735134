"""Searching files that are already open, and turning what ripgrep prints into rows."""

import os
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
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
from dagrep.tools.ripgrep.process import Query, Ripgrep

Rows = Generator[Row, None, None]

_OMITTED = b"[Omitted long "
_BETWEEN_GROUPS = "\x1f\x1e\x1f"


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
    def __init__(self, out: Collector, call: Call, query: Query, files: Sequence[TextFile]) -> None:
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
        for path, _ in self._counted("--max-count=1"):
            yield about({"path": path})

    def counts(self) -> Rows:
        for path, count in self._counted():
            yield about({"path": path, "count": count})

    def lines(self, context: int) -> Rows:
        flags = ["--line-number", "--column", "--byte-offset", f"--max-columns={MAX_LINE_BYTES}"]
        if context:
            flags += [f"--context={context}", "--no-context-separator"]
        with closing(self._search(*flags)) as records:
            for file, group in groupby(records, itemgetter(0)):
                path = shown(file.path)
                lines = (_parse(file, record) for _, record in group)
                section = section_finder(self._call, file)
                hit = partial(_hit, path, section, bool(file.sections))
                if context:
                    yield from _with_snippets(lines, context, hit)
                    continue
                for line in lines:
                    yield hit(line, line.number, line.number)

    def captures(self, groups: tuple[str, ...], context: int) -> Rows:
        """A row for each match. ripgrep prints either lines or groups, so it runs twice."""
        captured = Collector(self._out.call)  # holds the first run to the same limits
        with closing(self._groups(groups)) as rows:
            for row in rows:
                if not captured.add(row):
                    break
        by_line = defaultdict(list)
        for row in captured.rows:
            by_line[row["path"], row["line"]].append(row)
        with closing(self.lines(context)) as lines:
            for line in lines:
                for row in by_line.pop((line["path"], line["line"]), ()):
                    yield located(line | row, origin_of(line))
                if not by_line:
                    break
        for note in captured.result().notes:
            self._out.note(note)

    def _counted(self, *flags: str) -> list[tuple[str, int]]:
        # A count is short, so every core can work. Sorting restores the order.
        records = self._search("--count", "--threads=0", *flags)
        return sorted((shown(file.path), int(count)) for file, count in records)

    def _groups(self, groups: tuple[str, ...]) -> Rows:
        template = _BETWEEN_GROUPS.join(f"${{{name}}}" for name in groups)
        flags = ["--line-number", "--only-matching", f"--replace={template}"]
        with closing(self._search(*flags, f"--max-columns={MAX_LINE_BYTES}")) as records:
            for file, record in records:
                number, _, text = record.partition(b":")
                values = decode(text).split(_BETWEEN_GROUPS)
                if text.startswith(_OMITTED) or len(values) != len(groups):
                    self._out.note(gap("long_captures", "Some captures were too long to keep."))
                    values = [""] * len(groups)
                found = {name: value or None for name, value in zip(groups, values, strict=True)}
                yield {"path": shown(file.path), "line": int(number), **found}

    def _search(self, *flags: str) -> Generator[tuple[TextFile, bytes], None, None]:
        for descriptor in self._descriptors:
            os.lseek(descriptor, 0, os.SEEK_SET)  # on macOS an earlier run has moved it
        # One thread streams its output in order; several would each hold a whole file's.
        arguments = ["--threads=1", "--text", *flags, "--", *map(os.fsdecode, self._files)]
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


def _hit(
    path: str, section: SectionFinder, is_document: bool, match: _Line, first: int, last: int
) -> Row:
    label = section(match.number)
    row = {"path": path, "line": match.number, "text": match.text, "section": label}
    return located(row, Origin(path, first, last, label if is_document else None))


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
