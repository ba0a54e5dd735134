"""A fast first pass that finds which files of a large scope are worth searching.

Here ripgrep opens files by name, which a swapped link could misdirect. So nothing that it reads
is returned: it only nominates files, and those are then opened safely.
"""

import os
import re
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain

from dagrep.tools.collector import Collector
from dagrep.tools.globs import split
from dagrep.tools.ripgrep import Query, Ripgrep
from dagrep.tools.walk import Listing

# Up to here a first pass costs more than it saves.
FEW_FILES = 64
_COMMAND_LINE_BYTES = 24_000 if os.name == "nt" else 100_000
_FIRST_SHARE_FILES = 2_000
_PLAIN_PATH = re.compile(r"[\w./+=@-]+", re.ASCII)
_NOT_PLAIN = re.compile(r"[^\w./-]")

# The only files that can match, as names by the prefix of their folder.
Shortlist = Mapping[str, set[str]]


@dataclass
class _Share:
    """What one process searches."""

    paths: list[str] = field(default_factory=list)
    globs: list[str] = field(default_factory=list)
    size: int = 0
    files: int = 0

    def add(self, path: str, files: int) -> None:
        self.paths.append(f"./{path}")
        self.size += (len(path) if path.isascii() else len(path) * 4) + 12
        self.files += files

    def exclude(self, path: str) -> None:
        # This only saves reading, so a name that would need escaping can go without.
        if self.size < _COMMAND_LINE_BYTES and _PLAIN_PATH.fullmatch(path):
            self.globs.append(f"--glob=!/{path}")
            self.size += len(path) + 20

    def pick(self, prefix: str, name: str) -> None:
        """Search one file by way of its folder, so that a binary one is treated as in a walk."""
        if self.paths[-1:] != [f"./{prefix}"]:
            self.add(prefix, 0)
        glob = _NOT_PLAIN.sub(_in_a_glob, prefix + name)
        self.globs.append(f"--glob=/{glob}")
        self.size += len(glob.encode()) + 20


def _in_a_glob(found: re.Match[str]) -> str:
    """A character as itself, or if it cannot be written, as any."""
    return f"\\{found[0]}" if found[0].isprintable() else "?" * len(os.fsencode(found[0]))


class Candidates:
    def __init__(self, out: Collector, query: Query, shortlist: Shortlist | None = None) -> None:
        """A `shortlist` saves reading the other files, and changes nothing else."""
        self._out = out
        self._shortlist = shortlist
        self._query = query
        # The names in scope, by folder. Few folders have a match, so only those get a set.
        self._listed: dict[str, list[str]] = defaultdict(list)
        self._in_scope: dict[str, set[str]] = defaultdict(set)
        self._claimed: set[str] = set()
        # Folders with files that ripgrep got by name. In those it takes a NUL for a line end.
        self._named: set[str] = set()
        self._unread: set[str] = set()
        self.screened = False
        self.files = 0  # how many are in scope, unless it was screened

    def among(self, listings: Iterator[Listing]) -> Generator[str, None, None]:
        """The paths of the files that may match, each once."""
        first = []
        for listing in listings:
            first.append(listing)
            self.files += len(listing.files)
            if self.files > FEW_FILES:
                self.screened = True
                yield from self._screen(chain(first, listings))
                return
        yield from sorted({listing.prefix + name for listing in first for name in listing.files})

    def matched(self, path: str) -> bool:
        """Whether this candidate is known to match, with no need to search it again."""
        return self.screened and path not in self._unread and split(path)[0] not in self._named

    def _screen(self, listings: Iterable[Listing]) -> Iterator[str]:
        if self._shortlist is None:
            shares = self._shares(listings)
        else:
            shares = self._short_shares(listings, self._shortlist)
        with ExitStack() as stack:
            running = None
            # The walk prepares the next share while ripgrep searches the last.
            for share in shares:
                if self._out.done():
                    break
                started = stack.enter_context(self._start(share))
                if running:
                    yield from self._nominated(running)
                running = started
            if running:
                yield from self._nominated(running)

    def _shares(self, listings: Iterable[Listing]) -> Iterator[_Share]:
        # One glob slows a process on every file, so folders that need any have their own share.
        shares, enough = {False: _Share(), True: _Share()}, _FIRST_SHARE_FILES
        for listing in listings:
            if not listing.files:
                continue
            self._listed[listing.prefix] += listing.files
            skipped = [name for name in listing.withheld + listing.ignored if name[-1] != "/"]
            globbed = listing.whole and bool(skipped)
            for name in skipped if globbed else ():
                shares[globbed].exclude(listing.prefix + name)
            if not listing.whole:
                self._named.add(listing.prefix)
            # Given a folder, ripgrep saves a stat for each file, and leaves binary ones early.
            for name in [""] if listing.whole else listing.files:
                share = shares[globbed]
                share.add(listing.prefix + name, 1 if name else len(listing.files))
                if share.size > _COMMAND_LINE_BYTES or share.files > enough:
                    yield share
                    shares[globbed], enough = _Share(), enough * 4
        yield from (share for share in shares.values() if share.paths)

    def _short_shares(self, listings: Iterable[Listing], shortlist: Shortlist) -> Iterator[_Share]:
        share = _Share()
        for listing in listings:
            if listing.prefix not in shortlist:
                continue
            for name in shortlist[listing.prefix].intersection(listing.files):
                self._listed[listing.prefix].append(name)
                if listing.whole:
                    share.pick(listing.prefix, name)
                else:
                    self._named.add(listing.prefix)
                    share.add(listing.prefix + name, 1)
                if share.size > _COMMAND_LINE_BYTES:
                    yield share
                    share = _Share()
        if share.paths:
            yield share

    def _start(self, share: _Share) -> Ripgrep:
        # Counts, unlike names alone, end in a line end, and so arrive as they are found.
        flags = ["--count", "--max-count=1", "--line-buffered", "--max-depth=1"]
        return Ripgrep(self._out.call, self._query, [*flags, *share.globs, "--", *share.paths])

    def _nominated(self, search: Ripgrep) -> Iterator[str]:
        for name, _ in search.records():
            if path := self._claim(os.fsdecode(name)):
                yield path
        lost = search.crashed
        for unread in search.unread:
            if path := self._claim(unread):
                self._unread.add(path)
                yield path  # opening it will give the reason
            else:
                lost = True
        if lost:
            self._out.note("Some files could not be searched.", incomplete=True)

    def _claim(self, printed: str) -> str | None:
        """The path, if the file is in scope and this is its first nomination."""
        path = printed.replace(os.sep, "/").removeprefix("./")
        prefix, name = split(path)
        self._in_scope[prefix].update(self._listed.pop(prefix, ()))
        if name not in self._in_scope[prefix] or path in self._claimed:
            return None
        self._claimed.add(path)
        return path
