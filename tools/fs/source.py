"""What tools read: a name, bytes and an identity."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from io import FileIO
from operator import attrgetter
from typing import IO

from dagrep.tools.fs.opener import Opener

# Size and mtime alone miss an edit that keeps both. No program can set ctime.
stamp = attrgetter("st_size", "st_ino", "st_mtime_ns", "st_ctime_ns")

Stopped = Callable[[], bool]

_CHUNK_BYTES = 1 << 20


class Source(ABC):
    name: str  # as rows, the secrets rule and the registry of formats see it

    @abstractmethod
    def open(self) -> IO[bytes]:
        """Its bytes as a real file, a temporary one if need be, to be closed. Raises OSError.

        ripgrep reads the descriptor, or the file's own `name` on a system without /dev/fd.
        """

    @abstractmethod
    def identity(self, stopped: Stopped) -> int:
        """A number that changes when the bytes do, the same in every process. Raises OSError."""


class File(Source):
    """A regular file beneath a root, or one that was given: a single file, or piped data."""

    def __init__(self, opener: Opener, path: str) -> None:
        self.name = path
        self._opener = opener

    def open(self) -> IO[bytes]:
        return FileIO(
            self._opener.location(self.name), opener=lambda *_: self._opener.open(self.name)
        )

    def identity(self, stopped: Stopped) -> int:
        digest = hashlib.sha256()
        with self.open() as file:
            # With the stamp too, or an edit while a tool reads, undone later, would go unseen.
            before = stamp(os.fstat(file.fileno()))
            while not stopped() and (chunk := file.read(_CHUNK_BYTES)):
                digest.update(chunk)
        return hash((before, int(digest.hexdigest(), 16)))
