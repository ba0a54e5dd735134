"""The child process's side of looking into an archive or a mail. Nothing is written to disk."""

import io
import json
import re
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import NamedTuple

from dagrep.tools.formats.encodings import HEAD_BYTES
from dagrep.tools.formats.packed import DAMAGE
from dagrep.tools.formats.parts import TooLargeError, UnreadableError, too_large
from dagrep.tools.formats.registry import format_of, function, names_members, unpacked_name

MAX_MEMBERS = 100_000
MAX_DEPTH = 5

_ENOUGH_TO_JUDGE = 32 << 20
# What a walk leaves out, and what macOS adds to a ZIP file.
_LEFT_OUT = (".git", "__MACOSX")


class Packed(NamedTuple):
    """A member as its format gives it."""

    name: str  # which the archive chose, and may be anything
    size: int
    read: Callable[[], bytes] | None  # None for a link. Raises UnreadableError.
    modified: float | None = None


class Entry(NamedTuple):
    """A member as tools see it."""

    path: str  # inside the outermost archive, which is itself ""
    size: int = 0
    modified: float | None = None
    is_link: bool = False
    # A second entry follows the members of each archive or mail.
    is_holder: bool = False
    has_text: bool = False  # of its own, as a mail does
    problem: str | None = None  # why it, or some of its members, could not be read


def listed(data: bytes, name: str, max_bytes: int) -> Iterator[bytes]:
    """All the entries as JSON."""
    entries = _Unpacker(max_bytes, lambda _: False).inside(data, name, "", 1)
    yield json.dumps([entry for entry, _ in entries]).encode()


def unpacked(data: bytes, name: str, max_bytes: int, only: str | None) -> Iterator[bytes]:
    """For each member, or `only` one: its entry as JSON, a line end, and its bytes."""
    unpacker = _Unpacker(max_bytes, lambda path: only in (None, path), only)
    for entry, content in unpacker.inside(data, name, "", 1):
        yield json.dumps(entry).encode() + b"\n" + content


def free_name(written: str, taken: set[str]) -> str:
    """A path that stays inside its archive, and is no other member's."""
    names = re.split(r"[/\\]", re.sub(r"[\x00-\x1f\ud800-\udc7f\udd00-\udfff]", "_", written))
    path = "/".join(name.strip() for name in names if name.strip(". ")) or "unnamed"
    start, end = re.findall(r"(.*?[^/])((?:\.\w{1,5})?)$", path, re.DOTALL)[0]
    copies = 1
    while path in taken:
        copies += max(1, len(taken) * (copies > 9))  # so that many namesakes stay quick
        path = f"{start} ({copies}){end}"
    taken.add(path)
    return path


class _Unpacker:
    """The limits hold for an archive together with all the archives in it."""

    def __init__(
        self, max_bytes: int, wants: Callable[[str], bool], only: str | None = None
    ) -> None:
        self._max_bytes = self._room = max_bytes
        self._wants = wants
        self._only = only
        self._count = 0
        self._taken: set[str] = set()

    def inside(
        self, data: bytes, name: str, path: str, depth: int
    ) -> Iterator[tuple[Entry, bytes]]:
        """Its members, and last an entry for itself."""
        problem, has_text = None, False
        try:
            format = format_of(name, data[:HEAD_BYTES])
            if format.packer:
                data, problem = self._decompressed(data, format.packer)
                format = format_of(unpacked_name(name), data[:HEAD_BYTES])
            if not format.members:
                return
            has_text = bool(format.text)
            if depth > MAX_DEPTH:
                raise UnreadableError(f"inside {MAX_DEPTH} other archives; unpack them")
            for member in function(format.members)(data):
                if (count := self._count + 1) > MAX_MEMBERS:
                    raise UnreadableError(f"over {MAX_MEMBERS:,} members; unpack it")
                self._count = count
                yield from self._member(member, path, depth)
        except TooLargeError:
            problem = too_large(self._max_bytes)
        except UnreadableError as error:
            problem = str(error)
        yield Entry(path, is_holder=True, has_text=has_text, problem=problem), b""

    def _member(self, member: Packed, above: str, depth: int) -> Iterator[tuple[Entry, bytes]]:
        path = free_name(f"{above}/{member.name}", self._taken)
        if any(name in _LEFT_OUT for name in path.split("/")):
            return
        entry = Entry(path, member.size, member.modified, is_link=member.read is None)
        leads_on = names_members(path) and (self._only or f"{path}/").startswith(f"{path}/")
        content = b""
        if member.read and (leads_on or self._wants(path)):
            try:
                if member.size > self._room:
                    raise UnreadableError(f"its archive is {too_large(self._max_bytes)}")
                self._room -= member.size
                content = member.read()
            except UnreadableError as error:
                entry = entry._replace(problem=str(error))
        yield entry, content if self._wants(path) else b""
        if leads_on and content:
            yield from self.inside(content, path, path, depth + 1)

    def _decompressed(self, data: bytes, module: str) -> tuple[bytes, str | None]:
        """It gives up early where the rate so far shows that the whole is far too large."""
        source, whole = io.BytesIO(data), io.BytesIO()
        try:
            with import_module(module).open(source) as stream:
                while whole.write(stream.read1(1 << 20)):
                    size = whole.tell()
                    likely = size * len(data) // source.tell() if size > _ENOUGH_TO_JUDGE else 0
                    if max(size, likely // 2) > self._room:
                        raise TooLargeError
        except DAMAGE:
            return whole.getvalue(), "damaged or cut short"
        return whole.getvalue(), None
