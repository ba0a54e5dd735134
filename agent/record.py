"""The run record: what was asked of which tool, what came back, and what it cost."""

from typing import Any, Literal

from pydantic import BaseModel

NodeStatus = Literal["pending", "running", "completed", "failed", "skipped"]
RunStatus = Literal["answered", "limit", "error"]
Route = Literal["direct", "plan", "cached_plan", "iterative"]
CallRole = Literal["planner", "joiner", "replan", "iterative"]


class NodeRecord(BaseModel):
    """One node, known by its round and id. Times count from the start of the question."""

    id: str
    round: int
    tool: str
    args: dict[str, Any]
    depends_on: list[str]
    # The round of each dependency that an earlier round declared.
    earlier: dict[str, int] = {}
    # The model call that planned it.
    iteration: int | None = None
    status: NodeStatus = "pending"
    rows: list[dict[str, Any]] = []
    total: int | None = None
    complete: bool | None = None
    notes: list[str] = []
    error: str | None = None
    cached: bool = False
    # How many items a FOR_EACH ran over. They are the nodes `id[0]`, `id[1]` and so on.
    items: int | None = None
    retries: int = 0
    started_ms: float | None = None
    duration_ms: float | None = None


class Tokens(BaseModel):
    input: int | None = None
    output: int | None = None


class ModelCall(BaseModel):
    iteration: int
    role: CallRole
    started_ms: float
    duration_ms: float | None = None
    tokens: Tokens = Tokens()
    tool_count: int = 0
    retries: int = 0


class Usage(BaseModel):
    model_calls: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None


class Citation(BaseModel):
    path: str
    line: int
    verified: bool


class RunRecord(BaseModel):
    """What is unknown is None, never 0."""

    v: int = 1
    status: RunStatus
    answer: str
    route: Route | None = None
    reason: str | None = None
    latency_ms: float
    usage: Usage = Usage()
    citations: list[Citation] = []
    warnings: list[str] = []
    calls: list[ModelCall] = []
    nodes: list[NodeRecord] = []
    # Nodes left out so that the record stays small enough to store with a message.
    omitted_nodes: int = 0
