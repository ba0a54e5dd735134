"""Token counts without a tokenizer, which would differ by model and need a download."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage


_CHARACTERS = 3.3


def estimate(text: str) -> int:
    """On the high side for prose and code. Each character beyond ASCII is about a token."""
    extra_bytes = 0 if text.isascii() else len(text.encode(errors="replace")) - len(text)
    return int(len(text) / _CHARACTERS + extra_bytes / 2) + 1


def characters(tokens: int) -> int:
    """How much ASCII text so many tokens hold."""
    return int(tokens * _CHARACTERS)


def size(messages: Sequence["BaseMessage"]) -> int:
    return sum(estimate(m.text + str(getattr(m, "tool_calls", ""))) + 4 for m in messages)
