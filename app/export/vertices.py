"""What each thing in a run is called, and the state that it is in.

Twin of static/graph/vertices.js, without what only a live run has.
"""

import re
from collections import Counter
from collections.abc import Collection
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
        # A FOR_EACH counts by its items, where the record has them.
        failed = [node for node in record.nodes if node.status == "failed"]
        if failures := sum(not node.items for node in failed) or len(failed):
            tools += f", {failures:,} failed"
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
    if call.error:
        state = "breaker" if _BREAKER_OPEN.match(call.error) else "failed"
    elif record.status == "error" and call is calls[-1] and not call.tool_count:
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
    planned = [node for node in record.nodes if node.item is None]
    ids = {node.id for node in planned}
    return [*(_tool(node, ids) for node in planned), *_omitted(record)]


def _tool(node: NodeRecord, ids: Collection[str]) -> Vertex:
    state = _tool_state(node)
    outcome = _remark(state, node.retries) or counted(node.total or 0, "row")
    times = "" if node.items is None else f" ×{node.items:,}"
    return Vertex(
        key=f"{node.round}:{node.id}",
        kind="tool",
        state=state,
        title=clip(node.tool, _TITLE_WIDTH - len(times)) + times,
        caption=_caption(node.id, outcome, ids),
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
    """A stored record drops nodes to stay small. One vertex a call stands in for them."""
    last = max((node.iteration or 0 for node in record.nodes), default=0)
    stored = Counter(node.iteration for node in record.nodes if node.item is None)
    lacking = [
        (call.iteration, max(0, call.tool_count - stored[call.iteration]))
        for call in record.calls
        if call.iteration and call.iteration != last
    ]
    vertices, left = [], record.omitted_nodes
    for number, most in [*reversed(lacking), (last, left)]:
        if count := min(left, most):
            left -= count
            words = (f"{count:,} more", "not stored")
            vertices.append(Vertex(f"omitted{number}", "tool", "omitted", *words, iteration=number))
    return sorted(vertices, key=lambda vertex: vertex.iteration)


def _remark(state: str, retries: int) -> str:
    if retries and state == "failed":
        return f"failed {retries + 1}×"
    if retries and state == "completed":
        return f"retried {retries}×"
    return _REMARKS.get(state, state)


def _caption(id: str, note: str, ids: Collection[str] = ()) -> str:
    """Where a clipped id would read like another, the note gives way: the mark shows the state."""
    if not note:
        return id
    width = max(4, _CAPTION_WIDTH - 3 - len(note))
    return _name(id, ids) if len(_alike(id, ids, width)) > 1 else f"{clip(id, width)} · {note}"


def _name(id: str, ids: Collection[str]) -> str:
    """An id that fits a caption, and keeps the part in which it differs from the others."""
    if len(others := _alike(id, ids, _CAPTION_WIDTH)) < 2:
        return clip(id, _CAPTION_WIDTH)
    shared = next(
        at for at in range(len(id) + 1) if len({other[at : at + 1] for other in others}) > 1
    )
    rest = id[min(shared, len(id) - _CAPTION_WIDTH + 1) :]
    short = f"…{rest}" if len(rest) < _CAPTION_WIDTH else f"…{rest[:10]}…{rest[-10:]}"
    return clip(short, _CAPTION_WIDTH)


def _alike(id: str, ids: Collection[str], width: int) -> list[str]:
    if len(id) <= width:
        return []
    return [other for other in ids if len(other) > width and other.startswith(id[: width - 1])]
