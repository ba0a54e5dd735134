"""OpenAI, Azure OpenAI and every server that speaks their API."""

import os
from typing import Any

import openai
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from langchain_openai.chat_models.base import BaseChatOpenAI

from dagrep.agent.errors import SetupError
from dagrep.agent.settings import Settings

DEFAULT_MODEL = "gpt-5.4-mini"
_AZURE_API_VERSION = "2024-10-21"


class _Tolerant(BaseChatOpenAI):
    """Takes the stream chunks of other servers, which langchain-openai drops or trips over.

    It has no public hook for that. tests/graph/test_private_names.py watches this private one.
    """

    def _convert_chunk_to_generation_chunk(
        self, chunk: dict[str, Any], default_chunk_class: type, base_generation_info: Any
    ) -> ChatGenerationChunk | None:
        choices = [{**c, "delta": c.get("delta") or {}} for c in chunk.get("choices") or []]
        converted = super()._convert_chunk_to_generation_chunk(
            {**chunk, "choices": choices}, default_chunk_class, base_generation_info
        )
        delta = choices[0]["delta"] if choices else {}
        reasoning = delta.get("reasoning_content") or delta.get("reasoning")
        if converted and isinstance(reasoning, str):
            converted.message.additional_kwargs["reasoning_content"] = reasoning
        return converted


class _OpenAI(_Tolerant, ChatOpenAI):
    pass


class _Azure(_Tolerant, AzureChatOpenAI):
    pass


def openai_model(name: str | None, settings: Settings) -> BaseChatOpenAI:
    address = _first("OPENAI_BASE_URL", "OPENAI_API_BASE")
    key = _first("OPENAI_API_KEY")
    if not key and not address:
        raise SetupError("Set OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your own.")
    if address and not address.startswith(("http://", "https://")):
        raise SetupError("OPENAI_BASE_URL must start with http:// or https://.")
    options = _options(settings) | {"api_key": key or "unused"}
    if address:
        # Some model names would switch to the Responses API, which other servers lack.
        options |= {"base_url": address, "use_responses_api": False}
    name = name or _first("OPENAI_MODEL") or (address and _served(address, options["api_key"]))
    return _OpenAI(model=name or DEFAULT_MODEL, **options)


def azure_model(name: str | None, settings: Settings) -> BaseChatOpenAI:
    name = name or _first("AZURE_OPENAI_DEPLOYMENT", "AZURE_OPENAI_DEPLOYMENT_NAME")
    if not _first("AZURE_OPENAI_ENDPOINT"):
        raise SetupError("Set AZURE_OPENAI_ENDPOINT to your resource's address.")
    if not _first("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"):
        raise SetupError("Set AZURE_OPENAI_API_KEY or AZURE_OPENAI_AD_TOKEN.")
    if not name:
        raise SetupError("Name your deployment: -m azure_openai:NAME, or AZURE_OPENAI_DEPLOYMENT.")
    version = _first("AZURE_OPENAI_API_VERSION", "OPENAI_API_VERSION") or _AZURE_API_VERSION
    options = _options(settings) | {"use_responses_api": False}
    return _Azure(azure_deployment=name, model=name, api_version=version, **options)


def _options(settings: Settings) -> dict[str, Any]:
    return {
        "temperature": settings.temperature,
        "stream_usage": True,
        "require_finish_signal": True,  # else a cut stream looks like success
        # dagrep retries and times streams itself, the same way for every provider.
        "max_retries": 0,
        "timeout": settings.stream_timeout + 5,
        "stream_chunk_timeout": None,
        # The default client is shared by the whole process, but its connections fit one loop only.
        "http_async_client": openai.DefaultAsyncHttpxClient(),
    }


def _served(address: str, key: str) -> str | None:
    """The model of a server that has just one."""
    try:
        with openai.OpenAI(base_url=address, api_key=key, timeout=5, max_retries=0) as client:
            names = [model.id for model in client.models.list().data]
    except (openai.OpenAIError, AttributeError, TypeError):
        return None  # no list here; the real request will name what is wrong
    if len(names) > 1 and DEFAULT_MODEL not in names:
        raise SetupError(
            f"Choose a model with -m openai:NAME. The server has {', '.join(names[:8])}."
        )
    return names[0] if len(names) == 1 else None


def _first(*variables: str) -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in variables)), None)
