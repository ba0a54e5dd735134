"""Where a folder's git repository is, and which files it tracks. No program is run for it."""

import os
import re
import stat
import struct
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from dagrep.tools.fs.source import stamp

_MOST_BYTES = 256 << 20
_WORKTREE = re.compile(r'^\s*worktree\s*=\s*"?(.+?)"?\s*$', re.MULTILINE)
_SHA256 = re.compile(r"objectformat\s*=\s*sha256", re.IGNORECASE)
_STATUS = struct.Struct(">8xII8xI8xI")  # mtime in seconds and nanoseconds, mode, size
_EXTENDED, _SKIP_WORKTREE = 0x40, 0x40


@dataclass(frozen=True)
class Checkout:
    top: Path  # the folder that holds `.git`
    own: Path  # where its HEAD and index are
    shared: Path  # where its objects and branches are, which worktrees share

    @property
    def is_sha256(self) -> bool:
        return bool(_SHA256.search(_text(self.shared / "config")))

    @property
    def includes_files(self) -> bool:
        return "[include" in _text(self.shared / "config").lower()

    @property
    def borrows(self) -> bool:
        """Whether some of its objects are another repository's, as after `clone --shared`."""
        return bool(_text(self.shared / "objects/info/alternates").strip())

    @property
    def shallow(self) -> frozenset[str]:
        """The commits whose parents were not cloned."""
        return frozenset(_text(self.shared / "shallow").split())

    def index(self) -> "Index":
        """Empty if there is none, or it is damaged."""
        with suppress(OSError):
            return _index(self, stamp(os.lstat(self.own / "index")))
        return Index({}, 0)


class Staged(NamedTuple):
    mode: int
    id: str
    # As the file was when git last saw that it held this blob.
    size: int
    mtime_ns: int
    # A sparse checkout leaves it off the disk.
    is_skipped: bool


class Index:
    def __init__(self, files: dict[str, Staged], mtime_ns: int) -> None:
        self.files = files  # by their paths from the top
        self.mtime_ns = mtime_ns
        self._paths = sorted(files)

    def has_below(self, prefix: str) -> bool:
        place = bisect_left(self._paths, prefix)
        return place < len(self._paths) and self._paths[place].startswith(prefix)


def top_of(folder: Path) -> Path | None:
    """The nearest folder, from this one up, that holds `.git`."""
    return next((top for top in (folder, *folder.parents) if os.path.lexists(top / ".git")), None)


def checkout_at(top: Path) -> Checkout | None:
    """None if `.git` leads to a repository that does not claim this folder as its own.

    Otherwise one line in an uploaded folder would show any repository on the machine.
    """
    entry = top / ".git"
    own = entry
    if not os.path.isdir(entry) or os.path.islink(entry):
        own = _resolved(top, _text(entry).removeprefix("gitdir:") or ".git")
    shared = _resolved(own, _text(own / "commondir"))
    if shared != own:  # a worktree
        is_claimed = _resolved(own, _text(own / "gitdir")) == entry and own.parent.parent == shared
    else:  # a submodule's repository names its folder
        claim = None if own == entry else _WORKTREE.search(_text(own / "config"))
        is_claimed = _resolved(own, claim[1]) == top if claim else own == entry
    return Checkout(top, own, shared) if is_claimed else None


def tracks(folder: Path) -> bool:
    """Whether the folder is a checkout, or a part of one that has tracked files."""
    top = top_of(folder)
    checkout = top and checkout_at(top)
    if not checkout:
        return False
    return top == folder or checkout.index().has_below(prefix_in(checkout, folder))


def prefix_in(checkout: Checkout, folder: Path) -> str:
    return "".join(f"{name}/" for name in folder.relative_to(checkout.top).parts)


def _resolved(base: Path, written: str) -> Path:
    return Path(os.path.realpath(base / written.strip().replace("\0", "")))


def _bytes(path: Path, most: int) -> bytes:
    """Nothing for what is missing or no regular file, so that a FIFO cannot block."""
    with suppress(OSError):
        if stat.S_ISREG(os.lstat(path).st_mode):
            with open(path, "rb") as file:
                return file.read(min(most, os.fstat(file.fileno()).st_size))
    return b""


def _text(path: Path) -> str:
    return os.fsdecode(_bytes(path, 1 << 20))


@lru_cache(maxsize=16)
def _index(checkout: Checkout, status: tuple[int, ...]) -> Index:
    # libgit2 is slow to import for a walk, and refuses sparse and SHA-256 indexes.
    data, id_bytes = _bytes(checkout.own / "index", _MOST_BYTES), 32 if checkout.is_sha256 else 20
    try:
        files = dict(_entries(data, id_bytes))
        if (link := data.rfind(b"link\0")) > 0:  # a split index keeps most entries in another file
            base = checkout.own / f"sharedindex.{data[link + 8 : link + 8 + id_bytes].hex()}"
            files = dict(_entries(_bytes(base, _MOST_BYTES), id_bytes)) | files
    except (struct.error, ValueError, IndexError):
        files = {}
    files.pop("", None)
    return Index(files, status[2])


def _entries(data: bytes, id_bytes: int) -> Iterator[tuple[str, Staged]]:
    """See `git help format-index`."""
    if not data.startswith(b"DIRC"):
        return
    version, count = struct.unpack_from(">II", data, 4)
    start, path = 12, b""
    for _ in range(count):
        seconds, nanoseconds, mode, size = _STATUS.unpack_from(data, start)
        flags = start + _STATUS.size + id_bytes
        is_extended = data[flags] & _EXTENDED
        name = flags + (4 if is_extended else 2)
        kept = b""
        if version == 4:  # a path is told by how much of the end of the last one to drop
            dropped = data[name] & 0x7F
            while data[name] & 0x80:
                name += 1
                dropped = (dropped + 1) << 7 | data[name] & 0x7F
            kept, name = path[: len(path) - dropped], name + 1
        end = data.index(0, name)
        path = kept + data[name:end]
        is_skipped = bool(is_extended and data[flags + 2] & _SKIP_WORKTREE)
        blob = data[flags - id_bytes : flags].hex()
        staged = Staged(mode, blob, size, seconds * 10**9 + nanoseconds, is_skipped)
        yield path.decode("utf-8", "surrogateescape"), staged
        start = end + 1 if version == 4 else start + (end - start + 8) // 8 * 8
