"""Archives and mail as folders of sources. A member is a path, such as `export.zip/2024/a.csv`."""

import errno
import json
import os
import stat
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import IO, Any

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.errors import NotFoundError, ToolError, WithheldError
from dagrep.tools.core.note import PARTLY_READ, UNREADABLE
from dagrep.tools.formats import members
from dagrep.tools.formats.members import Entry
from dagrep.tools.formats.parts import too_large
from dagrep.tools.formats.recoding import read_at
from dagrep.tools.formats.registry import Format, names_members
from dagrep.tools.formats.text import TextFile
from dagrep.tools.fs.globs import split
from dagrep.tools.fs.listing import Listing
from dagrep.tools.fs.opener import Opener
from dagrep.tools.fs.paths import composed, shown, tidied
from dagrep.tools.fs.sandbox import Place
from dagrep.tools.fs.source import File, Source, Stopped, stamp
from dagrep.tools.process.cached import About, parsed
from dagrep.tools.process.isolation import ParserError, isolated

_SPOOLS = 4


class NoMemberError(NotFoundError):
    pass


class Archive:
    """What is in one file on the disk, and in the archives in that. By paths from the root."""

    def __init__(self, path: str, identity: int = 0) -> None:
        self.path = path
        self.identity = identity
        self.members: dict[str, Entry] = {}
        self.holders: dict[str, Entry] = {}  # itself, and the members that were looked into

    def add(self, entry: Entry) -> None:
        path = f"{self.path}/{entry.path}".removesuffix("/")
        (self.holders if entry.is_holder else self.members)[path] = entry


