"""The graph as a Mermaid flowchart, which lays itself out."""

import re

from dagrep.agent.plan.shape import call_text
from dagrep.export import words
from dagrep.export.graph import Graph
from dagrep.export.subject import Subject
from dagrep.export.vertices import Vertex

_SHAPES = {"input": "[{}]", "call": "(({}))", "tool": "{{{{{}}}}}", "response": "([{}])"}
_STYLES = {
    "ok": "fill:#e3f5ea,stroke:#229a5b",
    "bad": "fill:#fbe6e6,stroke:#dc4646",
    "idle": "fill:#f1f2f4,stroke:#646b76,stroke-dasharray:4",
    "call": "fill:#e4edfd,stroke:#3b7ded",
    "tool": "fill:#fdeedb,stroke:#e8861a",
    "response": "fill:#efe6fc,stroke:#9660e6",
}


def to_mermaid(subject: Subject) -> str:
    graph = Graph(subject)
    names = {vertex: f"n{number}" for number, vertex in enumerate(graph.vertices)}
    lines = []
    for vertex, name in names.items():
        label = "<br>".join(_escaped(line) for line in _label(vertex, subject) if line)
        shape = _SHAPES[vertex.kind].format(f'"{label}"')
        # The suffix is there because `call` is a keyword.
        lines.append(f"{name}{shape}:::{vertex.tint}Node")
    for edge in graph.edges:
        arrow = "-.->" if edge.kind == "result" else "-->"
        lines.append(f"{names[edge.source]} {arrow} {names[edge.target]}")
    for tint in dict.fromkeys(vertex.tint for vertex in graph.vertices):
        lines.append(f"classDef {tint}Node {_STYLES[tint]},color:#1c1f24")
    return "\n    ".join(["flowchart LR", *lines])


def _label(vertex: Vertex, subject: Subject) -> list[str]:
    if vertex.kind == "input":
        return [words.clip(subject.title, 60)]
    if not vertex.node:
        return [vertex.title, vertex.caption]
    items = "" if vertex.node.items is None else f" ×{vertex.node.items:,}"
    outcome = "" if vertex.state == "pending" else f" · {vertex.outcome}"
    if vertex.state == "failed" and vertex.node.retries:
        outcome += ", failed"
    return [words.line(vertex.node.id + items + outcome), words.line(call_text(vertex.node, 60))]


def _escaped(text: str) -> str:
    """A label is read as Markdown and HTML, so all that either could obey becomes an entity."""
    # Formulas and icons are looked for after that, so an unseen joiner breaks up their markers.
    text = re.sub(r"(?<=\$)(?=\$)|(?<=:)(?=fa-)", "\N{WORD JOINER}", text)
    return re.sub(r"_|^ |[^\w ,=()/…·×?]|(?<=\d)\)(?= )", lambda found: f"#{ord(found[0])};", text)
