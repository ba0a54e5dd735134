"""The scheduler's work as a checkpoint stores it. The field names here are a stored format."""

from dataclasses import replace
from typing import Any, Self

from pydantic import BaseModel, model_validator

from dagrep.agent.execute.job import Job, Outcome
from dagrep.agent.plan.nodes import Node
from dagrep.tools.core.note import TIE, gap, info
from dagrep.tools.core.origin import Origin, located, origin_of
from dagrep.tools.core.result import Row

_TOO_LARGE = gap(
    "limit", "the result was too large to keep whole across a pause (DAGREP_CHECKPOINT_NODE_KB)"
)


class SavedOutcome(BaseModel):
    # None for a large result or the sum of a FOR_EACH, which are made again after a resume.
    outcome: Outcome | None
    # Of its rows, which are stored as plain ones.
    origins: list[Origin | None]
    digest: str
    started_ms: float | None
    duration_ms: float | None
    waited_ms: float | None = None

    @classmethod
    def of(cls, job: Job, max_bytes: int) -> Self:
        assert job.outcome
        rows, (digest, size) = job.result.rows, job.outcome.fingerprint
        kept = None
        if job.children is None and size <= max_bytes:
            kept = job.outcome
        elif job.children is None and job.writes:  # a write is never repeated, so keep what fits
            fitting = replace(job.result, rows=rows[: len(rows) * max_bytes // size])
            kept = replace(job.outcome, result=fitting.noting(_TOO_LARGE))
        return cls(
            outcome=kept,
            origins=[*map(origin_of, kept.result.rows)] if kept else [],
            digest=digest,
            started_ms=job.started_ms,
            duration_ms=job.duration_ms,
            waited_ms=job.waited_ms,
        )

    def restored(self) -> Outcome | None:
        if self.outcome is None:
            return None
        rows = [located(*pair) for pair in zip(self.outcome.result.rows, self.origins, strict=True)]
        return replace(self.outcome, result=replace(self.outcome.result, rows=rows))

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, saved: Any) -> Any:
        """There, notes were text, and any row with a path and a line counted as read."""
        if not isinstance(saved, dict) or "result" not in saved:
            return saved
        if (result := saved["result"]) is None:
            return saved | {"outcome": None, "origins": []}
        plain = info if result["complete"] else gap
        notes = [TIE if text == TIE.text else plain("saved", text) for text in result["notes"]]
        outcome = saved | {"result": result | {"notes": notes}}
        return saved | {"outcome": outcome, "origins": [*map(_version_1_origin, result["rows"])]}


def _version_1_origin(row: Row) -> Origin | None:
    path, line = row.get("path"), row.get("line")
    first, last = row.get("start_line", line), row.get("end_line", line)
    if isinstance(path, str) and isinstance(first, int) and isinstance(last, int):
        return Origin(path, first, last, holds_text="text" in row)
    return None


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
