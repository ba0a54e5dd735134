"""The clock, the events and the bill of one question."""

import time
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from dagrep.agent.events import Event, EventType, Listener, event
from dagrep.agent.record import LookRecord, ModelCall, Route, Tokens, Usage
from dagrep.agent.settings import Settings

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig


class Facts(BaseModel):
    """What a journal keeps across a pause. The field names here are a stored format."""

    route: Route | None = None
    reason: str | None = None
    look: LookRecord | None = None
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
        when = {} if type == "done" else {"at_ms": self.now_ms()}  # a record has its latency
        (self._listener or self._waiting.append)(event(type, **fields, **when))

    def take_route(self, route: Route, reason: str) -> None:
        if route != self.facts.route:
            self.facts.route, self.facts.reason = route, reason
            self.emit("route", route=route, reason=reason)

    def warn(self, message: str) -> None:
        if message not in self.facts.warnings:
            self.facts.warnings.append(message)
            self.emit("warning", message=message)

    def left(self, settings: Settings) -> tuple[int | None, float | None]:
        """The tokens and the seconds that remain of each budget that is set."""
        tokens, seconds = settings.max_tokens, settings.max_seconds
        return (
            tokens and tokens - self.facts.tokens_spent,
            seconds and seconds - self.now_ms() / 1000,
        )

    def spent(self, settings: Settings) -> str | None:
        """The budget that forbids another model call, if one does."""
        tokens, seconds = self.left(settings)
        if tokens is not None and tokens <= 0:
            return out_of_tokens(settings)
        return out_of_seconds(settings) if seconds is not None and seconds <= 0 else None

    def usage(self, settings: Settings) -> Usage:
        """A call that failed with no count of tokens does not make the others' unknown."""
        calls = self.facts.calls
        billed = [call for call in calls if call.tokens.input is not None or not call.error]
        if any(call.tokens.input is None for call in billed or calls):
            return Usage(model_calls=len(calls))
        total = sum((call.tokens for call in billed), Tokens(input=0, output=0))
        fast = bool(settings.fast_model)
        costs = [_cost(call.tokens, settings, fast and call.role == "llm") for call in billed]
        costs = costs or [_cost(total, settings)]  # nothing, where prices are set
        return Usage(
            model_calls=len(calls),
            input_tokens=total.input,
            output_tokens=total.output,
            cached_tokens=total.cached,
            cache_write_tokens=total.cache_write,
            reasoning_tokens=total.reasoning,
            cost=None if None in costs else sum(filter(None, costs)),
        )


def out_of_tokens(settings: Settings) -> str:
    return f"the budget of {settings.max_tokens:,} tokens is spent (DAGREP_MAX_TOKENS)"


def out_of_seconds(settings: Settings) -> str:
    return f"the budget of {settings.max_seconds:g} s is spent (DAGREP_MAX_SECONDS)"


def _cost(tokens: Tokens, settings: Settings, fast: bool = False) -> float | None:
    read = settings.fast_input_price if fast else settings.input_price
    written = settings.fast_output_price if fast else settings.output_price
    if read is None or written is None:
        return None
    cost = (tokens.input or 0) * read + (tokens.output or 0) * written
    for count, own_price, counted_at in (
        (tokens.cached, settings.cached_price, read),
        (tokens.cache_write, settings.cache_write_price, read),
        (tokens.reasoning, settings.reasoning_price, written),
    ):
        if count and own_price is not None and not fast:
            cost += count * (own_price - counted_at)
    return cost / 1e6
