"""Which removed file became which added one, by git's own measure.

libgit2 has another measure, and needs a diff of two whole trees to apply it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import accumulate

from dagrep.tools.fs.globs import split

_ALIKE, _ALIKE_AS_NAMESAKES = 0.5, 0.75
# Beyond this, only files with the same bytes or the same name are paired.
_MOST_PAIRS = 250_000
_PIECE = re.compile(rb"[^\n]{0,63}\n|[^\n]{1,64}")


def renames(
    removed: Mapping[str, str], added: Mapping[str, str], read: Callable[[str], bytes]
) -> dict[str, str]:
    """The old path of each added one that has any. Both map paths to what `read` takes."""
    found: dict[str, str] = {}
    unpaired = dict(removed)

    def pair(old: str, new: str) -> None:
        if old in unpaired and new not in found:
            found[new] = old
            del unpaired[old]

    @cache
    def pieces(blob: str) -> tuple[dict[bytes, int], int]:
        """How many bytes each piece makes up, and the size."""
        data = read(blob)
        counts = Counter(_PIECE.findall(data.replace(b"\r\n", b"\n")))
        return {piece: len(piece) * count for piece, count in counts.items()}, len(data)

    def likeness(old: str, new: str) -> float:
        """The share of the larger file that is in both."""
        (one, size), (other, other_size) = pieces(removed[old]), pieces(added[new])
        larger = max(size, other_size, 1)
        if min(size, other_size) < larger * _ALIKE:
            return 0
        both = one.keys() & other.keys()
        return sum(map(min, map(one.__getitem__, both), map(other.__getitem__, both))) / larger

    twins = _grouped(removed, removed.__getitem__)
    for new, blob in added.items():
        for old in sorted(twins.get(blob, ()), key=lambda old: _name(old) != _name(new)):
            pair(old, new)
    namesakes = _grouped(unpaired, _name)
    for name, (new, *more) in _grouped(added.keys() - found.keys(), _name).items():
        olds = namesakes.get(name, [])
        if len(olds) == 1 and not more and likeness(olds[0], new) >= _ALIKE_AS_NAMESAKES:
            pair(olds[0], new)
    rest = [new for new in added if new not in found]
    if 0 < len(rest) * len(unpaired) <= _MOST_PAIRS:
        holders = defaultdict(list)
        for old, blob in unpaired.items():
            for piece in pieces(blob)[0]:
                holders[piece].append(old)
        alike = [
            (-score, _name(old) != _name(new), new, old)
            for new in rest
            for old in _candidates(*pieces(added[new]), holders)
            if (score := likeness(old, new)) >= _ALIKE
        ]
        for *_, new, old in sorted(alike):
            pair(old, new)
    return found


def _candidates(own: dict[bytes, int], size: int, holders: dict[bytes, list[str]]) -> set[str]:
    """The files that share more with this one than its commonest pieces, which are too little."""
    shared = sorted(own.keys() & holders.keys(), key=lambda piece: -len(holders[piece]))
    totals = zip(shared, accumulate(map(own.__getitem__, shared)), strict=True)
    return {old for piece, total in totals if total >= size * _ALIKE for old in holders[piece]}


def _name(path: str) -> str:
    return split(path)[1]


def _grouped(paths: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for path in paths:
        groups[key(path)].append(path)
    return groups
