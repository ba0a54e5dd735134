"""The search index: each file's runs and their counts, in SQLite's FTS5.

It only spares reading. A file counts from the index while its state is the one that was indexed,
and is read otherwise, so the index may be missing, half built or old without changing a result.
"""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import NamedTuple

from dagrep.tools.cache.call_cache import CallCache
from dagrep.tools.cache.database import Database
from dagrep.tools.cache.store import key_of
from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.note import Note
from dagrep.tools.formats.scans import can_recognise
from dagrep.tools.fs.listing import Listing
from dagrep.tools.fs.paths import shown
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import Target
from dagrep.tools.search.needles import Needle, blocks, folded_block, joints, runs

# Fewer are read as quickly as they could be looked up.
LEAST_FILES = 200
# Past these a file is a program's output, and is read each time.
_MOST_BYTES, _MOST_RUNS, _LONGEST_RUN = 32 << 20, 200_000, 30_000
_BATCH_FILES, _BATCH_BYTES = 300, 4 << 20
_MERGED_PAGES = 200

# A token is a run and its count, as `cache_12`, since FTS5 would else go through every occurrence.
# A changed file gets a new id, and the tokens of its old one stay until the index is made anew.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL UNIQUE, state INTEGER NOT NULL,
    length INTEGER, notes TEXT
);
CREATE TABLE IF NOT EXISTS vocabulary (runs BLOB NOT NULL);
CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5 (
    tokens, content = '', detail = none, columnsize = 0, tokenize = "ascii tokenchars '_'"
);
CREATE VIRTUAL TABLE IF NOT EXISTS tokens USING fts5vocab (texts, instance);
"""
_COUNTS = """
SELECT doc, sum(value * substr(term, length(key) + 2)) FROM json_each(?)
CROSS JOIN tokens ON term >= key || '_' AND term <= key || '`' GROUP BY doc
"""


@dataclass
class Counted:
    """By path: the length of each file's text, and for each needle its count where it occurs."""

    counts: list[dict[str, int]]
    lengths: dict[str, int] = field(default_factory=dict)


class _Document(NamedTuple):
    path: str
    state: int
    length: int | None  # None if it is to be read each time
    notes: str | None
    runs: Counter[bytes]
    joints: set[bytes]


def look_up(scope: Scope, listings: list[Listing], needles: Sequence[Needle]) -> Counted:
    """Of those listed files that the index can answer for. Their notes go to the scope."""
    call, found = scope.out.call, None
    if call.cache and sum(len(listing.files) for listing in listings) >= LEAST_FILES:
        with closing(_database(call, call.cache)) as database:
            if database.file.exists():
                states = _states(scope, listings, call.cache)
                found = database.attempt(partial(_look_up, scope.out, states, needles))
                with suppress(OSError):
                    os.utime(database.file)  # the least recently used goes first
    return found or Counted([{} for _ in needles])


def update(call: Call) -> None:
    """Index what is new or has changed. What was done before a stop is kept."""
    cache = call.cache
    assert cache
    with Scope(Collector(call), (Target("."),)) as scope:
        states = _states(scope, list(scope.contents(None, None)), cache)
        if len(states) < LEAST_FILES or call.stopped():
            return
        with closing(_database(call, cache)) as database:
            new = database.attempt(partial(_forget_changed, states))
            if not new:
                return
            writer = _Writer()
            for batch in _batches(_documents(scope, new)):
                if not cache.store.make_room_for(database.file):
                    break
                if not database.attempt(partial(writer.add, batch)):
                    return
            while len(new) > len(states) // 10 and not call.stopped() and database.attempt(_merge):
                pass


def _database(call: Call, cache: CallCache) -> Database:
    name = key_of(_SCHEMA, call.sandbox.identity, call.limits.max_unpacked_mb, can_recognise())
    return Database(cache.store.index_file(name), _SCHEMA)


def _states(scope: Scope, listings: list[Listing], cache: CallCache) -> dict[str, int]:
    return {
        listing.prefix + name: state
        for listing in listings
        for name, state in scope.states(listing, cache.snapshot).items()
        if state is not None
    }


# Reading


def _look_up(
    out: Collector, states: dict[str, int], needles: Sequence[Needle], db: sqlite3.Connection
) -> Counted | None:
    db.execute("BEGIN")  # so that another process's update is seen whole or not at all
    vocabulary = _vocabulary(db)
    unsure: set[int] = set()
    for needle in needles:
        if not needle.is_telling:
            if (holders := _may_hold(db, vocabulary, needle)) is None:
                return None
            unsure |= holders
    rows = db.execute("SELECT id, path, state, length, notes FROM files WHERE length NOT NULL")
    files = [row for row in rows if states.get(row[1]) == row[2] and row[0] not in unsure]
    paths = {row[0]: row[1] for row in files}
    counts = [
        {paths[id]: count for id, count in _counts(db, vocabulary, needle) if id in paths}
        if needle.is_telling
        else {}
        for needle in needles
    ]
    for *_, notes in filter(lambda row: row[4], files):
        for note, path, detail in json.loads(notes):
            out.note_file(Note(**note), path, detail)
    return Counted(counts, {row[1]: row[3] for row in files})


