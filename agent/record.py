"""The run record: what was asked of which tool, what came back, and what it cost."""

from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, model_validator

from dagrep.tools.cache.store import dumps

NodeStatus = Literal["pending", "running", "completed", "failed", "skipped"]
RunStatus = Literal["answered", "limit", "error"]
Route = Literal["direct", "plan", "cached_plan", "iterative"]
CallRole = Literal["planner", "joiner", "replan", "iterative", "llm"]

_FAILED_ITEMS = 5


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
    # The row that such a node ran for.
    item: dict[str, Any] | None = None
    retries: int = 0
    started_ms: float | None = None
    duration_ms: float | None = None
    # How long before its start it was ready, and waited for its turn.
    waited_ms: float | None = None
    # Its tool's traits of these names.
    writes: bool = False
    calls_model: bool = False
    recalls: bool = False
    # How to draw its rows: kind, x, y and series.
    chart: dict[str, Any] | None = None

    @property
    def key(self) -> str:
        return f"{self.round}:{self.id}"

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, data: Any) -> Any:
        """Records of 0.1.0 lack `calls_model`. Twin of `upgraded` in static/graph/run.js."""
        old = isinstance(data, dict) and "calls_model" not in data
        return data | {"calls_model": data.get("tool") == "llm"} if old else data


class Tokens(BaseModel):
    input: int | None = None
    output: int | None = None
    # Parts of the input: read from the provider's prompt cache, and written to it.
    cached: int | None = None
    cache_write: int | None = None
    # A part of the output.
    reasoning: int | None = None

    def __add__(self, other: "Tokens") -> "Tokens":
        """What only one of them knows is taken from that one."""
        known = {name: (count, getattr(other, name)) for name, count in self}
        sums = {name: (a or 0) + (b or 0) for name, (a, b) in known.items() if {a, b} != {None}}
        return Tokens(**sums)


class ModelCall(BaseModel):
    # None for a call of the `llm` tool.
    iteration: int | None
    role: CallRole
    model: str | None = None
    started_ms: float
    duration_ms: float | None = None
    tokens: Tokens = Tokens()
    tool_count: int = 0
    retries: int = 0
    error: str | None = None
    # What a repair was asked to mend, or why the model planned another round.
    reason: str | None = None


class FindingRecord(BaseModel):
    kind: Literal["table", "file", "definition", "uses", "passage"]
    # A path, or a glob for files of one shape. For uses, the name that is used.
    name: str
    first_line: int | None = None
    last_line: int | None = None


class LookRecord(BaseModel):
    """What the first look showed the model."""

    findings: list[FindingRecord]
    tokens: int
    started_ms: float
    duration_ms: float


class Usage(BaseModel):
    model_calls: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost: float | None = None


class Citation(BaseModel):
    path: str
    line: int
    verified: bool


class Spelling(Citation):
    """A citation that the answer writes otherwise than `path:line`. No face looks for others."""

    text: str
    last_line: int
    # What must stand before the text: for the 9 of `a.md:4, 9`, all up to it.
    after: str = ""


class Source(BaseModel):
    """A file, or one of its tables, that the answer rests on."""

    path: str
    table: str | None = None
    # None where only the file as a whole mattered, as for its size.
    first_line: int | None = None
    last_line: int | None = None
    # How many rows, matches or passages within those lines were used.
    rows: int
    # Where a person finds those lines in a workbook, as in "sheet Q1, rows 4-9".
    sheet_rows: str | None = None


class Figure(BaseModel):
    """A number in an answer that the model wrote."""

    text: str
    # Whether a result, the first look or the question holds it.
    found: bool


class RunRecord(BaseModel):
    """What is unknown is None, never 0."""

    v: int = 1
    status: RunStatus
    answer: str
    route: Route | None = None
    reason: str | None = None
    latency_ms: float
    usage: Usage = Usage()
    # Whether the answer is a plan's ANSWER, filled in with no model call.
    filled: bool = False
    citations: list[Citation] = []
    spellings: list[Spelling] = []
    sources: list[Source] = []
    figures: list[Figure] = []
    warnings: list[str] = []
    # None if it showed nothing.
    look: LookRecord | None = None
    calls: list[ModelCall] = []
    nodes: list[NodeRecord] = []
    # The answer in the caller's `response_format`.
    structured: Any = None
    # The keys of the nodes whose rows are the answer: those that it shows, or else the last ones.
    tables: list[str] = []
    # The id under which its conversation keeps the whole run.
    kept: str | None = None
    # Nodes left out so that the record stays small enough to store with a message.
    omitted_nodes: int = 0

    def bounded(self, max_bytes: int = 16_000) -> dict[str, Any]:
        """As JSON of about `max_bytes`, beside the answer, for storing with a message."""
        record = self.model_dump(mode="json")
        for shrink in (
            _few_sources,
            partial(_keep_rows, 3),
            _fold_items,
            partial(_keep_rows, 0),
            _shorten,
        ):
            if _size(record) <= max_bytes:
                return record
            shrink(record)
        for name in ("nodes", "figures", "calls"):
            while _size(record) > max_bytes and len(record[name]) > 10:
                count = len(record[name]) * 3 // 4
                record[name] = (
                    _gravest(record[name], count) if name == "nodes" else record[name][:count]
                )
        stored = sum(node["item"] is None for node in record["nodes"])
        record["omitted_nodes"] = sum(node.item is None for node in self.nodes) - stored
        return record


def _size(record: dict[str, Any]) -> int:
    """Citations belong to the answer, and are kept whole with it."""
    return len(dumps(record | {"answer": "", "structured": None, "citations": [], "spellings": []}))


def _gravest(nodes: list[dict[str, Any]], count: int) -> list[dict[str, Any]]:
    """In their order. What went wrong or wrote stays first, so a cut never looks like success."""

    def rank(at: int) -> tuple[bool, ...]:
        node = nodes[at]
        fine = node["status"] != "failed", not node["writes"], node["complete"] is not False
        return node["item"] is not None and at not in items, *fine

    items = [at for at, node in enumerate(nodes) if node["item"] is not None][:_FAILED_ITEMS]
    return [nodes[at] for at in sorted(sorted(range(len(nodes)), key=rank)[:count])]


def _few_sources(record: dict[str, Any]) -> None:
    del record["sources"][20:]


def _keep_rows(count: int, record: dict[str, Any]) -> None:
    for node in record["nodes"]:
        del node["rows"][count:]


def _fold_items(record: dict[str, Any]) -> None:
    record["nodes"] = [n for n in record["nodes"] if n["item"] is None or n["status"] == "failed"]
    record["calls"] = [call for call in record["calls"] if call["role"] != "llm"]


def _shorten(record: dict[str, Any]) -> None:
    def short(value: Any) -> Any:
        return str(value)[:119] + "…" if len(str(value)) > 120 else value

    for node in record["nodes"]:
        node["args"] = {name: short(value) for name, value in node["args"].items()}
        node["notes"] = [short(note) for note in node["notes"][:2]]
        node["error"] = short(node["error"])
        node["item"] = node["item"] and {name: short(v) for name, v in node["item"].items()}
