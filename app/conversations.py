"""Conversations on disk: LangGraph's checkpoints, and a table that says what each is about."""

import asyncio
import json
import logging
import shutil
import sqlite3
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
    suppress,
)
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import aiosqlite
from filelock import FileLock, Timeout
from langchain_core.runnables import RunnableConfig
from langgraph.types import StateSnapshot

from dagrep.agent.errors import SetupError
from dagrep.agent.kept import NotKeptError
from dagrep.agent.record import RunRecord
from dagrep.graphs import keeper
from dagrep.saver import Saver, is_full

logger = logging.getLogger(__name__)

VERSION = 1

_FILE = "conversations.db"
_BUSY_SECONDS = 10.0
_TITLE_CHARS = 80
_SELECT = "SELECT thread_id, roots, title, created, updated FROM conversations"
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS conversations (
    thread_id TEXT PRIMARY KEY,
    roots TEXT NOT NULL,
    title TEXT NOT NULL,
    created REAL NOT NULL,
    updated REAL NOT NULL
);
PRAGMA user_version = {VERSION};
"""


class StoreError(SetupError):
    """The store cannot be read or written. It is left as it is."""


@dataclass(frozen=True)
class Conversation:
    thread_id: str
    roots: tuple[Path, ...]
    title: str
    # Seconds since the epoch.
    created: float
    updated: float


class Conversations:
    """Several processes may share one store. Compile the graph with its `checkpointer`."""

    def __init__(self, connection: aiosqlite.Connection, folder: Path | None) -> None:
        self.checkpointer = Saver(connection)
        self.durable = folder is not None
        self._connection, self._folder = connection, folder
        # Those for whose entry the disk had no room.
        self._unlisted: dict[str, Conversation] = {}

    @classmethod
    @asynccontextmanager
    async def open(cls, home: Path | None) -> AsyncIterator[Self]:
        """The store under `home`, or with None one that lasts only while it is open."""
        folder = home and _folder_in(home)
        async with AsyncExitStack() as stack:
            with _explained(folder):
                file = await asyncio.to_thread(_private_file, folder) if folder else ":memory:"
                connection = aiosqlite.connect(file, timeout=_BUSY_SECONDS)
                store = cls(await stack.enter_async_context(connection), folder)
                await store._set_up()
            yield store

    async def create(self, roots: Sequence[Path], title: str) -> Conversation:
        now = time.time()
        new = Conversation(uuid4().hex, tuple(roots), _short(title), now, now)
        self._unlisted[new.thread_id] = new
        await self.touch(new.thread_id)
        return new

    async def get(self, roots: Sequence[Path], thread_id: str) -> Conversation | None:
        statement = f"{_SELECT} WHERE roots = ? AND thread_id = ?"
        rows = await self._execute(statement, _key(roots), thread_id)
        unlisted = (each for each in self._unlisted_about(roots) if each.thread_id == thread_id)
        return _conversation(*rows[0]) if rows else next(unlisted, None)

    async def latest(self, roots: Sequence[Path]) -> Conversation | None:
        return next(iter(await self.list(roots, limit=1)), None)

    async def list(
        self, roots: Sequence[Path] | None = None, limit: int = -1
    ) -> Sequence[Conversation]:
        """Those about `roots`, or all of them, the most recently used first."""
        rows = await self._execute(
            f"{_SELECT} WHERE roots = coalesce(?, roots) ORDER BY updated DESC, rowid DESC LIMIT ?",
            None if roots is None else _key(roots),
            limit,
        )
        found = [*self._unlisted_about(roots), *(_conversation(*row) for row in rows)]
        found.sort(key=lambda each: each.updated, reverse=True)
        return found if limit < 0 else found[:limit]

    async def last_run(self, roots: Sequence[Path]) -> tuple[tuple[str, RunRecord] | None, bool]:
        """The newest run that ended, with its question, and whether a later one has no answer."""
        unanswered = False
        for conversation in await self.list(roots):
            with self.explained():
                thread = {"thread_id": conversation.thread_id}
                checkpoint = await self.checkpointer.aget({"configurable": thread})
            messages = checkpoint["channel_values"].get("messages", []) if checkpoint else []
            unanswered |= bool(messages) and messages[-1].type == "human"
            question, newest = "", None
            for message in messages:
                if message.type == "human":
                    question = str(message.text)
                elif record := message.response_metadata.get("dagrep"):
                    newest = question, record
            if newest:
                record = await self._whole(conversation, RunRecord.model_validate(newest[1]))
                return (newest[0], record), unanswered
        return None, unanswered

    async def rename(self, thread_id: str, title: str) -> None:
        statement = "UPDATE conversations SET title = ? WHERE thread_id = ?"
        if unlisted := self._unlisted.get(thread_id):
            self._unlisted[thread_id] = replace(unlisted, title=_short(title))
        await self._execute(statement, _short(title), thread_id)

    async def touch(self, thread_id: str) -> None:
        statement = "UPDATE conversations SET updated = ? WHERE thread_id = ?"
        with _if_there_is_room():
            if new := self._unlisted.get(thread_id):
                values = (thread_id, _key(new.roots), new.title, new.created, new.updated)
                await self._execute("INSERT INTO conversations VALUES (?, ?, ?, ?, ?)", *values)
                del self._unlisted[thread_id]
            else:
                await self._execute(statement, time.time(), thread_id)

    def why_unsaved(self, thread_id: str) -> str | None:
        if thread_id not in self.checkpointer.held and thread_id not in self._unlisted:
            return None
        return (
            f"This answer is not saved, since there is no room in {self._folder}. "
            "Free some, or set DAGREP_HOME to another folder."
        )

    async def delete(self, thread_id: str) -> None:
        async with self.hold(thread_id):
            await self.checkpointer.adelete_thread(thread_id)
            if piped := self.piped(thread_id):
                piped.unlink(missing_ok=True)
            await self._execute("DELETE FROM conversations WHERE thread_id = ?", thread_id)
            self._unlisted.pop(thread_id, None)

    def piped(self, thread_id: str) -> Path | None:
        """Where the data that was piped into a conversation is kept, if there was any."""
        return self._folder and self._folder.resolve() / f"{thread_id}.stdin"

    def keep_piped(self, thread_id: str, data: Path) -> None:
        if kept := self.piped(thread_id):
            with _explained(self._folder):
                Path(shutil.copy(data, kept.with_suffix(".part"))).replace(kept)

    async def compact(self, thread_id: str) -> None:
        """After a finished question. Its last checkpoint holds every message, so keep only that,
        and the whole runs.
        """
        # The checkpointer has no call for this, so it goes by LangGraph's own tables.
        newest = "max(checkpoint_id) FROM checkpoints WHERE thread_id = ? AND checkpoint_ns = ''"
        with _if_there_is_room():
            for table in ("writes", "checkpoints"):
                await self._execute(
                    f"DELETE FROM {table} WHERE thread_id = ? AND checkpoint_ns NOT GLOB ? "
                    f"AND checkpoint_id != (SELECT {newest})",
                    thread_id,
                    f"{keeper.NAMESPACE}:*",
                    thread_id,
                )

    @asynccontextmanager
    async def hold(self, thread_id: str) -> AsyncIterator[None]:
        """Run a question inside this. Two at once would fork the thread, and one would be lost."""
        notice = "Waiting for another dagrep that is answering in this conversation."
        with self.explained():
            async with self._locked(thread_id, notice):
                try:
                    yield
                finally:  # a save that was cancelled halfway would block every other process
                    await self._connection.commit()

    def explained(self) -> AbstractContextManager[None]:
        """Turns the errors of `checkpointer` into StoreError."""
        return _explained(self._folder, errors=(sqlite3.Error,))

    def _unlisted_about(self, roots: Sequence[Path] | None) -> Iterator[Conversation]:
        for each in self._unlisted.values():
            if roots is None or _key(each.roots) == _key(roots):
                yield each

    async def _whole(self, conversation: Conversation, bounded: RunRecord) -> RunRecord:
        runs = keeper.Keeper(self.checkpointer, conversation.thread_id)
        with self.explained(), suppress(NotKeptError):
            if bounded.kept:
                return (await runs.get(bounded.kept)).record
        return bounded

    async def _set_up(self) -> None:
        # SQLite does not wait when two processes switch a new file to WAL at once.
        async with self._locked("setup"):
            [(version,)] = await self._execute("PRAGMA user_version")
            if version > VERSION:
                raise SetupError(
                    f"A newer dagrep wrote the conversations in {self._folder} (format {version}). "
                    "Upgrade, or set DAGREP_HOME to another folder."
                )
            await self.checkpointer.setup()
            # This always writes, so a read-only store shows before any question is asked.
            try:
                await self._connection.executescript(_SCHEMA)
            except sqlite3.OperationalError as error:
                if not (is_full(error) and version == VERSION):
                    raise

    async def _execute(self, statement: str, *values: object) -> Sequence[Any]:
        with _explained(self._folder):
            async with self.checkpointer.lock:
                rows = await self._connection.execute_fetchall(statement, values)
                await self._connection.commit()
        return tuple(rows)

    @asynccontextmanager
    async def _locked(self, name: str, notice: str | None = None) -> AsyncIterator[None]:
        """A lock of the system's, which a killed process cannot keep."""
        if self._folder is None:
            yield
            return
        lock = FileLock(self._folder / f"{name}.lock")
        while not self._acquire(lock):
            if notice:
                logger.info(notice)
            notice = None
            await asyncio.sleep(0.05)
        try:
            yield
        finally:
            lock.release()

    def _acquire(self, lock: FileLock) -> bool:
        with _explained(self._folder):
            try:
                lock.acquire(blocking=False)
            except Timeout:
                return False
        return True


