"""The tree as one round sees it. A walk is not made twice, nor a file checked twice."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from time import time_ns

from dagrep.tools.fs.listing import Listing, Visited
from dagrep.tools.fs.opener import Opener
from dagrep.tools.fs.source import Source, Stopped, stamp

# By name, a number that changes when the file does. None where that cannot be promised.
States = dict[str, int | None]

# A second edit within one tick of the file system's clock leaves the stamp as it was. So a stamp
# counts only once its tick is over. Round times betray a coarse clock, such as FAT's two seconds.
_FINE_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_100_000_000
_ROUND_NS = 10_000_000
_MOST_NAMES = 1_000_000


class Snapshot:
    """Threads share one. Two may look at the same folder at once, and either look will do."""

    def __init__(self, *, by_content: bool) -> None:
        self._by_content = by_content
        self._started = time_ns()
        self._walks: dict[str, dict[str, Visited]] = {}
        self._states: dict[str, States] = {}
        self._lent: dict[str, dict[str, os.stat_result | None]] = {}
        self._names = 0

    def walked(self, start: str) -> Mapping[str, Visited]:
        """By their prefixes, the folders that walks from `start` have been to."""
        return self._walks.setdefault(start, {})

    def keep(self, start: str, visited: Visited) -> None:
        listing, walk = visited[0], self._walks[start]
        if listing.prefix not in walk and self._names < _MOST_NAMES:
            self._names += len(listing.files) + 1
            walk[listing.prefix] = visited

    def states(
        self, listing: Listing, opener: Opener, source: Callable[[str], Source], stopped: Stopped
    ) -> States:
        """Of the listed sources. It may be shared, so nobody changes it."""
        prefix, names = listing.prefix, listing.files
        known = self._states.get(prefix)
        new = [name for name in names if name not in known] if known else names
        # A stamp stands in for a file's identity, which takes reading it.
        stats = (
            self._stats(prefix, new, opener) if new and not self._by_content else [None] * len(new)
        )
        old = self._started - _COARSE_TICK_NS
        found = [
            (hash(s) if (s := stamp(stat))[3] < old or self._tick_is_over(s[3]) else None)
            if stat
            else _identity(source(prefix + name), stopped)
            for name, stat in zip(new, stats, strict=True)
        ]
        if stopped():
            return dict.fromkeys(names)
        fresh = dict(zip(new, found, strict=True))
        both = self._states[prefix] = known | fresh if known else fresh
        return both if len(both) == len(names) else {name: both[name] for name in names}

    def lend(self, prefix: str, stats: dict[str, os.stat_result | None]) -> None:
        """From a caller that has just looked at these files, to spare `states` a second look."""
        self._lent[prefix] = stats

    def _stats(self, prefix: str, names: list[str], opener: Opener) -> list[os.stat_result | None]:
        lent = self._lent.pop(prefix, {})
        if all(name in lent for name in names):
            return [lent[name] for name in names]
        return opener.stat_each(prefix, names)

    def _tick_is_over(self, changed: int) -> bool:
        return bool(changed % _ROUND_NS) and changed < self._started - _FINE_TICK_NS


def _identity(source: Source, stopped: Stopped) -> int | None:
    with suppress(OSError):
        return source.identity(stopped)
    return None
