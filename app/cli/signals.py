"""Ctrl-C, SIGTERM and SIGHUP. Each cancels the work, so that it stops its tools and is saved."""

import signal
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")
_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
_CLEANUP_SECONDS = 2.0

# The innermost is what a signal does now.
_reactions: list[Callable[[], None]] = []
_received: set[int] = set()


def install() -> None:
    for number in _SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _on_signal)


def ignore() -> None:
    """The program is leaving anyway, and a late Ctrl-C would only print a traceback."""
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def run(work: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, which knows only Ctrl-C and waits for threads that may never end."""
    import asyncio

    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    def cancel() -> None:
        if task.cancelling():  # the first signal did not get through
            raise KeyboardInterrupt
        task.cancel()
        loop.call_soon_threadsafe(lambda: None)  # wakes the loop

    try:
        with _reacting(cancel):
            return loop.run_until_complete(task)
    finally:
        if left := asyncio.all_tasks(loop):
            for other in left:
                other.cancel()
            loop.run_until_complete(asyncio.wait(left, timeout=_CLEANUP_SECONDS))
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()


@contextmanager
def blocking() -> Iterator[None]:
    """Around a prompt or a download, which has no `await` at which it could be cancelled."""
    from asyncio import CancelledError

    def cancel() -> None:
        raise CancelledError

    with _reacting(cancel):
        yield


def carry_on() -> bool:
    """Take back a Ctrl-C that was meant for one answer. False if the program must end."""
    import asyncio

    if task := asyncio.current_task():
        task.uncancel()
    return _received <= {signal.SIGINT}


@contextmanager
def _reacting(reaction: Callable[[], None]) -> Iterator[None]:
    _reactions.append(reaction)
    try:
        yield
    finally:
        _reactions.pop()


def _on_signal(number: int, _frame: object) -> None:
    _received.add(number)
    if not _reactions:
        raise KeyboardInterrupt
    _reactions[-1]()
