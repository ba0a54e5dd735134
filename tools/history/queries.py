"""What the child process can be asked of a repository, under the root's own rules.

Paths come and go as rows give them. Inside, they are the repository's.
"""

import heapq
import json
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import count, islice
from pathlib import Path
from typing import Any, Generic, TypeVar

from dagrep.tools.fs.git import Checkout, Index
from dagrep.tools.fs.secrets import SecretsRule
from dagrep.tools.history.objects import (
    Change,
    Commit,
    Entry,
    MissingError,
    Objects,
    hunks,
    without_common_end,
)
from dagrep.tools.history.selection import Selection

T = TypeVar("T")

_BATCH_SECONDS, _BATCH_ITEMS = 0.1, 250
_AHEAD_BYTES = 1 << 20


class _Newest(Generic[T]):
    """Commits that wait for their turn, the newest first, each with what a walk carries to it."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, Commit, T]] = []
        self._order = count()

    def add(self, commit: Commit, load: T) -> None:
        heapq.heappush(self._heap, (-commit.time, next(self._order), commit, load))

    def __iter__(self) -> Iterator[tuple[Commit, T]]:
        while self._heap:
            yield heapq.heappop(self._heap)[2:]


class History:
    """The part of a repository below `inside`, which rows know as `mount`."""

    def __init__(self, where: str) -> None:
        folders, opened, inside, mount, rules = json.loads(where)
        self._inside, self._mount = str(inside), str(mount)
        self.objects = Objects(Checkout(*map(Path, folders)), opened)
        self._secrets = SecretsRule(*rules)
        self._withheld = lru_cache(100_000)(self._withheld_as)
        self._former = lru_cache(32)(self._former_names)
        self._since = lru_cache(8)(self._staged_changes)
        self._today = cache(self._head_and_index)
        # What the query met, for notes: by the note's code, the paths that it is about.
        self.met: dict[str, set[str]] = {}

    def begin(self) -> None:
        """Before each query: forget what may have changed since the last."""
        self.met = {}
        self._today.cache_clear()

    # The queries

    def resolve(self, revisions: list[str], merge_base: bool = False) -> Iterator[str | None]:
        """None for a name that is unknown, and "" for the nothing before a first commit."""
        objects = self.objects
        ids = [objects.resolve(revision) for revision in revisions]
        for place, revision in enumerate(revisions):
            child = re.sub(r"[~^]1?$", "", revision)
            if not ids[place] and (id := objects.resolve(child)) and not objects.commit(id).parents:
                ids[place] = ""
        if merge_base and ids[0] and ids[1]:
            ids[0] = objects.merge_base(ids[0], ids[1])
        return iter(ids)

    def listing(self, commit: str, name: str) -> Iterator[tuple[str, int]]:
        """The names and modes in a folder."""
        if (tree := self._entry(commit, self._path(name))) and tree.is_tree:
            yield from ((name, entry.mode) for name, entry in self.objects.listing(tree).items())

    def blob(self, commit: str, name: str) -> Iterator[bytes]:
        """A file's bytes. Nothing if it is withheld, or was later moved to where it is."""
        path = self._path(name)
        entry = self._entry(commit, path)
        if entry and not self._withheld(path) and not self._became_secret(commit, path):
            yield self.objects.read(entry.id)

    def changes(self, old: str, new: str | None, **selected: Any) -> Iterator[tuple[Any, ...]]:
        """Each file's name and entry, in `old` and then in `new`, which None makes the index."""
        selection = Selection(**selected)
        if new is None:
            found: Iterable[Change] = self._since(old, *self._today())
        else:
            base = self._base(selection)
            found = self.objects.changes(self._entry(old, base), self._entry(new, base), base)
        chosen = [change for change in found if self._name(change.path) in selection]
        for path, was, now, old_path in self._shown(self.objects.with_renames(chosen)):
            yield self._name(old_path), was, self._name(path), now

    def log(self, limit: int | None, files: bool, **options: Any) -> Iterator[list[Any]]:
        """Each commit as `_told` gives it, and with `files` what it did to each."""
        for told, changes in islice(self._commits(files, **options), limit):
            if not files:
                yield told
                continue
            for change in self._shown(self.objects.with_renames(changes)):
                try:
                    counts = self.objects.line_counts(change)
                except MissingError:
                    counts = None, None
                    self._meet("partial_clone", self._name(change.path))
                yield [*told, self._name(change.path), *counts]

    def blame(self, data: bytes, name: str, first: int, last: int | None) -> Iterator[list[Any]]:
        """Each commit, and the lines of `data` that it wrote. Lines count from 1.

        The lines that are still in question go from a commit to each parent that has them too. They
        are a list as long as that version, of their numbers in `data`, with 0 for the others.
        """
        objects, path = self.objects, self._path(name)
        total = data.count(b"\n") + (not data.endswith(b"\n"))
        lines = [n if first <= n <= (last or n) else 0 for n in range(1, total + 1)]
        head, index = self._today()
        if not self._entry(head, path):
            staged = objects.moves(self._since(head, head, index)).get(path)
            path = staged if staged and not self._withheld(staged) else path
        entry = self._entry(head, path)
        if not (head and entry) or entry.is_tree:
            self._meet("untracked", name)
            return
        committed = objects.read(entry.id)
        if b"\r\n" not in committed:  # git may have been told to check it out with CRLF
            data = data.replace(b"\r\n", b"\n")
        lines, own = _parted(lines, hunks(committed, data))
        yield [None, None, None, "Not committed yet", list(filter(None, own))]
        waiting = {(head, path): [lines]}
        queue = _Newest[tuple[str, Entry]]()
        queue.add(objects.commit(head), (path, entry))
        for commit, (path, entry) in queue:
            held = waiting.pop((commit.id, path))
            for parent, old_path, old in self._versions_before(commit, path, entry, name):
                passed, kept = held, []
                if old.id != entry.id:
                    changed = hunks(*without_common_end(*map(objects.read, (old.id, entry.id))))
                    passed, kept = map(list, zip(*(_parted(h, changed) for h in held), strict=True))
                if passed := list(filter(any, passed)):
                    if (parent.id, old_path) not in waiting:
                        queue.add(parent, (old_path, old))
                    waiting.setdefault((parent.id, old_path), []).extend(passed)
                if not (held := list(filter(any, kept))):
                    break
            written = [line for each in held for line in filter(None, each)]
            if written and commit.id in objects.shallow and commit.parents:
                self._meet("shallow")
                yield [None, None, None, "Older than this shallow clone", written]
            elif written:
                yield [*self._told(commit, None, None, False), written]

    # Walking

    def _commits(
        self,
        files: bool,
        tips: list[str],
        alone: bool,
        without: str | None,
        span: tuple[float, float],
        author: str | None,
        pattern: str | None,
        **selected: Any,
    ) -> Iterator[tuple[list[Any], list[Change]]]:
        """As `git log`: of a merge, only the first parent that has the same files is followed."""
        objects, (since, until) = self.objects, span
        by, about = (
            re.compile(each, re.I | re.M).search if each else None for each in (author, pattern)
        )
        allowed = set(objects.between(without, tips[0])) if without else None
        queue, seen = _Newest[Selection](), set(tips)
        selection = Selection(**selected)
        is_whole = not self._inside and not selection.globs and self._mount[:-1] in selection.paths
        for tip in dict.fromkeys(tips):
            queue.add(objects.commit(tip), selection)
        for commit, selection in queue:
            if commit.time < since or (allowed is not None and commit.id not in allowed):
                continue
            parents, is_listed = commit.parents, True
            changes: list[Change] = []
            if parents and commit.id in objects.shallow:
                parents, is_listed = [], is_whole and not files  # what it changed is unknown
                if files or not (alone and is_whole):
                    self._meet("shallow")
            elif not is_whole:
                is_listed, parents, changes = self._simplified(commit, selection)
                if not selection.globs and len(selection.paths) == 1 and len(changes) == 1:
                    selection, changes = self._followed(commit, selection, changes[0])
            for parent in () if alone else parents:
                if parent not in seen:
                    seen.add(parent)
                    queue.add(objects.commit(parent), selection)
            if (
                is_listed
                and commit.time <= until
                and (told := self._told(commit, by, about, alone))
            ):
                if files and is_whole and len(parents) < 2:
                    before = objects.root(parents[0] if parents else None)
                    changes = list(objects.changes(before, objects.root(commit.id)))
                if changes or not files:
                    yield told, changes

    def _simplified(
        self, commit: Commit, selection: Selection
    ) -> tuple[bool, list[str], list[Change]]:
        """Whether it changed the selected files, the parents to go on with, and its changes."""
        base = self._base(selection)
        now, changes = self._entry(commit.id, base), []
        for parent in commit.parents or [""]:
            found = self.objects.changes(self._entry(parent, base), now, base)
            chosen = [change for change in found if self._name(change.path) in selection]
            if not (changes := self._shown(chosen)):
                return False, [parent] if parent else [], []
        return True, commit.parents, changes if len(commit.parents) < 2 else []

    def _followed(
        self, commit: Commit, selection: Selection, change: Change
    ) -> tuple[Selection, list[Change]]:
        """One file is followed through its renames."""
        name = self._name(change.path)
        if change.new and not change.old and selection.paths == [name]:
            for _, path, old in self._versions_before(commit, change.path, change.new, name):
                return Selection([self._name(path)]), [change._replace(old=old, old_path=path)]
        return selection, [change]

    def _versions_before(
        self, commit: Commit, path: str, entry: Entry, name: str
    ) -> list[tuple[Commit, str, Entry]]:
        """A file in each parent that has it, by any name. One that is the same stands alone."""
        objects, found = self.objects, []
        parents = () if commit.id in objects.shallow else commit.parents
        for parent in map(objects.commit, parents):
            if (old := self._entry(parent.id, path)) and old.id == entry.id:
                return [(parent, path, old)]
        for parent in map(objects.commit, parents):
            old_path = path
            if not self._entry(parent.id, path):
                changes = objects.changes(objects.root(parent.id), objects.root(commit.id))
                moves = objects.moves(c for c in changes if not c.new or c.path == path)
                old_path = moves.get(path, path)
            if not old_path.startswith(self._inside) or self._withheld(old_path):
                self._meet("moved_in", name)
            elif (old := self._entry(parent.id, old_path)) and not old.is_tree:
                found.append((parent, old_path, old))
        return [each for each in found if each[2].id == entry.id][:1] or found

    def _told(
        self,
        commit: Commit,
        by: Callable[[str], Any] | None,
        about: Callable[[str], Any] | None,
        with_body: bool,
    ) -> list[Any]:
        """Its id, date, author, subject and perhaps body. Nothing if it does not match."""
        date, name, address, message = self.objects.describe(commit)
        if (by and not by(f"{name} <{address}>")) or (about and not about(message)):
            return []
        subject, _, body = message.replace("\r\n", "\n").strip().partition("\n\n")
        told = [commit.id, date, name, subject.replace("\n", " ")]
        return [*told, body.strip()] if with_body else told

    # The secrets rule

    def _shown(self, changes: list[Change]) -> list[Change]:
        shown = []
        for change in changes:
            if name := self._withheld(change.path) or self._withheld(change.old_path):
                self._meet("withheld", name)
            else:
                shown.append(change)
        return shown

    def _withheld_as(self, path: str) -> str | None:
        return self._secrets.withheld_as(self._name(path))

    def _became_secret(self, commit: str, path: str) -> bool:
        head, index = self._today()
        suspects = self._suspects(commit, head, index)
        return (suspects is None or path in suspects) and path in self._former(commit, head, index)

    @lru_cache(32)  # noqa: B019 (a child has few of these objects, and keeps them)
    def _suspects(self, commit: str, head: str, index: Index) -> set[str] | None:
        """The files that may have moved since. None for any, since a secret has appeared."""
        changes = self._since(commit, head, index)
        if any(not change.old and self._withheld(change.path) for change in changes):
            return None
        return {change.path for change in changes if not change.new}

    def _former_names(self, commit: str, head: str, index: Index) -> set[str]:
        """The earlier names, back to `commit`, of all files that have been withheld since."""
        objects, inside = self.objects, self._inside[:-1]
        former: set[str] = set()

        def trace(changes: list[Change]) -> None:
            secrets = {
                c.path
                for c in changes
                if not c.old and (c.path in former or self._withheld(c.path))
            }
            if secrets:
                former.update(old for new, old in objects.moves(changes).items() if new in secrets)

        trace(self._since(head, head, index))
        for each in map(objects.commit, objects.between(commit, head) if head else ()):
            if len(each.parents) == 1 and each.id not in objects.shallow:
                old, new = self._entry(each.parents[0], inside), self._entry(each.id, inside)
                trace(list(objects.changes(old, new, inside)))
        # Another branch, or a clone without the commits between, has no such trail.
        trace(self._since(commit, head, index))
        return former

    def _head_and_index(self) -> tuple[str, Index]:
        return self.objects.resolve("HEAD") or "", self.objects.checkout.index()

    def _staged_changes(self, commit: str, head: str, index: Index) -> list[Change]:
        """From a commit to the index, or to HEAD where there is no index."""
        objects, inside = self.objects, self._inside[:-1]
        tree = self._entry(commit, inside)
        if not index.files:
            return list(objects.changes(tree, self._entry(head, inside), inside))
        old = {change.path: change.new for change in objects.changes(None, tree, inside)}
        new: dict[str, Entry | None] = {}
        for path, staged in index.files.items():
            # A sparse index has whole folders as entries.
            found = objects.changes(None, Entry(staged.mode, staged.id), path.rstrip("/"))
            new |= {each.path: each.new for each in found if each.path.startswith(self._inside)}
        paths = sorted(path for path in old | new if old.get(path) != new.get(path))
        return [Change(path, old.get(path), new.get(path), path) for path in paths]

    # Names

    def _entry(self, commit: str, path: str) -> Entry | None:
        return self.objects.at(self.objects.root(commit), path)

    def _base(self, selection: Selection) -> str:
        return self._path(selection.base)

    def _path(self, name: str) -> str:
        return (self._inside + name[len(self._mount) :]).removesuffix("/")

    def _name(self, path: str) -> str:
        return self._mount + path[len(self._inside) :]

    def _meet(self, code: str, *names: str) -> None:
        self.met.setdefault(code, set()).update(names)


