"""The shape of a plan: its layers, a summary, and drawings."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from dagrep.agent.record import NodeRecord

Key = tuple[int, str]


@dataclass(frozen=True)
class Summary:
    nodes: int
    layers: int
    widest: int

    def __str__(self) -> str:
        nodes = "1 node" if self.nodes == 1 else f"{self.nodes} nodes"
        layers = "1 layer" if self.layers == 1 else f"{self.layers} layers"
        return f"{nodes} in {layers}, {self.widest} at the widest"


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


def summarize(nodes: Sequence[NodeRecord]) -> Summary:
    found = layers(nodes)
    return Summary(len(nodes), len(found), max(map(len, found), default=0))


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
    return "\n".join([*lines, str(summarize(nodes))])
