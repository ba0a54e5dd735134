"""What `dagrep mcp` returns. It goes into another model's context, so it is small and bounded."""

from typing import Any, Self

from pydantic import BaseModel, Field

from dagrep.agent.record import Citation, NodeRecord, NodeStatus, RunRecord, RunStatus, Source
from dagrep.agent.tokens import estimate
from dagrep.tools.core.result import Row, value_text

_MOST_SOURCES = 50
_MOST_NOTES = 6


class Answer(BaseModel):
    answer: str
    status: RunStatus = Field(description="`limit` marks a partial answer")
    sources: list[Source] = Field(description="The files and lines that the answer rests on")
    more_sources: int
    citations: list[Citation] = Field(description="`verified` ones were really read")
    warnings: list[str]

    @classmethod
    def of(cls, record: RunRecord) -> Self:
        return cls(
            answer=record.answer,
            status=record.status,
            sources=record.sources[:_MOST_SOURCES],
            more_sources=len(record.sources[_MOST_SOURCES:]),
            citations=record.citations[:_MOST_SOURCES],
            warnings=record.warnings,
        )

    def text(self) -> str:
        """For a host that shows its model no structured content."""
        uncited = [source.path for source in self.sources if source.path not in self.answer]
        lines = [self.answer, *(f"Warning: {warning}" for warning in self.warnings)]
        if uncited and not self.citations:
            lines.append(f"Sources: {', '.join(dict.fromkeys(uncited))}")
        return "\n\n".join(lines)


class NodeResult(BaseModel):
    id: str
    tool: str
    status: NodeStatus
    error: str | None = None
    total: int | None = Field(None, description="How many rows it found")
    complete: bool = Field(True, description="False if it could not read or find all")
    notes: list[str] = []
    rows: list[dict[str, Any]] | None = None
    cut: str | None = None


class PlanResult(BaseModel):
    answer: str | None = None
    nodes: list[NodeResult]
    omitted_nodes: int = 0
    warnings: list[str] = []
    tools: str | None = None

    @classmethod
    def of(cls, record: RunRecord, budget: int) -> Self:
        """Of about `budget` tokens. What a small result does not need goes to the larger ones."""
        planned = [node for node in record.nodes if node.item is None]
        shown: dict[str, NodeResult] = {}
        answer = _clipped(record.answer, budget // 3) if record.filled else None
        left = budget - estimate(answer or "")
        # Failures first, and then from the end, where a plan's results are.
        for node in sorted(planned, key=lambda node: node.status == "failed")[::-1]:
            if left > budget // 3:
                shown[node.id] = _without_rows(node)
                left -= estimate(shown[node.id].model_dump_json(exclude_defaults=True))
        used = {id for node in planned if node.rows for id in node.depends_on}
        final = [n for n in planned if n.id in shown.keys() - used and n.status == "completed"]
        for place, node in enumerate(sorted(final, key=lambda node: len(node.rows))):
            rows = shown[node.id].rows = _fitting(node.rows, left // (len(final) - place))
            left -= estimate(value_text(rows))
            if rows and rows[0] != node.rows[0]:
                shown[node.id].cut = "only the start of the first row is shown. Read less at once"
            elif len(rows) < len(node.rows):
                shown[node.id].cut = (
                    f"only the start is shown: {len(rows):,} of {len(node.rows):,} rows. "
                    "Filter, count or sort them in the plan"
                )
        nodes = [shown[node.id] for node in planned if node.id in shown]
        omitted = len(planned) - len(nodes)
        return cls(answer=answer, nodes=nodes, omitted_nodes=omitted, warnings=record.warnings)


def _without_rows(node: NodeRecord) -> NodeResult:
    return NodeResult(
        **node.model_dump(include={"id", "tool", "status", "error", "total"}),
        complete=node.complete is not False,
        notes=[_clipped(note, 150) for note in node.notes[:_MOST_NOTES]],
    )


def _fitting(rows: list[Row], budget: int) -> list[Row]:
    """The first rows, or if not even one fits, the start of its long values."""
    left = budget
    for number, row in enumerate(rows):
        if (left := left - estimate(value_text(row))) >= 0:
            continue
        if number:
            return rows[:number]
        long = [name for name, value in row.items() if isinstance(value, str) and len(value) > 100]
        start = row | {name: _clipped(row[name], budget // 2 // len(long)) for name in long}
        return [start] if estimate(value_text(start)) <= budget else []
    return rows


def _clipped(text: str, tokens: int) -> str:
    if (cost := estimate(text)) <= tokens:
        return text
    return text[: len(text) * max(tokens, 0) // cost] + "… [cut]"
