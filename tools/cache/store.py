"""Entries by key, as JSON and bytes. Past the size limit, the least recently used go first."""

import hashlib
import json
import sqlite3
import threading
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import orjson

from dagrep.tools.cache.database import Database, remove

# Part of every key. Raise it when a tool comes to give another result for the same files.
_RESULTS = 11
_LARGEST_ENTRY = 128 << 20
_ROW_BYTES = 200

Kind = Literal["text", "outline", "search", "data", "llm", "plan", "answer"]
Use = Literal["hits", "partial_hits", "misses"]
_COUNTS = ("hits", "partial_hits", "misses", "saved_ms")


@dataclass(frozen=True)
class Entry:
    kind: Kind
    # What it is about: a path, a call or a question.
    label: str
    value: Any
    # What it took to work out.
    cost_ms: float = 0.0
    data: bytes = b""


def key_of(*parts: Any) -> str:
    """`parts` are JSON data or dataclasses."""
    return hashlib.sha256(dumps([_RESULTS, *parts])).hexdigest()[:32]


class Store:
    def __init__(self, home: Path, max_mb: int) -> None:
        self.database = Database(home / "cache" / "cache.db")
        self._max_bytes = max_mb << 20
        # Reads leave the file alone. What they would note waits here for `flush`.
        self._lock = threading.Lock()
        self._used: dict[str, float] = {}
        self._counts: Counter[tuple[Kind, str]] = Counter()

    def get(self, key: str) -> Entry | None:
        found = self._select(key)
        if found:
            with self._lock:
                self._used[key] = time.time()
        return found

    def has(self, key: str) -> bool:
        query = "SELECT 1 FROM entries WHERE key = ?"
        return bool(self.database.attempt(lambda db: db.execute(query, [key]).fetchall()))

    def all_of(self, kind: Kind) -> Iterator[tuple[str, Entry]]:
        """One at a time, and without counting as a use."""
        query = "SELECT key FROM entries WHERE kind = ? ORDER BY id"
        for [key] in self.database.attempt(lambda db: db.execute(query, [kind]).fetchall()) or ():
            if found := self._select(key):
                yield key, found

    def put(self, key: str, entry: Entry) -> None:
        value = dumps(entry.value)
        size = len(value) + len(entry.data) + _ROW_BYTES
        if size > min(_LARGEST_ENTRY, self._max_bytes // 2):
            return

        def write(db: sqlite3.Connection) -> None:
            self._write_notes(db)
            db.execute("DELETE FROM entries WHERE key = ?", [key])
            about = (key, entry.kind, _text(entry.label), size, entry.cost_ms, time.time())
            id = db.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?)", about).lastrowid
            contents = (id, _checksum(value, entry.data), value, entry.data)
            db.execute("INSERT INTO contents VALUES (?, ?, ?, ?)", contents)
            oldest = "DELETE FROM entries WHERE id = (SELECT id FROM entries ORDER BY used LIMIT 1)"
            room = self._max_bytes - min(sum(self._indexes().values()), self._max_bytes // 2)
            while _size(db) > room and db.execute(oldest).rowcount:
                pass

        self.database.attempt(write)

    def index_file(self, name: str) -> Path:
        """Where a folder's search index is kept."""
        return self.database.file.with_name(f"index-{name}.db")

    def make_room_for(self, index: Path) -> bool:
        """Whether it may grow. Indexes share half of the cache, and the least used go first."""
        sizes = self._indexes()
        for file in [file for file in sizes if file != index]:
            if sum(sizes.values()) > self._max_bytes // 2:
                del sizes[file]
                with suppress(OSError):
                    remove(file)
        return sum(sizes.values()) <= self._max_bytes // 2

    def count(self, kind: Kind, use: Use, saved_ms: float = 0.0) -> None:
        with self._lock:
            self._counts[kind, use] += 1
            self._counts[kind, "saved_ms"] += max(0, round(saved_ms))

    def flush(self) -> None:
        if self._used or self._counts:
            self.database.attempt(self._write_notes)

    def stats(self) -> dict[str, Any]:
        """Totals since the cache was last cleared, and the same for each kind of entry."""

        def read(db: sqlite3.Connection) -> list[tuple[str, str, float]]:
            self._write_notes(db)
            return db.execute(
                "SELECT kind, 'entries', count(*) FROM entries GROUP BY kind UNION ALL "
                "SELECT kind, 'size_bytes', sum(size) FROM entries GROUP BY kind UNION ALL "
                "SELECT kind, name, total FROM counts"
            ).fetchall()

        totals = dict.fromkeys((*_COUNTS, "entries", "size_bytes"), 0)
        kinds: dict[str, dict[str, int]] = {}
        found = self.database.attempt(read) or []
        if sizes := self._indexes().values():
            found += [("index", "entries", len(sizes)), ("index", "size_bytes", sum(sizes))]
        for kind, name, number in sorted(found):
            kinds.setdefault(kind, dict.fromkeys(totals, 0))[name] = int(number)
            totals[name] += int(number)
        uses = totals["hits"] + totals["partial_hits"] + totals["misses"]
        return {**totals, "hit_rate": totals["hits"] / uses if uses else None, "kinds": kinds}

    def clear(self) -> None:
        def erase(db: sqlite3.Connection) -> None:
            self._write_notes(db)
            db.execute("PRAGMA secure_delete = ON")
            db.execute("DELETE FROM entries")
            db.execute("DELETE FROM counts")
            db.commit()
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            for file in self._indexes():
                remove(file)

        self.database.attempt(erase)

    def _indexes(self) -> dict[Path, int]:
        """The size of each, the least recently used first."""
        found = []
        for file in self.database.file.parent.glob(self.index_file("*").name):
            with suppress(OSError):
                found.append((file.stat().st_mtime, file, file.stat().st_size))
        return {file: size for _, file, size in sorted(found)}

    def _select(self, key: str) -> Entry | None:
        query = (
            "SELECT kind, label, cost_ms, checksum, value, data "
            "FROM entries JOIN contents USING (id) WHERE key = ?"
        )

        def read(db: sqlite3.Connection) -> Entry | None:
            for kind, label, cost_ms, checksum, value, data in db.execute(query, [key]).fetchall():
                # SQLite notices damage to its own structure, but not to a value.
                is_bytes = isinstance(value, bytes) and isinstance(data, bytes)
                if not is_bytes or checksum != _checksum(value, data):
                    raise sqlite3.DatabaseError("an entry has a wrong checksum")
                return Entry(kind, label, loads(value), cost_ms, data)
            return None

        return self.database.attempt(read)

    def _write_notes(self, db: sqlite3.Connection) -> None:
        with self._lock:
            used, self._used = self._used, {}
            counts, self._counts = self._counts, Counter()
        db.executemany(
            "UPDATE entries SET used = ? WHERE key = ?", [(t, k) for k, t in used.items()]
        )
        db.executemany(
            "INSERT INTO counts VALUES (?, ?, ?) "
            "ON CONFLICT (kind, name) DO UPDATE SET total = total + excluded.total",
            [(*name, total) for name, total in counts.items()],
        )


def _size(db: sqlite3.Connection) -> int:
    pages, free, page_size = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * page_size)


def _checksum(value: bytes, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(value))


def _text(label: str) -> str:
    return label.encode(errors="backslashreplace").decode()


def dumps(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:  # a name that is not UTF-8, or a number past 64 bits
        return b" " + json.dumps(value, default=asdict).encode()


def loads(value: bytes) -> Any:
    return json.loads(value) if value.startswith(b" ") else orjson.loads(value)
