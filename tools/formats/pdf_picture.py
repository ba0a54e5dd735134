"""A page of a PDF as a picture, with the places of some of its lines. It runs in a child."""

import ctypes
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import closing
from typing import Any
from unicodedata import normalize

import orjson
from pypdfium2 import raw  # type: ignore[import-untyped]

from dagrep.tools.formats.pdf import opened
from dagrep.tools.formats.pdf_words import text_of

_LONGER_SIDE = 1_800  # pixels

# Left, bottom, right and top, in the page's own units.
_Box = tuple[float, float, float, float]


def draw(data: bytes, index: int, before: list[str], lines: list[str]) -> Iterator[bytes]:
    """JSON with its size and the marks, then the PNG. `before` are the page's earlier lines."""
    with closing(opened(data)) as document:
        if document.get_formtype() != raw.FORMTYPE_NONE:
            document.init_forms()
        with closing(document[index]) as page, closing(page.get_textpage()) as characters:
            letters = _Letters(characters)
            boxes = []
            for number, line in enumerate(lines):
                boxes += letters.place(line, [*before, *lines[:number]])
            bitmap = page.render(scale=_LONGER_SIDE / max(page.get_size()), rev_byteorder=True)
            marks = [_fractions(page, box) for box in boxes]
            yield orjson.dumps({"width": bitmap.width, "height": bitmap.height, "marks": marks})
            yield _png(bitmap)


class _Letters:
    """A page's letters and digits, which laying out its text leaves as they are."""

    def __init__(self, characters: Any) -> None:
        self._characters = characters
        each = [_bare(character) for character in text_of(characters)]
        self._text = "".join(each)
        self._indexes = [index for index, bare in enumerate(each) for _ in bare]

    def place(self, line: str, earlier: list[str]) -> list[_Box]:
        """Of places that read alike, as many are passed over as the earlier lines hold."""
        whole = _bare(line)
        found = self._find(whole)
        repeats = "".join(map(_bare, earlier)).count(whole)
        if found and repeats < len(found):
            from_the_top = sorted(found, key=lambda boxes: -boxes[0][3])
            return (from_the_top if whole in map(_bare, earlier) else found)[repeats]
        # A table may have been drawn column by column. Its row is where the most cells are level.
        cells = [self._find(_bare(cell)) for cell in line.split("\t")]
        anchors = min(filter(None, cells), key=len, default=[])
        rows = [
            [level for places in cells if (level := _level_with(anchor[0], places))]
            for anchor in sorted(anchors, key=lambda boxes: -boxes[0][3])
        ]
        most = max(map(len, rows), default=0)
        best = [row for row in rows if len(row) == most][repeats:] if most > 1 else []
        return [box for cell in best[0] for box in cell] if best else []

    def _find(self, wanted: str) -> list[list[_Box]]:
        places = []
        for match in re.finditer(re.escape(wanted), self._text) if wanted else ():
            start, end = self._indexes[match.start()], self._indexes[match.end() - 1] + 1
            count = self._characters.count_rects(start, end - start)
            places.append([self._characters.get_rect(at) for at in range(count)])
        return [boxes for boxes in places if boxes]


def _bare(text: str) -> str:
    return "".join(filter(str.isalnum, normalize("NFKD", text))).casefold()


def _level_with(anchor: _Box, places: list[list[_Box]]) -> list[_Box]:
    middle = (anchor[1] + anchor[3]) / 2
    return [box for boxes in places if boxes[0][1] < middle < boxes[0][3] for box in boxes]


def _fractions(page: Any, box: _Box) -> list[float]:
    """Left, top, width and height as parts of the picture, however the page is turned or cut."""
    size, xs, ys = 10_000, [], []
    for corner in (box[:2], box[2:]):
        x, y = ctypes.c_int(), ctypes.c_int()
        raw.FPDF_PageToDevice(page.raw, 0, 0, size, size, 0, *corner, x, y)
        xs.append(x.value / size)
        ys.append(y.value / size)
    return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]


def _png(bitmap: Any) -> bytes:
    """PDFium writes no picture files, and an imaging library would be a large dependency."""

    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(f">I4s{len(body)}sI", len(body), kind, body, zlib.crc32(kind + body))

    pixels, length = bytes(bitmap.buffer), bitmap.width * bitmap.n_channels
    rows = b"".join(b"\0" + pixels[at : at + length] for at in range(0, len(pixels), bitmap.stride))
    colours = {3: 2, 4: 6}[bitmap.n_channels]
    head = struct.pack(">IIBBBBB", bitmap.width, bitmap.height, 8, colours, 0, 0, 0)
    chunks = chunk(b"IHDR", head), chunk(b"IDAT", zlib.compress(rows, 3)), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)
