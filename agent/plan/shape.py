"""The shape of a plan: its layers, and its drawings as text and as Mermaid."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from dagrep.agent.record import NodeRecord
from dagrep.tools.core.humanize import counted

Key = tuple[int, str]
K = TypeVar("K")


def dependencies(node: NodeRecord) -> list[Key]:
    return [(node.earlier.get(id, node.round), id) for id in node.depends_on]


def layers(nodes: Sequence[NodeRecord]) -> list[list[NodeRecord]]:
    """Nodes by the length of their longest chain of dependencies. A cycle comes last."""
    needs = {(node.round, node.id): dependencies(node) for node in nodes}
    sorter = TopologicalSorter({key: needs.keys() & deps for key, deps in needs.items()})
    with suppress(CycleError):  # the sorter still yields all that the cycle does not block
        sorter.prepare()
    depth: dict[Key, int] = {}
    level = 0
    while ready := sorter.get_ready():
        depth.update(dict.fromkeys(ready, level))
        sorter.done(*ready)
        level += 1
    grouped = defaultdict(list)
    for node in nodes:
        grouped[depth.get((node.round, node.id), level)].append(node)
    return [grouped[level] for level in sorted(grouped)]


def summarize(nodes: Sequence[NodeRecord]) -> str:
    widths = [*map(len, layers(nodes))]
    size = f"{counted(len(nodes), 'node')} in {counted(len(widths), 'layer')}"
    return f"{size}, {max(widths, default=0)} at the widest"


def call_text(node: NodeRecord, width: int = 200) -> str:
    arguments = ", ".join(
        f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in node.args.items()
    )
    if len(arguments) > width:
        arguments = arguments[: width - 1] + "…"
    return f"{node.tool}({arguments})".replace("\n", "\\n")


def draw_text(nodes: Sequence[NodeRecord]) -> str:
    lines = []
    for number, layer in enumerate(layers(nodes), 1):
        lines.append(f"layer {number}")
        for node in layer:
            branch = "└─" if node is layer[-1] else "├─"
            after = f"  ← {', '.join(node.depends_on)}" if node.depends_on else ""
            problem = f"  ✗ {node.error}" if node.error else ""
            lines.append(f"  {branch} {node.id} {call_text(node)}{after}{problem}")
    return "\n".join([*lines, summarize(nodes)])


@dataclass(frozen=True)
class Box:
    lines: Sequence[str]
    # Mermaid's brackets for its shape, with `{}` for the label.
    shape: str = "[{}]"
    # The name and the CSS of its class.
    style: tuple[str, str] | None = None


def flowchart(boxes: Mapping[K, Box], arrows: Iterable[tuple[K, K, bool]]) -> str:
    """An arrow is its start, its end, and whether it is dashed."""
    names = {key: f"n{number}" for number, key in enumerate(boxes)}
    lines = []
    for key, box in boxes.items():
        label = "<br>".join(_escaped(line) for line in box.lines if line)
        shape = box.shape.replace("{}", f'"{label}"')
        lines.append(names[key] + shape + (f":::{box.style[0]}" if box.style else ""))
    lines += [f"{names[a]} {'-.->' if dashed else '-->'} {names[b]}" for a, b, dashed in arrows]
    styles = dict(box.style for box in boxes.values() if box.style)
    lines += [f"classDef {name} {css}" for name, css in styles.items()]
    return "\n    ".join(["flowchart LR", *lines])


def draw_mermaid(nodes: Sequence[NodeRecord]) -> str:
    """Just the nodes, and the dependencies among them."""
    boxes = {(node.round, node.id): Box([node.id, call_text(node, 60)]) for node in nodes}
    arrows = [
        (key, (n.round, n.id), False) for n in nodes for key in dependencies(n) if key in boxes
    ]
    return flowchart(boxes, arrows)


def _escaped(text: str) -> str:
    """A label is read as Markdown and HTML, so all that either could obey becomes an entity."""
    # Formulas and icons are looked for after that, so an unseen joiner breaks up their markers.
    text = re.sub(r"(?<=\$)(?=\$)|(?<=:)(?=fa-)", "\N{WORD JOINER}", text)
    return re.sub(r"_|^ |[^\w ,=()/…·×?]|(?<=\d)\)(?= )", lambda found: f"#{ord(found[0])};", text)
