"""The shape, colour and label of each vertex in a Mermaid flowchart, which lays itself out."""

from dagrep.agent.plan.shape import Box, call_text, flowchart
from dagrep.export.graph import RunGraph
from dagrep.export.vertices import Subject, Vertex
from dagrep.text import clip, one_line

_SHAPES = {"input": "[{}]", "call": "(({}))", "tool": "{{{}}}", "response": "([{}])"}
_STYLES = {
    "ok": "fill:#e3f5ea,stroke:#229a5b",
    "bad": "fill:#fbe6e6,stroke:#dc4646",
    "idle": "fill:#f1f2f4,stroke:#646b76,stroke-dasharray:4",
    "call": "fill:#e4edfd,stroke:#3b7ded",
    "tool": "fill:#fdeedb,stroke:#e8861a",
    "response": "fill:#efe6fc,stroke:#9660e6",
}


def to_mermaid(subject: Subject) -> str:
    graph = RunGraph(subject)
    boxes = {vertex: _box(vertex, subject) for vertex in graph.vertices}
    return flowchart(boxes, [(e.source, e.target, e.kind == "result") for e in graph.edges])


def _box(vertex: Vertex, subject: Subject) -> Box:
    # The suffix is there because `call` is a keyword.
    style = f"{vertex.tint}Node", f"{_STYLES[vertex.tint]},color:#1c1f24"
    return Box(_label(vertex, subject), _SHAPES[vertex.kind], style)


def _label(vertex: Vertex, subject: Subject) -> list[str]:
    if vertex.key == "input":
        return [clip(subject.title, 60)]
    if not vertex.node:
        return [vertex.title, vertex.caption]
    items = "" if vertex.node.items is None else f" ×{vertex.node.items:,}"
    outcome = "" if vertex.state == "pending" else f" · {vertex.outcome}"
    if vertex.state == "failed" and vertex.node.retries:
        outcome += ", failed"
    return [one_line(vertex.node.id + items + outcome), one_line(call_text(vertex.node, 60))]
