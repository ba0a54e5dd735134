"""The text that a Word file from before 2007 keeps after its body, as [MS-DOC] lays it out."""

import re
import struct
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise

# In the order in which they are saved. anydoc reads the body, the footnotes and the endnotes.
_STORIES = (None, None, "headers and footers", None, "comments", None, "text boxes", "text boxes")
_VERSION, _FLAGS, _LENGTHS, _PIECES = 0x02, 0x0A, 0x4C, 0x1A2
_WORD_97, _SECOND_TABLE, _NARROW = 0xC0, 0x200, 1 << 30
_FIELD_CODE = re.compile("\x13[^\x13\x14\x15]*[\x14\x15]")


def asides(stream: Callable[[str], bytes]) -> Iterator[tuple[str, str]]:
    """Each with its label."""
    document = stream("WordDocument")
    if struct.unpack_from("<H", document, _VERSION)[0] < _WORD_97:
        return
    ends = accumulate(struct.unpack_from("<8I", document, _LENGTHS), initial=0)
    [flags] = struct.unpack_from("<H", document, _FLAGS)
    [start] = struct.unpack_from("<I", document, _PIECES)
    for label, (first, end) in zip(_STORIES, pairwise(ends), strict=True):
        if label and first < end:
            table = stream("1Table" if flags & _SECOND_TABLE else "0Table")
            text = "".join(_between(first, end, document, table, start))
            yield label, _FIELD_CODE.sub("", text).replace("\x07", "\t").replace("\x1e", "-")


def _between(first: int, end: int, document: bytes, table: bytes, at: int) -> Iterator[str]:
    while table[at : at + 1] == b"\x01":  # formatting comes before the list of pieces
        at += 3 + struct.unpack_from("<H", table, at + 1)[0]
    count = struct.unpack_from("<I", table, at + 1)[0] // 12
    bounds = struct.unpack_from(f"<{count + 1}I", table, at + 5)
    for index, (low, high) in enumerate(pairwise(bounds)):
        [place] = struct.unpack_from("<I", table, at + 5 + 4 * len(bounds) + 8 * index + 2)
        width, encoding = (1, "cp1252") if place & _NARROW else (2, "utf-16-le")
        place = (place - _NARROW) // 2 if place & _NARROW else place
        start, stop = (place + width * (min(max(n, low), high) - low) for n in (first, end))
        yield document[start:stop].decode(encoding, "replace")
