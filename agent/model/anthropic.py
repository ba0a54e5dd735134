"""Anthropic, and gateways that speak its API."""

from typing import Any

import anthropic
from langchain_anthropic import ChatAnthropic

from dagrep.agent.errors import SetupError
from dagrep.agent.model.model import Model, describe, effort_option, variable
from dagrep.agent.settings import Settings

DEFAULT_MODEL = "claude-sonnet-5-5"
# For a model that the client has not heard of. Thinking would use up its default of 4,096.
_OUTPUT_TOKENS = 16_000
_CREDENTIALS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_PROFILE",
    "ANTHROPIC_FEDERATION_RULE_ID",
    "LANGSMITH_GATEWAY",
)


def anthropic_model(name: str | None, settings: Settings) -> Model:
    if not variable(*_CREDENTIALS):
        raise SetupError("Anthropic needs a key. Run: export ANTHROPIC_API_KEY=...")
    fields: dict[str, Any] = {
        "model": name or variable("ANTHROPIC_MODEL") or DEFAULT_MODEL,
        "temperature": settings.temperature,
        # dagrep retries and times streams itself, the same way for every provider.
        "max_retries": 0,
        "timeout": anthropic.Timeout(None, connect=15),
        "stream_chunk_timeout": None,
        # The default client is shared by the whole process, but its connections fit one loop only.
        "http_async_client": anthropic.DefaultAsyncHttpxClient(proxy=variable("ANTHROPIC_PROXY")),
    }
    if key := variable("ANTHROPIC_API_KEY"):  # without the line end that a file may have left
        fields["api_key"] = key
    chat = ChatAnthropic(**fields)
    if not chat.profile:
        chat.max_tokens = _OUTPUT_TOKENS
    options = effort_option(chat, settings, ("low", "medium", "high", "xhigh", "max"))
    return describe(chat, settings, options, cuts_prompts=False, tells_ending=True)
