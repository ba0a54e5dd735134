"""The first pass: a count in every file, for the rarity of terms and a shortlist."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dagrep.tools.call.call import Call, Limits
from dagrep.tools.call.collector import Collector
from dagrep.tools.fs.listing import Listing
from dagrep.tools.scope.incremental import Names, Scan, only, search_changed
from dagrep.tools.scope.scope import Scope
from dagrep.tools.search import index
from dagrep.tools.search.needles import needle_counts, needles_of
from dagrep.tools.search.roles import weigher
from dagrep.tools.search.terms import Matcher, folded

# BM25's usual constants: how fast repeats stop counting, and how much length weighs against them.
_K1, _B = 1.2, 0.75
_PATH_WEIGHT = 1.0
# Of files further down by their text, the path is not worth looking at.
_REFINED_FILES = 2_000


def saturated(count: float, relative_length: float = 1) -> float:
    return count * (_K1 + 1) / (count + _K1 * (1 - _B + _B * relative_length))


class Survey:
    def __init__(self, matcher: Matcher, query: str) -> None:
        self.matcher = matcher
        self.weight = weigher(query)
        self.needles = needles_of(matcher.terms)
        # For each term, its count in the files that have it.
        self.counts: list[dict[str, int]] = [{} for _ in self.needles]
        self._lengths: dict[str, int] = {}

    @property
    def files(self) -> int:
        return len(self._lengths)

    def cover(
        self, scope: Scope, listings: list[Listing], call: Call, *, keep: bool = True
    ) -> bool:
        """Count in the listed files, noting what could not be read. False if `call` stopped.

        With `keep`, what had to be read is cached for this query.
        """
        indexed = index.look_up(scope, listings, self.needles)
        self._lengths |= {path: length for path, length in indexed.lengths.items() if length}
        for own, more in zip(self.counts, indexed.counts, strict=True):
            own |= more
        if indexed.lengths:
            listings = list(_without(listings, indexed))
        paths = sorted({listing.prefix + name for listing in listings for name in listing.files})
        counted = Collector(call, limits=Limits())

        def read(scope: Scope, _: object, changed: Names | None) -> None:
            for file in scope.each_open(only(paths, changed)):
                scope.out.add({"path": file.path, "counts": needle_counts(file, self.needles)})

        words = [(needle.text.decode(), needle.alone) for needle in self.needles]
        scan = Scan(("search", words), f"search {' '.join(word for word, _ in words)}")
        with scope.fork(counted) as counting:
            if keep:
                search_changed(scan, counting, listings, read)
            else:
                read(counting, listings, None)
        scope.out.take_notes(counted)
        for row in counted.rows:
            self.add(row["path"], row["counts"])
        return not call.stopped()

    def add(self, path: str, counts: Sequence[int]) -> None:
        """`counts` are as `needle_counts` gives them."""
        if counts[-1]:
            self._lengths[path] = counts[-1]
            for own, count in zip(self.counts, counts, strict=False):
                if count:
                    own[path] = count

    def rarities(self) -> list[float]:
        return [math.log(1 + (self.files - n + 0.5) / (n + 0.5)) for n in map(len, self.counts)]

    def ranked(self) -> dict[str, float]:
        """The score of each path, best first."""
        rarities, lengths = self.rarities(), self._lengths
        usual_length = sum(lengths.values()) / (self.files or 1)
        scores: dict[str, float] = defaultdict(float)
        for rarity, counts in zip(rarities, self.counts, strict=True):
            for path, count in counts.items():
                scores[path] += rarity * saturated(count, lengths[path] / usual_length)
        paths = sorted(sorted(scores), key=scores.__getitem__, reverse=True)
        for path in paths[:_REFINED_FILES]:
            if self.matcher.any_needle.search(folded(path)):
                named = self.matcher.counts(path).items()
                scores[path] += _PATH_WEIGHT * sum(rarities[i] * min(n, 1) for i, n in named)
            scores[path] *= self.weight(path)
        paths[:_REFINED_FILES] = sorted(paths[:_REFINED_FILES], key=lambda p: (-scores[p], p))
        return {path: scores[path] for path in paths}


def _without(listings: list[Listing], indexed: index.Counted) -> Iterator[Listing]:
    for listing in listings:
        if files := [n for n in listing.files if listing.prefix + n not in indexed.lengths]:
            yield replace(listing, files=files, whole=False)