class Archives:
    """For one thread. Those of other threads may share what is `known`."""

    def __init__(self, call: Call, opener: Opener, known: dict[str, Archive] | None = None) -> None:
        self.known = {} if known is None else known
        self._call = call
        self._opener = opener
        # The archives that were last unpacked, each as one nameless file and the places in it.
        self._spools: dict[str, tuple[IO[bytes], dict[str, tuple[int, int] | str]]] = {}

    def close(self) -> None:
        while self._spools:
            self._spools.popitem()[1][0].close()

    def around(self, path: str) -> Archive | None:
        """The archive that a path leads into."""
        if self.known or names_members(path, anywhere=True):
            end = 0
            while (end := path.find("/", end + 1)) > 0:
                if path[:end] in self.known or self._is_file(path[:end]):
                    return self.of(path[:end])
        return None

    def of(self, path: str) -> Archive:
        """The archive that this file is, or the member is in. Any other file has no members."""
        if archive := self.known.get(path) or self.around(path):
            return archive
        self.known[path] = archive = Archive(path)
        try:
            if format := self._format_with_members(path):
                archive.add(Entry("", is_holder=True, has_text=bool(format.text)))
                data, archive.identity = self._read(path)
                pieces = parsed(
                    self._call, About("text", [path]), members.listed, data, **self._options(path)
                )
                for row in json.loads(b"".join(pieces)):
                    archive.add(Entry(*row))
        except (OSError, ParserError) as error:
            problem = getattr(error, "strerror", None) or str(error)
            archive.holders[path] = archive.holders[path]._replace(problem=problem)
        return archive

    def place(self, written: str) -> Place | None:
        """The member or folder that it names. None unless it leads into an archive."""
        sandbox, names = self._call.sandbox, tidied(written).split("/")
        for count in range(len(names) - 1, 0, -1):
            try:
                outer = sandbox.locate("/".join(names[:count]), self._opener)
            except WithheldError:
                raise
            except ToolError:
                continue
            if outer.is_folder or outer.is_special or not (archive := self.of(outer.path)).holders:
                return None
            return self._inside(archive, written, [n for n in names[count:] if n not in ("", ".")])
        return None

    def listings(self, out: Collector, start: str, depth: int | None = None) -> Iterator[Listing]:
        """The folders from `start` down, which is an archive or a folder in one."""
        archive, top = self.of(start), f"{start}/"
        for path, entry in archive.holders.items():
            if entry.problem and (top.startswith(f"{path}/") or path.startswith(top)):
                has_some = any(each.startswith(f"{path}/") for each in archive.members)
                out.note_file(PARTLY_READ if has_some else UNREADABLE, path, entry.problem)
        folders: dict[str, Listing] = {}
        for path, entry in archive.members.items():
            if path.startswith(top):
                prefix, name = split(path)
                listing = _folder(folders, prefix, top, archive)
                (listing.links if entry.is_link else listing.files).append(name)
        withheld: list[str] = []
        for prefix, listing in sorted(folders.items()):
            is_shallow = depth is None or prefix.count("/") - top.count("/") < depth
            if is_shallow and not prefix.startswith(tuple(withheld)):
                rule = self._call.sandbox.secrets
                secret = rule.among(prefix, listing.files + listing.links)
                secret |= rule.among(prefix, listing.folders, folders=True)
                listing.withheld = listing.take(secret)
                withheld += [f"{prefix}{name}/" for name in secret if f"{prefix}{name}/" in folders]
                yield listing

    def is_bare(self, path: str) -> bool:
        """Whether it was looked into, and is nothing but its members."""
        archive = self.known.get(path) or self.around(path)
        holder = archive.holders.get(path) if archive else None
        return holder is not None and not holder.has_text

    def source(self, path: str, *, alone: bool) -> Source | None:
        """None for a path that leads into no archive. `alone` says that no other will be read."""
        return _Member(self, archive, path, alone) if (archive := self.around(path)) else None

    def content(self, archive: Archive, path: str, *, alone: bool) -> bytes:
        """Raises OSError."""
        if path not in self._spools.get(archive.path, (None, {}))[1]:
            self._unpack(archive, path.removeprefix(f"{archive.path}/") if alone else None)
        spool, places = self._spools[archive.path]
        if isinstance(place := places.get(path, "No such member"), str):
            raise OSError(errno.EIO, place)
        return read_at(spool.fileno(), *place)

    def _inside(self, archive: Archive, written: str, names: list[str]) -> Place:
        wanted = composed("/".join([archive.path, *names]))
        spelled = {composed(shown(path)): path for path in archive.members}
        below = next((path for name, path in spelled.items() if name.startswith(f"{wanted}/")), "")
        if wanted in spelled and not (below and written.endswith("/")):
            path = spelled[wanted]
            place = Place(path, is_folder=False, is_special=archive.members[path].is_link)
        elif below or not names:
            depth = wanted.count("/") + 1
            place = Place("/".join(below.split("/")[:depth]) or archive.path, is_folder=True)
        else:
            problem = archive.holders[archive.path].problem
            hint = problem or f"ls {shown(archive.path)!r} lists its members"
            raise NoMemberError(f"{written!r} not found; {hint}")
        rule = self._call.sandbox.secrets
        holders = [each for each in archive.holders if f"{place.path}/".startswith(f"{each}/")]
        if rule.withholds(place.path, folder=place.is_folder) or any(map(rule.withholds, holders)):
            raise WithheldError(written)
        return place

    def _is_file(self, path: str) -> bool:
        with suppress(OSError):
            return names_members(path) and stat.S_ISREG(self._opener.stat(path).st_mode)
        return False

    def _format_with_members(self, path: str) -> Format | None:
        """If it cannot be opened, the tool that tries will say why."""
        source = File(self._opener, path)
        with suppress(OSError, WithheldError), TextFile(Collector(self._call), source) as file:
            return file.format if file.format.members else None
        return None

    def _options(self, path: str) -> dict[str, Any]:
        return {"name": split(path)[1], "max_bytes": self._call.limits.max_unpacked_mb << 20}

    def _read(self, path: str) -> tuple[bytes, int]:
        max_bytes = self._call.limits.max_unpacked_mb << 20
        with File(self._opener, path).open() as file:
            if (status := os.fstat(file.fileno())).st_size > max_bytes:
                raise OSError(errno.EFBIG, too_large(max_bytes))
            return (data := file.read()), hash((stamp(status), zlib.crc32(data)))

    def _unpack(self, archive: Archive, only: str | None) -> None:
        """Never through the cache, which would keep the members that are secret."""
        data, _ = self._read(archive.path)
        if len(self._spools) >= _SPOOLS or archive.path in self._spools:
            oldest = archive.path if archive.path in self._spools else next(iter(self._spools))
            self._spools.pop(oldest)[0].close()
        spool = tempfile.TemporaryFile()  # noqa: SIM115
        places: dict[str, tuple[int, int] | str] = {}
        self._spools[archive.path] = spool, places
        failure = "No such member"
        try:
            options = self._options(archive.path)
            with closing(
                isolated(self._call, members.unpacked, data, only=only, **options)
            ) as pieces:
                for piece in pieces:
                    head, _, content = piece.partition(b"\n")
                    if not (entry := Entry(*json.loads(head))).is_holder and only in (
                        None,
                        entry.path,
                    ):
                        place = entry.problem or (spool.tell(), spool.write(content))
                        places[f"{archive.path}/{entry.path}"] = place
        except ParserError as error:
            failure = str(error)
        spool.flush()
        for path in archive.members if only is None else [f"{archive.path}/{only}"]:
            places.setdefault(path, failure)


def _folder(folders: dict[str, Listing], prefix: str, top: str, archive: Archive) -> Listing:
    """Its listing, which the folders above it then name."""
    found = listing = folders.get(prefix) or Listing(prefix, whole=False, is_packed=True)
    while prefix not in folders:
        folders[prefix] = listing
        if prefix == top:
            break
        path = prefix[:-1]
        prefix, name = split(path)
        listing = folders.get(prefix) or Listing(prefix, whole=False, is_packed=True)
        if path not in archive.members:  # an archive in an archive is a file
            listing.folders.append(name)
    return found


class _Member(Source):
    def __init__(self, archives: Archives, archive: Archive, path: str, alone: bool) -> None:
        self.name = path
        self._archives = archives
        self._archive = archive
        self._alone = alone

    def open(self) -> IO[bytes]:
        content = self._archives.content(self._archive, self.name, alone=self._alone)
        file = tempfile.TemporaryFile()  # noqa: SIM115
        file.write(content)
        file.flush()
        return file

    def identity(self, stopped: Stopped) -> int:
        return self._archive.identity
