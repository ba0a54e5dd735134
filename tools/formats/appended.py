"""Logs in which UTF-16 and 8-bit text take turns, as when PowerShell and cmd append to one file."""

import codecs
import re

# How far past a change of encoding the evidence for it is sought.
REACH = 4_096
_LINE_BYTES = 400

_WIDE = re.compile(rb"[\t\n\r -~]\0(?:\n\0|(?:[\t\r -~]\0){15}|(?:[\t\r -~]\0){3}\Z)")
_WIDE_WORD = re.compile(rb"(?:[ -~]\0){2}")
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
_LINE_END = re.compile(rb"[^\n]{2}\n\Z")
# After a wide line: bytes without a NUL, up to the end or to lines that are wide again.
_NARROW = re.compile(rb"\n\0(?=([^\0]{3,}\Z|[^\0]{2,}\n(?=\xff\xfe|(?:[^\0]\0){2})))")
# In any 8-bit encoding. CRLF is no character of UTF-16, but two Malayalam letters can hold it.
_OTHER_NARROW = re.compile(rb"\n\0(?=[^\0]*?[^\0\r\n]{4}\r\n)")
_UNENDED = re.compile(rb"[ -~]{4,}")  # 8-bit text that lacks its line end
_CRLF = re.compile(rb"(?<!\r[^\n])\r\n")
_WORDS = re.compile(rb"[\t -~]{4}\r?\n|\A(?=.* )[ -~]{8,}\Z")


def starts_narrow(head: bytes) -> bool:
    """Whether whole lines of 8-bit text come first, and UTF-16 after them."""
    if head.find(b"\n", 0, max(head.find(b"\0"), 0)) < 0:
        return False
    before = head[: wide_start(head) or 0]
    return bool(_LINE_END.search(before[-3:])) and not _CONTROL.search(before)


def wide_part(head: bytes) -> bytes:
    """Without the 8-bit text that may follow UTF-16."""
    return head[: narrow_start(head, 0)] if _WIDE_WORD.match(head) else head


def wide_start(data: bytes) -> int | None:
    """Where UTF-16 begins in bytes that start as 8-bit text."""
    if b"\0" not in data or not (found := _WIDE.search(data)):
        return None
    evidence = found.start()
    line = data.rfind(b"\n", 0, evidence) + 1
    # A byte of a wide letter can pass for LF, so a CRLF nearby is the surer line end.
    ends = [end.end() for end in _CRLF.finditer(data, max(0, evidence - _LINE_BYTES), evidence)]
    if ends and (evidence - ends[-1]) % 2 == 0 and not _WORDS.search(data[ends[-1] : line]):
        line = ends[-1]
    start = max(line, data.index(b"\0", line) - 1)
    if data.startswith(codecs.BOM_UTF16_LE, line):
        start = line
    elif (evidence - line) % 2 == 0 and not _UNENDED.fullmatch(data, line, start):
        start = line  # it opens with letters that have no NUL, such as Cyrillic ones
    return evidence if (evidence - start) % 2 else start


def narrow_start(data: bytes, parity: int) -> int | None:
    """Where 8-bit text begins in UTF-16 whose characters start at offsets of this parity."""
    # Chinese has few NULs too, so the bytes must also read as lines of words.
    worded = (m for m in _NARROW.finditer(data) if _is_utf8(m[1]) and _WORDS.search(m[1]))
    other = _OTHER_NARROW.finditer(data) if b"\r\n" in data else ()
    firsts = (next((m.end() for m in ms if m.end() % 2 == parity), 0) for ms in (worded, other))
    return min(filter(None, firsts), default=None)


def _is_utf8(data: bytes) -> bool:
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(data)
    return "\ufffd" not in text and not _CONTROL.search(data)
