"""The one writer of Mermaid, for traces and for `dagrep show`. Any text stays text in it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from dagrep.agent.plan.shape import call_text, dependencies
from dagrep.agent.record import NodeRecord

K = TypeVar("K")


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
