"""The shape of a plan: its layers, a summary, and drawings."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from dagrep.agent.record import NodeRecord
from dagrep.tools.core.humanize import counted

Key = tuple[int, str]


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
