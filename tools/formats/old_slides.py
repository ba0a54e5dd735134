"""The formatting of a PowerPoint file from before 2007, by the records of [MS-PPT]."""

import struct
from collections.abc import Iterator

from dagrep.tools.formats.typography import is_symbol_font

_WIDE_TEXT, _STYLES, _NARROW_TEXT, _FONT_NAME = 4000, 4001, 4008, 4023
# A run saves the properties that its mask names, in this order: their bits, and their bytes.
_TABS, _FONT, _HEIGHT = 0x100000, 0x10000, 0x80000
_OF_PARAGRAPHS = {
    0xF: 2,
    0x80: 2,
    0x10: 2,
    0x40: 2,
    0x20: 4,
    **dict.fromkeys((0x800, 0x1000, 0x2000, 0x4000, 0x100, 0x400, 0x8000, _TABS), 2),
    **dict.fromkeys((0x10000, 0xE0000, 0x200000), 2),
}
_OF_CHARACTERS = {
    **dict.fromkeys((0xFFFF, _FONT, 0x200000, 0x400000, 0x800000, 0x20000), 2),
    0x40000: 4,
    _HEIGHT: 2,
}


def has_raised_text_or_symbols(stream: bytes) -> bool:
    symbol_fonts, length = set(), 0
    for kind, instance, content in _records(stream):
        if kind in (_WIDE_TEXT, _NARROW_TEXT):
            length = len(content) // 2 if kind == _WIDE_TEXT else len(content)
        elif kind == _FONT_NAME:
            if is_symbol_font(content[:64].decode("utf-16-le", "replace").partition("\0")[0]):
                symbol_fonts.add(instance)
        elif kind == _STYLES:
            for run in _character_runs(content, length):
                if run.get(_HEIGHT) or run.get(_FONT) in symbol_fonts:
                    return True
    return False


def _records(stream: bytes) -> Iterator[tuple[int, int, bytes]]:
    at = 0
    while at + 8 <= len(stream):
        head, kind, size = struct.unpack_from("<HHI", stream, at)
        at += 8
        if head & 0xF != 0xF:  # the records inside a container simply follow
            yield kind, head >> 4, stream[at : at + size]
            at += size


def _character_runs(styles: bytes, length: int) -> Iterator[dict[int, int]]:
    """They follow the runs of paragraphs. Each kind covers the text and one character more."""
    at = 0

    def take(size: int) -> int:
        nonlocal at
        at += size
        return int.from_bytes(styles[at - size : at], "little")

    for properties in (_OF_PARAGRAPHS, _OF_CHARACTERS):
        covered = 0
        while covered <= length and at < len(styles):
            covered += take(4)
            take(2 * (properties is _OF_PARAGRAPHS))  # its depth
            mask, run = take(4), {}
            for bits, size in properties.items():
                if mask & bits:
                    run[bits] = take(size)
                    take(4 * run[bits] * (bits == _TABS))
            if properties is _OF_CHARACTERS:
                yield run
