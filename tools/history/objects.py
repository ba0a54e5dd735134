"""A repository's commits, trees and blobs, and what differs between two trees.

libgit2 only unpacks objects, resolves names and compares lines here. It is never shown the working
tree, so no filter, hook or other program that the repository names has anything to run on. Its own
diff of trees reads every folder, where this skips those that are the same.
"""

import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import NamedTuple

import pygit2
from pygit2.enums import ConfigLevel, DiffOption, Option, RepositoryOpenFlag

from dagrep.tools.fs.git import Checkout
from dagrep.tools.history.renames import renames

SUBMODULE = 0o160000
_BINARY_TEST_BYTES = 8_000
_COMMIT = re.compile(
    rb"tree (\w+)\n((?:parent \w+\n)*)author ([^<\n]*)<?([^>\n]*)>* *(\d*) *([+-]\d{4})?.*\n"
    rb"(?:author .*\n)*committer (?:.*> *(\d+))?"
)
_ENCODING = re.compile(rb"\nencoding (\S+)")
_ENTRY = re.compile(rb"\d+ [^\0]+\0.{20}", re.DOTALL)
_AS_GIT_DOES = DiffOption.INDENT_HEURISTIC | DiffOption.FORCE_TEXT

for _level in (ConfigLevel.SYSTEM, ConfigLevel.XDG, ConfigLevel.GLOBAL):
    pygit2.settings.search_path[_level] = ""
# The owner matters only to a program that obeys the repository's settings.
pygit2.option(Option.SET_OWNER_VALIDATION, False)
pygit2.option(Option.ENABLE_STRICT_HASH_VERIFICATION, False)
pygit2.option(Option.SET_EXTENSIONS, ["partialclone", "relativeworktrees"], 2)


class MissingError(Exception):
    def __init__(self) -> None:
        super().__init__("a part of the history is not in this clone, which is partial or damaged")


class Commit(NamedTuple):
    id: str
    tree: str
    parents: list[str]
    time: int  # when it was committed, which may be long after it was written
    header: re.Match[bytes]


class Entry(NamedTuple):
    mode: int
    id: str

    @property
    def is_tree(self) -> bool:
        return self.mode == stat.S_IFDIR


