"""What each thing in a run is called, and the state that it is in.

Twin of static/graph/vertices.js, without what only a live run has.
"""

import re
from dataclasses import dataclass, field
from typing import Literal, Self

from dagrep.agent.plan.shape import dependencies
from dagrep.agent.record import ModelCall, NodeRecord, RunRecord
from dagrep.text import clip, closing_line
from dagrep.tools.core.humanize import counted

_BREAKER_OPEN = re.compile(r"[^:]* keeps failing, so it is left alone")
_TITLE_WIDTH = 16
_CAPTION_WIDTH = 22
_REMARKS = {"completed": "", "breaker": "breaker open"}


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


@dataclass(eq=False)
class Vertex:
    key: str
    kind: Literal["input", "call", "tool", "response"]
    state: str
    title: str
    caption: str = ""
    call: ModelCall | None = None
    node: NodeRecord | None = None
    # Its state or its size, in a word or two.
    outcome: str = ""
    # Of a call, its number. Of a tool, that of the call that planned it, or 0.
    iteration: int = 0
    needs: list[str] = field(default_factory=list)

    @property
    def tint(self) -> str:
        """The name of its colour."""
        if self.state in ("failed", "breaker", "invalid"):
            return "bad"
        if self.state in ("skipped", "omitted"):
            return "idle"
        if self.kind == "input" or (self.kind == "tool" and self.state != "pending"):
            return "ok"
        return self.kind


def steps_of(subject: Subject) -> list[Vertex]:
    """The input, the first look, the model calls and the response."""
    if not subject.ran:
        return [Vertex("input", "input", "completed", "Plan")]
    record = subject.record
    calls = [call for call in record.calls if call.iteration is not None]
    state = {"answered": "completed", "limit": "partial", "error": "failed"}[record.status]
    return [
        Vertex("input", "input", "completed", "Question"),
        *_look(record),
        *(_call(record, calls, call) for call in calls),
        Vertex("response", "response", state, "Response", _remark(state, 0)),
    ]


def _look(record: RunRecord) -> list[Vertex]:
    """It is drawn as more input, which is what it is to the model."""
    if not record.look:
        return []
    caption = counted(len(record.look.findings), "finding")
    return [Vertex("look", "input", "completed", "First look", caption)]


def _call(record: RunRecord, calls: list[ModelCall], call: ModelCall) -> Vertex:
    state = "completed"
    if record.status == "error" and call is calls[-1] and not call.tool_count:
        state = "breaker" if _BREAKER_OPEN.match(record.answer) else "failed"
    done = counted(call.tool_count, "tool") if call.tool_count else ""
    number, outcome = call.iteration or 0, _remark(state, call.retries) or done
    title, caption = _role(record, call, call is calls[0]), _caption(f"call {number}", outcome)
    return Vertex(f"call{number}", "call", state, title, caption, call, None, outcome, number)


def _role(record: RunRecord, call: ModelCall, first: bool) -> str:
    if call.role == "iterative":
        return "Model"
    if call.role == "planner" and first:
        return "Planner"
    if call.role != "joiner":
        return "Repair"
    planned = call.tool_count or any(node.iteration == call.iteration for node in record.nodes)
    return "Replan" if planned else "Joiner"


def tools_of(record: RunRecord) -> list[Vertex]:
    """The planned nodes, each FOR_EACH as one."""
    return [*(_tool(node) for node in record.nodes if node.item is None), *_omitted(record)]


def _tool(node: NodeRecord) -> Vertex:
    state = _tool_state(node)
    outcome = _remark(state, node.retries) or counted(node.total or 0, "row")
    times = "" if node.items is None else f" ×{node.items:,}"
    return Vertex(
        key=f"{node.round}:{node.id}",
        kind="tool",
        state=state,
        title=clip(node.tool, _TITLE_WIDTH - len(times)) + times,
        caption=_caption(node.id, outcome),
        node=node,
        outcome=outcome,
        iteration=node.iteration or 0,
        needs=[f"{round}:{id}" for round, id in dependencies(node)],
    )


def _tool_state(node: NodeRecord) -> str:
    if node.status == "completed":
        return "partial" if node.complete is False else "cached" if node.cached else "completed"
    if node.status == "failed":
        return "breaker" if _BREAKER_OPEN.match(node.error or "") else "failed"
    return "invalid" if node.error and node.status != "skipped" else node.status


def _omitted(record: RunRecord) -> list[Vertex]:
    """A stored record drops its last nodes to stay small. One vertex a call stands in for them."""
    last = max((node.iteration or 0 for node in record.nodes), default=0)
    later = [
        (c.iteration, c.tool_count) for c in record.calls if c.iteration and c.iteration > last
    ]
    vertices, left = [], record.omitted_nodes
    for number, planned in [*reversed(later), (last, left)]:
        if count := min(left, planned):
            left -= count
            words = (f"{count:,} more", "not stored")
            vertices.append(Vertex(f"omitted{number}", "tool", "omitted", *words, iteration=number))
    return vertices[::-1]


def _remark(state: str, retries: int) -> str:
    if retries and state in ("completed", "failed"):
        return f"retried {retries}×"
    return _REMARKS.get(state, state)


def _caption(name: str, note: str) -> str:
    return f"{clip(name, max(4, _CAPTION_WIDTH - 3 - len(note)))} · {note}" if note else name
