"""The clock, the events and the bill of one question."""

import time
from typing import TYPE_CHECKING, Any

from dagrep.agent.events import Event, EventType, Listener, event
from dagrep.agent.record import ModelCall, Usage
from dagrep.agent.settings import Settings

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig


class Journal:
    def __init__(self, elapsed_ms: float = 0.0) -> None:
        self.calls: list[ModelCall] = []
        self.warnings: list[str] = []
        # What the answer may lack, beyond what the results themselves say.
        self.gaps: list[str] = []
        # As reported, or estimated where the provider reports none. Only the budget reads it.
        self.tokens_spent = 0
        # The callbacks of whichever graph node is running, under which runs are traced.
        self.config: RunnableConfig = {}
        self._origin = time.perf_counter() - elapsed_ms / 1000
        self._listener: Listener | None = None
        self._waiting: list[Event] = []

    def now_ms(self) -> float:
        return round((time.perf_counter() - self._origin) * 1000, 2)

    def listen(self, listener: Listener | None) -> None:
        """Between two graph nodes nobody listens, so events wait for the next one."""
        self._listener = listener
        if listener:
            waiting, self._waiting = self._waiting, []
            for item in waiting:
                listener(item)

    def emit(self, type: EventType, **fields: Any) -> None:
        (self._listener or self._waiting.append)(event(type, **fields))

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            self.emit("warning", message=message)

    def spent(self, settings: Settings) -> str | None:
        """The budget that forbids another model call, if one does."""
        tokens, seconds = settings.max_tokens, settings.max_seconds
        if tokens and self.tokens_spent >= tokens:
            return f"the budget of {tokens:,} tokens is spent (DAGREP_MAX_TOKENS)"
        if seconds and self.now_ms() >= seconds * 1000:
            return f"the budget of {seconds:g} s is spent (DAGREP_MAX_SECONDS)"
        return None

    def usage(self, settings: Settings) -> Usage:
        read = _total([call.tokens.input for call in self.calls])
        written = _total([call.tokens.output for call in self.calls])
        costs = [
            None if tokens is None or price is None else tokens * price / 1e6
            for tokens, price in ((read, settings.input_price), (written, settings.output_price))
        ]
        return Usage(
            model_calls=len(self.calls),
            input_tokens=read,
            output_tokens=written,
            cost=_total(costs),
        )


def _total(parts: list[Any]) -> Any:
    return None if None in parts else sum(parts)
