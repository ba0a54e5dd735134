"""What the model calls of a run's nodes may cost, and how many may be under way at once."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from dagrep.agent.retry import Breaker
from dagrep.agent.settings import Settings
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.humanize import counted

_POLL_SECONDS = 0.05
# How often a model that was left alone is waited for, with no success in between.
_MOST_RESTS = 2


@dataclass(frozen=True)
class Estimate:
    calls: int
    input_tokens: int
    output_tokens: int

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class OverBudget(ToolError):
    """A node would spend more than it may without a person's word."""

    def __init__(self, estimate: Estimate, settings: Settings) -> None:
        self.shown: dict[str, Any] = {"calls": estimate.calls, "tokens": estimate.tokens}
        read, written = settings.input_price, settings.output_price
        if settings.fast_model:
            read, written = settings.fast_input_price, settings.fast_output_price
        cost = ""
        if read is not None and written is not None:
            price = (estimate.input_tokens * read + estimate.output_tokens * written) / 1e6
            cost = f", at a cost of about {price:,.2f}"
        super().__init__(
            f"it would spend about {estimate.tokens:,} tokens in "
            f"{counted(estimate.calls, 'model call')}{cost}, and a question may spend "
            f"{settings.extract_tokens:,} without approval (DAGREP_EXTRACT_TOKENS)"
        )


class Spending:
    """One for a run. It halves the calls in flight at a rate limit, and slowly adds them back."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._unapproved = 0
        self._width, self._flying = float(settings.max_parallel), 0
        self._narrowed = time.monotonic()
        self._turn = asyncio.Lock()
        self._landed = asyncio.Event()
        # None until the model has answered or named a rate limit: a dead one is not waited for.
        self._rests: int | None = None

    def plan(self, estimate: Estimate, approved: int) -> None:
        """Raises OverBudget, unless a person has `approved` about as many tokens."""
        if estimate.tokens <= approved * 1.1:
            return
        if self._unapproved + estimate.tokens > self._settings.extract_tokens:
            raise OverBudget(estimate, self._settings)
        self._unapproved += estimate.tokens

    @asynccontextmanager
    async def slot(self, breaker: Breaker) -> AsyncIterator[None]:
        async with self._turn:  # so that only the first in line watches for room
            while self._flying >= self._room(breaker):
                self._landed.clear()
                await self._landed.wait()
            await self._sit_out(breaker)
            self._flying += 1
        try:
            yield
            self._rests = 0
            self._width = min(self._width + 1 / self._width, self._settings.max_parallel)
        finally:
            self._flying -= 1
            self._landed.set()

    def _room(self, breaker: Breaker) -> int:
        if breaker.limited_at > self._narrowed:
            self._width, self._narrowed = max(1.0, self._width / 2), time.monotonic()
            self._rests = self._rests or 0
        return int(self._width)

    async def _sit_out(self, breaker: Breaker) -> None:
        await asyncio.sleep(max(0.0, breaker.welcome_at - time.monotonic()))
        if breaker.resting and self._rests is not None and self._rests < _MOST_RESTS:
            self._rests += 1
            while breaker.resting:  # noqa: ASYNC110, since a call of another run may end it
                await asyncio.sleep(_POLL_SECONDS)
