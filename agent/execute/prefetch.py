"""Getting files ready while the model thinks. It gives way to every node that needs the machine."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from dagrep.agent.execute.actions import stoppable
from dagrep.tools.call.call import Call
from dagrep.tools.core.errors import ToolError

Chore = Callable[[Call], object]


class Prefetch:
    def __init__(self, new_call: Callable[[], Call]) -> None:
        self._new_call = new_call
        self._chores: deque[Chore] = deque()
        self._task: asyncio.Task[None] | None = None
        self._busy_nodes = 0

    def add(self, chore: Chore) -> None:
        self._chores.append(chore)
        self._go_on()

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """The chore at hand stops, and starts again once the last such node has ended."""
        self._busy_nodes += 1
        self._interrupt()
        try:
            yield
        finally:
            self._busy_nodes -= 1
            self._go_on()

    def stop(self) -> None:
        self._chores.clear()
        self._interrupt()

    def _go_on(self) -> None:
        if self._chores and not self._busy_nodes and not self._task:
            self._task = asyncio.create_task(self._work())

    def _interrupt(self) -> None:
        if self._task:
            self._task.cancel()
        self._task = None

    async def _work(self) -> None:
        while self._chores:
            call = self._new_call()
            with suppress(ToolError):  # the node that needs it will meet this again, and report it
                await stoppable(self._chores[0], call, call.limits.tool_timeout)
            self._chores.popleft()
        self._task = None
