"""Why a reply ended. Only an ending that is known to be good counts as complete."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage

_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_UNSAID = {"", "none", "null", "finish_reason_unspecified", "in_progress"}
_GOOD = {"stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "completed"}
_GOOD |= {"tool_call", "tool_calls", "tool_use", "function_call"}


@dataclass(frozen=True)
class Cut:
    """A reply ended before the model was done."""

    # A clause, such as "the model hit its output limit".
    why: str
    advice: str = "Reword the question, or try another model."
    # Whether the same request may work later.
    passing: bool = False


_OUTPUT_LIMIT = Cut(
    "the model hit its output limit", "Raise it on the server, or lower DAGREP_REASONING_EFFORT."
)
_CUTS = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "incomplete"), _OUTPUT_LIMIT),
    **dict.fromkeys(
        ("model_context_window_exceeded", "model_length"),
        Cut("the model's context window filled up", "Set DAGREP_CONTEXT_TOKENS to its size."),
    ),
}
_FILTERED = "the provider's filter stopped the reply"
_CAUSES = {
    "refusal": "the model refused to go on",
    "recitation": "the provider stopped the reply for reciting a published text",
    **dict.fromkeys(("safety", "prohibited_content", "blocklist", "spii"), _FILTERED),
}
_PASSING = {
    "insufficient_system_resource": "the provider ran out of capacity",
    "malformed_function_call": "the model wrote a tool call that could not be read",
    "error": "the provider failed",
}


def endings(chunks: Sequence[AIMessage]) -> list[str]:
    """Chunk by chunk, since joining them would make `lengthlength` of an ending said twice."""
    said = (_ending(chunk.response_metadata) for chunk in chunks)
    return [ending for ending in said if ending.lower() not in _UNSAID]


def cut(said: Sequence[str]) -> Cut | None:
    for ending in said:
        if (name := ending.lower()) not in _GOOD:
            why = _CAUSES.get(name) or _PASSING.get(name) or "the provider ended the reply early"
            return _CUTS.get(name) or Cut(f"{why} ({ending[:40]})", passing=name in _PASSING)
    return None


def refusal(message: AIMessage, said: Sequence[str]) -> str | None:
    """A sentence, if the model or its provider declined the request as a whole."""
    blocks = [block for block in message.content if isinstance(block, dict)]
    words = [message.additional_kwargs.get("refusal"), *(b.get("refusal") for b in blocks)]
    if text := " ".join(" ".join(filter(None, words)).split()):
        return f"The model refused: {text[:500]}"
    if "content_filter" in said:
        return "The provider's content filter stopped the reply. Reword the question."
    if reason := (message.response_metadata.get("prompt_feedback") or {}).get("block_reason"):
        name = getattr(reason, "name", reason)
        return f"The provider's filter blocked the prompt ({name}). Reword the question."
    return None


def _ending(metadata: dict[str, Any]) -> str:
    if metadata.get("normalized_finish_reason") in ("stop", "tool_call"):
        return "stop"
    detail = (metadata.get("incomplete_details") or {}).get("reason")
    return str(detail or next(filter(None, map(metadata.get, _KEYS)), ""))
