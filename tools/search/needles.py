"""How often a query's needles occur in a file: by reading it, or from the runs that an index keeps.

A run is an unbroken stretch of letters, or of digits. Most needles lie within one, so a file's runs
give the very counts that reading it would.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dagrep.tools.formats.text import TextFile
from dagrep.tools.search.terms import Term, folded

_MAX_BLOCK_BYTES = 1 << 20
# Fewer letters stand inside nearly every word.
_LEAST_LETTERS = 3
_LETTER, _DIGIT = rb"[a-z\x80-\xff]", rb"[0-9]"
_LETTERS, _DIGITS = (
    bytes(byte if re.match(kind, bytes([byte])) else 32 for byte in range(256))
    for kind in (_LETTER, _DIGIT)
)
_JOINT = re.compile(rb"_(?<=([a-z0-9]{2})_)(?=([a-z0-9]{2}))")


class Needle(NamedTuple):
    text: bytes
    # It counts only where it is a whole run.
    alone: bool = False

    @property
    def is_telling(self) -> bool:
        """Whether it is one run, and stands in few enough others to look them all up."""
        is_long = len(self.text) >= _LEAST_LETTERS and not self.text.isdigit()
        return runs(self.text) == [self.text] and (self.alone or is_long)

    def count(self, text: bytes) -> int:
        if not self.alone:
            return text.count(self.text)
        own, kind = self.text, _DIGIT if self.text.isdigit() else _LETTER
        return len(re.findall(b"%b(?<!%b%b)(?!%b)" % (own, kind, own, kind), text))


def needles_of(terms: Sequence[Term]) -> list[Needle]:
    """Numbers and very short words count only where they stand alone, unless they are all."""
    needles = [Needle(term.needle.encode()) for term in terms]
    has_long = any(len(needle.text) >= _LEAST_LETTERS for needle in needles)
    for index, (term, needle) in enumerate(zip(terms, needles, strict=True)):
        if term.stem and needle.text.isdigit():
            needles[index] = Needle(term.stem.encode(), alone=True)
        elif has_long and needle.text.isalpha() and len(needle.text) < _LEAST_LETTERS:
            needles[index] = Needle(needle.text, alone=True)
    return needles


def runs(text: bytes) -> list[bytes]:
    return text.translate(_LETTERS).split() + text.translate(_DIGITS).split()


def joints(text: bytes) -> set[bytes]:
    """The four characters around each underscore, by which an identifier's files can be told."""
    return set(map(b"".join, set(_JOINT.findall(text))))


def blocks(file: TextFile) -> Iterator[bytes]:
    """The text in pieces that end at a line's end, or in an endless line at a space."""
    rest = b""
    for chunk in file.chunks():
        rest += chunk
        end = rest.rfind(b"\n") + 1
        if not end and len(rest) > _MAX_BLOCK_BYTES:
            end = rest.rfind(b" ") + 1 or len(rest)
        if end:
            yield rest[:end]
            rest = rest[end:]
    if rest:
        yield rest


def folded_block(block: bytes) -> bytes:
    return block.lower() if block.isascii() else folded(block.decode(errors="replace")).encode()


def needle_counts(file: TextFile, needles: Sequence[Needle]) -> list[int]:
    """How often each needle occurs, and last the length of the text."""
    counts = [0] * (len(needles) + 1)
    for block in blocks(file):
        text = folded_block(block)
        for index, needle in enumerate(needles):
            counts[index] += needle.count(text)
        counts[-1] += len(block)
    return counts
