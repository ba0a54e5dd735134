"""The checkpointer of the conversations. What the disk has no room for, it holds in memory."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import aiosqlite
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver


def is_full(error: BaseException | None) -> bool:
    """A quota, or a limit on the size of files, shows as an I/O error."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


class Saver(AsyncSqliteSaver):
    """Only the graph's own state is held. A write's note must be durable, so that still fails.

    Each checkpoint is whole, so the first that fits again saves the entire conversation.
    """

    def __init__(self, connection: aiosqlite.Connection) -> None:
        super().__init__(connection)
        # By thread: its newest checkpoint, if that is not on the disk.
        self.held: dict[str, InMemorySaver] = {}

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        held = self.held.get(_thread(config))
        return (held and held.get_tuple(config)) or await super().aget_tuple(config)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        try:
            saved = await super().aput(config, checkpoint, metadata, new_versions)
        except sqlite3.OperationalError as error:
            await self._excuse(error, config)
            held = self.held[_thread(config)] = InMemorySaver(serde=self.serde)
            return held.put(config, checkpoint, metadata, checkpoint["channel_versions"])
        self.held.pop(_thread(config), None)
        return saved

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        if _thread(config) not in self.held:
            try:
                return await super().aput_writes(config, writes, task_id, task_path)
            except sqlite3.OperationalError as error:
                await self._excuse(error, config)
                self.held.setdefault(_thread(config), await self._copy(config))
        return self.held[_thread(config)].put_writes(config, writes, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        await super().adelete_thread(thread_id)
        self.held.pop(thread_id, None)

    async def _excuse(self, error: sqlite3.OperationalError, config: RunnableConfig) -> None:
        async with self.lock:
            await self.conn.rollback()
        if not (is_full(error) and _thread(config)):
            raise error

    async def _copy(self, config: RunnableConfig) -> InMemorySaver:
        copy = InMemorySaver(serde=self.serde)
        if saved := await super().aget_tuple(config):
            versions = saved.checkpoint["channel_versions"]
            copy.put(saved.parent_config or config, saved.checkpoint, saved.metadata, versions)
            by_task = defaultdict(list)
            for task_id, channel, value in saved.pending_writes or ():
                by_task[task_id].append((channel, value))
            for task_id, writes in by_task.items():
                copy.put_writes(config, writes, task_id)
        return copy


def _thread(config: RunnableConfig) -> str:
    """Empty for what is kept beside the graph's state."""
    place = config["configurable"]
    return "" if place.get("checkpoint_ns") else str(place["thread_id"])
