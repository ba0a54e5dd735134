"""The cache as one tool call has it: the store, the round's snapshot, and what the call reused."""

import time
from dataclasses import dataclass, field

from dagrep.tools.cache.snapshot import Snapshot
from dagrep.tools.cache.store import Kind, Store, Use


@dataclass(frozen=True)
class CallCache:
    store: Store
    snapshot: Snapshot
    # By the key of each entry that the call looked for: whether it spared all the work.
    uses: dict[str, bool] = field(default_factory=dict)

    def for_another_call(self) -> "CallCache":
        return CallCache(self.store, self.snapshot)

    def count(self, key: str, kind: Kind, use: Use, saved_ms: float = 0.0) -> None:
        self.uses[key] = self.uses.get(key, True) and use == "hits"
        self.store.count(kind, use, saved_ms)

    @property
    def spared_all(self) -> bool:
        return bool(self.uses) and all(self.uses.values())


class Stopwatch:
    def __init__(self) -> None:
        self._started = time.perf_counter()

    @property
    def ms(self) -> float:
        return (time.perf_counter() - self._started) * 1000
