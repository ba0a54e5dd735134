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
_LEAST_WANTED, _WINDOWS_A_PASSAGE = 6, 3
# A word in the name of a definition or heading says more than one in its body.
_NAME_WEIGHT, _OWNER_WEIGHT = 1.0, 0.5
# For code outside any definition, such as imports, which names much and explains little.
_LOOSE_CODE = 0.7


class Passage(NamedTuple):
    line: int
    lines: list[str]
    section: str | None


def passages(
    file: TextFile, scorer: "Scorer", section_of: SectionFinder, wanted: int
) -> Iterator[Passage]:
    """Runs of lines within one section, among which the `wanted` best should be."""
    first = 1
    for block in blocks(file):
        text = block.decode(errors="replace")
        if scorer.matcher.any_needle.search(folded(text)):
            lines = text.removesuffix("\n").split("\n")
            for span in _promising(lines, scorer, wanted):
                start = span.start
                # Back to where its section starts, so that a definition keeps its head.
                section = section_of(first + start)
                while (
                    start > max(0, span.start - _MAX_LINES)
                    and section_of(first + start - 1) == section
                ):
                    start -= 1
                yield from cut(lines[start : span.stop], first + start, section_of)
        first += block.count(b"\n")


def _promising(lines: list[str], scorer: "Scorer", wanted: int) -> list[range]:
    """Finding each line's section is slow, so of a long text only the densest parts are cut."""
    starts = range(0, len(lines), _MAX_LINES)
    if len(starts) <= _WINDOWS_A_PASSAGE * max(wanted, _LEAST_WANTED):
        return [range(len(lines))]
    density = {start: scorer.density(lines[start : start + _MAX_LINES]) for start in starts}
    spans: list[range] = []
    for start in sorted(heapq.nlargest(max(wanted, _LEAST_WANTED), starts, density.__getitem__)):
        is_near = spans and start - _MAX_LINES < spans[-1].stop
        spans.append(
            range(spans.pop().start if is_near else start, start + _MAX_LINES + _SHOWN_LINES)
        )
    return spans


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
        self.matcher = matcher
        self._rarities = rarities

    def best(
        self, found: Iterator[Passage], count: int, *, is_code: bool
    ) -> list[tuple[float, Passage]]:
        scored = ((self._score(passage, is_code), passage) for passage in found)
        return heapq.nlargest(count, (pair for pair in scored if pair[0]), key=lambda p: p[0])

    def density(self, lines: list[str]) -> float:
        """A quick guess at a score, from needles alone."""
        text, terms = folded("\n".join(lines)), self.matcher.terms
        pairs = zip(self._rarities, terms, strict=True)
        return sum(rarity * saturated(text.count(term.needle)) for rarity, term in pairs)

    def excerpt(self, passage: Passage) -> Passage:
        """The few lines of the passage that hold the most of the query."""
        lines = [self._shortened(line) for line in passage.lines]
        counts = [self.matcher.counts(line) for line in lines]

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
        if not self.matcher.any_needle.search(folded(text)):
            return 0
        length = len(text) / _USUAL_CHARACTERS
        counts = self.matcher.counts(text).items()
        score = sum(self._rarities[index] * saturated(count, length) for index, count in counts)
        if passage.section is None:
            return score * _LOOSE_CODE if is_code else score
        owner, _, name = passage.section.rpartition(".") if is_code else ("", "", passage.section)
        named = score and _NAME_WEIGHT * self._worth(name) + _OWNER_WEIGHT * self._worth(owner)
        return score + named

    def _worth(self, text: str) -> float:
        counts = self.matcher.counts(text).items()
        return sum(self._rarities[index] * min(count, 1) for index, count in counts)

    def _shortened(self, line: str) -> str:
        if len(line) <= _SHOWN_OF_A_LINE:
            return line
        starts = range(0, len(line), _SHOWN_OF_A_LINE // 2)
        parts = ((start, line[start : start + _SHOWN_OF_A_LINE]) for start in starts)
        likely = (part for part in parts if self.matcher.any_needle.search(folded(part[1])))
        start, _ = max(islice(likely, 100), key=lambda part: self._worth(part[1]), default=(0, ""))
        end = start + _SHOWN_OF_A_LINE
        return "…" * bool(start) + line[start:end] + "…" * (end < len(line))
