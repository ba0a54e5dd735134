"""The one place where a file is opened and its bytes become lines of text."""

import codecs
import os
import sys
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Self

from dagrep.tools.collector import Collector, Remark
from dagrep.tools.errors import WithheldError
from dagrep.tools.opener import Opener

MAX_LINE_BYTES = 4_000
_HEAD_BYTES = 8_192
_CHUNK_BYTES = 1 << 18
_BEFORE_MATCH, _AROUND_MATCH = 200, 600

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_SIGNATURES = {
    b"\x89PNG": "PNG image",
    b"\xff\xd8\xff": "JPEG image",
    b"%PDF-": "PDF document",
    b"PK\x03\x04": "ZIP archive or Office document",
    b"\x1f\x8b": "gzip archive",
    b"\x7fELF": "program",
    b"SQLite format 3\0": "SQLite database",
}
_MARKS = tuple(_SIGNATURES)


def decode(line: bytes) -> str:
    return line.removesuffix(b"\n").removesuffix(b"\r").decode("utf-8", "replace")


def size_text(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.1f} {unit}" if size < 9.95 and unit != "B" else f"{size:.0f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


class TextFile:
    """An open file. If it is not text, a note says so and it has no lines.

    Memory stays bounded whatever the size of the file or of a line, and reading ends when the
    call is stopped.
    """

    def __init__(self, out: Collector, opener: Opener, path: str) -> None:
        """Raises OSError or WithheldError."""
        rule = out.call.sandbox.withholding
        if rule.withholds(path):
            raise WithheldError(path)
        self.path = path
        self._out = out
        self.descriptor = self.raw_descriptor = opener.open(path)
        self.sections: list[tuple[int, str]] = []
        self.size = os.fstat(self.descriptor).st_size
        self._head = self._read(0, _HEAD_BYTES)
        if rule.withholds_content(path, self._head):
            self.close()
            raise WithheldError(path)
        self._start = len(codecs.BOM_UTF8) if self._head.startswith(codecs.BOM_UTF8) else 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        os.close(self.descriptor)

    def chunks(self, offset: int = 0) -> Iterator[bytes]:
        offset += self._start
        while self.is_text and not self._out.done():
            chunk = self._read(offset, _CHUNK_BYTES)
            if not chunk:
                return
            offset += len(chunk)
            yield chunk

    def lines(self, first: int = 1, last: int | None = None) -> Iterator[tuple[int, str]]:
        """Numbered lines, from `first` to `last` inclusive."""
        lines = self._lines(first, offset=0, number=1)
        return lines if last is None else islice(lines, min(last - first + 1, sys.maxsize))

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
        window = self._read(self._start + line_offset + skipped, _AROUND_MATCH)
        part, ended, _ = window.partition(b"\n")
        before = "…" if skipped else ""
        after = "" if ended or len(window) < _AROUND_MATCH else "…"
        if before or after:
            self._out.remark(Remark.CUT, self.path)
        # A cut may fall inside a character.
        return before + decode(part).strip("\ufffd") + after

    def _lines(self, first: int, offset: int, number: int) -> Iterator[tuple[int, str]]:
        unfinished = b""
        for chunk in self.chunks(offset):
            if number < first and number + (ends := chunk.count(b"\n")) < first:
                number += ends
                continue
            *finished, unfinished = (unfinished + chunk).split(b"\n")
            unfinished = unfinished[: MAX_LINE_BYTES + 2]
            for line in finished:
                if number >= first:
                    yield number, self._shortened(line)
                number += 1
        if unfinished and number >= first and not self._out.done():
            yield number, self._shortened(unfinished)

    def _shortened(self, line: bytes) -> str:
        if len(line) - line.endswith(b"\r") <= MAX_LINE_BYTES:
            return decode(line)
        self._out.remark(Remark.CUT, self.path)
        self._out.complete = False
        return decode(line[:MAX_LINE_BYTES]).rstrip("\ufffd") + "…"

    @cached_property
    def is_text(self) -> bool:
        if self._head.startswith(_WIDE_MARKS):
            self._out.remark(Remark.UNREADABLE, self.path, "UTF-16 or UTF-32 text")
            return False
        if self._head.startswith(_MARKS) or b"\0" in self._head:
            kinds = (kind for mark, kind in _SIGNATURES.items() if self._head.startswith(mark))
            kind = next(kinds, "data")
            self._out.remark(Remark.BINARY, self.path, f"{kind}, {size_text(self.size)}")
            return False
        return True

    def _read(self, offset: int, size: int) -> bytes:
        try:
            # pread leaves the position alone, which ripgrep shares through /dev/fd on macOS.
            if hasattr(os, "pread"):
                return os.pread(self.descriptor, size, offset)
            os.lseek(self.descriptor, offset, os.SEEK_SET)
            return os.read(self.descriptor, size)
        except OSError as error:
            self._out.unreadable(self.path, error)
            return b""
