"""The scheduler's work as a checkpoint stores it. The field names here are a stored format."""

from typing import Any, Self

from pydantic import BaseModel, model_validator

from dagrep.agent.execute.job import Job, Outcome
from dagrep.agent.plan.nodes import Node
from dagrep.agent.record import NodeStatus
from dagrep.tools.core.note import TIE, Note, gap, info
from dagrep.tools.core.origin import Origin, located, origin_of
from dagrep.tools.core.result import Result, Row

_TOO_LARGE = gap(
    "limit", "the result was too large to keep whole across a pause (DAGREP_CHECKPOINT_NODE_KB)"
)


class SavedResult(BaseModel):
    rows: list[Row]
    origins: list[Origin | None]
    columns: tuple[str, ...]
    notes: list[Note]
    complete: bool
    cached: bool
    entries: list[str]

    @classmethod
    def of(cls, result: Result, rows: list[Row]) -> Self:
        return cls(
            rows=rows,
            origins=[origin_of(row) for row in rows],
            columns=result.columns,
            notes=result.notes,
            complete=result.complete,
            cached=result.cached,
            entries=result.entries,
        )

    def result(self) -> Result:
        rows = [located(*pair) for pair in zip(self.rows, self.origins, strict=True)]
        return Result(rows, self.columns, self.notes, self.complete, self.cached, self.entries)

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, saved: Any) -> Any:
        """There, notes were text, and any row with a path and a line counted as read."""
        if not isinstance(saved, dict) or "origins" in saved:
            return saved
        plain = info if saved["complete"] else gap
        notes = [TIE if text == TIE.text else plain("saved", text) for text in saved["notes"]]
        return saved | {"notes": notes, "origins": [*map(_version_1_origin, saved["rows"])]}


def _version_1_origin(row: Row) -> Origin | None:
    path, line = row.get("path"), row.get("line")
    first, last = row.get("start_line", line), row.get("end_line", line)
    if isinstance(path, str) and isinstance(first, int) and isinstance(last, int):
        return Origin(path, first, last, holds_text="text" in row)
    return None


class SavedOutcome(BaseModel):
    status: NodeStatus
    # None for a large result or the sum of a FOR_EACH, which are made again after a resume.
    result: SavedResult | None
    error: str | None
    not_chosen: bool
    digest: str
    started_ms: float | None
    duration_ms: float | None

    @classmethod
    def of(cls, job: Job, max_bytes: int) -> Self:
        assert job.outcome
        result, (digest, size) = job.result, job.outcome.fingerprint
        kept = None
        if job.children is None and size <= max_bytes:
            kept = SavedResult.of(result, result.rows)
        elif job.children is None and job.writes:  # a write is never repeated, so keep what fits
            fitting = result.rows[: len(result.rows) * max_bytes // size]
            kept = SavedResult.of(result.noting(_TOO_LARGE), fitting)
        return cls(
            status=job.outcome.status,
            result=kept,
            error=job.outcome.error,
            not_chosen=job.outcome.not_chosen,
            digest=digest,
            started_ms=job.started_ms,
            duration_ms=job.duration_ms,
        )

    def outcome(self) -> Outcome | None:
        if self.result is None:
            return None
        return Outcome(self.status, self.result.result(), self.error, self.not_chosen)


class SavedNode(BaseModel):
    node: Node
    round: int
    iteration: int | None
    inputs: dict[str, str]


class Decision(BaseModel):
    """A person's word on a write. It holds only for the arguments that they were shown."""

    shown: dict[str, Any]
    # Either the arguments that they approved, or why it must not run.
    args: dict[str, Any] | None = None
    rejection: str | None = None


class SavedWork(BaseModel):
    round: int = 0
    # Whether the last round's plan has all its nodes.
    whole: bool = False
    nodes: list[SavedNode] = []
    # Both by the key of a job.
    outcomes: dict[str, SavedOutcome] = {}
    decisions: dict[str, Decision] = {}
