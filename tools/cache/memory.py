"""The cache as a tool call has it: the store, and this round's snapshot of the tree."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from dagrep.tools.cache.snapshot import Snapshot
from dagrep.tools.cache.store import Entry, Kind, Store


@dataclass(frozen=True)
class Memory:
    store: Store
    snapshot: Snapshot

    def recall(self, kind: Kind, key: str, compute: Callable[[], tuple[Entry, bool]]) -> Entry:
        """The entry under a key that names all its inputs. `compute` says if it may be kept."""
        watch = Stopwatch()
        if found := self.store.get(key):
            self.store.count(kind, "hits", found.cost_ms - watch.ms)
            return found
        self.store.count(kind, "misses")
        entry, whole = compute()
        if whole:
            self.store.put(key, replace(entry, cost_ms=watch.ms))
        return entry


class Stopwatch:
    def __init__(self) -> None:
        self._started = time.perf_counter()

    @property
    def ms(self) -> float:
        return (time.perf_counter() - self._started) * 1000
