"""A scan: one reading of many files, of which only those that have changed are read again.

Its entry holds the state of every file in scope, and the rows and notes that each gave. The
scope itself is walked anew each time, so new, deleted, ignored and denied files take care of
themselves.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from itertools import chain, tee
from operator import itemgetter
from typing import Any, NamedTuple

from dagrep.tools.cache.call_cache import CallCache, Stopwatch
from dagrep.tools.cache.snapshot import States
from dagrep.tools.cache.store import Entry, Use, key_of
from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.bulk import in_bulk
from dagrep.tools.core.note import UNRECOGNISED, Note
from dagrep.tools.core.origin import Origin, located, origin_of
from dagrep.tools.core.result import Row
from dagrep.tools.formats.scans import can_recognise
from dagrep.tools.fs.globs import split
from dagrep.tools.fs.listing import Listing
from dagrep.tools.fs.paths import shown
from dagrep.tools.scope.scope import FEW_FILES, Scope

# To check a file costs about as much as a quick search of it. Up to here, neither is felt.
FEW_TO_CHECK = 1_000
_SLOW_MS, _SLOW_MS_A_FILE = 200, 0.04
_MOST_ROWS = 300_000
# Past this it is quicker to read all than to name each.
_MOST_CHANGES = 5_000

# Names, by the prefix of their folder.
Names = Mapping[str, set[str]]
_FileNote = tuple[Note, str, str]
# Adds to the scope's collector what the listed files give: all of them, or only those named.
Read = Callable[[Scope, Iterator[Listing], Names | None], None]


@dataclass(frozen=True)
class Scan:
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
        return key_of(
            self.query, targets, call.sandbox.identity, call.limits.max_unpacked_mb, can_recognise()
        )

    def is_known(self, scope: Scope) -> bool:
        cache = scope.out.call.cache
        return bool(cache and cache.store.has(self.key(scope)))


class _Kept(NamedTuple):
    """What a stored scan is still good for."""

    rows: list[Row]
    notes: list[_FileNote]
    changed: Names  # the files to read again
    is_current: bool
    use: Use
    cost_ms: float


def only(paths: Iterable[str], names: Names | None) -> Iterator[str]:
    if names is None:
        return iter(paths)
    wanted = {prefix + name for prefix in names for name in names[prefix]}
    return filter(wanted.__contains__, paths)


def checked_first(scans: list[Scan], scope: Scope, walk: Iterator[Listing]) -> Iterator[Listing]:
    """For one who reads files ahead of these searches."""
    cache = scope.out.call.cache
    if cache is None:
        return walk
    listings, tracked = _tracked(all(s.quick and not s.is_known(scope) for s in scans), walk)
    return _checking(listings, scope, cache, {}) if tracked else iter(listings)


@in_bulk()
def search_changed(scan: Scan, scope: Scope, walk: Iterable[Listing], read: Read) -> None:
    """Leave in the scope's collector what `read` would, reading as little as can be.

    `read` may open a file once it has taken its listing; or at once, if `walk` is a list.
    """
    call, watch = scope.out.call, Stopwatch()
    if call.cache is None:
        read(scope, iter(walk), None)
        return
    listings, tracked = _tracked(scan.quick and not scan.is_known(scope), walk)
    if tracked:
        _update(scan, scope, listings, read, call.cache)
        return
    key = scan.key(scope)
    call.cache.uses[key] = False
    searched, counted = tee(listings)
    read(scope, searched, None)
    if not scope.out.done() and watch.ms > _SLOW_MS + _SLOW_MS_A_FILE * _count(counted):
        # An empty entry, so that it is kept from the next time on.
        call.cache.store.put(key, Entry("search", scan.label, _value(call, {}, [], [])))


def _update(
    scan: Scan, scope: Scope, walk: Iterable[Listing], read: Read, cache: CallCache
) -> None:
    out, key, watch = scope.out, scan.key(scope), Stopwatch()
    old = cache.store.get(key)
    states: dict[str, States] = {}
    listings = _checking(walk, scope, cache, states)
    if old or isinstance(walk, list):  # else the checking overlaps the first search
        listings = iter(list(listings))
    kept = _kept(old, states) if old else None
    new = out.sibling()
    with scope.fork(new) as reading:
        read(reading, listings, kept.changed if kept else None)
    rows = sorted(kept.rows + new.rows if kept else new.rows, key=scan.order)
    notes = kept.notes if kept else []
    _deliver(out, rows, notes, new)
    use = kept.use if kept else "misses"
    cache.count(key, "search", use, kept.cost_ms - watch.ms if kept and use != "misses" else 0)
    # A note that is about no one file could never be taken back.
    is_sound = not (new.general_notes() or new.done() or len(rows) > _MOST_ROWS)
    if is_sound and not (kept and kept.is_current):
        value = _value(out.call, states, rows, notes + new.file_notes())
        cache.store.put(key, Entry("search", scan.label, value, kept.cost_ms if kept else watch.ms))


def _kept(old: Entry, states: dict[str, States]) -> _Kept | None:
    """The reverse of `_value`, for the files that have not changed. None if all are to be read."""
    value = old.value
    changed, outdated = _compare(value["files"], states)
    total, unread = _total(states), _total(changed)
    # A search of a few files has more to note than one of many.
    if unread > _MOST_CHANGES or (total > FEW_FILES) != (_total(value["files"]) > FEW_FILES):
        return None
    rows = [
        located(row, Origin.from_json(origin)) if origin else row
        for row, origin in zip(value["rows"], value["origins"], strict=True)
        if row["path"] not in outdated
    ]
    notes = [(Note(**n), path, more) for n, path, more in value["notes"] if path not in outdated]
    use: Use = "hits" if not unread else "partial_hits" if unread < total else "misses"
    return _Kept(rows, notes, changed, not outdated, use, old.cost_ms)


def _deliver(out: Collector, rows: list[Row], notes: list[_FileNote], new: Collector) -> None:
    for row in rows:  # not `extend`, which would drop the hits of a scan that was stopped
        if not out.add(row):
            break
    for file_note in notes:
        out.note_file(*file_note)
    out.take_notes(new)


def _checking(
    walk: Iterable[Listing], scope: Scope, cache: CallCache, states: dict[str, States]
) -> Iterator[Listing]:
    """Notes each file's state before anyone can read it, so that no edit slips in unseen."""
    for listing in walk:
        if listing.files:
            found = scope.states(listing, cache.snapshot)
            earlier = states.get(listing.prefix)
            states[listing.prefix] = earlier | found if earlier else found
        yield listing