def _parted(lines: list[int], changed: Iterable[tuple[int, ...]]) -> tuple[list[int], list[int]]:
    """The lines as they stand in the older version, and those that it does not have."""
    older: list[int] = []
    own, position = [0] * len(lines), 0
    for _, old_length, start, length in changed:
        older += lines[position:start] + [0] * old_length
        position = start + length
        own[start:position] = lines[start:position]
    return older + lines[position:], own


_known = cache(History)


def _history(where: str) -> History:
    history = _known(where)
    history.begin()
    return history


def answer(data: bytes, where: str, query: str, **options: Any) -> Iterator[bytes]:
    """JSON lists of the query's items as they come, and then an object of what it met."""
    history = _history(where)
    history.objects.refresh()
    batch, due = [], time.monotonic() + _BATCH_SECONDS
    for item in getattr(history, query)(*[data] * (query == "blame"), **options):
        batch.append(item)
        if len(batch) >= _BATCH_ITEMS or time.monotonic() > due:
            yield json.dumps(batch).encode()
            batch, due = [], time.monotonic() + _BATCH_SECONDS
    yield json.dumps(batch).encode()
    yield json.dumps({code: sorted(names) for code, names in history.met.items()}).encode()


def blobs(_: bytes, where: str, commit: str, name: str) -> Iterator[bytes]:
    return _history(where).blob(commit, name)


def versions(data: bytes, where: str, commits: list[str | None]) -> Iterator[bytes]:
    """For each pair of names in `data`: a line of the first's size and the hunks, then both files.

    What is absent, withheld or large comes as nothing. Asking for it alone gives the reason.
    """
    history = _history(where)
    for pair in json.loads(data):
        sides = [b"", b""]
        for place, (commit, name) in enumerate(zip(commits, pair, strict=True)):
            with suppress(MissingError):
                found = next(history.blob(commit, name), b"") if commit and name else b""
                sides[place] = found if len(found) <= _AHEAD_BYTES else b""
        head = json.dumps([len(sides[0]), hunks(*sides) if all(sides) else []])
        yield b"%b\n%b%b" % (head.encode(), *sides)


def compare(data: bytes, cut: int) -> Iterator[bytes]:
    """The hunks between two texts, which meet at `cut`. It needs no repository."""
    yield json.dumps(hunks(data[:cut], data[cut:])).encode()
