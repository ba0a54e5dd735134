"""A node of a plan, as it lives through a run."""

import hashlib
from dataclasses import asdict, dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any
from uuid import UUID

import orjson

from dagrep.agent.execute.actions import Action, SharedPass
from dagrep.agent.execute.spending import OverBudget
from dagrep.agent.plan.nodes import Node
from dagrep.agent.record import NodeRecord, NodeStatus
from dagrep.tools.call.tool import Columns, Traits
from dagrep.tools.core.note import Note
from dagrep.tools.core.result import Result, Row

PREVIEW_ROWS = 10
_PREVIEW_CHARS = 300
_NO_TRAITS = Traits[Any]()


class Phase(Enum):
    """Where a job is. Only the scheduler moves it on, and its module draws the ways."""

    INVALID = auto()
    WAITING = auto()
    FANNED_OUT = auto()
    FOLLOWING = auto()
    QUEUED = auto()
    RUNNING = auto()
    ENDED = auto()


@dataclass
class Outcome:
    status: NodeStatus
    result: Result = field(default_factory=Result)
    error: str | None = None
    # Skipped by WHEN or UNLESS, which is the plan's own choice and no fault.
    not_chosen: bool = False

    @cached_property
    def fingerprint(self) -> tuple[str, int]:
        """A digest of the outcome, and the size of its rows in bytes."""
        rows, size = self.result.rows, 0
        digest = hashlib.sha256(f"{self.status} {self.result.complete}".encode())
        for start in range(0, len(rows), 10_000):
            piece = orjson.dumps(rows[start : start + 10_000])
            digest.update(piece)
            size += len(piece)
        return digest.hexdigest()[:32], size


@dataclass(eq=False)
class Job:
    node: Node
    round: int
    iteration: int | None = None
    action: Action | None = None
    args: dict[str, Any] = field(default_factory=dict)
    # For each id that it needs, the key of the job that the id meant when this one was declared.
    inputs: dict[str, str] = field(default_factory=dict)
    # The inputs whose rows it reads, as opposed to those that it only waits for.
    reads: set[str] = field(default_factory=set)
    columns: Columns = None
    problem: str | None = None
    position: tuple[int, int] = (0, 0)

    parent: "Job | None" = None
    item: Row | None = None
    children: "list[Job] | None" = None

    phase: Phase = Phase.WAITING
    # The keys of the jobs that must end before this one can go on.
    waiting: set[str] = field(default_factory=set)
    # The validated arguments, once every reference is filled in.
    arguments: Any = None
    # The pass over the files that it makes together with other jobs.
    shared: SharedPass | None = None
    # Notes for its result, from before the call.
    notes: tuple[Note, ...] = ()
    # Why it waits for a person's word, and the tokens that they have allowed it.
    over_budget: OverBudget | None = None
    approved: int = 0
    # An outcome that is known without calling the tool.
    foregone: Outcome | None = None
    outcome: Outcome | None = None
    started_ms: float | None = None
    duration_ms: float | None = None
    queued_ms: float | None = None
    waited_ms: float | None = None
    retries: int = 0
    released_by: "Job | None" = None
    trace_id: UUID | None = None

    @property
    def id(self) -> str:
        return self.node.id

    @property
    def key(self) -> str:
        return job_key(self.round, self.id)

    @property
    def traits(self) -> Traits[Any]:
        return self.action.traits if self.action else _NO_TRAITS

    @property
    def writes(self) -> bool:
        return self.traits.writes

    @property
    def to_approve(self) -> Any:
        """What a person is shown: what it would spend, or the arguments of a write."""
        return self.over_budget.shown if self.over_budget else self.arguments

    @property
    def ended_ms(self) -> float:
        return (self.started_ms or 0.0) + (self.duration_ms or 0.0)

    @property
    def status(self) -> NodeStatus:
        if self.outcome:
            return self.outcome.status
        return "pending" if self.started_ms is None else "running"

    @property
    def result(self) -> Result:
        return self.outcome.result if self.outcome else Result()

    def reset(self) -> None:
        self.arguments = self.foregone = self.outcome = self.children = None
        self.started_ms = self.duration_ms = self.shared = self.over_budget = None
        self.queued_ms = self.waited_ms = None
        self.phase, self.notes = Phase.WAITING, ()

    @property
    def tool(self) -> str:
        return self.action.name if self.action else self.node.tool

    @property
    def error(self) -> str | None:
        return self.outcome.error if self.outcome else self.problem

    def record(self, all_rows: bool = False) -> NodeRecord:
        # Not validated, since that would copy each of a million rows.
        return NodeRecord.model_construct(**self.fields(all_rows))

    def fields(self, all_rows: bool = False) -> dict[str, Any]:
        """The fields of its record, as events carry them."""
        result, completed = self.result, self.status == "completed"
        rounds = {id: int(key.partition(":")[0]) for id, key in self.inputs.items()}
        return {
            "id": self.id,
            "round": self.round,
            "tool": self.tool,
            "calls_model": self.traits.calls_model,
            "writes": self.writes,
            "recalls": self.traits.recalls,
            "chart": result.chart and asdict(result.chart) | {"y": [*result.chart.y]},
            "args": self.args,
            "depends_on": list(self.inputs),
            "earlier": {id: round for id, round in rounds.items() if round != self.round},
            "iteration": self.iteration,
            "status": self.status,
            "rows": [*map(_plain, result.rows)]
            if all_rows
            else [*map(_preview, result.rows[:PREVIEW_ROWS])],
            "total": len(result.rows) if completed else None,
            "complete": result.complete if completed else None,
            "notes": result.note_texts,
            "error": self.error,
            "cached": result.cached,
            "items": None if self.children is None else len(self.children),
            "item": self.item and _preview(self.item),
            "retries": self.retries,
            "started_ms": self.started_ms,
            "duration_ms": self.duration_ms,
            "waited_ms": self.waited_ms,
        }


def job_key(round: int, id: str) -> str:
    return f"{round}:{id}"


def _plain(row: Row) -> Row:
    """Users get ordinary dicts."""
    return row if type(row) is dict else dict(row)


def _preview(row: Row) -> Row:
    return {
        name: value[:_PREVIEW_CHARS] + "…"
        if isinstance(value, str) and len(value) > _PREVIEW_CHARS
        else value
        for name, value in row.items()
    }
