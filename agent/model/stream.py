"""A model's stream of chunks, under the limits on waiting."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from langchain_core.messages import AIMessage

from dagrep.agent.journal import Journal
from dagrep.agent.retry import Failure
from dagrep.agent.settings import Settings

# In mid-reply, an empty chunk is a sign of life for this many times the usual limit.
_EMPTY_PATIENCE = 10
_WAITING_EVERY = 10.0
_THOUGHTS = ("reasoning", "thinking", "redacted_thinking")


async def timed(
    chunks: AsyncGenerator[AIMessage], settings: Settings, journal: Journal | None
) -> AsyncGenerator[AIMessage]:
    """A model that thinks may send nothing at all, so only a pause in its text is a stall.

    A long wait for the first text is shown through `journal`.
    """
    now, silence = asyncio.get_running_loop().time, settings.stream_timeout
    progressed, writing = now(), False
    showing = asyncio.create_task(_show_wait(settings, journal))
    try:
        async with aclosing(chunks):
            while True:
                stalled = min(now() + silence, progressed + silence * _EMPTY_PATIENCE)
                deadline = stalled if writing else progressed + settings.thinking_timeout
                try:
                    async with asyncio.timeout_at(deadline) as clock:
                        chunk = await anext(chunks, None)
                except TimeoutError as error:
                    if clock.expired():
                        raise _too_long(settings, writing) from error
                    raise
                if chunk is None:
                    return
                if chunk.text.strip() or call_text(chunk):
                    progressed, writing = now(), True
                    showing.cancel()
                elif _thinks(chunk):
                    progressed, writing = now(), False
                yield chunk
    finally:
        showing.cancel()


def reasoning(chunk: AIMessage) -> str:
    if isinstance(chunk.content, str):
        return str(chunk.additional_kwargs.get("reasoning_content") or "")
    blocks = chunk.content_blocks
    return "".join(block.get("reasoning", "") for block in blocks if block["type"] == "reasoning")


def call_text(chunk: AIMessage) -> str:
    calls = getattr(chunk, "tool_call_chunks", ())
    return "".join(f"{call['name'] or ''}{call['args'] or ''}" for call in calls)


def has_output(chunk: AIMessage) -> bool:
    return bool(chunk.text or reasoning(chunk) or call_text(chunk))


def _thinks(chunk: AIMessage) -> bool:
    """Also where the provider hides the thoughts, and only opens a block for them."""
    blocks = (block for block in chunk.content if isinstance(block, dict))
    return bool(reasoning(chunk)) or any(block.get("type") in _THOUGHTS for block in blocks)


async def _show_wait(settings: Settings, journal: Journal | None) -> None:
    started = journal.now_ms() if journal else 0.0
    while journal:
        await asyncio.sleep(min(_WAITING_EVERY, settings.stream_timeout))
        journal.emit("waiting", waited_ms=round(journal.now_ms() - started))


def _too_long(settings: Settings, writing: bool) -> Failure:
    if writing:
        return Failure(
            f"The model was silent for {settings.stream_timeout:g} s. "
            "Check the server, or raise DAGREP_STREAM_TIMEOUT.",
            passing=True,
        )
    # Not a passing one: another attempt would think as long, and be paid for again.
    return Failure(
        f"The model was silent for {settings.thinking_timeout:g} s before its reply. Check the "
        "server, lower DAGREP_REASONING_EFFORT, or raise DAGREP_THINKING_TIMEOUT."
    )
