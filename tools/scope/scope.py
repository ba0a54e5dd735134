"""From a tool's `path` argument to the sources that it stands for."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from itertools import takewhile

from dagrep.tools.cache.snapshot import Snapshot, States
from dagrep.tools.call.collector import NAMES_IN_A_NOTE, Collector
from dagrep.tools.core.errors import NotFoundError, ToolError, WithheldError
from dagrep.tools.core.note import IGNORED, LINK, NO_FILES, SPECIAL, WITHHELD, Note, gap, info
from dagrep.tools.formats.registry import names_members
from dagrep.tools.formats.text import TextFile, converted_ahead
from dagrep.tools.fs import globs
from dagrep.tools.fs.listing import Listing
from dagrep.tools.fs.paths import shown, tidied, unquoted
from dagrep.tools.fs.sandbox import Place
from dagrep.tools.fs.source import File, Source
from dagrep.tools.scope.archives import Archives, NoMemberError
from dagrep.tools.scope.lookup import Guesser
from dagrep.tools.scope.targets import Target
from dagrep.tools.scope.walk import Walker

# A scope of up to this many is opened file by file: a prefilter would cost more than it saves.
FEW_FILES = 64


class _Selection:
    """Narrows listings to the names that globs ask for. A glob that starts with `!` excludes."""

    def __init__(self, patterns: Iterable[str], *, contents: bool) -> None:
        """With `contents`, a glob that matches a folder selects all that is in it."""
        patterns = list(patterns)
        self._wanted = globs.Globs(glob for glob in patterns if not glob.startswith("!"))
        self._unwanted = globs.Globs(glob[1:] for glob in patterns if glob.startswith("!"))
        self._contents = contents

    def narrow(self, listing: Listing, bases: Iterable[str]) -> Listing:
        """`bases` are the prefixes of the folders that a glob with `/` may start from."""
        prefixes = {listing.prefix[len(base) :] for base in bases}
        return Listing(
            listing.prefix,
            files=self._keep(prefixes, listing.files),
            folders=self._keep(prefixes, listing.folders, folders=True),
            links=self._keep(prefixes, listing.links),
            special=self._keep(prefixes, listing.special),
            withheld=self._keep_skipped(prefixes, listing.withheld),
            ignored=self._keep_skipped(prefixes, listing.ignored),
            whole=False,
            is_packed=listing.is_packed,
        )

    def _keep(self, prefixes: set[str], names: list[str], *, folders: bool = False) -> list[str]:
        if not names:
            return []
        select = self._wanted.covered if self._contents else self._wanted.among
        wanted = set() if self._wanted or not self._unwanted else set(names)
        for prefix in prefixes:
            wanted |= select(prefix, names, folders=folders)
        for prefix in prefixes if self._unwanted else ():
            wanted -= self._unwanted.covered(prefix, wanted, folders=folders)
        return list(wanted)

    def _keep_skipped(self, prefixes: set[str], names: list[str]) -> list[str]:
        """A skipped folder may hold anything, so it is always worth a mention."""
        if not names:
            return []
        folders = [name for name in names if name.endswith("/")]
        return folders + self._keep(prefixes, [name for name in names if not name.endswith("/")])


@dataclass(frozen=True)
class _Start:
    place: Place
    glob: str | None = None  # from `place`, which is then a folder


class Scope(AbstractContextManager["Scope"]):
    """One bad path among several costs a note. If all are bad, the call fails."""

    def __init__(
        self, out: Collector, targets: tuple[Target, ...], *, inside: bool = False
    ) -> None:
        """With `inside`, it has the members of its archives and mail, and not only those named."""
        self._inside = inside
        self.out = out
        self.targets = targets
        self._sandbox = out.call.sandbox
        self.opener = self._sandbox.opener()
        self._walker = Walker(out, self.opener)
        self._guesser = Guesser(out.call, self.opener)
        self._archives = Archives(out.call, self.opener)
        self._only_file: str | None = None
        self.named: set[str] = set()  # the files that are targets themselves

    def __exit__(self, *_: object) -> None:
        self._archives.close()
        self.opener.close()

    def fork(self, out: Collector) -> "Scope":
        """For another thread to open the files that this scope has listed."""
        fork = Scope(out, self.targets, inside=self._inside)
        fork._archives.known = self._archives.known
        fork._only_file, fork.named = self._only_file, self.named
        return fork

    def entries(self, depth: int | None, filters: tuple[str, ...] | None) -> Iterator[Listing]:
        """For tools that list names. Overlapping targets repeat listings."""
        selection = None if filters is None else _Selection(filters, contents=False)
        for start in self._starts():
            if len(self.targets) == 1 and self._holds_members(start.place):
                start, self._only_file = _Start(Place(start.place.path, is_folder=True)), None
            # `ls "*.py"` shows what matches, wherever it is, and not what is inside that.
            limited = start.glob is not None and depth is not None
            yield from self._listings(start, None if limited else depth, selection, not limited)

    def contents(self, depth: int | None, filters: tuple[str, ...] | None) -> Iterator[Listing]:
        """For tools that read files. Overlapping targets repeat listings."""
        selection = None if filters is None else _Selection(filters, contents=True)
        found = False
        for start in self._starts():
            for listing in self._readable(start, None if start.glob else depth, selection):
                found = found or bool(listing.files)
                yield listing
        if selection and not found and not self.out.done():
            self.out.note(NO_FILES)

    def texts(self) -> Iterator[TextFile]:
        """Each file once, open until the next: targets in their order, and sorted within each."""
        return self.each_open(self.in_order()[1])

    def in_order(self) -> tuple[list[Listing], list[str]]:
        """All the listings, and the paths of their files in the order of `texts`."""
        listings: list[Listing] = []
        paths: list[str] = []
        for start in self._starts():
            own = list(self._readable(start, None, None))
            listings += own
            paths += sorted(listing.prefix + name for listing in own for name in listing.files)
        return listings, list(dict.fromkeys(paths))

    def each_open(self, paths: Iterable[str], *, ahead: bool = True) -> Iterator[TextFile]:
        """Each open until the next. With `ahead`, the next documents are parsed meanwhile."""
        wanted = takewhile(lambda _: not self.out.done(), paths)
        files = (file for path in wanted if (file := self.open(path)))
        with closing(converted_ahead(files) if ahead else files) as opened:
            for file in opened:
                with file:
                    yield file

    def source(self, path: str) -> Source:
        """What a listed name stands for. Tools read it through `open`, under the secrets rule."""
        return self._archives.source(path, alone=path == self._only_file) or File(self.opener, path)

    def place(self, written: str) -> Place:
        """What a path names, or else the only one that ends with it. Raises ToolError."""
        place = self._start(Target(written)).place
        self.out.retract(_guessed(written, place))
        self._only_file = None if place.is_folder else place.path
        self.named.add(place.path)
        return place

    def measure(self, path: str, *, may_be_packed: bool = True) -> tuple[int, float | None]:
        """Its size, and when it was changed. Raises OSError."""
        if may_be_packed and (archive := self._archives.around(path)):
            entry = archive.members.get(path)
            return (entry.size, entry.modified) if entry else (0, None)
        status = self.opener.stat(path)
        return status.st_size, status.st_mtime

    def states(self, listing: Listing, snapshot: Snapshot) -> States:
        return snapshot.states(listing, self.opener, self.source, self.out.call.stopped)

    def open(self, path: str, *, quietly: bool = False) -> TextFile | None:
        """The file, for the caller to close; or None, and a note unless withheld `quietly`."""
        try:
            return TextFile(self.out, self.source(path), named=path in self.named)
        except WithheldError:
            if path == self._only_file:
                raise
            if not quietly:
                self.out.note_file(WITHHELD, path)
        except OSError as error:
            if path == self._only_file:
                raise ToolError(f"{shown(path)!r} cannot be read: {error.strerror}") from error
            self.out.unreadable(path, error)
        return None

    def _readable(
        self, start: _Start, depth: int | None, selection: _Selection | None
    ) -> Iterator[Listing]:
        found = False
        for listing in self._listings(start, depth, selection, True):
            for name in listing.links:
                self.out.note_file(LINK, listing.prefix + name)
            found = found or bool(listing.files)
            yield listing
        if not (found or selection or self.out.done()):
            self._note_nothing(start)

    def _listings(
        self, start: _Start, depth: int | None, selection: _Selection | None, contents: bool
    ) -> Iterator[Listing]:
        place = start.place
        if not place.is_folder:
            prefix, name = globs.split(place.path)
            listing = Listing(
                prefix, whole=False, is_packed=bool(self._archives.around(place.path))
            )
            (listing.special if place.is_special else listing.files).append(name)
            is_entered = self._inside and not place.is_special and self._may_hold(place.path)
            for each in self._entered(listing, [name]) if is_entered else [listing]:
                bases = ["", place.prefix] if each.prefix != prefix else [""]
                yield self._noted(selection.narrow(each, bases) if selection else each)
            return
        pattern = _Selection([start.glob], contents=contents) if start.glob else None
        matched = False
        for listing in self._walk(start, depth):
            if pattern:
                listing = pattern.narrow(listing, [place.prefix])
                matched = matched or bool(listing.names())
            if selection:
                listing = selection.narrow(listing, ["", place.prefix])
            yield self._noted(listing)
        if pattern and not matched:
            self._note_nothing(start)

    def _note_nothing(self, start: _Start) -> None:
        where = repr(shown(start.place.path))
        if len(self.targets) > NAMES_IN_A_NOTE:
            text = "Some of the paths lead to no file."
        elif start.glob:
            text = f"Nothing in {where} matches the glob {start.glob!r}."
        else:
            text = f"There is no file to read in {where}."
        self.out.note(NO_FILES.worded(text))

    def _walk(self, start: _Start, depth: int | None) -> Iterator[Listing]:
        path = start.place.path
        if path in self._archives.known or self._archives.around(path):
            for listing in self._archives.listings(self.out, path, depth):
                yield self._without_archives(listing) if self._inside else listing
            return
        inside = self._inside or names_members(start.glob or "", anywhere=True)
        for listing in self._walker.walk(start.place.prefix, depth):
            if inside and names_members(globs.joined(listing.files), anywhere=True):
                yield from self._entered(listing, sorted(filter(names_members, listing.files)))
            else:
                yield listing

    def _entered(self, listing: Listing, names: list[str]) -> Iterator[Listing]:
        """The listing, and those inside these files of it."""
        paths = takewhile(lambda _: not self.out.done(), (listing.prefix + name for name in names))
        held = [path for path in paths if path in self._archives.of(path).holders]
        yield self._without_archives(listing) if held else listing
        for path in held:
            yield from map(self._without_archives, self._archives.listings(self.out, path))

    def _without_archives(self, listing: Listing) -> Listing:
        """Their members stand for them."""
        is_bare = self._archives.is_bare
        return replace(listing, files=[n for n in listing.files if not is_bare(listing.prefix + n)])

    def _may_hold(self, path: str) -> bool:
        """One file alone is worth opening to see, whatever its name."""
        return path == self._only_file or names_members(path)

    def _holds_members(self, place: Place) -> bool:
        if place.is_folder or place.is_special:
            return False
        members = self._archives.of(place.path).members
        return self._archives.is_bare(place.path) or any(
            p.startswith(place.prefix) for p in members
        )

    def _locate(self, written: str) -> Place:
        try:
            place = self._sandbox.locate(written, self.opener)
        except WithheldError:
            raise
        except ToolError:
            if member := self._archives.place(written):
                return member
            raise
        is_entered = tidied(written).endswith("/") and self._holds_members(place)
        return Place(place.path, is_folder=True) if is_entered else place

    def _noted(self, listing: Listing) -> Listing:
        if self._only_file and listing.special:
            raise ToolError(f"{shown(self._only_file)!r} is not a regular file")
        for name in listing.withheld:
            self.out.note_file(WITHHELD, listing.prefix + name)
        for name in listing.ignored:
            self.out.note_file(IGNORED, listing.prefix + name)
        for name in listing.special:
            self.out.note_file(SPECIAL, listing.prefix + name)
        return listing

    def _starts(self) -> Iterator[_Start]:
        failures: list[ToolError] = []
        for target in self.targets:
            if self.out.done():
                break
            try:
                start = self._start(target)
            except ToolError as error:
                failures.append(error)
                continue
            if len(self.targets) == 1 and not start.place.is_folder:
                self._only_file = start.place.path
            if not start.place.is_folder:
                self.named.add(start.place.path)
            yield start
        if failures and len(failures) == len(self.targets) and not self.out.done():
            raise failures[0]
        self._report(failures)

    def _report(self, failures: list[ToolError]) -> None:
        for error in failures[:NAMES_IN_A_NOTE]:
            self.out.note(gap("skipped", f"Skipped: {error}"))
        if len(failures) > NAMES_IN_A_NOTE:
            text = f"Skipped {len(failures) - NAMES_IN_A_NOTE:,} more paths."
            self.out.note(info("skipped", text))

    def _start(self, target: Target) -> _Start:
        try:
            return _Start(self._locate(target.text))
        except WithheldError:
            raise
        except ToolError as error:
            if target.glob is not None:
                return self._glob_start(target.text, target.glob)
            if not isinstance(error, NotFoundError) or isinstance(error, NoMemberError):
                raise
        return _Start(self._guess(target.text))

    def _glob_start(self, text: str, glob: str) -> _Start:
        """Split a glob after the last folder that exists by its very name, as `app/[id]/` may."""
        if "/" not in glob.rstrip("/"):
            return _Start(Place("", is_folder=True), glob)
        patterns = glob.split("/")
        names = unquoted(text).split("/")
        if len(names) != len(patterns):
            names = unquoted(text).replace("\\", "/").split("/")
        plain = 0
        while plain < len(patterns) - 1 and patterns[plain] == globs.escape(names[plain]):
            plain += 1
        for cut in range(len(patterns) - 1, plain - 1, -1):
            folder = "/".join(names[:cut])
            try:
                place = self._locate(folder)
            except ToolError as error:
                if cut > plain:
                    continue
                if not isinstance(error, NotFoundError):
                    raise
                place = self._guess(folder)
            if place.is_folder or self._holds_members(place):
                return _Start(Place(place.path, is_folder=True), "/" + "/".join(patterns[cut:]))
        raise NotFoundError(f"{text!r} not found: it goes through a file")

    def _guess(self, written: str) -> Place:
        place = self._sandbox.locate(self._guesser.guess(written), self.opener)
        note = _guessed(written, place)
        if len(self.targets) > NAMES_IN_A_NOTE:
            note = note.worded("Some names were taken to mean the only path that ends with them.")
        self.out.note(note)
        return place


def _guessed(written: str, place: Place) -> Note:
    return info("path_guessed", f"{written!r} was taken to mean {shown(place.path)!r}.")
