"""The one place where a source is opened and its bytes become lines of text."""

import codecs
import os
import sys
from collections import deque
from collections.abc import Collection, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from itertools import islice
from typing import IO

from dagrep.tools.call.collector import Collector
from dagrep.tools.core.errors import WithheldError
from dagrep.tools.core.humanize import size_text
from dagrep.tools.core.note import (
    BINARY,
    CUT,
    DAMAGED,
    FLATTENED,
    GUESSED,
    PARTLY_READ,
    PICTURES,
    RECOGNISED,
    UNOPENED,
    UNREADABLE,
    UNRECOGNISED,
    WITHHELD,
    WORDLESS,
    Note,
)
from dagrep.tools.core.origin import Anchor
from dagrep.tools.formats import packed
from dagrep.tools.formats.conversion import Facts, convert
from dagrep.tools.formats.encodings import HEAD_BYTES
from dagrep.tools.formats.parts import UnreadableError
from dagrep.tools.formats.recoding import Recoder, chunks_of, needs_no_recoding, read_at
from dagrep.tools.formats.registry import Format, format_of, unpacked_name
from dagrep.tools.formats.scans import advice, can_recognise
from dagrep.tools.fs.secrets import SEARCHED_BYTES, SecretsRule
from dagrep.tools.fs.source import Source

MAX_LINE_BYTES = 4_000
_BEFORE_MATCH, _AROUND_MATCH = 200, 600
_MARK_BYTES = codecs.BOM_UTF8 + codecs.BOM_UTF16
_REMARKS = {note.code: note for note in (PICTURES, FLATTENED, RECOGNISED)}
_CONVERSIONS_AT_ONCE = min(os.cpu_count() or 1, 4)


def decode(line: bytes) -> str:
    return line.removesuffix(b"\n").removesuffix(b"\r").decode("utf-8", "replace")


def unrecognised() -> Note:
    return UNRECOGNISED.worded(f"To read the text in a picture, {advice()}; not read")


def note_for(binary: Format) -> Note:
    return UNOPENED if binary.is_full else WORDLESS if binary.is_wordless else BINARY


def plain_text(secrets: SecretsRule, path: str, data: bytes) -> str | None:
    """What a TextFile would read of bytes that are at hand. None unless that is just those."""
    is_plain = needs_no_recoding(data) and format_of(path, data[:HEAD_BYTES]).is_plain
    if not is_plain or secrets.withholds(path):
        return None
    return None if secrets.withholds_content(path, data.lstrip(_MARK_BYTES)) else data.decode()


