"""Text however it was saved, as a stream of UTF-8 with composed accents and LF or CRLF."""

import codecs
import os
import re
import unicodedata
from collections.abc import Callable, Iterator

from dagrep.tools.formats import encodings

CHUNK_BYTES = 1 << 18
_SAMPLE_BYTES = 1 << 20

_ASCII = bytes(range(128))
_ACCENT = re.compile("[\u0300-\u036f]")
_REPLACEMENT = "\ufffd"
# What is left of UTF-16 appended to 8-bit text, and of an 8-bit CRLF appended to UTF-16.
_SIGNS_OF_MIXING = ("\0", "\u0a0d", "\u0d00\u0a00")


def read_at(descriptor: int, offset: int, size: int) -> bytes:
    # pread leaves the position alone, which ripgrep shares through /dev/fd on macOS.
    if hasattr(os, "pread"):
        return os.pread(descriptor, size, offset)
    os.lseek(descriptor, offset, os.SEEK_SET)
    return os.read(descriptor, size)


def chunks_of(descriptor: int, offset: int, stopped: Callable[[], bool]) -> Iterator[bytes]:
    while not stopped() and (chunk := read_at(descriptor, offset, CHUNK_BYTES)):
        offset += len(chunk)
        yield chunk


def needs_no_recoding(data: bytes) -> bool:
    """Whether a whole text is surely what a Recoder makes of it, with LF and nothing to note."""
    if b"\r" in data or b"\x1b" in data or b"\0" in data:
        return False
    if data.isascii():
        return True
    text = data.decode("utf-8", "replace")
    is_odd = any(sign in text for sign in (_REPLACEMENT, "\ufeff", *_SIGNS_OF_MIXING))
    return not is_odd and unicodedata.is_normalized("NFC", text)


class Recoder:
    """One reading of a file. Its attributes describe the part that has been read so far."""

    def __init__(self, descriptor: int, head: bytes, stopped: Callable[[], bool]) -> None:
        self.changed = False  # in more than a UTF-8 byte order mark
        self.guess: str | None = None
        self.is_damaged = False
        self._descriptor = descriptor
        self._head = head
        self._stopped = stopped

    def __iter__(self) -> Iterator[bytes]:
        chunks = self._utf8()
        first = b""
        while len(first) < CHUNK_BYTES // 2 + 1 and (chunk := next(chunks, b"")):
            first += chunk
        # A few CRs among LFs, as progress bars leave, do not end lines.
        if b"\r" not in first or first.count(b"\r") - first.count(b"\r\n") <= first.count(b"\n"):
            if first:
                yield first
            yield from chunks
            return
        self.changed = True
        yield _with_lf(first)
        after_cr = first.endswith(b"\r")
        for chunk in chunks:
            if rest := chunk.removeprefix(b"\n") if after_cr else chunk:
                yield _with_lf(rest)
            after_cr = chunk.endswith(b"\r")

    def _utf8(self) -> Iterator[bytes]:
        """ASCII is the same in every encoding, so the choice waits for the first other byte."""
        offset = 0
        while not self._stopped() and (chunk := read_at(self._descriptor, offset, CHUNK_BYTES)):
            if not encodings.is_ascii(chunk):
                yield from self._decoded(offset)
                return
            if len(chunk) == CHUNK_BYTES > 1:
                chunk = chunk[:-1]  # an accent may follow the last letter
            offset += len(chunk)
            yield chunk

    def _decoded(self, offset: int) -> Iterator[bytes]:
        head = self._head if offset else b""  # it may declare the encoding
        sample = head + read_at(self._descriptor, offset, _SAMPLE_BYTES)
        codec, self.guess = encodings.encoding_of(sample)
        self.changed |= not codec.startswith("utf-8")
        decoder = codecs.getincrementaldecoder(codec)("replace")
        held, chunk = "", b""
        for chunk in chunks_of(self._descriptor, offset, self._stopped):
            text = held + decoder.decode(chunk)
            cut = _last_letter(text)
            held = text[cut:]
            if data := self._composed(self._mended(text[:cut], chunk)):
                yield data
        if not self._stopped() and (rest := held + decoder.decode(b"", final=True)):
            yield self._composed(self._mended(rest, chunk))

    def _mended(self, text: str, saved: bytes) -> str:
        has_bad_bytes = _REPLACEMENT in text and _REPLACEMENT.encode() not in saved
        if has_bad_bytes or any(sign in text for sign in _SIGNS_OF_MIXING):
            self.is_damaged = self.changed = True
        return text.replace("\0", "")

    def _composed(self, text: str) -> bytes:
        data = text.encode()
        if text.isascii():
            return data
        # Normalizing is slow, and most text is ASCII, so the rest is tested alone.
        rest = data.translate(None, _ASCII).decode()
        if not _ACCENT.search(rest) and unicodedata.is_normalized("NFC", rest):
            return data
        composed = unicodedata.normalize("NFC", text)
        self.changed |= composed != text
        return composed.encode()


def _with_lf(chunk: bytes) -> bytes:
    return chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _last_letter(text: str) -> int:
    """Where the last character starts that what follows could still be composed with."""
    for index in range(len(text) - 1, max(len(text) - 32, 0) - 1, -1):
        is_hangul_tail = "\u1160" <= text[index] <= "\u11ff"
        if not is_hangul_tail and unicodedata.category(text[index])[0] != "M":
            return index
    return len(text)
