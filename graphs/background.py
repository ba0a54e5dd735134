"""One long-lived event loop for callers that are not async.

`asyncio.run` for each call would end the tasks that outlive a graph node, and break the HTTP
client's pooled connections.
"""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator, Coroutine, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

_THREAD_NAME = "dagrep-loop"
_CLEANUP_SECONDS = 5.0
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process, since a fork keeps no thread
_lock = threading.Lock()


def wait(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` with the caller's context variables. Ctrl-C cancels it."""
    if threading.current_thread().name == _THREAD_NAME:
        work.close()
        raise RuntimeError("inside an async tool, call achat or ainvoke instead")
    over = threading.Event()

    async def watched() -> T:
        try:
            return await work
        finally:
            over.set()

    future = asyncio.run_coroutine_threadsafe(watched(), _loop())
    try:
        return future.result()
    finally:
        if future.cancel():
            over.wait(_CLEANUP_SECONDS)


def iterate(stream: AsyncGenerator[T]) -> Iterator[T]:
    async def step() -> list[T]:
        async for item in stream:
            return [item]
        return []

    try:
        while items := wait(step()):
            yield items[0]
    finally:
        wait(stream.aclose())


def _loop() -> asyncio.AbstractEventLoop:
    with _lock:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name=_THREAD_NAME, daemon=True).start()
        return _loops[os.getpid()]
