"""A left-to-right layered layout, after Sugiyama.

Twin of static/graph/layout.js: whole numbers keep the two equal, and a test compares them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import pairwise
from math import floor

from dagrep.export.graph import Edge, RunGraph
from dagrep.export.vertices import Vertex

_COLUMN = 132
_MARGIN = 8
# Where an edge leaves a shape and where its arrow ends, from the shape's centre.
_OUT, _IN = 20, 23
_STRAIGHT = 24


@dataclass(eq=False)
class Slot:
    """The room of a vertex, or of a lane through which long edges pass."""

    column: int
    above: int = 24
    below: int = 56
    weight: int = 1
    y: int = 0
    before: set["Slot"] = field(default_factory=set)
    after: set["Slot"] = field(default_factory=set)

    @property
    def x(self) -> int:
        return self.column * _COLUMN + _COLUMN // 2


Wish = Callable[[Slot], float]


class Layout:
    def __init__(self, graph: RunGraph) -> None:
        forward = [edge for edge in graph.edges if edge.kind != "cycle"]
        depth = _depths(graph.vertices, forward)
        self.at = {vertex: Slot(depth[vertex]) for vertex in graph.vertices}
        self._lanes: dict[tuple[str, int], Slot] = {}
        self._routes = {edge: self._route(edge) for edge in forward}
        slots = [*self.at.values(), *self._lanes.values()]
        columns: list[list[Slot]] = [[] for _ in range(max(depth.values()) + 1)]
        for slot in slots:
            columns[slot.column].append(slot)

        for column in columns:
            _rank(column)
        for column, wish in _sweep(columns):
            column[:] = sorted(column, key=wish)
            _rank(column)
        for column, wish in _sweep(columns):
            _pack(column, wish)

        top = min(slot.y - slot.above for slot in slots) - _MARGIN
        for slot in slots:
            slot.y -= top
        self.width = len(columns) * _COLUMN
        self.height = max(slot.y + slot.below for slot in slots)

    def path(self, edge: Edge) -> str:
        if edge in self._routes:
            return _curve(self._routes[edge])
        return _loop(self.at[edge.source], self.at[edge.target])

    def _route(self, edge: Edge) -> list[Slot]:
        """A long edge takes a lane in each column that it passes, shared with its whole fan."""
        inward = edge.kind in ("result", "answer")
        fan = f"into {edge.target.key}" if inward else f"from {edge.source.key}"
        first, last = self.at[edge.source], self.at[edge.target]
        passed = range(first.column + 1, last.column)
        route = [first, *(self._lanes.setdefault((fan, c), _lane(c)) for c in passed), last]
        for left, right in pairwise(route):
            left.after.add(right)
            right.before.add(left)
        return route


def _lane(column: int) -> Slot:
    # Heavy, so that vertices give way and a long edge runs straight.
    return Slot(column, above=8, below=8, weight=1000)


def _depths(vertices: list[Vertex], edges: list[Edge]) -> dict[Vertex, int]:
    """The length of the longest chain of edges that leads to each vertex."""
    sources: dict[Vertex, list[Vertex]] = {vertex: [] for vertex in vertices}
    for edge in edges:
        sources[edge.target].append(edge.source)
    depth: dict[Vertex, int] = {}
    for vertex in TopologicalSorter(sources).static_order():
        depth[vertex] = max((depth[source] + 1 for source in sources[vertex]), default=0)
    return depth


def _sweep(columns: list[list[Slot]]) -> Iterator[tuple[list[Slot], Wish]]:
    """Each column, and where its slots would like to be: rightwards, back, and so on."""
    for rightwards in (True, False, True, False, True):
        for column in columns if rightwards else reversed(columns):
            yield column, _level_with_sources if rightwards else _level_with_targets


def _level_with_sources(slot: Slot) -> float:
    return _mean(slot.before or {slot})


def _level_with_targets(slot: Slot) -> float:
    return _mean(slot.after or {slot})


def _mean(slots: set[Slot]) -> float:
    return sum(slot.y for slot in slots) / len(slots)


def _rank(column: list[Slot]) -> None:
    for index, slot in enumerate(column):
        slot.y = 2 * index - len(column)


@dataclass
class _Block:
    total: int
    weight: int
    size: int = 1

    @property
    def level(self) -> int:
        return floor(self.total / self.weight + 0.5)


def _pack(column: list[Slot], wish: Wish) -> None:
    """Slots that would overlap form a block, which sits at the mean of their wishes."""
    blocks: list[_Block] = []
    offset = 0
    for slot in column:
        offset += slot.above
        block = _Block((floor(wish(slot)) - offset) * slot.weight, slot.weight)
        while blocks and blocks[-1].level > block.level:
            above = blocks.pop()
            block.total += above.total
            block.weight += above.weight
            block.size += above.size
        blocks.append(block)
        slot.y = offset
        offset += slot.below
    shifts = [block.level for block in blocks for _ in range(block.size)]
    for slot, shift in zip(column, shifts, strict=True):
        slot.y += shift


def _curve(route: list[Slot]) -> str:
    bends = ""
    for left, right in pairwise(route):
        if left.y == right.y and left is not route[0] and right is not route[-1]:
            continue  # straight along a lane
        middle, end = right.x - _COLUMN // 2, right.x - _STRAIGHT - 6
        bends += (
            f"H{left.x + _STRAIGHT}C{middle + 8} {left.y} {middle - 8} {right.y} {end} {right.y}"
        )
    return f"M{route[0].x + _OUT} {route[0].y}{bends}H{route[-1].x - _IN}"


def _loop(start: Slot, end: Slot) -> str:
    """The edge that closes a cycle arcs back over the top."""
    top = min(start.y, end.y) - 36
    controls = f"{start.x + 30} {top} {end.x - 30} {top}"
    return f"M{start.x + 10} {start.y - 12}C{controls} {end.x - 12} {end.y - 14}"
