"""The plan as it runs: one line for each node, within a given height."""

from collections import Counter
from collections.abc import Collection

from rich.text import Text

from dagrep.agent.plan.shape import call_text
from dagrep.agent.record import NodeRecord, NodeStatus
from dagrep.cli.display.progress import Progress
from dagrep.text import duration, one_line
from dagrep.tools.core.humanize import counted

# A symbol, the same for a terminal without Unicode, and a style. The most urgent comes first.
_LOOKS: dict[NodeStatus, tuple[str, str, str]] = {
    "running": ("●", "*", "cyan"),
    "failed": ("✗", "x", "red"),
    "pending": ("○", ".", "dim"),
    "completed": ("✓", "+", "green"),
    "skipped": ("–", "-", "dim"),
}
_URGENCY = list(_LOOKS)
_SHORTEST_CALL = 24


def board(progress: Progress, width: int, height: int, unicode: bool) -> list[Text]:
    nodes = list(progress.nodes.values())
    hidden: list[NodeRecord] = []
    if len(nodes) > height:
        ranked = sorted(nodes, key=lambda node: (_URGENCY.index(node.status), -node.round))
        hidden = ranked[height - 1 :]
        kept = {(node.round, node.id) for node in ranked[: height - 1]}
        nodes = [node for node in nodes if (node.round, node.id) in kept]
    rounds = any(node.round > 1 for node in progress.nodes.values())
    names = [f"{node.round}:{node.id}" if rounds else node.id for node in nodes]
    longest = max(map(len, names), default=0)
    lines = []
    for name, node in zip(names, nodes, strict=True):
        items = progress.items.get((node.round, node.id), {}).values()
        lines.append(_line(name.ljust(longest), node, items, width, unicode))
    if hidden:
        states = Counter(node.status for node in hidden)
        summary = ", ".join(f"{count:,} {status}" for status, count in states.items())
        lines.append(Text(f"  and {len(hidden):,} more: {summary}", style="dim"))
    for line in lines:
        line.truncate(width, overflow="ellipsis" if unicode else "crop")
    return lines


def _line(
    name: str, node: NodeRecord, items: Collection[NodeRecord], width: int, unicode: bool
) -> Text:
    symbol, plain_symbol, style = _LOOKS[node.status]
    line = Text.assemble((symbol if unicode else plain_symbol, style), " ", (name, "bold"), " ")
    tail = Text()
    if node.depends_on:
        needs = [f"{node.earlier[id]}:{id}" if id in node.earlier else id for id in node.depends_on]
        more = f" +{len(needs) - 3}" if len(needs) > 3 else ""
        tail.append(f" {'←' if unicode else '<-'} {', '.join(needs[:3])}{more}", "dim")
    if facts := _facts(node, items):
        tail.append(f"  {one_line(', '.join(facts))}", style)
    text = one_line(call_text(node, 300))
    call = Text(text if unicode else text.encode("ascii", "replace").decode())
    room = max(_SHORTEST_CALL, width - line.cell_len - tail.cell_len)
    call.truncate(room, overflow="ellipsis" if unicode else "crop")
    return line + call + tail


def _facts(node: NodeRecord, items: Collection[NodeRecord]) -> list[str]:
    facts = []
    if items:
        states = Counter(item.status for item in items)
        facts.append(f"{states['completed']:,}/{counted(len(items), 'item')}")
        facts += [f"{states['failed']:,} failed"] if states["failed"] else []
    if node.total is not None:
        facts.append(counted(node.total, "row") + ("" if node.complete else " (incomplete)"))
    if node.cached:
        facts.append("cached")
    if node.retries:
        facts.append(f"tried {node.retries + 1} times")
    if node.error:
        facts.append(node.error)
    elif node.duration_ms is not None:
        facts.append(duration(node.duration_ms))
    return facts
