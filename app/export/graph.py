"""A run record as vertices and edges. Twin of static/graph/graph.js.

The steps (input, model calls, response) follow one another. Each tool hangs between the step that
planned it and the step that read its result.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal

from dagrep.export.vertices import Subject, Vertex, steps_of, tools_of


@dataclass(frozen=True)
class Edge:
    source: Vertex
    target: Vertex
    kind: Literal["plan", "dependency", "cycle", "result", "answer", "step"]


class RunGraph:
    def __init__(self, subject: Subject) -> None:
        self.steps, self.tools = steps_of(subject), tools_of(subject.record)
        self.vertices = [*self.steps, *self.tools]
        self._by_key = {vertex.key: vertex for vertex in self.vertices}
        self._iterative = subject.record.route == "iterative"
        start = self._by_key.get("look", self.steps[0])
        self.planner = {t: self._by_key.get(f"call{t.iteration}", start) for t in self.tools}
        # A reply from the cache has no number, but follows the calls of the nodes before its own.
        calls = accumulate((tool.iteration for tool in self.tools), max)
        self._reader = {t: self._reader_of(t, n) for t, n in zip(self.tools, calls, strict=True)}
        self.edges = list(self._edges())

    def _edges(self) -> Iterator[Edge]:
        planner, reader = self.planner, self._reader
        dependencies = list(self._dependency_edges())
        forward = [(edge.source, edge.target) for edge in dependencies if edge.kind != "cycle"]
        # A tool that a neighbour links to its planner or reader needs no edge of its own.
        led = {target for source, target in forward if planner[source] is planner[target]}
        passed_on = {source for source, target in forward if reader[source] is reader[target]}
        yield from (Edge(planner[tool], tool, "plan") for tool in self.tools if tool not in led)
        yield from dependencies
        for tool, step in reader.items():
            # A failure reaches the model by itself, since what depends on it never ran.
            failed = tool.state in ("failed", "breaker")
            if step and (tool not in passed_on or (failed and step.call)):
                yield Edge(tool, step, "result" if step.call else "answer")
        bridged = {(planner[tool], reader[tool]) for tool in self.tools}
        yield from (Edge(*pair, "step") for pair in pairwise(self.steps) if pair not in bridged)

    def _reader_of(self, tool: Vertex, after: int) -> Vertex | None:
        # The iterative loop starts afresh, and a repair sees errors but no results.
        planned_by = self.planner[tool].call
        if self._iterative and planned_by and planned_by.role != "iterative":
            return None
        for step in self.steps:
            reads = step.call and step.call.role in ("joiner", "iterative")
            if (reads and step.iteration > after) or step.kind == "response":
                return step
        return None

    def _dependency_edges(self) -> Iterator[Edge]:
        """An invalid plan may have cycles. A depth-first walk marks the edge that closes each."""
        left = {t: (self._by_key[k] for k in t.needs if k in self._by_key) for t in self.tools}
        for tool in self.tools:
            # The open part of the walk, last in first out.
            path = {tool: left.pop(tool)} if tool in left else {}
            while path:
                target = next(reversed(path))
                source = next(path[target], None)
                if source is None:
                    del path[target]
                    continue
                yield Edge(source, target, "cycle" if source in path else "dependency")
                if source in left:
                    path[source] = left.pop(source)