class TextFile(AbstractContextManager["TextFile"]):
    """An open source, read as UTF-8 however it was saved. If it has no text, a note says why.

    Nothing is converted or noted until text is asked for. Memory stays bounded whatever the size
    of a text file or of a line, and reading ends when the call is stopped.
    """

    def __init__(self, out: Collector, source: Source, *, named: bool = False) -> None:
        """Raises OSError or WithheldError. If it is `named`, its scans are recognised."""
        self._named = named
        self.path = path = source.name
        if out.call.sandbox.secrets.withholds(path):
            raise WithheldError(path)
        self._out = out
        self._copy: IO[bytes] | None = None
        self._facts: Facts | None = None  # known once it is converted, or found to need nothing
        self._is_reported = self._text_is_secret = False
        self._saved = source.open()
        try:
            self.size = os.fstat(self._saved.fileno()).st_size
            self._head = head = read_at(self._saved.fileno(), 0, HEAD_BYTES)
            # For a packed file, `format` is that of what is inside.
            self.format = self._outer = format_of(path, head)
            if packer := self._outer.packer:
                head = packed.unpacked_head(self._saved.fileno(), packer)
                self.format = format_of(unpacked_name(path), head)
            if self._is_secret(head):
                raise WithheldError(path)
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._saved.close()
        if self._copy:
            self._copy.close()

    @property
    def is_text(self) -> bool:
        return (self._outer.is_plain and not self._facts) or self._converted().has_text

    @property
    def sections(self) -> list[tuple[int, str]]:
        """The first line and the label of each page, slide or sheet of a document."""
        return [] if self._outer.is_plain else self._converted().sections

    @property
    def anchors(self) -> list[Anchor]:
        """The sheets and rows of a workbook's lines."""
        return [] if self._outer.is_plain else self._converted().anchors

    @property
    def wraps(self) -> dict[int, int]:
        """The lines of a document that end inside a paragraph, and where each goes on."""
        return {} if self._outer.is_plain else self._converted().wraps

    @property
    def is_slow(self) -> bool:
        """Whether it takes parsing or unpacking."""
        outer = self._outer
        return bool(outer.text or outer.packer or (outer.is_picture and can_recognise()))

    @property
    def copy(self) -> IO[bytes] | None:
        """The text as a temporary file, unless the file as saved is just that, or has none."""
        self._converted()
        return self._copy

    @property
    def descriptor(self) -> int:
        """Of the whole text as UTF-8, which may start with a byte order mark."""
        return (self.copy or self._saved).fileno()

    @property
    def location(self) -> str:
        """Where a program in the root finds that text, if it cannot be given a descriptor."""
        return str((self.copy or self._saved).name)

    def keep_only_text(self) -> None:
        """For a caller that holds many files open: `unpacked` is of no use after this."""
        if self.copy:
            self._saved.close()

    def convert(self) -> None:
        """It writes no notes, so another thread may do it ahead of time."""
        if self._facts is None:
            try:
                self._copy, self._facts = convert(
                    self._out.call, self._saved.fileno(), self.path, self._outer, self._named
                )
            except OSError as error:
                self._facts = Facts(has_text=False, problem=(error.strerror or str(error)).lower())
            if self._copy and self._holds_secret(self._copy):
                self._copy.close()
                self._copy, self._facts, self._text_is_secret = None, Facts(has_text=False), True

    def chunks(self) -> Iterator[bytes]:
        """The text, with its lines ending in LF or CRLF."""
        return self._chunks(0)

    def unpacked(self) -> Iterator[bytes]:
        """Its bytes in its `format`. The caller decides how many are too many."""
        if not (packer := self._outer.packer):
            yield from chunks_of(self._saved.fileno(), 0, self._out.done)
            return
        try:
            yield from packed.unpacked(self._saved.fileno(), packer, sys.maxsize)
        except UnreadableError as error:
            self._out.note_file(PARTLY_READ, self.path, str(error))

    def lines(self, first: int = 1, last: int | None = None) -> Iterator[tuple[int, str]]:
        """Numbered lines, from `first` to `last` inclusive."""
        lines = self._lines(first, offset=0, number=1)
        return lines if last is None else islice(lines, min(last - first + 1, sys.maxsize))

    def lines_among(self, numbers: Collection[int]) -> Iterator[tuple[int, str]]:
        """Those lines, for a caller that shows excerpts of long ones and so loses nothing."""
        first, last = min(numbers, default=1), max(numbers, default=0)
        for number, line in islice(self._raw_lines(first, 0, 1), last - first + 1):
            if number in numbers:
                yield number, decode(line) + "…" * (len(line) > MAX_LINE_BYTES + 1)

    def last_lines(self, count: int) -> Iterator[tuple[int, str]]:
        # True line numbers take one pass, which also notes where each chunk starts.
        marks, offset, number, ended = [(0, 1)], 0, 1, True
        for chunk in self.chunks():
            marks.append((offset, number))
            offset += len(chunk)
            number += chunk.count(b"\n")
            ended = chunk.endswith(b"\n")
        first = number - ended - count + 1
        return self._lines(first, *max((m for m in marks if m[1] < first), default=(0, 1)))

    def excerpt(self, line_offset: int, column: int) -> str:
        """The part of a long line around its byte `column`."""
        skipped = max(0, column - _BEFORE_MATCH)
        window = read_at(self.descriptor, self._start() + line_offset + skipped, _AROUND_MATCH)
        part, ended, _ = window.partition(b"\n")
        before = "…" if skipped else ""
        after = "" if ended or len(window) < _AROUND_MATCH else "…"
        if before or after:
            self._out.note_file(CUT, self.path)
        # A cut may fall inside a character.
        return before + decode(part).strip("\ufffd") + after

    def _lines(self, first: int, offset: int, number: int) -> Iterator[tuple[int, str]]:
        return ((n, self._shortened(line)) for n, line in self._raw_lines(first, offset, number))

    def _raw_lines(self, first: int, offset: int, number: int) -> Iterator[tuple[int, bytes]]:
        unfinished = b""
        for chunk in self._chunks(offset):
            if number < first and number + (ends := chunk.count(b"\n")) < first:
                number += ends
                continue
            *finished, unfinished = (unfinished + chunk).split(b"\n")
            unfinished = unfinished[: MAX_LINE_BYTES + 2]
            for line in finished:
                if number >= first:
                    yield number, line[: MAX_LINE_BYTES + 2]
                number += 1
        if unfinished and number >= first and not self._out.done():
            yield number, unfinished

    def _shortened(self, line: bytes) -> str:
        if len(line) - line.endswith(b"\r") <= MAX_LINE_BYTES:
            return decode(line)
        self._out.note_file(CUT, self.path)
        self._out.complete = False
        return decode(line[:MAX_LINE_BYTES]).rstrip("\ufffd") + "…"

    def _chunks(self, offset: int) -> Iterator[bytes]:
        try:
            if self._outer.is_plain and not self._facts:
                yield from self._streamed(offset)
            elif self.is_text:
                yield from chunks_of(self.descriptor, self._start() + offset, self._out.done)
        except OSError as error:
            self._out.unreadable(self.path, error)

    def _streamed(self, offset: int) -> Iterator[bytes]:
        """Without a copy, so that the start of a huge log costs no more than that start."""
        recoder = Recoder(self._saved.fileno(), self._head, self._out.done)
        for chunk in recoder:
            if recoder.changed:
                self._report(Facts(guess=recoder.guess, is_damaged=recoder.is_damaged))
            if offset < len(chunk):
                yield chunk[offset:]
            offset = max(0, offset - len(chunk))
        if not recoder.changed and not self._out.done():
            self._facts = Facts()

    def _start(self) -> int:
        start = read_at(self._copy.fileno(), 0, 3) if self._copy else self._head
        return len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0

    def _converted(self) -> Facts:
        self.convert()
        assert self._facts
        if not self._is_reported:
            self._is_reported = True
            self._report(self._facts)
        return self._facts

    def _report(self, facts: Facts) -> None:
        out, path = self._out, self.path
        if self._text_is_secret:
            out.note_file(WITHHELD, path)
        if facts.binary:
            hint = ", which table and sql read" if facts.binary.tables else ""
            hint = ", whose members ls lists" if facts.binary.members else hint
            detail = f"{facts.binary.name}{hint}, {size_text(self.size)}"
            out.note_file(note_for(facts.binary), path, detail)
            if facts.binary.is_picture and (self._named or can_recognise()):
                out.note_file(unrecognised(), path)
        for remark, places in facts.remarks.items():
            out.note_file(_REMARKS[remark], path, places)
        if facts.problem:
            note = PARTLY_READ if facts.has_text else UNREADABLE
            out.note_file(note, path, facts.problem)
        if facts.guess:
            out.note_file(GUESSED, path, facts.guess)
        if facts.is_damaged:
            out.note_file(DAMAGED, path)

    def _holds_secret(self, copy: IO[bytes]) -> bool:
        """A document or a packed file shows what it holds only once it is converted."""
        start = read_at(copy.fileno(), 0, SEARCHED_BYTES)
        return self._out.call.sandbox.secrets.withholds_content(self.path, start)

    def _is_secret(self, head: bytes) -> bool:
        rule = self._out.call.sandbox.secrets
        if self._outer.is_binary:
            return rule.withholds_content(self.path, head)
        if self._outer.packer and rule.withholds(unpacked_name(self.path)):
            return True
        if self._outer.is_text and len(head) == HEAD_BYTES:
            head = read_at(self._saved.fileno(), 0, min(self.size, SEARCHED_BYTES))
        # Without its NULs and its mark, ASCII is legible in any mix of encodings, with no guess.
        return rule.withholds_content(self.path, head.replace(b"\0", b"").lstrip(_MARK_BYTES))


def converted_ahead(files: Iterable[TextFile]) -> Generator[TextFile, None, None]:
    """The files in order, for the caller to close, while the next documents are being parsed."""
    waiting: deque[tuple[TextFile, Future[None] | None]] = deque()

    def first() -> TextFile:
        if work := waiting[0][1]:
            work.result()
        return waiting.popleft()[0]

    try:
        with ThreadPoolExecutor(_CONVERSIONS_AT_ONCE) as threads:
            for file in files:
                waiting.append((file, threads.submit(file.convert) if file.is_slow else None))
                while waiting and (not waiting[0][1] or len(waiting) > 2 * _CONVERSIONS_AT_ONCE):
                    yield first()
            while waiting:
                yield first()
    finally:
        for file, _ in waiting:
            file.close()
