"""The one walk of a tree, under the ignore rules and the secrets rule.

It is not left to ripgrep, which lists no folders, cannot say what it skipped, and would read an
ignore file that is a FIFO or a link out of the root.
"""

import os
from collections import deque
from collections.abc import Iterator
from itertools import islice

from dagrep.tools.call.collector import Collector
from dagrep.tools.core.note import UNIGNORED
from dagrep.tools.fs import git, ignore
from dagrep.tools.fs.globs import escape, joined, split
from dagrep.tools.fs.listing import Listing, Visited
from dagrep.tools.fs.opener import Opener

MAX_IGNORE_FILE_BYTES = 1 << 18
_ENTRIES_BETWEEN_CHECKS = 4_096


class Walker:
    def __init__(self, out: Collector, opener: Opener) -> None:
        self._out = out
        self._opener = opener
        self._sandbox = out.call.sandbox
        self._ancestors: dict[str, tuple[ignore.Rules, set[str]]] = {}
        self._indexes: dict[str, tuple[git.Index, str]] = {}

    def walk(self, start: str, depth: int | None = None) -> Iterator[Listing]:
        """The folder with the prefix `start` and those below it, breadth first."""
        cache = self._out.call.cache
        # Which rules are in force in a folder depends on where the walk began.
        walked = cache.snapshot.walked(start) if cache else {}
        waiting = deque([(start, self._inherited(start), 1)])
        while waiting and not self._out.done():
            prefix, rules, level = waiting.popleft()
            if not (visited := walked.get(prefix) or self._visit(prefix, rules, level)):
                continue
            if cache and level > 1:  # the first may call for a note, so each walk visits it
                cache.snapshot.keep(start, visited)
            listing, rules = visited
            if listing.folders and level != depth:
                waiting += [
                    (f"{prefix}{name}/", rules, level + 1) for name in sorted(listing.folders)
                ]
            yield listing

    def _visit(self, prefix: str, rules: ignore.Rules, level: int) -> Visited | None:
        try:
            listing = self._scan(prefix)
        except OSError as error:
            self._out.unreadable(prefix, error)
            return None
        # Few rules touch any one folder, and a look at all its names at once tells which.
        text = joined(listing.names())
        rules, hidden = self._apply(rules, listing, text, asked_for=level == 1)
        if hidden:
            rules, hidden = self._sparing_tracked(rules, listing, hidden)
        if self._out.done():  # the rules may be half applied
            return None
        self._leave_out(listing, text, hidden)
        return listing, rules

    def _scan(self, prefix: str) -> Listing:
        listing = Listing(prefix)
        with self._opener.scan(prefix) as entries:
            while batch := list(islice(entries, _ENTRIES_BETWEEN_CHECKS)):
                listing.add(batch)
                if len(batch) < _ENTRIES_BETWEEN_CHECKS or self._out.done():
                    break
        return listing

    def _leave_out(self, listing: Listing, text: str, hidden: set[str]) -> None:
        if "/.git/" in text and ".git" in listing.folders + listing.files:
            listing.take({".git"})
        # Secrets come first: `.env` is usually ignored too, and include_ignored would not show it.
        rule, prefix = self._sandbox.secrets, listing.prefix
        secret: set[str] = set()
        if rule.may_touch(prefix, text):
            secret |= rule.among(prefix, listing.files + listing.links)
            secret |= rule.among(prefix, listing.folders, folders=True)
        if secret:
            listing.withheld = listing.take(secret)
        if hidden:
            listing.ignored = listing.take(hidden - secret - {".git"})

    def _apply(
        self, rules: ignore.Rules, listing: Listing, text: str, *, asked_for: bool
    ) -> tuple[ignore.Rules, set[str]]:
        """The ignore rules in force inside a folder, and the names in it that they hide."""
        if self._sandbox.include_ignored:
            return (), set()
        if "/." in text:
            sources = sorted(ignore.IGNORE_FILES.intersection(listing.files))
            if ".git" in listing.folders:
                sources.insert(0, ignore.GIT_EXCLUDE)
            for name in sources:
                rules += ignore.parse(listing.prefix, self._read(listing.prefix + name))
        relevant = [rule for rule in rules if rule.clue in text]
        if not relevant:
            return rules, set()
        names = listing.names()
        hidden = ignore.ignored(relevant, listing.prefix, names, listing.folders, self._out.done)
        if not listing.prefix:
            hidden -= self._sandbox.roots.files.keys()
        # Nobody asks about a folder in order to hear that it is all ignored.
        if asked_for and ignore.hides_everything(hidden, names):
            self._out.note_file(UNIGNORED, listing.prefix)
            return (), set()
        return rules, hidden

    def _sparing_tracked(
        self, rules: ignore.Rules, listing: Listing, hidden: set[str]
    ) -> tuple[ignore.Rules, set[str]]:
        """As in git, no rule hides a tracked file. All else in an ignored folder stays hidden."""
        index, inside = self._tracking(listing.prefix)
        folders = sorted(name for name in hidden if index.has_below(f"{inside}{name}/"))
        for name in folders:
            rules += ignore.parse(listing.prefix, f"/{escape(name)}/**")
        return rules, {name for name in hidden if inside + name not in index.files} - {*folders}

    def _tracking(self, prefix: str) -> tuple[git.Index, str]:
        """The index that speaks for a folder, and the folder's prefix in there."""
        if prefix not in self._indexes:
            roots, (above, name) = self._sandbox.roots, split(prefix[:-1])
            folder = roots.real(prefix)
            if folder in roots.folders or os.path.lexists(folder / ".git"):
                checkout = (top := git.top_of(folder)) and git.checkout_at(top)
                found = checkout and (checkout.index(), git.prefix_in(checkout, folder))
                self._indexes[prefix] = found or (git.Index({}, 0), "")
            else:
                index, inside = self._tracking(above)
                self._indexes[prefix] = index, f"{inside}{name}/"
        return self._indexes[prefix]

    def _inherited(self, start: str) -> ignore.Rules:
        """The rules from the folders above `start`, up to the root and no further."""
        rules: ignore.Rules = ()
        prefix = ""
        for name in start.split("/")[:-1]:
            if prefix not in self._ancestors:
                try:
                    listing = self._scan(prefix)
                except OSError:  # the walk itself will report a folder that it cannot reach
                    return rules
                text = joined(listing.names())
                self._ancestors[prefix] = self._apply(rules, listing, text, asked_for=True)
            rules, hidden = self._ancestors[prefix]
            if name in hidden:  # an ignored folder that is named outright is read like a root
                rules = ()
            prefix += f"{name}/"
        return rules

    def _read(self, path: str) -> str:
        try:
            with open(self._opener.open(path), "rb") as file:
                return file.read(MAX_IGNORE_FILE_BYTES).decode("utf-8-sig", "surrogateescape")
        except OSError:  # without its rules the walk shows more, never less
            return ""
