"""An SQLite file of the cache. Whatever is wrong with it costs one warning, and never an answer."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

FORMAT = 1

_BUSY_SECONDS = 1.0
_REST_SECONDS = 60.0
# Values stand apart, so that noting a use does not rewrite one.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, label TEXT NOT NULL,
    size INTEGER NOT NULL, cost_ms REAL NOT NULL, used REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS by_use ON entries (used);
CREATE TABLE IF NOT EXISTS contents (
    id INTEGER PRIMARY KEY REFERENCES entries ON DELETE CASCADE,
    checksum INTEGER NOT NULL, value BLOB NOT NULL, data BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS counts (
    kind TEXT NOT NULL, name TEXT NOT NULL, total REAL NOT NULL, PRIMARY KEY (kind, name)
);
"""


def remove(file: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{file}{suffix}").unlink(missing_ok=True)


class Database:
    """Threads take turns on one connection, and processes share the file. Opened on first use."""

    def __init__(self, file: Path, schema: str = _SCHEMA) -> None:
        self.file = file
        self._schema = schema
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._opened: tuple[int, int] | None = None  # by which process, and which file
        self._resting_until = 0.0
        self._warning: str | None = None

    def attempt(self, work: Callable[[sqlite3.Connection], T]) -> T | None:
        """Run `work` as one transaction. None if the cache is out of order."""
        with self._lock:
            if self.resting:
                return None
            try:
                with self._connect() as connection:
                    return work(connection)
            except (sqlite3.Error, OSError) as error:
                self._fail(error)
                return None

    @property
    def resting(self) -> bool:
        """After a failure it is left alone for a while, so that no call waits for it twice."""
        return time.monotonic() < self._resting_until

    def take_warning(self) -> str | None:
        warning, self._warning = self._warning, None
        return warning

    def close(self) -> None:
        # To close a connection that was inherited through a fork would drop the parent's locks.
        if self._connection and self._opened and self._opened[0] == os.getpid():
            self._connection.close()
        self._connection = None

    def _connect(self) -> sqlite3.Connection:
        with suppress(OSError):  # someone may have deleted the file
            if self._connection and self._opened == (os.getpid(), self.file.stat().st_ino):
                return self._connection
        self.close()
        self.file.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.file.parent.mkdir(mode=0o700, exist_ok=True)
        if not self.file.exists():  # SQLite gives its side files the same permissions
            self.file.touch(mode=0o600)
        self._opened = os.getpid(), self.file.stat().st_ino
        connection = sqlite3.connect(self.file, timeout=_BUSY_SECONDS, check_same_thread=False)
        self._connection = connection
        [version] = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise sqlite3.OperationalError(f"a newer dagrep wrote it, in format {version}")
        if version < FORMAT:
            connection.executescript(
                "PRAGMA auto_vacuum = FULL; BEGIN IMMEDIATE;"
                f"{self._schema} PRAGMA user_version = {FORMAT}; COMMIT;"
            )
        with suppress(sqlite3.OperationalError):  # another process is switching it just now
            connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA foreign_keys = ON")
        return connection

    def _fail(self, error: Exception) -> None:
        self.close()
        reason = getattr(error, "strerror", None) or error
        if type(error) is sqlite3.DatabaseError or "no such" in str(error):
            with suppress(OSError):
                remove(self.file)
                self._warning = f"The cache was damaged ({reason}), so it starts afresh."
                return
        self._resting_until = time.monotonic() + _REST_SECONDS
        self._warning = (
            f"The cache is not used for now ({reason}). Check the cache folder in DAGREP_HOME, "
            "or turn it off with --no-cache or DAGREP_CACHE=false."
        )