class Change(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None
    old_path: str


class Objects:
    def __init__(self, checkout: Checkout, folder: str) -> None:
        flags = RepositoryOpenFlag.NO_SEARCH | RepositoryOpenFlag.BARE
        self.checkout = checkout
        self._repository = pygit2.Repository(folder, flags)
        self._read = self._repository.odb.read
        # A walk meets each of these twice: as a parent, and then as a child.
        self.commit = lru_cache(256)(self._commit)
        self.read = lru_cache(16)(self._object)
        self._entries = lru_cache(1_024)(self._entries_of)
        self._child = lru_cache(4_096)(self._child_of)
        self._person = cache(self._mapped)
        self._mailmap, self._mailmap_text = pygit2.Mailmap(), b""
        self.shallow: frozenset[str] = frozenset()

    def refresh(self) -> None:
        """Before each query. Objects never change, but these do."""
        self.shallow = self.checkout.shallow
        text = b""
        with suppress(MissingError):
            if (head := self.resolve("HEAD")) and (file := self.at(self.root(head), ".mailmap")):
                text = self.read(file.id)
        if text != self._mailmap_text:
            self._mailmap = pygit2.Mailmap.from_buffer(text.decode("utf-8", "replace"))
            self._mailmap_text = text
            self._person.cache_clear()

    def resolve(self, revision: str) -> str | None:
        """The id of a commit. A path or a search in a name would tell of what is withheld."""
        with suppress(KeyError, ValueError, pygit2.GitError):
            if ":" not in revision and "{/" not in revision:
                return str(self._repository.revparse_single(revision).peel(pygit2.Commit).id)
        return None

    def merge_base(self, one: str, other: str) -> str | None:
        found = self._repository.merge_base(one, other)
        return str(found) if found else None

    def between(self, old: str, new: str) -> list[str]:
        """The commits that `new` has and `old` lacks, newest first."""
        walker = self._repository.walk(new, pygit2.enums.SortMode.TOPOLOGICAL)
        walker.hide(old)
        return [str(commit.id) for commit in walker]

    def describe(self, commit: Commit) -> tuple[str, str, str, str]:
        """Its author's date, name and address, and its message."""
        name, address, seconds, zone = commit.header.group(3, 4, 5, 6)
        head, _, message = commit.header.string.partition(b"\n\n")
        text = message.decode("utf-8", "replace")
        if b"\nencoding " in head and (named := _ENCODING.search(head)):
            with suppress(LookupError, ValueError):
                text, name = (
                    message.decode(named[1].decode()),
                    name.decode(named[1].decode()).encode(),
                )
        return _date(seconds, zone or b"+0000"), *self._person(name, address), text

    def root(self, commit: str | None) -> Entry | None:
        return Entry(stat.S_IFDIR, self.commit(commit).tree) if commit else None

    def at(self, entry: Entry | None, path: str) -> Entry | None:
        for name in filter(None, path.split("/")):
            entry = self._child(entry.id, name) if entry and entry.is_tree else None
        return entry

    def listing(self, tree: Entry) -> dict[str, Entry]:
        return _by_name(self._entries(tree.id))

    def changes(self, old: Entry | None, new: Entry | None, path: str = "") -> Iterator[Change]:
        """The files that differ at or below `path`, at which the two entries stand."""
        if old == new:
            return
        (was, old_file), (now, new_file) = self._parts(old), self._parts(new)
        if old_file or new_file:
            yield Change(path, old_file, new_file, path)
        if was or now:
            olds, news, prefix = _by_name(was - now), _by_name(now - was), path and f"{path}/"
            for name in sorted(olds | news):
                yield from self.changes(olds.get(name), news.get(name), prefix + name)

    def moves(self, changes: Iterable[Change]) -> dict[str, str]:
        """The old path of each file that was renamed."""
        removed, added = {}, {}
        for path, old, new, _ in changes:
            if old and not new and old.mode != SUBMODULE:
                removed[path] = old.id
            elif new and not old and new.mode != SUBMODULE:
                added[path] = new.id
        return renames(removed, added, self._read_if_here) if removed and added else {}

    def with_renames(self, changes: list[Change]) -> list[Change]:
        """A renamed file is one change, and not two."""
        if not (moves := self.moves(changes)):
            return changes
        olds, gone = {change.path: change.old for change in changes}, set(moves.values())
        return [
            Change(path, olds[old_path := moves.get(path, path)], new, old_path)
            for path, _, new, _ in changes
            if path not in gone
        ]

    def line_counts(self, change: Change) -> tuple[int | None, int | None]:
        """Added and removed. None for what has no lines."""
        sides = (change.old, change.new)
        if any(side and side.mode == SUBMODULE for side in sides):
            return None, None
        new, old = (self.read(side.id) if side else b"" for side in reversed(sides))
        if b"\0" in old[:_BINARY_TEST_BYTES] or b"\0" in new[:_BINARY_TEST_BYTES]:
            return None, None
        return _patch(old, new).line_stats[1:] if old != new else (0, 0)

    def _parts(self, entry: Entry | None) -> tuple[frozenset[bytes], Entry | None]:
        return (self._entries(entry.id), None) if entry and entry.is_tree else (frozenset(), entry)

    def _object(self, id: str) -> bytes:
        try:
            return self._read(id)[1]
        except (KeyError, OSError):
            raise MissingError from None

    def _read_if_here(self, id: str) -> bytes:
        with suppress(MissingError):
            return self.read(id)
        return b""

    def _commit(self, id: str) -> Commit:
        if not (header := _COMMIT.match(self._object(id))):
            raise ValueError(f"the commit {id} is damaged")
        tree, parents, time = header.group(1, 2, 7)
        return Commit(id, tree.decode(), parents.decode().split()[1::2], int(time or 0), header)

    def _entries_of(self, tree: str) -> frozenset[bytes]:
        return frozenset(_ENTRY.findall(self._object(tree)))

    def _child_of(self, tree: str, name: str) -> Entry | None:
        found = _entry_named(name).match(self._object(tree))
        return found and Entry(int(found[1], 8), found[2].hex())

    def _mapped(self, name: bytes, address: bytes) -> tuple[str, str]:
        written = [
            each.decode("utf-8", "replace").replace("\0", "").strip() for each in (name, address)
        ]
        return self._mailmap.resolve(*written)


def hunks(old: bytes, new: bytes) -> list[tuple[int, int, int, int]]:
    """Where each run of changed lines starts, from 0, and its length: in `old`, then in `new`."""
    return [
        (h.old_start - bool(h.old_lines), h.old_lines, h.new_start - bool(h.new_lines), h.new_lines)
        for h in _patch(old, new).hunks
    ]


def without_common_end(old: bytes, new: bytes) -> tuple[bytes, bytes]:
    """git's blame drops it, by the kilobyte, and that decides between equally short diffs."""
    same = 0
    for same in range(0, min(len(old), len(new)) + 1, 1_024):
        if old[-same - 1_024 : -same or None] != new[-same - 1_024 : -same or None]:
            break
    dropped = len(old[len(old) - same :].partition(b"\n")[2])
    return old[: len(old) - dropped], new[: len(new) - dropped]


def _patch(old: bytes, new: bytes) -> pygit2.Patch:
    return pygit2.Patch.create_from(old, new, flag=_AS_GIT_DOES, context_lines=0)


@lru_cache(256)
def _entry_named(name: str) -> re.Pattern[bytes]:
    wanted = re.escape(name.encode("utf-8", "surrogateescape"))
    return re.compile(rb"(?s)(?:\d++ (?!%b\0)[^\0]++\0.{20})*+(\d+) %b\0(.{20})" % (wanted, wanted))


def _by_name(entries: Iterable[bytes]) -> dict[str, Entry]:
    found = {}
    for entry in entries:
        mode, _, name = entry[:-21].partition(b" ")
        # git itself refuses to check out such names.
        if name not in (b".", b"..", b".git") and b"/" not in name:
            found[name.decode("utf-8", "surrogateescape")] = Entry(int(mode, 8), entry[-20:].hex())
    return found


def _date(seconds: bytes, zone: bytes) -> str:
    """On the author's own clock, as git shows it."""
    try:
        days, rest = divmod(int(seconds) + _offset(zone), 86_400)
        return f"{_day(days)}T{_MINUTES[rest // 60]}:{rest % 60:02}"
    except (ValueError, OverflowError, OSError):
        return f"{_day(0)}T00:00:00"


_MINUTES = [f"{hour:02}:{minute:02}" for hour in range(24) for minute in range(60)]


@cache
def _day(days: int) -> str:
    return datetime.fromtimestamp(days * 86_400, UTC).date().isoformat()


@cache
def _offset(zone: bytes) -> int:
    return (int(zone[1:3]) * 60 + int(zone[3:])) * (-60 if zone.startswith(b"-") else 60)
