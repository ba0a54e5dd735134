"""Where whole runs are kept: in the thread's own checkpointer, each in a namespace of its own.

So they are wherever the conversation is, on every instance of a server, and are deleted with it.
They are no part of the graph's state, which is copied at each step and sent to clients.
"""

import asyncio
import base64
import json
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointMetadata, empty_checkpoint

from dagrep.agent.kept import KeptRun, Memory, NotKeptError
from dagrep.graphs.ledger import checkpointer

NAMESPACE = "dagrep_kept"

# A checkpointer cannot delete one checkpoint, but it replaces one that has the same id. That
# frees the room only if the value is text: PostgreSQL's keeps any other kind apart, for good.
_CHECKPOINT_ID = "00000000-0000-6000-8000-000000000000"
_INDEX = "index"
# The underscores keep it out of checkpoints and traces.
_MEMORY = "__dagrep_memory"


@dataclass(frozen=True)
class Keeper:
    saver: BaseCheckpointSaver[Any]
    thread_id: str
    # Under `invoke`, the checkpointer may have no async methods.
    blocking: bool = False

    async def put(self, id: str, run: KeptRun, max_bytes: int) -> None:
        """The oldest runs of the thread make room for it."""
        packed, size = await asyncio.to_thread(run.pack, max_bytes)
        sizes: dict[str, int] = json.loads(await self.read(_INDEX) or "{}")
        sizes.pop(id, None)
        while sizes and sum(sizes.values()) + size > max_bytes:
            oldest = next(iter(sizes))
            await self.write(f"run-{oldest}", "")
            del sizes[oldest]
        await self.write(f"run-{id}", base64.b64encode(packed).decode())
        await self.write(_INDEX, json.dumps(sizes | {id: size}))

    async def get(self, id: str) -> KeptRun:
        if text := await self.read(f"run-{id}"):
            return await asyncio.to_thread(lambda: KeptRun.unpack(base64.b64decode(text)))
        raise NotKeptError(
            "That run is not kept in this conversation. It may have made room for newer ones "
            "(DAGREP_KEPT_MB)."
        )

    async def read(self, name: str) -> str:
        place = self._place(name)
        if self.blocking:
            found = await asyncio.to_thread(self.saver.get_tuple, place)
        else:
            found = await self.saver.aget_tuple(place)
        return str(found.checkpoint["channel_values"].get(NAMESPACE, "")) if found else ""

    async def write(self, name: str, text: str) -> None:
        checkpoint = empty_checkpoint()
        checkpoint["id"] = _CHECKPOINT_ID
        checkpoint["channel_values"] = {NAMESPACE: text}
        versions = checkpoint["channel_versions"] = {NAMESPACE: "1"}
        metadata: CheckpointMetadata = {"source": "update", "step": -1, "parents": {}}
        if self.blocking:
            place = self._place(name)
            await asyncio.to_thread(self.saver.put, place, checkpoint, metadata, versions)
        else:
            await self.saver.aput(self._place(name), checkpoint, metadata, versions)

    def _place(self, name: str) -> RunnableConfig:
        namespace = f"{NAMESPACE}:{name}"
        return {"configurable": {"thread_id": self.thread_id, "checkpoint_ns": namespace}}


def keeper_of(config: RunnableConfig, blocking: bool) -> Keeper | None:
    saver, thread_id = checkpointer(config), config.get("configurable", {}).get("thread_id")
    return Keeper(saver, str(thread_id), blocking) if saver and thread_id is not None else None


def remembering(config: RunnableConfig, memory: Memory) -> RunnableConfig:
    return {**config, "configurable": {**config.get("configurable", {}), _MEMORY: memory}}


def memory_of(config: RunnableConfig) -> Memory | None:
    memory = config.get("configurable", {}).get(_MEMORY)
    return memory if isinstance(memory, Memory) else None
