"""Reaching files beneath a root without ever following a symbolic link.

Each name is opened relative to its parent's descriptor with O_NOFOLLOW. The check and the open
are therefore one step, and a link swapped in at any moment makes the open fail.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import cast

from dagrep.tools.fs.globs import split
from dagrep.tools.fs.roots import Roots

HAS_DIR_FD = os.open in os.supports_dir_fd and os.scandir in os.supports_fd


def _flags(*names: str) -> int:
    return sum(getattr(os, name, 0) for name in names)


# O_NONBLOCK, because opening a FIFO would otherwise wait for a writer.
_FILE = _flags("O_RDONLY", "O_NOFOLLOW", "O_NONBLOCK", "O_NOCTTY", "O_BINARY")
_FOLDER = _flags("O_RDONLY", "O_NOFOLLOW", "O_DIRECTORY")


@dataclass(frozen=True)
class Listed:
    """What is not in a folder on the disk, as `os.scandir` would list it."""

    name: str
    mode: int

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISDIR(self.mode)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISREG(self.mode)

    def is_symlink(self) -> bool:
        return stat.S_ISLNK(self.mode)


class Opener(AbstractContextManager["Opener"]):
    """For one thread and one call. Paths are from the root, and hold no `.` or `..`."""

    def __init__(self, roots: Roots) -> None:
        self._roots = roots
        # The folders from a root down to the last one used: neighbours cost one system call.
        self._names: list[str] = []
        self._descriptors: list[int] = []
        self._prefix: str | None = None

    def __exit__(self, *_: object) -> None:
        self.close()

    def location(self, path: str) -> str:
        """Where a program that runs in the root finds the file."""
        return str(self._roots.files.get(path) or f"./{path}")

    def close(self) -> None:
        self._prefix = None
        self._names.clear()
        while self._descriptors:
            os.close(self._descriptors.pop())

    def stat(self, path: str) -> os.stat_result:
        if self._roots.several and "/" not in path:
            return os.stat(self._roots.real(path) if path else os.sep)
        name, parent = self._reach(path)
        return os.stat(name, dir_fd=parent, follow_symlinks=False)

    def stat_each(self, prefix: str, names: list[str]) -> list[os.stat_result | None]:
        """Of many files in one folder, quickly. None for one that is gone."""
        if HAS_DIR_FD and (prefix or not self._roots.files):
            with suppress(OSError):
                folder = self._enter(prefix)
                return [os.lstat(name, dir_fd=folder) for name in names]
        found: list[os.stat_result | None] = [None] * len(names)
        for index, name in enumerate(names):
            with suppress(OSError):
                found[index] = self.stat(prefix + name)
        return found

    def open(self, path: str) -> int:
        """A descriptor of a regular file, which the caller closes."""
        if not HAS_DIR_FD and path not in self._roots.files:
            self._checked(path)
        name, parent = self._reach(path)
        descriptor = os.open(name, _FILE, dir_fd=parent)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(errno.EINVAL, "Not a regular file")
        return descriptor

    def scan(self, prefix: str) -> AbstractContextManager[Iterator[os.DirEntry[str]]]:
        return self._scan(prefix) if prefix else self._scan_top()

    def _scan(self, prefix: str) -> AbstractContextManager[Iterator[os.DirEntry[str]]]:
        return os.scandir(self._enter(prefix) if HAS_DIR_FD else self._checked(prefix))

    @contextmanager
    def _scan_top(self) -> Iterator[Iterator[os.DirEntry[str]]]:
        roots = self._roots
        entries = [Listed(name, stat.S_IFDIR) for name in roots.named if name]
        entries += [Listed(name, stat.S_IFREG) for name in roots.files]
        with nullcontext(()) if roots.several else self._scan("") as on_disk:
            unshadowed = (entry for entry in on_disk if entry.name not in roots.files)
            yield chain(cast(list[os.DirEntry[str]], entries), unshadowed)

    def _reach(self, path: str) -> tuple[str, int | None]:
        if path in self._roots.files:
            return str(self._roots.files[path]), None
        prefix, name = split(path)
        if name == "..":
            raise OSError(errno.EINVAL, "Not beneath the root")
        if HAS_DIR_FD:
            return name or ".", self._enter(prefix)
        return os.path.join(self._checked(prefix), name), None

    def _enter(self, prefix: str) -> int:
        if prefix == self._prefix:
            return self._descriptors[-1]
        self._prefix = None
        names = prefix.split("/")[:-1]
        if ".." in names:
            raise OSError(errno.EINVAL, "Not beneath the root")
        if not (self._roots.several and names):
            names.insert(0, "")  # the name of a single root
        while self._names != names[: len(self._names)]:
            self._names.pop()
            os.close(self._descriptors.pop())
        for name in names[len(self._names) :]:
            parent = self._descriptors[-1] if self._descriptors else None
            place = self._roots.real(name) if parent is None else name
            self._descriptors.append(os.open(place, _FOLDER, dir_fd=parent))
            self._names.append(name)
        self._prefix = prefix
        return self._descriptors[-1]

    def _checked(self, path: str) -> str:
        """Without dir_fd, as on Windows, the best there is: check, then open."""
        full = self._roots.real(path)
        if self._roots.beneath(str(full)) is None or Path(os.path.realpath(full)) != full:
            raise OSError(errno.ELOOP, "A symbolic link is in the way")
        return str(full)
