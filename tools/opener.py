"""Reaching files beneath a root without ever following a symbolic link.

Each name is opened relative to its parent's descriptor with O_NOFOLLOW. The check and the open
are therefore one step, and a link swapped in at any moment makes the open fail.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self

from dagrep.tools.globs import split

HAS_DIR_FD = os.open in os.supports_dir_fd and os.scandir in os.supports_fd


def _flags(*names: str) -> int:
    return sum(getattr(os, name, 0) for name in names)


# O_NONBLOCK, because opening a FIFO would otherwise wait for a writer.
_FILE = _flags("O_RDONLY", "O_NOFOLLOW", "O_NONBLOCK", "O_NOCTTY", "O_BINARY")
_FOLDER = _flags("O_RDONLY", "O_NOFOLLOW", "O_DIRECTORY")


class Opener:
    """For one thread and one call. Paths are from the root, and hold no `.` or `..`."""

    def __init__(self, root: Path) -> None:
        self._root = root
        # The folders from the root down to the last one used: neighbours cost one system call.
        self._names: list[str] = []
        self._descriptors: list[int] = []
        self._prefix: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._prefix = None
        self._names.clear()
        while self._descriptors:
            os.close(self._descriptors.pop())

    def stat(self, path: str) -> os.stat_result:
        name, parent = self._reach(path)
        return os.stat(name, dir_fd=parent, follow_symlinks=False)

    def open(self, path: str) -> int:
        """A descriptor of a regular file, which the caller closes."""
        if not HAS_DIR_FD:
            self._checked(path)
        name, parent = self._reach(path)
        descriptor = os.open(name, _FILE, dir_fd=parent)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(errno.EINVAL, "Not a regular file")
        return descriptor

    def scan(self, prefix: str) -> AbstractContextManager[Iterator[os.DirEntry[str]]]:
        return os.scandir(self._enter(prefix) if HAS_DIR_FD else self._checked(prefix))

    def _reach(self, path: str) -> tuple[str, int | None]:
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
        if not self._descriptors:
            self._descriptors.append(os.open(self._root, _FOLDER))
        while self._names != names[: len(self._names)]:
            self._names.pop()
            os.close(self._descriptors.pop())
        for name in names[len(self._names) :]:
            self._descriptors.append(os.open(name, _FOLDER, dir_fd=self._descriptors[-1]))
            self._names.append(name)
        self._prefix = prefix
        return self._descriptors[-1]

    def _checked(self, path: str) -> str:
        """Without dir_fd, as on Windows, the best there is: check, then open."""
        full = self._root / path
        if not full.is_relative_to(self._root) or Path(os.path.realpath(full)) != full:
            raise OSError(errno.ELOOP, "A symbolic link is in the way")
        return str(full)
