"""What is drawn."""

from dataclasses import dataclass
from typing import Self

from dagrep.agent.record import NodeRecord, RunRecord


@dataclass(frozen=True)
class Subject:
    # The question, or the name of the plan's file.
    title: str
    record: RunRecord
    # False for a plan, of whose record only the nodes mean anything.
    ran: bool = True

    @classmethod
    def of_plan(cls, name: str, nodes: list[NodeRecord]) -> Self:
        return cls(name, RunRecord(status="answered", answer="", latency_ms=0, nodes=nodes), False)
