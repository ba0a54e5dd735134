"""A plan by its layers, or a run by its model calls, for a terminal."""

from dagrep.agent.plan.shape import call_text, draw_text
from dagrep.agent.record import NodeRecord
from dagrep.export.graph import RunGraph
from dagrep.export.vertices import Subject, Vertex
from dagrep.text import clip, duration, one_line


def to_text(subject: Subject) -> str:
    if not subject.ran:
        drawing = draw_text([_on_one_line(node) for node in subject.record.nodes])
        return "\n".join(map(one_line, drawing.split("\n")))
    graph = RunGraph(subject)
    lines = []
    for step in graph.steps:
        lines.append(_step(step, subject))
        tools = [tool for tool in graph.tools if graph.planner[tool] is step]
        lines += [f"  {'└─' if tool is tools[-1] else '├─'} {_tool(tool)}" for tool in tools]
    lines += ["", *filter(None, [subject.route, subject.summary])]
    return "\n".join(map(one_line, lines))


def _on_one_line(node: NodeRecord) -> NodeRecord:
    args = {one_line(name): value for name, value in node.args.items()}
    error = node.error and one_line(node.error)
    return node.model_copy(update={"tool": one_line(node.tool), "args": args, "error": error})


def _step(step: Vertex, subject: Subject) -> str:
    if step.call:
        call = step.call
        why = _joined(call.reason and clip(call.reason, 200), call.error and f"✗ {call.error}")
        return f"{step.title}  {_joined(step.caption, _took(call.duration_ms), why)}"
    if step.key == "look" and (look := subject.record.look):
        names = clip(", ".join(dict.fromkeys(finding.name for finding in look.findings)), 200)
        return f"{step.title}  {_joined(names, _took(look.duration_ms))}"
    if step.kind == "input":
        return f"{step.title}  {clip(subject.title, 200)}"
    return f"{step.title}  {_joined(step.caption, clip(subject.record.answer, 200))}"


def _tool(tool: Vertex) -> str:
    node = tool.node
    if node is None:
        return f"{tool.title}, {tool.caption}"
    items = "" if node.items is None else f" ×{node.items:,}"
    needs = [
        f"{id} (round {node.earlier[id]})" if id in node.earlier else id for id in node.depends_on
    ]
    after = f"  ← {', '.join(needs)}" if needs else ""
    ending = _joined(tool.outcome, _took(node.duration_ms), node.error and f"✗ {node.error}")
    return f"{node.id} {call_text(node)}{items}{after}  {ending}"


def _took(ms: float | None) -> str:
    return "" if ms is None else duration(ms)


def _joined(*parts: str | None) -> str:
    return " · ".join(filter(None, parts))