def _value(
    call: Call, states: dict[str, States], rows: list[Row], notes: list[_FileNote]
) -> dict[str, Any]:
    """What is stored. A file that could not be read whole has no state, and so is tried again."""
    failed = {path for note, path, _ in notes if note.is_gap or note.code == UNRECOGNISED.code}
    for path in failed:
        prefix, name = split(path)
        states[prefix] = states.get(prefix, {}) | {name: None}
    failed |= set(map(shown, failed))
    kept = [row for row in rows if row["path"] not in failed] if failed else rows
    return {
        "roots": [*map(str, call.sandbox.roots.paths)],
        "files": states,
        "rows": kept,
        "origins": [origin and tuple(origin) for origin in map(origin_of, kept)],
        "notes": [each for each in notes if each[1] not in failed],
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


def _tracked(quick: bool, walk: Iterable[Listing]) -> tuple[Iterable[Listing], bool]:
    """The listings again, and whether their files are worth checking."""
    if not quick:
        return walk, True
    rest, first, files = iter(walk), [], 0
    for listing in rest:
        first.append(listing)
        if (files := files + len(listing.files)) > FEW_TO_CHECK:
            return chain(first, rest), False
    return first, True


def _total(names: Mapping[str, Sized]) -> int:
    return sum(map(len, names.values()))


def _count(listings: Iterable[Listing]) -> int:
    return sum(len(listing.files) for listing in listings)
