"""Which model answers. Every command imports this, so LangChain is imported only on use."""

from __future__ import annotations

import asyncio
import json
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from dagrep.agent.errors import SetupError
from dagrep.agent.retry import Breaker
from dagrep.agent.settings import Settings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

# From the name after the colon, if there is one.
Builder = Callable[[str | None, Settings], "BaseChatModel"]

_AZURE_VARIABLES = ("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY")
_OPENAI_VARIABLES = ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_BASE")
_ADDRESS_FIELDS = ("openai_api_base", "azure_endpoint", "base_url", "anthropic_api_url")


@dataclass
class Model:
    chat: BaseChatModel
    window: int | None
    # The same for models that would reply alike.
    identity: str
    # Runs in this machine's CPU time: short prompts, and plans under a grammar.
    embedded: bool = False
    # Not to be trusted to retell a result.
    weak: bool = False
    # Sent with every call. Changed when the server turns out to refuse a default.
    options: dict[str, Any] = field(default_factory=dict)


def configured_model(settings: Settings) -> str | None:
    """The model that the settings or the providers' usual variables ask for."""
    if settings.model:
        return settings.model
    if any(map(os.environ.get, _OPENAI_VARIABLES)):
        return "openai"
    return "azure_openai" if any(map(os.environ.get, _AZURE_VARIABLES)) else None


class ModelLoader:
    """Builds the model on first use, and a hosted one again for each event loop."""

    def __init__(
        self, given: BaseChatModel | None, settings: Settings, build_local: Builder
    ) -> None:
        self._settings, self._build_local = settings, build_local
        self._shared = None if given is None else self._describe(given)
        self._by_loop: dict[asyncio.AbstractEventLoop, Model] = {}
        self._lock = threading.Lock()
        self.breaker = Breaker("The model", settings)

    def require(self) -> str:
        name = "given" if self._shared else configured_model(self._settings)
        if not name:
            raise SetupError(
                "No model is configured. Set OPENAI_API_KEY, or DAGREP_MODEL to provider:NAME, "
                "or to `local` for the embedded model."
            )
        return name

    async def get(self) -> Model:
        loop = asyncio.get_running_loop()
        return self._shared or self._by_loop.get(loop) or await asyncio.to_thread(self.load, loop)

    def load(self, loop: asyncio.AbstractEventLoop) -> Model:
        """Blocks: it imports a provider's package, and may download a model."""
        with self._lock:
            if model := self._shared or self._by_loop.get(loop):
                return model
            model = self._describe(_build(self.require(), self._settings, self._build_local))
            if model.embedded:
                self._shared = model
            else:
                alive = {key: value for key, value in self._by_loop.items() if not key.is_closed()}
                self._by_loop = alive | {loop: model}
            return model

    def _describe(self, chat: BaseChatModel) -> Model:
        known = (getattr(chat, "profile", None) or {}).get("max_input_tokens")
        embedded = type(chat).__module__.startswith("dagrep.agent.local")
        window = known if embedded else self._settings.context_tokens or known
        return Model(chat, window, _identity(chat), embedded, weak=getattr(chat, "weak", False))


def _identity(chat: BaseChatModel) -> str:
    """A model that does not describe itself is like no other, so nobody else gets its replies."""
    about = chat.asdict()
    about.pop("_type", None)  # the class says as much, and stored keys were made without it
    if not any(about.get(name) for name in ("model", "model_name", "model_id")):
        return uuid4().hex
    addresses = [getattr(chat, name, None) for name in _ADDRESS_FIELDS]
    return json.dumps([type(chat).__name__, about, addresses], sort_keys=True, default=repr)


def _build(spec: str, settings: Settings, build_local: Builder) -> BaseChatModel:
    provider, _, name = spec.strip().partition(":")
    if provider == "local":
        return build_local(name or None, settings)
    own_server = os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")
    if provider in ("openai", "azure_openai"):
        return _openai_builder(provider)(name or None, settings)
    if not name and (own_server or spec.startswith(("gpt-", "o1", "o3", "o4"))):
        return _openai_builder("openai")(spec, settings)

    from langchain.chat_models import init_chat_model

    options: dict[str, Any] = {}
    if settings.temperature is not None:
        options["temperature"] = settings.temperature
    try:
        chat: BaseChatModel = init_chat_model(spec, **options)
    except (ImportError, ValueError) as error:
        if own_server and "Unable to infer" in str(error):  # a name such as qwen3:4b
            return _openai_builder("openai")(spec, settings)
        reason = " ".join(str(error).split()).partition("Supported")[0][:240].strip()
        raise SetupError(
            f"Cannot load the model {spec!r}: {reason} Write provider:NAME, as in openai:NAME."
        ) from error
    return chat


def _openai_builder(provider: str) -> Builder:
    from dagrep.agent.model.openai import azure_model, openai_model

    return azure_model if provider == "azure_openai" else openai_model
