"""The first pass: a quick count in every file, for the rarity of terms and a shortlist.

It counts needles as substrings and splits no words, which is what makes an index needless.
"""

import math
from array import array
from collections.abc import Iterator, Sequence
from operator import itemgetter

from dagrep.tools.call.call import Limits
from dagrep.tools.call.collector import Collector
from dagrep.tools.formats.text import TextFile
from dagrep.tools.scope.incremental import Names, Scan, only, search_changed
from dagrep.tools.scope.scope import Scope
from dagrep.tools.search.terms import Matcher, folded

# BM25's usual constants: how fast repeats stop counting, and how much length weighs against them.
_K1, _B = 1.2, 0.75
_PATH_WEIGHT = 1.0
_KEPT_FILES = 50_000
_MAX_BLOCK_BYTES = 1 << 20


def saturated(count: float, relative_length: float = 1) -> float:
    return count * (_K1 + 1) / (count + _K1 * (1 - _B + _B * relative_length))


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


def needle_counts(file: TextFile, needles: Sequence[bytes]) -> list[int]:
    """How often each needle occurs, and last the length of the text."""
    counts = [0] * (len(needles) + 1)
    for block in blocks(file):
        text = block.lower() if block.isascii() else folded(block.decode(errors="replace")).encode()
        for index, needle in enumerate(needles):
            counts[index] += text.count(needle)
        counts[-1] += len(block)
    return counts


class Survey:
    def __init__(self, matcher: Matcher) -> None:
        self.files = 0
        self.dropped_some = False  # of the worst files, to keep memory bounded
        self._matcher = matcher
        self._needles = [term.needle.encode() for term in matcher.terms]
        self._bytes = 0
        self._files_with = [0] * len(self._needles)
        self._counts: dict[str, array[int]] = {}

    def cover(self, scope: Scope) -> None:
        """Count in every file of the scope. What could not be read is noted there."""
        listings, paths = scope.in_order()
        counted = Collector(scope.out.call, limits=Limits())

        def read(scope: Scope, _: object, changed: Names | None) -> None:
            for file in scope.each_open(only(paths, changed)):
                scope.out.add({"path": file.path, "counts": needle_counts(file, self._needles)})

        words = [needle.decode() for needle in self._needles]
        with scope.fork(counted) as counting:
            scan = Scan(("search", words), f"search {' '.join(words)}")
            search_changed(scan, counting, listings, read)
        scope.out.take_notes(counted)
        for row in sorted(counted.rows, key=itemgetter("path")):
            self._add(row["path"], row["counts"])

    def _add(self, path: str, counts: list[int]) -> None:
        if not counts[-1]:
            return
        self.files += 1
        self._bytes += counts[-1]
        found = [index for index, count in enumerate(counts[:-1]) if count]
        for index in found:
            self._files_with[index] += 1
        if found:
            self._counts[path] = array("Q", counts)
        if len(self._counts) > _KEPT_FILES:
            kept = self.ranked()[: _KEPT_FILES // 10]
            self._counts = {path: self._counts[path] for _, path in kept}
            self.dropped_some = True

    def rarities(self) -> list[float]:
        return [math.log(1 + (self.files - n + 0.5) / (n + 0.5)) for n in self._files_with]

    def ranked(self) -> list[tuple[float, str]]:
        """Scores and paths, best first."""
        rarities, usual_length = self.rarities(), self._bytes / (self.files or 1)

        def score(path: str) -> float:
            *counts, length = self._counts[path]
            total = sum(
                rarity * saturated(count, length / usual_length)
                for rarity, count in zip(rarities, counts, strict=True)
                if count
            )
            if self._matcher.any_needle.search(folded(path)):
                named = self._matcher.counts(path).items()
                total += _PATH_WEIGHT * sum(rarities[i] * min(n, 1) for i, n in named)
            return total

        return sorted(((score(path), path) for path in self._counts), key=lambda pair: -pair[0])
