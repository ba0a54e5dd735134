"""The words of a PDF's page with their positions, as PDFium gives them."""

import ctypes
import math
import re
from array import array
from collections import defaultdict, deque
from itertools import repeat

import pypdfium2 as pdfium  # type: ignore[import-untyped]
from pypdfium2 import raw

from dagrep.tools.formats.runs import SPLIT, Word
from dagrep.tools.formats.typography import raised

_WORD = re.compile(rf"[^\s{SPLIT}]+{SPLIT}?")
_LEADER = re.compile(r"\. ?(?:\. ?){5,}")
_MARK = re.compile(r"\d+(?=\D)")
_DIGITS = re.compile(r"\d+(?=\W?$)")


def _quick(function: object, pointers: int) -> "ctypes._CFunctionType":
    """With addresses as plain numbers, a call costs a quarter as much."""
    prototype = ctypes.PYFUNCTYPE(
        ctypes.c_int, ctypes.c_void_p, ctypes.c_int, *[ctypes.c_void_p] * pointers
    )
    return ctypes.cast(function, prototype)  # type: ignore[arg-type]


_ORIGIN, _BOX = _quick(raw.FPDFText_GetCharOrigin, 2), _quick(raw.FPDFText_GetLooseCharBox, 1)


def text_of(page: pdfium.PdfTextPage) -> str:
    """One character for each of PDFium's, so that their positions can be asked for."""
    text: str = page.get_text_range()
    if len(text) != (count := page.count_chars()):
        codes = map(raw.FPDFText_GetUnicode, repeat(page.raw), range(count))
        text = "".join(chr(code) if 0 < code <= 0x10FFFF else "\x01" for code in codes)
    return text.replace("\x02", SPLIT)


def words_by_angle(page: pdfium.PdfTextPage, text: str) -> dict[int, list[Word]]:
    """By the degrees by which they are turned. Each lot is turned back to read upright."""
    spans = [
        *map(re.Match.span, _WORD.finditer(_LEADER.sub(lambda dots: " " * len(dots[0]), text)))
    ]
    count, handle = len(spans), ctypes.cast(page.raw, ctypes.c_void_p).value
    xs, ys, boxes = (
        array("d", bytes(8 * count)),
        array("d", bytes(8 * count)),
        array("f", bytes(16 * count)),
    )
    firsts, lasts = [start for start, _ in spans], [end - 1 for _, end in spans]
    deque(map(_ORIGIN, repeat(handle), firsts, _addresses(xs, 8), _addresses(ys, 8)), 0)
    deque(map(_BOX, repeat(handle), lasts, _addresses(boxes, 16)), 0)

    words: dict[int, list[Word]] = defaultdict(list)
    angle, last_y, corners = 0, math.inf, [iter(boxes)] * 4
    for (start, end), x, y, left, top, right, bottom in zip(spans, xs, ys, *corners, strict=True):
        if y != last_y:
            last_y, angle = y, round(math.degrees(raw.FPDFText_GetCharAngle(page.raw, start))) % 360
            angle = (
                0 if min(angle, 360 - angle) < 20 else angle
            )  # slanted letters, or a skewed scan
        word = text[start:end]
        if angle:
            x, y = turned(x, y, angle)
            (left, top), (right, bottom) = turned(left, top, angle), turned(right, bottom, angle)
            left, right, bottom, top = *sorted([left, right]), *sorted([top, bottom])
        elif len(word) > 1 and not word.isalpha():
            if y > bottom + 0.4 * (top - bottom) and (mark := _MARK.match(word)):
                word = raised(mark[0]) + word[mark.end() :]
                y = _base(page, end - 1)
            elif bottom > y or not word[-1].isalnum():
                word = _with_power(page, word, start, y, top - bottom)
        size = max(top - bottom, 0.1)
        if right > x:
            words[angle].append((word, x, right, -y, size))
        else:  # written from right to left
            words[angle].append((word, left, x + size / 2, -y, size))
    return words


def turned(x: float, y: float, degrees: int) -> tuple[float, float]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return round(x * cos - y * sin, 2), round(x * sin + y * cos, 2)


def _addresses(values: "array[float]", step: int) -> range:
    start, count = values.buffer_info()
    return range(start, start + count * values.itemsize, step)


def _base(page: pdfium.PdfTextPage, index: int) -> float:
    raw.FPDFText_GetCharOrigin(page.raw, index, ctypes.c_double(), y := ctypes.c_double())
    return y.value


def _with_power(page: pdfium.PdfTextPage, word: str, start: int, base: float, size: float) -> str:
    """Raised digits, such as a footnote's mark, would else become part of a number."""
    if not (digits := _DIGITS.search(word)):
        return word
    first = digits.end()
    while first > 1 and word[first - 1] in "0123456789-−":
        if _base(page, start + first - 1) < base + 0.2 * size:
            break
        first -= 1
    return word[:first] + raised(word[first : digits.end()]) + word[digits.end() :]
