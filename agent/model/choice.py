"""Which model answers. Every command imports this, so LangChain is imported only on use."""

from __future__ import annotations

import asyncio
import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from dagrep.agent.errors import SetupError
from dagrep.agent.model import providers
from dagrep.agent.model.model import Model, describe, effort_option
from dagrep.agent.retry import Breaker
from dagrep.agent.settings import Settings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

# From the name after the colon, if there is one.
Builder = Callable[[str | None, Settings], "BaseChatModel"]

logger = logging.getLogger(__name__)


def configured_model(settings: Settings) -> str | None:
    """The model that the settings or the providers' usual variables ask for."""
    return settings.model or next((p.name for p in providers.PROVIDERS if p.configured), None)


class ModelLoader:
    """Builds the model on first use, and a hosted one again for each event loop."""

    def __init__(
        self, given: BaseChatModel | None, settings: Settings, build_local: Builder
    ) -> None:
        self._settings, self._build_local = settings, build_local
        self._shared = None if given is None else _given(given, settings)
        self._by_loop: dict[asyncio.AbstractEventLoop, Model] = {}
        self._lock = threading.Lock()
        self.breaker = Breaker("The model", settings)

    def require(self) -> str:
        name = "given" if self._shared else configured_model(self._settings)
        if not name:
            raise SetupError(
                "No model is configured. Set OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY, "
                "or DAGREP_MODEL to provider:NAME, or to `local` for the embedded model."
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
            spec = self.require().strip()
            provider, _, name = spec.partition(":")
            if provider == "local":
                model = describe(self._build_local(name or None, self._settings), self._settings)
                self._shared = replace(model, name=f"local:{model.name}")
                return self._shared
            model = providers.build(spec, self._settings)
            if not self._by_loop and not (name or model.name.endswith(f":{spec}")):
                logger.info("The model is %s. Choose another with -m or DAGREP_MODEL.", model.name)
            alive = {key: value for key, value in self._by_loop.items() if not key.is_closed()}
            self._by_loop = alive | {loop: model}
            return model


def _given(chat: BaseChatModel, settings: Settings) -> Model:
    reasons = "reasoning_effort" in getattr(type(chat), "model_fields", ())
    return describe(chat, settings, effort_option(chat, settings) if reasons else {})
