"""Text however it was saved, as a stream of UTF-8 with composed accents and LF or CRLF."""

import codecs
import os
import re
import unicodedata
from collections.abc import Callable, Generator, Iterator

from dagrep.tools.formats import appended, encodings

CHUNK_BYTES = 1 << 18
# A guess rests on this much of the lines that are not ASCII, sought this far ahead.
_SAMPLE_BYTES, _SAMPLE_REACH, _SAMPLE_STEP = 8_192, 32 << 20, 1 << 18

_ASCII = bytes(range(128))
_ACCENT = re.compile("[\u0300-\u036f]")
_APPENDED = "utf-16-le"
_SHIFT_TO_JAPANESE = b"\x1b$B"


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


class Recoder:
    """One reading of a file. Its attributes describe the part that has been read so far."""

    def __init__(self, descriptor: int, head: bytes, stopped: Callable[[], bool]) -> None:
        self.changed = False  # in more than a UTF-8 byte order mark
        self.guess: str | None = None
        self.has_bad_bytes = False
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
        head = self._head
        if marked := encodings.marked_encoding(head):
            return self._decoded(len(encodings.BYTE_ORDER_MARKS[marked]), marked)
        if not appended.starts_narrow(head) and (wide := encodings.wide_encoding(head)):
            return self._decoded(0, wide)
        if b"\x1b" in head and _SHIFT_TO_JAPANESE in head and head.isascii():
            self.guess = "ISO-2022-JP"
            return self._decoded(0, "iso2022_jp_ext")
        return self._unmarked()

    def _unmarked(self) -> Iterator[bytes]:
        """ASCII is the same in every candidate, so the choice waits for the first other byte."""
        offset = 0
        while not self._stopped() and (chunk := read_at(self._descriptor, offset, CHUNK_BYTES)):
            ahead = read_at(self._descriptor, offset + len(chunk), appended.REACH)
            if not chunk.isascii() or b"\0" in chunk or b"\0" in ahead:
                yield from self._decoded(offset, self._choose(offset, chunk))
                return
            if len(chunk) == CHUNK_BYTES > 1:
                chunk = chunk[:-1]  # an accent may follow the last letter
            offset += len(chunk)
            yield chunk

    def _choose(self, offset: int, chunk: bytes) -> str:
        text = encodings.start_of(chunk, "utf-8")
        if not text.isascii() and "\ufffd" not in text:
            return "utf-8"
        lines = self._sample(offset)
        if encodings.is_mostly_utf8(lines):
            return "utf-8"
        encoding = encodings.legacy_encoding(self._head, b"\n".join(lines) + b"\n")
        self.guess = encodings.LEGACY_NAMES.get(encoding, encoding)
        return encoding

    def _sample(self, offset: int) -> list[bytes]:
        lines: list[bytes] = []
        size, end = 0, offset + _SAMPLE_REACH
        while offset < end and (chunk := read_at(self._descriptor, offset, _SAMPLE_STEP)):
            if len(chunk) == _SAMPLE_STEP:  # a character cut in two would rule out its encoding
                chunk = chunk[: chunk.rfind(b"\n") + 1 or chunk.rfind(b" ") + 1 or len(chunk)]
            offset += len(chunk)
            for line in () if chunk.isascii() else chunk.splitlines():
                if not line.isascii() and b"\0" not in line:  # or else it may be UTF-16
                    lines.append(line)
                    if (size := size + len(line)) > _SAMPLE_BYTES:
                        return lines
        return lines

    def _decoded(self, offset: int, encoding: str) -> Iterator[bytes]:
        """The rest of the file, in which UTF-16 and 8-bit text may take turns."""
        self.changed |= encoding != "utf-8"
        narrow = None if encoding == _APPENDED else encoding
        while (end := (yield from self._run(offset, encoding))) is not None:
            self.changed, offset = True, end
            if encoding == _APPENDED:
                start = read_at(self._descriptor, offset, CHUNK_BYTES)
                encoding = narrow = narrow or self._choose(offset, start)
            else:
                encoding = _APPENDED
                offset += 2 * (read_at(self._descriptor, offset, 2) == codecs.BOM_UTF16_LE)

    def _run(self, start: int, encoding: str) -> Generator[bytes, None, int | None]:
        """The text up to a change of encoding, and then the offset of that change, if any."""
        decoder = codecs.getincrementaldecoder(encoding)("replace")
        replacement = "\ufffd".encode(encoding, "ignore")
        held, offset, end = "", start, None
        while end is None and not self._stopped():
            chunk, is_last = self._next(start, offset, encoding)
            offset += len(chunk)
            if is_last:
                end = offset
            elif not chunk:
                break
            pending = decoder.getstate()[0]
            text = decoder.decode(chunk)
            if "\ufffd" in text:
                written = (pending + chunk).count(replacement) if replacement else 0
                self._damaged(text.count("\ufffd") > written)
            text = held + text
            cut = len(text) if is_last else _last_letter(text)
            held = text[cut:]
            if cut:
                yield self._composed(text[:cut])
        if not self._stopped():
            unfinished = decoder.decode(b"", final=True)
            self._damaged(bool(unfinished))
            if held or unfinished:
                yield self._composed(held + unfinished)
        return end if end is not None and read_at(self._descriptor, end, 1) else None

    def _next(self, start: int, offset: int, encoding: str) -> tuple[bytes, bool]:
        """The next chunk of a run, and whether it is the last."""
        # Chunks grow with the run, or else turns at every line would each cost a whole chunk.
        size = min(CHUNK_BYTES, max(appended.REACH, 8 * (offset - start)))
        window = read_at(self._descriptor, offset, size + appended.REACH)
        change = None
        if encoding == _APPENDED:
            change = appended.narrow_start(window, (offset - start) % 2)
        elif not encoding.startswith(("utf-16", "utf-32")):
            change = appended.wide_start(window)
        if change is not None and change <= size + 2:
            return window[:change], True
        return window[:size], len(window) <= size

    def _damaged(self, is_so: bool) -> None:
        self.has_bad_bytes |= is_so
        self.changed |= is_so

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
