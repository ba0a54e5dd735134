"""LangChain's OpenAI clients, taught what other servers add to that API.

langchain-openai drops those additions, and has no public hook to keep them.
tests/graph/test_private_names.py watches the two private ones that are overridden here.
"""

from itertools import groupby
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from langchain_openai.chat_models.base import BaseChatOpenAI

# In a message's additional_kwargs: what its server wants back, under the server's own names.
_RETURNED = "returned"


class _Compatible(BaseChatOpenAI):
    # DeepSeek may want the field even on replies whose reasoning was not kept.
    returns_blank_reasoning: bool = False

    def _convert_chunk_to_generation_chunk(
        self, chunk: dict[str, Any], default_chunk_class: type, base_generation_info: Any
    ) -> ChatGenerationChunk | None:
        choices = [{**c, "delta": c.get("delta") or {}} for c in chunk.get("choices") or []]
        chunk = {**chunk, "choices": choices}
        if hits := (chunk.get("usage") or {}).get("prompt_cache_hit_tokens"):  # DeepSeek's
            chunk["usage"] = chunk["usage"] | {"prompt_tokens_details": {"cached_tokens": hits}}
        converted = super()._convert_chunk_to_generation_chunk(
            chunk, default_chunk_class, base_generation_info
        )
        if converted and choices:
            converted.message.additional_kwargs |= _additions(choices[0]["delta"])
        return converted

    def _get_request_payload(
        self, input_: LanguageModelInput, *, stop: list[str] | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, stop=stop, **kwargs)
        if "messages" in payload and isinstance(input_, list):  # not so in the Responses API
            for message, sent in zip(input_, payload["messages"], strict=True):
                if isinstance(message, AIMessage):
                    _give_back(message.additional_kwargs.get(_RETURNED, {}), sent)
                    if self.returns_blank_reasoning:
                        sent.setdefault("reasoning_content", "")
        return payload


class OpenAIChat(_Compatible, ChatOpenAI):
    pass


class AzureChat(_Compatible, AzureChatOpenAI):
    pass


def _additions(delta: dict[str, Any]) -> dict[str, Any]:
    """LangChain joins the texts and the lists of all chunks."""
    reasoning = delta.get("reasoning_content") or delta.get("reasoning")
    started = [c for c in delta.get("tool_calls") or () if (c.get("function") or {}).get("name")]
    returned = {
        "reasoning_content": delta.get("reasoning_content"),
        # OpenRouter's. Wrapped, or LangChain would join every text of two with one `index`.
        "reasoning_details": [[piece] for piece in delta.get("reasoning_details") or ()],
        # Gemini's thought signatures, one for each call.
        "extra_content": [[call.get("extra_content")] for call in started],
    }
    additions = {
        "reasoning_content": reasoning if isinstance(reasoning, str) else None,
        "refusal": delta.get("refusal"),
        _RETURNED: {name: value for name, value in returned.items() if value},
    }
    return {name: value for name, value in additions.items() if value}


def _give_back(returned: dict[str, Any], sent: dict[str, Any]) -> None:
    if "reasoning_content" in returned:
        sent["reasoning_content"] = returned["reasoning_content"]
    if "reasoning_details" in returned:
        sent["reasoning_details"] = _whole([piece for [piece] in returned["reasoning_details"]])
    for call, [extra] in zip(
        sent.get("tool_calls", ()), returned.get("extra_content", ()), strict=False
    ):
        if extra:
            call["extra_content"] = extra


def _whole(pieces: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A signature holds for the whole text of a block, which streams in pieces."""
    blocks: list[dict[str, Any]] = []
    for (kind, _), group in groupby(pieces, lambda piece: (piece.get("type"), piece.get("index"))):
        run = list(group)
        if name := {"reasoning.text": "text", "reasoning.summary": "summary"}.get(str(kind)):
            block = {k: v for piece in run for k, v in piece.items() if v not in (None, "")}
            run = [block | {name: "".join(piece.get(name) or "" for piece in run)}]
        blocks += run
    return blocks
