"""A fast first pass that finds which files of a large scope are worth searching.

Here ripgrep opens files by name, which a swapped link could misdirect. So nothing that it reads
is returned: it only nominates files, and those are then opened safely. Besides the files
that match, it nominates those whose text ripgrep cannot see, such as UTF-16, gzip and documents.
"""

import os
import re
from collections import defaultdict
from collections.abc import Container, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.note import NOT_SEARCHED
from dagrep.tools.formats.registry import Format, suffixes
from dagrep.tools.formats.scans import can_recognise
from dagrep.tools.fs.globs import joined, split
from dagrep.tools.fs.listing import Listing
from dagrep.tools.ripgrep.any_encoding import widened
from dagrep.tools.ripgrep.process import Query, Ripgrep, installed, program
from dagrep.tools.scope.scope import FEW_FILES

_FLAGS = (
    "--count",  # counts, unlike names alone, end in a line end, and so arrive as they are found
    "--max-count=1",
    "--line-buffered",
    "--max-depth=1",
    "--encoding=none",  # saves a read of each file; a widened query allows for a byte order mark
)
_SPANNING = "--multiline"
_NEXT_MESSAGE = re.compile(rb"^(?=rg: )", re.MULTILINE)
_SKIPPED = re.compile(
    rb"rg: DEBUG\|grep_printer\S+ ignoring (.*): found binary data at offset \d+\s*", re.DOTALL
)

_COMMAND_LINE_BYTES = 24_000 if os.name == "nt" else 100_000
_FIRST_SHARE_FILES = 2_000
_PLAIN_PATH = re.compile(r"[\w./+=@-]+", re.ASCII)
_NOT_PLAIN = re.compile(r"[^\w./-]")


class Shortlist(NamedTuple):
    """The only files that can match."""

    names: Mapping[str, set[str]]  # by the prefix of their folder
    texts: Container[str] = ()  # the paths among them in which an earlier pass met no NUL byte


class Reading(NamedTuple):
    """Files of this format are also nominated if the regex, which may span lines, matches."""

    format: Format
    regex: str


class PrefilterRun(Ripgrep):
    """A run of ripgrep that names the files that match, and also those that hold a NUL byte.

    Adding NUL to the pattern does that with any ripgrep, but can double the time. The pinned build
    skips such files in a folder and says so in its debug messages, which costs nothing.
    """

    def __init__(
        self, call: Call, query: Query, arguments: Sequence[str], *, by_name: bool
    ) -> None:
        """`by_name` says that the arguments name files, which ripgrep never skips."""
        # Whether `records` gives only true matches, and the files with a NUL are in `binary`.
        self.is_exact = not by_name and program(call.sandbox) == installed()
        self.binary: list[str] = []  # known once `records` has run out
        if not self.is_exact and _SPANNING not in query.flags:  # a second pass need not tell
            query = Query(rf"(?:{query.regex})|\x00", query.flags)
        super().__init__(
            call, query, [*_FLAGS, "--debug" if self.is_exact else "--text", *arguments]
        )

    def _finish(self, status: int) -> None:
        self._errors.seek(0)
        messages = _NEXT_MESSAGE.split(self._errors.read())
        skipped = filter(None, map(_SKIPPED.fullmatch, messages))
        self.binary = [found[1].decode("utf-8", "replace") for found in skipped]
        self._errors.seek(0)
        self._errors.writelines(m for m in messages if not m.startswith(b"rg: DEBUG|"))
        self._errors.truncate()
        super()._finish(status)


@dataclass
class _Share:
    """What one process searches."""

    by_name: bool  # its paths are files, not folders
    paths: list[str] = field(default_factory=list)
    globs: list[str] = field(default_factory=list)
    size: int = 0
    files: int = 0
    query: Query | None = None  # that of a reading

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
        """Search one file by way of its folder, so that it is treated as in a walk."""
        if self.paths[-1:] != [f"./{prefix}"]:
            self.add(prefix, 0)
        glob = _NOT_PLAIN.sub(_in_a_glob, prefix + name)
        self.globs.append(f"--glob=/{glob}")
        self.size += len(glob.encode()) + 20


def _in_a_glob(found: re.Match[str]) -> str:
    """A character as itself, or if it cannot be written, as any."""
    return f"\\{found[0]}" if found[0].isprintable() else "?" * len(os.fsencode(found[0]))


