"""The second pass: cutting a shortlisted file into passages, and scoring them word by word."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from dagrep.tools.code.sections import SectionFinder
from dagrep.tools.formats.text import TextFile
from dagrep.tools.search.needles import blocks
from dagrep.tools.search.survey import saturated
from dagrep.tools.search.terms import Matcher, folded

_MAX_LINES, _MAX_CHARACTERS, _USUAL_CHARACTERS = 50, 3_000, 1_000
_SHOWN_LINES, _SHOWN_CHARACTERS, _SHOWN_OF_A_LINE = 12, 1_000, 400
# A word in the name of a definition or heading says more than one in its body.
_NAME_WEIGHT, _OWNER_WEIGHT = 1.0, 0.5
# For code outside any definition, such as imports, which names much and explains little.
_LOOSE_CODE = 0.7


class Passage(NamedTuple):
    line: int
    lines: list[str]
    section: str | None


def passages(file: TextFile, matcher: Matcher, section_of: SectionFinder) -> Iterator[Passage]:
    """Runs of lines within one section. A block without any needle is passed over."""
    first = 1
    for block in blocks(file):
        text = block.decode(errors="replace")
        if matcher.any_needle.search(folded(text)):
            yield from cut(text.removesuffix("\n").split("\n"), first, section_of)
        first += block.count(b"\n")


def cut(lines: list[str], first: int, section_of: SectionFinder) -> Iterator[Passage]:
    passage, size = Passage(first, [], None), 0
    for number, line in enumerate(lines, first):
        if line.strip():
            section = section_of(number)
            full = len(passage.lines) >= _MAX_LINES or size + len(line) > _MAX_CHARACTERS
            if full or section != passage.section or not size:
                if size:
                    yield passage
                passage, size = Passage(number, [], section), 0
            size += len(line)
        passage.lines.append(line.removesuffix("\r"))
    if size:
        yield passage


class Scorer:
    def __init__(self, matcher: Matcher, rarities: Sequence[float]) -> None:
        self._matcher = matcher
        self._rarities = rarities

    def best(
        self, found: Iterator[Passage], count: int, *, is_code: bool
    ) -> list[tuple[float, Passage]]:
        scored = ((self._score(passage, is_code), passage) for passage in found)
        return heapq.nlargest(count, (pair for pair in scored if pair[0]), key=lambda p: p[0])

    def excerpt(self, passage: Passage) -> Passage:
        """The few lines of the passage that hold the most of the query."""
        lines = [self._shortened(line) for line in passage.lines]
        counts = [self._matcher.counts(line) for line in lines]

        def window(start: int) -> range:
            end, size = start, 0
            while end < min(len(lines), start + _SHOWN_LINES) and size < _SHOWN_CHARACTERS:
                end, size = end + 1, size + len(lines[end])
            while not lines[end - 1].strip():
                end -= 1
            return range(start, end)

        def worth(span: range) -> float:
            present = {index for line in span for index in counts[line]}
            return sum(self._rarities[index] for index in sorted(present))

        # A definition reads best from its start, and anything else from a line that matches.
        starts = [i for i in range(len(lines)) if counts[i] or (not i and passage.section)]
        span = max(map(window, starts or [0]), key=worth)
        return Passage(passage.line + span.start, lines[span.start : span.stop], passage.section)

    def _score(self, passage: Passage, is_code: bool) -> float:
        text = "\n".join(passage.lines)
        if not self._matcher.any_needle.search(folded(text)):
            return 0
        length = len(text) / _USUAL_CHARACTERS
        counts = self._matcher.counts(text).items()
        score = sum(self._rarities[index] * saturated(count, length) for index, count in counts)
        if passage.section is None:
            return score * _LOOSE_CODE if is_code else score
        owner, _, name = passage.section.rpartition(".") if is_code else ("", "", passage.section)
        named = score and _NAME_WEIGHT * self._worth(name) + _OWNER_WEIGHT * self._worth(owner)
        return score + named

    def _worth(self, text: str) -> float:
        counts = self._matcher.counts(text).items()
        return sum(self._rarities[index] * min(count, 1) for index, count in counts)

    def _shortened(self, line: str) -> str:
        if len(line) <= _SHOWN_OF_A_LINE:
            return line
        starts = range(0, len(line), _SHOWN_OF_A_LINE // 2)
        parts = ((start, line[start : start + _SHOWN_OF_A_LINE]) for start in starts)
        likely = (part for part in parts if self._matcher.any_needle.search(folded(part[1])))
        start, _ = max(islice(likely, 100), key=lambda part: self._worth(part[1]), default=(0, ""))
        end = start + _SHOWN_OF_A_LINE
        return "…" * bool(start) + line[start:end] + "…" * (end < len(line))