def _vocabulary(db: sqlite3.Connection) -> bytes:
    """Every run, with a space on each side."""
    return b" %b " % b" ".join(chunk for [chunk] in db.execute("SELECT runs FROM vocabulary"))


def _counts(db: sqlite3.Connection, vocabulary: bytes, needle: Needle) -> list[tuple[int, int]]:
    times = {needle.text.decode(): 1}
    end = len(vocabulary) if needle.alone else 0
    while (at := vocabulary.find(needle.text, end)) > 0:
        end = vocabulary.index(b" ", at)
        run = vocabulary[vocabulary.rindex(b" ", 0, at) + 1 : end]
        times[run.decode()] = run.count(needle.text)
    return db.execute(_COUNTS, [json.dumps(times, ensure_ascii=False)]).fetchall()


def _may_hold(db: sqlite3.Connection, vocabulary: bytes, needle: Needle) -> set[int] | None:
    """The files in which a needle of several runs can be. None if that is any."""
    if found := joints(needle.text):
        query = " ".join(f'"{joint.decode()}"' for joint in found)
        return {id for [id] in db.execute("SELECT rowid FROM texts(?)", [query])}
    longest = Needle(max(runs(needle.text), key=len, default=b""))
    return {id for id, _ in _counts(db, vocabulary, longest)} if longest.is_telling else None


# Writing


def _forget_changed(states: dict[str, int], db: sqlite3.Connection) -> dict[str, int]:
    """Returns the states of the files that the index then lacks."""
    indexed = dict(db.execute("SELECT path, state FROM files"))
    gone = {path for path, state in indexed.items() if states.get(path) != state}
    [ever] = db.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence").fetchone()
    if ever > 2 * (len(indexed) - len(gone)):  # most tokens are of files that are no more
        for table in ("files", "vocabulary", "sqlite_sequence"):
            db.execute(f"DELETE FROM {table}")
        db.execute("INSERT INTO texts (texts) VALUES ('delete-all')")
        return states
    db.executemany("DELETE FROM files WHERE path = ?", zip(gone))
    return {path: state for path, state in states.items() if path in gone or path not in indexed}


def _documents(scope: Scope, states: dict[str, int]) -> Iterator[_Document]:
    call = scope.out.call
    for path, state in states.items():
        scope.out = out = Collector(call)
        length, counts, found = 0, Counter[bytes](), set[bytes]()
        is_plain = True
        for file in scope.each_open([path], ahead=False):
            # Parsing a document is left to whoever needs it, and has its own cache.
            is_plain = not file.is_slow and file.size <= _MOST_BYTES
            for block in blocks(file) if is_plain else ():
                text = folded_block(block)
                counts.update(runs(text))
                found |= joints(text)
                length += len(block)
                if not (is_plain := len(counts) <= _MOST_RUNS):
                    break
        if call.stopped():
            return
        if shown(path) != path:  # SQLite cannot hold a name that is not UTF-8
            continue
        if is_plain and out.complete and max(map(len, counts), default=0) <= _LONGEST_RUN:
            notes = [(asdict(note), *about) for note, *about in out.file_notes()]
            yield _Document(
                path, state, length, json.dumps(notes) if notes else None, counts, found
            )
        else:
            yield _Document(path, state, None, None, Counter(), set())


def _batches(documents: Iterator[_Document]) -> Iterator[list[_Document]]:
    batch, size = [], 0
    for document in documents:
        batch.append(document)
        size += document.length or 0
        if len(batch) == _BATCH_FILES or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Writer:
    def __init__(self) -> None:
        self._vocabulary: set[bytes] = set()
        self._seen: tuple[sqlite3.Connection, int] | None = None

    def add(self, batch: list[_Document], db: sqlite3.Connection) -> bool:
        db.execute("BEGIN IMMEDIATE")
        seen = db, db.execute("PRAGMA data_version").fetchone()[0]
        if seen != self._seen:  # another process may have made the index anew
            self._vocabulary, self._seen = set(_vocabulary(db).split()), seen
        new: set[bytes] = set()
        for document in batch:
            added = db.execute("REPLACE INTO files VALUES (NULL, ?, ?, ?, ?)", document[:4])
            tokens = b" ".join([*map(b"%b_%d".__mod__, document.runs.items()), *document.joints])
            db.execute("INSERT INTO texts (rowid, tokens) VALUES (?, ?)", [added.lastrowid, tokens])
            new.update(document.runs)
        new = new - self._vocabulary
        db.execute("INSERT INTO vocabulary VALUES (?)", [b" ".join(new)])
        self._vocabulary |= new
        return True


def _merge(db: sqlite3.Connection) -> bool:
    """A step towards one segment, which is quickest to search. True if there is more to do."""
    before = db.total_changes
    db.execute("INSERT INTO texts (texts, rank) VALUES ('merge', ?)", [-_MERGED_PAGES])
    return db.total_changes - before > 1
