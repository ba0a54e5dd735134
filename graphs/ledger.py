"""A durable note that a write has started, so that no resume starts it again.

LangGraph saves state in the background, so a write could take effect before any checkpoint says
that it began. The note goes straight to the checkpointer, in a namespace of its own within the
thread, and the write waits for it.
"""

import asyncio
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointMetadata, empty_checkpoint
from langgraph.constants import CONFIG_KEY_CHECKPOINTER


def checkpointer(config: RunnableConfig) -> BaseCheckpointSaver[Any] | None:
    """The one in use, which may be a parent graph's or a server's.

    LangGraph has no accessor for it. It exports this key, but means to drop it by version 2.
    """
    saver = config.get("configurable", {}).get(CONFIG_KEY_CHECKPOINTER)
    return saver if isinstance(saver, BaseCheckpointSaver) else None


async def claim(config: RunnableConfig, name: str, blocking: bool) -> bool:
    """Record `name` and return True, unless it was recorded before."""
    saver = checkpointer(config)
    if saver is None:
        return True  # without checkpoints there is no resume
    place: RunnableConfig = {
        "configurable": {
            "thread_id": config["configurable"]["thread_id"],
            "checkpoint_ns": f"dagrep_write:{name}",
        }
    }
    metadata: CheckpointMetadata = {"source": "update", "step": -1, "parents": {}}
    if blocking:  # under `invoke`, the checkpointer may have no async methods
        if await asyncio.to_thread(saver.get_tuple, place):
            return False
        await asyncio.to_thread(saver.put, place, empty_checkpoint(), metadata, {})
    else:
        if await saver.aget_tuple(place):
            return False
        await saver.aput(place, empty_checkpoint(), metadata, {})
    return True
