"""Trying again after a passing failure, and leaving alone what keeps failing."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from dagrep.agent.errors import DagrepError
from dagrep.agent.journal import Journal
from dagrep.agent.settings import Settings

T = TypeVar("T")

_LONGEST_WAIT = 60.0


class Failure(DagrepError):
    """A model or a tool failed. `passing` says that the same call may work later."""

    def __init__(self, message: str, *, passing: bool = False, wait: float | None = None) -> None:
        super().__init__(message)
        self.passing = passing
        self.wait = wait  # the server's Retry-After, or 0 at a rate limit that names none


class Breaker:
    """Opens after too many failures in a row. After a pause it lets one call through.

    Calls that were in flight together fail for one reason, such as a rate limit, and count once.
    """

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self.last_reason = ""
        # When a rate limit last refused a call, and from when on the server wants new ones.
        self.limited_at = self.welcome_at = 0.0
        self._settings = settings
        self._failures = 0
        self._last_failure = self._closed_until = 0.0

    @property
    def open(self) -> bool:
        return self._failures >= self._settings.breaker_failures

    @property
    def resting(self) -> bool:
        return self.open and time.monotonic() < self._closed_until

    def admits(self) -> bool:
        if not self.open:
            return True
        if self.resting:
            return False
        self._pause()
        return True

    def succeeded(self) -> None:
        self._failures = 0

    def failed(self, reason: str, started: float) -> None:
        if started >= self._last_failure:
            self._failures += 1
            self._last_failure = time.monotonic()
        self.last_reason = reason
        self._pause()

    def limited(self, wait: float) -> None:
        self.limited_at = time.monotonic()
        self.welcome_at = max(self.welcome_at, self.limited_at + min(wait, _LONGEST_WAIT))

    def _pause(self) -> None:
        self._closed_until = time.monotonic() + self._settings.breaker_seconds


async def retrying(
    attempt: Callable[[int], Awaitable[T]],
    *,
    target: str,
    retries: int,
    breaker: Breaker,
    journal: Journal,
    settings: Settings,
) -> T:
    """Call `attempt(0)`, then `attempt(1)` and so on while its failure is a passing one."""
    number = 0
    while breaker.admits():
        started = time.monotonic()
        try:
            value = await attempt(number)
        except Failure as failure:
            if not failure.passing:
                raise
            breaker.failed(str(failure), started)
            if failure.wait is not None:
                breaker.limited(failure.wait)
            number += 1
            if breaker.open:
                break
            wait = _wait(number, failure.wait, settings)
            deadline_ms = (settings.max_seconds or float("inf")) * 1000
            too_long = wait > _LONGEST_WAIT or journal.now_ms() + wait * 1000 > deadline_ms
            if number > retries or too_long:
                raise
            how = {"attempt": number, "retries": retries, "wait_ms": round(wait * 1000)}
            journal.emit("retry", target=target, reason=str(failure), breaker_open=False, **how)
            await asyncio.sleep(wait)
        else:
            breaker.succeeded()
            return value
    reason = (
        f"{breaker.name} keeps failing, so it is left alone for {settings.breaker_seconds:g} s: "
        f"{breaker.last_reason}"
    )
    journal.emit("retry", target=target, attempt=number, reason=reason, breaker_open=True)
    raise Failure(reason)


def _wait(number: int, asked: float | None, settings: Settings) -> float:
    backoff = min(settings.retry_delay * 2.0 ** (number - 1), _LONGEST_WAIT / 2)
    return max(asked or 0.0, backoff * random.uniform(0.5, 1.5))
