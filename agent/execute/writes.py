"""The writes that have started in a conversation. The field names of `Write` are a stored format.

A stop, an error or a retry takes a question's nodes away, but not what its writes have done.
"""

import hashlib
import json
from typing import Literal, Protocol, Self

from pydantic import BaseModel

from dagrep.agent.execute.job import Job

MAY_HAVE_RUN = (
    "it had started when the run was stopped, so it may have taken effect; it was not run again"
)
_SHOWN_CHARS = 300


class Write(BaseModel):
    v: Literal[1] = 1
    # The ids of the question's message, and of the attempt to answer it.
    question: str | None
    turn: str
    # In words and cut short, and a digest of all of it.
    call: str
    digest: str
    # False until the tool has returned. One that raised may have got halfway.
    done: bool = False

    @classmethod
    def of(cls, job: Job, question: str | None, turn: str) -> Self:
        args = (f"{name}={_json(value)}" for name, value in job.arguments.items())
        call = f"{job.tool}({', '.join(args)})"
        call = call if len(call) <= _SHOWN_CHARS else f"{call[:_SHOWN_CHARS]}…"
        return cls(question=question, turn=turn, call=call, digest=digest(job))

    @property
    def outcome(self) -> str:
        return "done" if self.done else "may have taken effect"


class Ledger(Protocol):
    writes: list[Write]

    async def begin(self, job: Job) -> bool:
        """Durably record that it starts. False if this very job had started before."""

    async def done(self) -> None:
        """The last one has returned. Writes run alone, so there is no other."""


def digest(job: Job) -> str:
    call = json.dumps([job.tool, job.arguments], sort_keys=True, default=str)
    return hashlib.sha256(call.encode()).hexdigest()[:32]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str).encode(errors="replace").decode()
