"""Hands a live turn from one graph node to the next, so that its tools keep running.

State holds only plain data and a random token. A node that finds nothing under the token is in a
resumed run, and rebuilds the turn from the data.
"""

import asyncio
import secrets

from dagrep.agent.loop.turn import Turn

_PATIENCE_SECONDS = 60.0


class Parking:
    def __init__(self) -> None:
        self._parked: dict[str, tuple[Turn, asyncio.AbstractEventLoop, asyncio.TimerHandle]] = {}

    def park(self, turn: Turn) -> str:
        """Nothing new starts while it waits, in case the run is cancelled between two nodes."""
        turn.scheduler.pause()
        turn.journal.listen(None)
        token, loop = secrets.token_hex(16), asyncio.get_running_loop()
        for old, (_, its_loop, _) in list(self._parked.items()):
            if its_loop.is_closed():
                self._parked.pop(old, None)
        self._parked[token] = turn, loop, loop.call_later(_PATIENCE_SECONDS, self._expire, token)
        return token

    def adopt(self, token: str) -> Turn | None:
        turn, loop, timer = self._parked.get(token, (None, None, None))
        if timer is None or loop is not asyncio.get_running_loop():
            return None
        del self._parked[token]
        timer.cancel()
        return turn

    def _expire(self, token: str) -> None:
        if turn := self.adopt(token):
            turn.scheduler.cancel()