class Prefilter:
    def __init__(
        self,
        out: Collector,
        query: Query,
        shortlist: Shortlist | None = None,
        readings: Iterable[Reading] = (),
    ) -> None:
        """A `shortlist` saves reading the other files, and changes nothing else."""
        self._out = out
        self._shortlist = shortlist
        self._query = widened(query)
        # The names in scope, by folder. Few folders have a match, so only those get a set.
        self._listed: dict[str, list[str]] = defaultdict(list)
        self._in_scope: dict[str, set[str]] = defaultdict(set)
        self._claimed: set[str] = set()
        self._matched: set[str] = set()
        self._with_nul: set[str] = set()
        self._binary_suffixes = suffixes(
            lambda format: (
                format.is_binary and not (format.is_full or (format.is_picture and can_recognise()))
            )
        )
        # What needs converting may hold no NUL byte to give it away, so its name must.
        converted = suffixes(lambda format: format.text or format.packer or format.refusal)
        self._readings: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for format, regex in readings:
            self._readings[tuple(f".{end}" for end in format.suffixes.split())].append(regex)
        self._converted = converted
        self._read_again: list[str] = []
        ends = (re.escape(end[1:]) for end in chain(converted, *self._readings))
        self._telling = re.compile(rf"\.(?:{'|'.join(ends)})/")
        self._by_suffix: list[str] = []
        self.ran = False  # it does not for a few files

    def among(self, listings: Iterator[Listing]) -> Generator[str, None, None]:
        """The paths of the files that may match, each once."""
        first, files = [], 0
        for listing in listings:
            first.append(listing)
            files += len(listing.files)
            if files > FEW_FILES:
                self.ran = True
                yield from self._run(chain(first, listings))
                return
        yield from sorted({listing.prefix + name for listing in first for name in listing.files})

    def matched(self, path: str) -> bool:
        """Whether this candidate, as it was saved, is known to match."""
        return path in self._matched

    def has_nul(self, path: str) -> bool:
        """Whether this candidate is known to be binary, or else UTF-16 or the like."""
        return path in self._with_nul

    def is_binary(self, path: str) -> bool:
        """Whether this candidate is known to hold no text."""
        return path in self._with_nul and self._is_named_binary(path)

    def _is_named_binary(self, path: str) -> bool:
        return path.lower().endswith(self._binary_suffixes)

    def _run(self, listings: Iterable[Listing]) -> Iterator[str]:
        listings = map(self._in_folders, listings)
        if self._shortlist is None:
            shares = self._shares(listings)
        else:
            shares = self._short_shares(listings, self._shortlist)
        with ExitStack() as stack:
            running = None
            # The walk prepares the next share while ripgrep searches the last.
            for share in chain(shares, self._reading_shares()):
                if self._out.done():
                    break
                started = stack.enter_context(self._start(share))
                if running:
                    yield from self._nominated(running)
                running = started
            if running:
                yield from self._nominated(running)
        yield from filter(self._is_new, self._by_suffix)

    def _in_folders(self, listing: Listing) -> Listing:
        """What ripgrep cannot reach is nominated: a member, a given file, one at a revision."""
        if listing.is_packed or not self._out.call.sandbox.is_on_disk:
            self._by_suffix += [listing.prefix + name for name in listing.files]
            return replace(listing, files=[])
        given = self._out.call.sandbox.roots.files
        if listing.prefix or not given:
            return listing
        self._by_suffix += [name for name in listing.files if name in given]
        return replace(listing, files=[name for name in listing.files if name not in given])

    def _shares(self, listings: Iterable[Listing]) -> Iterator[_Share]:
        # One glob slows a process on every file, so folders that need any have their own share.
        plain, globbed, named = range(3)
        shares = {kind: _Share(kind == named) for kind in (plain, globbed, named)}
        enough = _FIRST_SHARE_FILES
        for listing in listings:
            if not listing.files:
                continue
            self._enlist(listing.prefix, listing.files)
            skipped = [name for name in listing.withheld + listing.ignored if name[-1] != "/"]
            kind = named if not listing.whole else globbed if skipped else plain
            for name in skipped if kind == globbed else ():
                shares[kind].exclude(listing.prefix + name)
            # Given a folder, ripgrep saves a stat for each file, and leaves binary ones early.
            for name in [""] if listing.whole else listing.files:
                share = shares[kind]
                share.add(listing.prefix + name, 1 if name else len(listing.files))
                if share.size > _COMMAND_LINE_BYTES or share.files > enough:
                    yield share
                    shares[kind], enough = _Share(share.by_name), enough * 4
        yield from (share for share in shares.values() if share.paths)

    def _short_shares(self, listings: Iterable[Listing], shortlist: Shortlist) -> Iterator[_Share]:
        shares = {by_name: _Share(by_name) for by_name in (False, True)}
        for listing in listings:
            if listing.prefix not in shortlist.names:
                continue
            names = list(shortlist.names[listing.prefix].intersection(listing.files))
            self._enlist(listing.prefix, names)
            for name in names:
                # Picking is many times slower, and only matters for a file that may be binary.
                path = listing.prefix + name
                is_text = path in shortlist.texts and not self._is_named_binary(path)
                share = shares[is_text or not listing.whole]
                if share.by_name:
                    share.add(path, 1)
                else:
                    share.pick(listing.prefix, name)
                if share.size > _COMMAND_LINE_BYTES:
                    yield share
                    shares[share.by_name] = _Share(share.by_name)
        yield from (share for share in shares.values() if share.paths)

    def _reading_shares(self) -> Iterator[_Share]:
        for ends, regexes in self._readings.items():
            share = _Share(True, query=Query("|".join(regexes), (_SPANNING,)))
            for path in self._read_again:
                if path.lower().endswith(ends) and path not in self._claimed:
                    share.add(path, 1)
                if share.size > _COMMAND_LINE_BYTES:
                    yield share
                    share = _Share(True, query=share.query)
            if share.paths:
                yield share

    def _enlist(self, prefix: str, names: list[str]) -> None:
        self._listed[prefix] += names
        if self._telling.search(joined(names).lower()):
            for name in names:
                if name.lower().endswith(self._converted):
                    self._by_suffix.append(prefix + name)
                elif self._telling.search(f"{name.lower()}/"):
                    self._read_again.append(prefix + name)

    def _start(self, share: _Share) -> PrefilterRun:
        arguments = [*share.globs, "--", *share.paths]
        query = share.query or self._query
        return PrefilterRun(self._out.call, query, arguments, by_name=share.by_name)

    def _nominated(self, search: PrefilterRun) -> Iterator[str]:
        for name, _ in search.records():
            if path := self._claim(os.fsdecode(name)):
                if self._query.is_exact and search.is_exact:
                    self._matched.add(path)
                yield path
        for printed in search.binary:
            for path in filter(None, map(self._claim, self._spellings(printed))):
                self._with_nul.add(path)
                yield path
        lost = search.crashed
        for unread in search.unread:
            if path := self._claim(unread):
                yield path  # opening it will give the reason
            else:
                lost = True
        if lost:
            self._out.note(NOT_SEARCHED)

    def _spellings(self, printed: str) -> list[str]:
        """The paths that a message may mean, since it garbles bytes that are not UTF-8."""
        if "\ufffd" not in printed:
            return [printed]
        wanted = _from_the_root(printed)
        folders = [p for p in {*self._listed, *self._in_scope} if _garbled(p) == split(wanted)[0]]
        paths = [prefix + name for prefix in folders for name in self._names_in(prefix)]
        return [path for path in paths if _garbled(path) == wanted]

    def _claim(self, printed: str) -> str | None:
        """The path, if the file is in scope and this is its first nomination."""
        path = _from_the_root(printed)
        prefix, name = split(path)
        return path if name in self._names_in(prefix) and self._is_new(path) else None

    def _names_in(self, prefix: str) -> set[str]:
        self._in_scope[prefix].update(self._listed.pop(prefix, ()))
        return self._in_scope[prefix]

    def _is_new(self, path: str) -> bool:
        is_new = path not in self._claimed
        self._claimed.add(path)
        return is_new


def _from_the_root(printed: str) -> str:
    return printed.replace(os.sep, "/").removeprefix("./")


def _garbled(path: str) -> str:
    return path if path.isascii() else os.fsencode(path).decode("utf-8", "replace")
