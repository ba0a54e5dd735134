"""What is drawn."""

from dataclasses import dataclass
from typing import Self

from dagrep.agent.record import NodeRecord, RunRecord
from dagrep.text import closing_line
from dagrep.tools.core.humanize import counted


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

    @property
    def summary(self) -> str:
        record = self.record
        tools = counted(sum(n.item is None for n in record.nodes) + record.omitted_nodes, "tool")
        return f"{tools}, {closing_line(record) if self.ran else 'not run'}"

    @property
    def route(self) -> str:
        record = self.record
        return f"Route {record.route}: {record.reason}" if record.route else ""
