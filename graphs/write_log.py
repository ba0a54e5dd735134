"""A thread's list of the writes that have started, kept beside its runs."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from pydantic import TypeAdapter

from dagrep.agent.execute.job import Job
from dagrep.agent.execute.writes import Write
from dagrep.graphs.keeper import Keeper
from dagrep.tools.core.errors import ToolError

logger = logging.getLogger(__name__)

# Each change saves one page again, so a FOR_EACH of many writes stays cheap.
_PAGE = 50
_WRITES = TypeAdapter(list[Write])


async def read(keeper: Keeper | None) -> list[Write]:
    writes: list[Write] = []
    while keeper and not len(writes) % _PAGE:
        if not (page := await keeper.read(f"writes-{len(writes) // _PAGE}")):
            break
        writes += _WRITES.validate_json(page)
    return writes


@dataclass
class WriteLog:
    """The ledger of one turn. Without a keeper it lasts only as long as the turn."""

    keeper: Keeper | None
    claim: Callable[[str], Awaitable[bool]]
    question: str | None
    turn: str
    writes: list[Write]

    async def begin(self, job: Job) -> bool:
        before = len(self.writes)
        try:
            if not await self.claim(f"{self.turn}-{job.key}"):
                return False
            self.writes.append(Write.of(job, self.question, self.turn))
            await self._save()
        except Exception as error:  # each checkpointer has its own
            del self.writes[before:]
            raise ToolError(f"it was not run, since that could not be recorded: {error}") from error
        return True

    async def done(self) -> None:
        self.writes[-1].done = True
        try:
            await self._save()
        except Exception:  # each checkpointer has its own, and none may make it look failed
            logger.debug("A write stays on record as only started.", exc_info=True)

    async def _save(self) -> None:
        if self.keeper:
            number = (len(self.writes) - 1) // _PAGE
            page = _WRITES.dump_json(self.writes[number * _PAGE :])
            await self.keeper.write(f"writes-{number}", page.decode())
