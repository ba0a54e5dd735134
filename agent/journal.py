"""The clock, the events and the bill of one question."""

import time
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from dagrep.agent.events import Event, EventType, Listener, event
from dagrep.agent.record import ModelCall, Route, Usage
from dagrep.agent.settings import Settings

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig


class Facts(BaseModel):
    """What a journal keeps across a pause. The field names here are a stored format."""

    route: Route | None = None
    reason: str | None = None
    calls: list[ModelCall] = []
    warnings: list[str] = []
    # As reported, or estimated where the provider reports none. Only the budget reads it.
    tokens_spent: int = 0
    elapsed_ms: float = 0.0


class Journal:
    def __init__(self, facts: Facts | None = None) -> None:
        self.facts = facts or Facts()
        # The callbacks of whichever graph node is running, under which runs are traced.
        self.config: RunnableConfig = {}
        self._origin = time.perf_counter() - self.facts.elapsed_ms / 1000
        self._listener: Listener | None = None
        self._waiting: list[Event] = []

    def save(self) -> Facts:
        self.facts.elapsed_ms = self.now_ms()
        return self.facts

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

    def take_route(self, route: Route, reason: str) -> None:
        if route != self.facts.route:
            self.facts.route, self.facts.reason = route, reason
            self.emit("route", route=route, reason=reason)

    def warn(self, message: str) -> None:
        if message not in self.facts.warnings:
            self.facts.warnings.append(message)
            self.emit("warning", message=message)

    def spent(self, settings: Settings) -> str | None:
        """The budget that forbids another model call, if one does."""
        tokens, seconds = settings.max_tokens, settings.max_seconds
        if tokens and self.facts.tokens_spent >= tokens:
            return f"the budget of {tokens:,} tokens is spent (DAGREP_MAX_TOKENS)"
        if seconds and self.now_ms() >= seconds * 1000:
            return f"the budget of {seconds:g} s is spent (DAGREP_MAX_SECONDS)"
        return None

    def usage(self, settings: Settings) -> Usage:
        read = _total([call.tokens.input for call in self.facts.calls])
        written = _total([call.tokens.output for call in self.facts.calls])
        costs = [
            None if tokens is None or price is None else tokens * price / 1e6
            for tokens, price in ((read, settings.input_price), (written, settings.output_price))
        ]
        return Usage(
            model_calls=len(self.facts.calls),
            input_tokens=read,
            output_tokens=written,
            cost=_total(costs),
        )


def _total(parts: list[Any]) -> Any:
    return None if None in parts else sum(parts)
