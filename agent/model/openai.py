"""OpenAI, Azure OpenAI, OpenRouter, DeepSeek and every other server that speaks their API."""

import ssl
from functools import cache
from typing import Any

import httpx2
import openai

from dagrep.agent.errors import SetupError
from dagrep.agent.model.model import Model, describe, effort_option, variable
from dagrep.agent.model.openai_chat import AzureChat, OpenAIChat
from dagrep.agent.settings import Settings

DEFAULT_MODEL = "gpt-5.4-mini"
# The last dated version, and the first to serve today's reasoning models and the Responses API.
_AZURE_API_VERSION = "2025-04-01-preview"
_LISTING_SECONDS = 5


def openai_model(name: str | None, settings: Settings) -> Model:
    address, key = _address("OPENAI_BASE_URL", "OPENAI_API_BASE"), variable("OPENAI_API_KEY")
    name = name or variable("OPENAI_MODEL")
    if not address:
        if not key:
            raise SetupError(
                "Set OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your own. "
                "Run: export OPENAI_API_KEY=..."
            )
        chat = OpenAIChat(model=name or DEFAULT_MODEL, api_key=key, **_fields(settings))
        # The client knows which models have only the Responses API. That one would store prompts.
        chat.use_responses_api = bool(chat.use_responses_api)
        chat.store = False if chat.use_responses_api else None
        return _hosted(chat, settings, effort_option(chat, settings))
    # The window is worth one more request only where the server is near, as one without TLS is.
    served = _served(address, key) if not name or address.startswith("http://") else {}
    if not name and len(served) > 1 and DEFAULT_MODEL not in served:
        raise SetupError(
            f"Choose a model with -m openai:NAME. The server has {', '.join([*served][:8])}."
        )
    # llama.cpp answers to any name with its one model.
    only = next(iter(served)) if len(served) == 1 else ""
    name = name or only or DEFAULT_MODEL
    chat = _compatible(name, address, key or "unused", settings)
    window = served.get(name) or served.get(only)
    return describe(chat, settings, effort_option(chat, settings), window, tells_ending=True)


def azure_model(name: str | None, settings: Settings) -> Model:
    name = name or variable("AZURE_OPENAI_DEPLOYMENT", "AZURE_OPENAI_DEPLOYMENT_NAME")
    if not (endpoint := _address("AZURE_OPENAI_ENDPOINT")):
        raise SetupError("Run: export AZURE_OPENAI_ENDPOINT=https://RESOURCE.openai.azure.com")
    if not (key := variable("AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY")):
        raise SetupError(
            "Azure needs a key, or AZURE_OPENAI_AD_TOKEN. Run: export AZURE_OPENAI_API_KEY=..."
        )
    if not name:
        raise SetupError("Name your deployment: -m azure_openai:NAME, or AZURE_OPENAI_DEPLOYMENT.")
    version = variable("AZURE_OPENAI_API_VERSION", "OPENAI_API_VERSION") or _AZURE_API_VERSION
    resource = endpoint.rstrip("/").removesuffix("/openai/v1")
    chat: OpenAIChat | AzureChat
    if version == "v1" or resource != endpoint.rstrip("/"):  # the API that has no versions
        chat = _compatible(name, f"{resource}/openai/v1", key, settings)
    else:
        # The client would read these itself, with any line end that a file has left on them.
        credential = "azure_ad_token" if variable("AZURE_OPENAI_AD_TOKEN") else "api_key"
        fields = _fields(settings) | {"use_responses_api": False, credential: key}
        fields["azure_endpoint"] = resource.removesuffix("/openai")
        chat = AzureChat(azure_deployment=name, model=name, api_version=version, **fields)
    return _hosted(chat, settings, effort_option(chat, settings))


def openrouter_model(name: str | None, settings: Settings) -> Model:
    address = _address("OPENROUTER_API_BASE", "OPENROUTER_BASE_URL")
    name = name or variable("OPENROUTER_MODEL") or f"openai/{DEFAULT_MODEL}"
    key = _key("OpenRouter", "OPENROUTER_API_KEY")
    chat = _compatible(name, address or "https://openrouter.ai/api/v1", key, settings)
    effort = settings.reasoning_effort
    options = {"extra_body": {"reasoning": {"effort": effort}}} if effort else {}
    return _hosted(chat, settings, options, needs_cache_marks="anthropic/" in name)


def deepseek_model(name: str | None, settings: Settings) -> Model:
    address = _address("DEEPSEEK_API_BASE", "DEEPSEEK_BASE_URL")
    name = name or variable("DEEPSEEK_MODEL") or "deepseek-flash"
    key = _key("DeepSeek", "DEEPSEEK_API_KEY")
    chat = _compatible(name, address or "https://api.deepseek.com/v1", key, settings)
    if settings.reasoning_effort == "none":
        return _hosted(chat, settings, {"extra_body": {"thinking": {"type": "disabled"}}})
    return _hosted(chat, settings, effort_option(chat, settings, ("low", "high", "max")))


def _hosted(
    chat: OpenAIChat | AzureChat, settings: Settings, options: dict[str, Any], **known: Any
) -> Model:
    return describe(chat, settings, options, cuts_prompts=False, tells_ending=True, **known)


def _compatible(name: str, address: str, key: str, settings: Settings) -> OpenAIChat:
    # Some model names would switch to the Responses API, which other servers lack.
    fields = _fields(settings) | {"use_responses_api": False, "api_key": key}
    return OpenAIChat(model=name, base_url=address, **fields)


def _fields(settings: Settings) -> dict[str, Any]:
    return {
        "temperature": settings.temperature,
        "stream_usage": True,
        # dagrep retries and times streams itself, the same way for every provider.
        "max_retries": 0,
        "timeout": openai.Timeout(None, connect=15),
        "stream_chunk_timeout": None,
        # The default client is shared by the whole process, but its connections fit one loop only.
        "http_async_client": openai.DefaultAsyncHttpxClient(verify=_trust()),
        "http_client": openai.DefaultHttpxClient(verify=_trust()),
    }


@cache
def _trust() -> ssl.SSLContext:
    """Or each client would load the certificates again, which takes longer than a question."""
    return httpx2.create_ssl_context()


def _served(address: str, key: str | None) -> dict[str, int | None]:
    """A server's models, each with the window that vLLM or llama.cpp says it has."""
    url, headers = f"{address.rstrip('/')}/models", {"Authorization": f"Bearer {key or 'unused'}"}
    try:
        reply = httpx2.get(url, headers=headers, timeout=_LISTING_SECONDS, verify=_trust())
        listed = reply.json()["data"]
        windows = {
            m["id"]: m.get("max_model_len") or m.get("meta", {}).get("n_ctx") for m in listed
        }
        return {str(name): int(window or 0) or None for name, window in windows.items()}
    except (httpx2.HTTPError, httpx2.InvalidURL, AttributeError, KeyError, TypeError, ValueError):
        return {}  # no list here; the real request will name what is wrong


def _address(*variables: str) -> str | None:
    address = variable(*variables)
    if address and not address.startswith(("http://", "https://")):
        raise SetupError(f"{variables[0]} must start with http:// or https://.")
    return address


def _key(provider: str, name: str) -> str:
    if key := variable(name):
        return key
    raise SetupError(f"{provider} needs a key. Run: export {name}=...")
