"""Finds the last run about a folder among the saved conversations."""

from collections.abc import Sequence
from pathlib import Path

from langchain_core.messages import BaseMessage

from dagrep.agent.record import RunRecord
from dagrep.conversations import Conversations
from dagrep.export.subject import Subject


async def last_run(home: Path, roots: Sequence[Path]) -> tuple[Subject | None, bool]:
    """The newest run that ended, and whether a later question has no answer."""
    unanswered = False
    async with Conversations.open(home) as store:
        for conversation in await store.list(roots):
            with store.explained():
                thread = {"thread_id": conversation.thread_id}
                checkpoint = await store.checkpointer.aget({"configurable": thread})
            messages = checkpoint["channel_values"].get("messages", []) if checkpoint else []
            unanswered |= bool(messages) and messages[-1].type == "human"
            if subject := _newest(messages):
                return subject, unanswered
    return None, unanswered


def _newest(messages: Sequence[BaseMessage]) -> Subject | None:
    question, newest = "", None
    for message in messages:
        if message.type == "human":
            question = str(message.text)
        elif record := message.response_metadata.get("dagrep"):
            newest = question, record
    return newest and Subject(newest[0], RunRecord.model_validate(newest[1]))