def thread_config(thread_id: str, permissions: str) -> RunnableConfig:
    """`permissions` are the options for files and tools. Each checkpoint saves them."""
    return {"configurable": {"thread_id": thread_id}, "metadata": {"permissions": permissions}}


def why_not_resume(state: StateSnapshot, permissions: str) -> str | None:
    """A forgotten --deny would show a file, and a forgotten tool would fail its node."""
    saved = dict(state.metadata or {}).get("permissions", permissions)
    if saved == permissions:
        return None
    return (
        f"That question was asked with {saved or 'no options for files or tools'}. "
        "Give the same to go on with it."
    )


def _conversation(id: str, roots: str, title: str, created: float, updated: float) -> Conversation:
    return Conversation(id, tuple(map(Path, json.loads(roots))), title, created, updated)


def _folder_in(home: Path) -> Path:
    return home.expanduser() / "conversations"


def _private_file(folder: Path) -> Path:
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder / _FILE


def _key(roots: Sequence[Path]) -> str:
    return json.dumps(sorted(map(str, roots)))


def _short(title: str) -> str:
    return " ".join(title.split())[:_TITLE_CHARS]


@contextmanager
def _if_there_is_room() -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        if not is_full(error.__cause__):
            raise


@contextmanager
def _explained(
    folder: Path | None, errors: tuple[type[Exception], ...] = (sqlite3.Error, OSError)
) -> Iterator[None]:
    try:
        yield
    except errors as error:
        damaged = type(error) is sqlite3.DatabaseError
        step = f"Move {_FILE} away" if damaged else "Check its permissions and free space"
        reason = getattr(error, "strerror", None) or error
        raise StoreError(
            f"Cannot keep conversations in {folder}: {reason}. "
            f"{step}, or set DAGREP_HOME to another folder."
        ) from error
