"""A search over many files, of which only those that have changed are read again.

Its entry holds the state of every file in scope, and the rows and remarks that each gave. The
scope itself is walked anew each time, so new, deleted, ignored and denied files take care of
themselves.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, tee
from operator import itemgetter
from typing import Any

from dagrep.tools.cache.memory import Memory, Stopwatch
from dagrep.tools.cache.snapshot import States
from dagrep.tools.cache.store import Entry, key_of
from dagrep.tools.call import Call
from dagrep.tools.collector import Remark
from dagrep.tools.rows import Row
from dagrep.tools.scope import Scope
from dagrep.tools.spelling import shown
from dagrep.tools.walk import Listing

# To check a file costs about as much as a quick search of it. Up to here, neither is felt.
FEW_TO_CHECK = 1_000
_SLOW_MS, _SLOW_MS_A_FILE = 200, 0.04
_MOST_ROWS = 300_000

# Names, by the prefix of their folder.
Names = Mapping[str, set[str]]
# Adds to the scope's collector what the listed files give: all of them, or only those named.
Read = Callable[[Scope, Iterator[Listing], Names | None], None]


@dataclass(frozen=True)
class Search:
    # All that decides what one file gives, as JSON data.
    query: Any
    label: str
    # It reads a large tree about as fast as that could be checked.
    quick: bool = False
    order: Callable[[Row], Any] = itemgetter("path")

    def key(self, scope: Scope) -> str:
        call = scope.out.call
        # A long list comes from an earlier node. It changes with the tree, but its files do not.
        targets = scope.targets if len(scope.targets) <= 8 else None
        return key_of(self.query, targets, call.sandbox.identity, call.limits.max_unpacked_mb)


def search_changed(search: Search, scope: Scope, listings: Iterator[Listing], read: Read) -> None:
    """Leave in the scope's collector what `read` would, reading as little as can be."""
    call, watch = scope.out.call, Stopwatch()
    if call.memory is None:
        read(scope, listings, None)
        return
    key = search.key(scope)
    unproven = search.quick and not call.memory.store.has(key)
    first = _at_most(listings, FEW_TO_CHECK) if unproven else list(listings)
    if not unproven or _count(first) <= FEW_TO_CHECK:
        _update(search, scope, first, read, call.memory)
        return
    call.memory.uses[key] = False
    searched, counted = tee(chain(first, listings))
    read(scope, searched, None)
    if not scope.out.done() and watch.ms > _SLOW_MS + _SLOW_MS_A_FILE * _count(counted):
        # An empty entry, so that it is kept from the next time on.
        call.memory.store.put(key, Entry("search", search.label, _value(call, {}, [], [])))


def _update(
    search: Search, scope: Scope, listings: list[Listing], read: Read, memory: Memory
) -> None:
    out, key, watch = scope.out, search.key(scope), Stopwatch()
    states = _states(scope, listings, memory)  # first, so that no edit can slip in unseen
    old = memory.store.get(key)
    old = old if old and old.value["files"] else None
    before = old.value if old else _value(out.call, {}, [], [])
    changed, outdated = _compare(before["files"], states) if old else (None, set())
    new = out.sibling()
    with scope.fork(new) as reading:
        read(reading, iter(listings), changed)

    rows = [row for row in before["rows"] if row["path"] not in outdated] + new.rows
    rows.sort(key=search.order)
    remarks = [each for each in before["remarks"] if each[1] not in outdated] + new.remarks()
    out.extend(rows)
    for name, path, detail in remarks:
        out.remark(Remark[name], path, detail)
    for note in new.notes:
        out.note(note)
    out.complete &= new.complete

    unread = sum(map(len, (changed or {}).values()))
    if old and unread < sum(map(len, states.values())):
        memory.count(key, "search", "partial_hits" if unread else "hits", old.cost_ms - watch.ms)
    else:
        memory.count(key, "search", "misses")
    # A note is about no one file, so it could never be taken back.
    if (outdated or not old) and not (new.notes or new.done() or len(rows) > _MOST_ROWS):
        value = _value(out.call, states, rows, remarks)
        memory.store.put(
            key, Entry("search", search.label, value, old.cost_ms if old else watch.ms)
        )


def _states(scope: Scope, listings: list[Listing], memory: Memory) -> dict[str, States]:
    states: dict[str, States] = defaultdict(dict)
    for listing in listings:
        if listing.files and not scope.out.done():
            stopped = scope.out.call.stopped
            states[listing.prefix] |= memory.snapshot.states(listing, scope.opener, stopped)
    return dict(states)


def _value(
    call: Call, states: dict[str, States], rows: list[Row], remarks: list[Any]
) -> dict[str, Any]:
    """What is stored. A file that could not be read whole has no state, and so is tried again."""
    failed = {path for name, path, _ in remarks if Remark[name].is_a_gap}
    for path in failed:
        prefix, _, name = path.rpartition("/")
        states.get(prefix and f"{prefix}/", {})[name] = None
    failed |= set(map(shown, failed))
    return {
        "roots": [*map(str, call.sandbox.roots.folders)],
        "files": states,
        "rows": [row for row in rows if row["path"] not in failed] if failed else rows,
        "remarks": [each for each in remarks if each[1] not in failed],
    }


def _compare(old: dict[str, States], new: dict[str, States]) -> tuple[Names, set[str]]:
    """The files to read, and the paths whose stored rows no longer hold."""
    changed: dict[str, set[str]] = {}
    outdated: set[str] = set()
    for prefix in old.keys() | new.keys():
        was, now = old.get(prefix, {}), new.get(prefix, {})
        if was == now and None not in now.values():
            continue
        if names := {
            name for name, state in now.items() if state is None or state != was.get(name)
        }:
            changed[prefix] = names
        outdated.update(prefix + name for name in names | (was.keys() - now.keys()))
    return changed, outdated | set(map(shown, outdated))


def _at_most(listings: Iterator[Listing], files: int) -> list[Listing]:
    """The first listings, up to the one that passes so many files."""
    first = []
    for listing in listings:
        first.append(listing)
        if (files := files - len(listing.files)) < 0:
            break
    return first


def _count(listings: Iterable[Listing]) -> int:
    return sum(len(listing.files) for listing in listings)
