"""What a call costs: asking for the provider's prompt cache, and reading its count of tokens."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.ai import add_usage

from dagrep.agent.record import CallRole, Tokens


def with_cache_marks(messages: list[BaseMessage], role: CallRole) -> list[BaseMessage]:
    """Mark the ends of the parts that a later request will probably begin with.

    Writing to the cache costs more than plain input. Few joiners ask for another round, so their
    results are not marked; the end of the request before is, so that it is read from the cache.
    """
    last = len(messages) - 1
    marked = {"llm": {0}, "joiner": {0, last - 2}}.get(role, {0, last})
    return [_marked(m) if index in marked else m for index, m in enumerate(messages)]


def _marked(message: BaseMessage) -> BaseMessage:
    if not message.content or not isinstance(message.content, str):
        return message
    block = {"type": "text", "text": message.content, "cache_control": {"type": "ephemeral"}}
    return message.model_copy(update={"content": [block]})


def tokens_of(chunks: Sequence[AIMessage]) -> Tokens | None:
    reports = [chunk.usage_metadata for chunk in chunks if chunk.usage_metadata]
    with_prompt = [report for report in reports if report["input_tokens"] > 0]
    if not with_prompt:
        return None
    # LangChain's chunks add up. A server that counts the prompt again sends running totals.
    running = (
        len(with_prompt) > 1 and with_prompt[-1]["input_tokens"] >= with_prompt[0]["input_tokens"]
    )
    usage = with_prompt[-1] if running else reduce(add_usage, reports)
    read, written = usage.get("input_token_details", {}), usage.get("output_token_details", {})
    return Tokens(
        input=usage["input_tokens"],
        output=usage["output_tokens"],
        cached=_part(read, "cache_read"),
        cache_write=_part(read, "cache_creation", "m_input_tokens", "h_input_tokens"),
        reasoning=_part(written, "reasoning"),
    )


def _part(details: Mapping[str, Any], *endings: str) -> int | None:
    """A service tier, or the time for which a prompt is cached, is a part of these names."""
    counts = [count for name, count in details.items() if name.endswith(endings)]
    return sum(filter(None, counts)) if counts else None
