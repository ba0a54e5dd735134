"""The graph as one SVG image, with the page's layout and marks."""

import json
from importlib.resources import files
from string import Template
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dagrep.agent.plan.shape import call_text
from dagrep.export.graph import RunGraph
from dagrep.export.layout import Layout
from dagrep.export.vertices import Subject, Vertex
from dagrep.text import clip, one_line

_HEADER = 72
_LEAST_WIDTH = 560
_LETTER_WIDTH = 8

_TYPE = """
text { font-family: system-ui, "Segoe UI", Helvetica, Arial, sans-serif; }
path { fill: none; stroke-width: 1.5; stroke-linecap: round; stroke-linejoin: round; }
.xg-vertex { text-anchor: middle; }
.xg-title { font-size: 13px; font-weight: 600; }
.xg-caption { font-size: 11px; }
.xg-sign { stroke-width: 2; }
.xg-edge { stroke-width: 1.3; }
.result, .skipped .xg-shape, .omitted .xg-shape { stroke-dasharray: 3 4; }
"""
# No CSS variables, which most programs that read SVG do not know.
_COLOURS = Template("""
rect { fill: $bg; }
.xg-title { fill: $text; }
.xg-caption { fill: $muted; }
.xg-edge { stroke: $edge; }
.xg-edge.cycle { stroke: $bad; }
.xg-arrow { fill: $edge; }
.ok path { stroke: $ok; } .ok .xg-shape { fill: $ok; }
.bad path { stroke: $bad; } .bad .xg-shape { fill: $bad; }
.idle path { stroke: $muted; }
.call path { stroke: #3b7ded; } .call .xg-shape { fill: #3b7ded; }
.tool path { stroke: #e8861a; }
.response path { stroke: #9660e6; } .response .xg-shape { fill: #9660e6; }
.solid .xg-sign { stroke: $bg; }
.hollow .xg-shape { fill: $bg; }
.xg-vertex .xg-retried { stroke: $text; }
.xg-vertex .xg-asks { fill: #3b7ded; stroke: $bg; }
""")
_ROLES = ("bg", "text", "muted", "edge", "ok", "bad")
_LIGHT = ("#ffffff", "#1c1f24", "#646b76", "#9aa0a9", "#229a5b", "#dc4646")
_DARK = ("#16181c", "#e6e8eb", "#9aa1ac", "#6b727d", "#3fbf7c", "#f07070")
_HOLLOW = ("pending", "cached", "invalid", "skipped", "omitted")


def to_svg(subject: Subject) -> str:
    graph, paths = RunGraph(subject), _paths()
    layout = Layout(graph)
    width, height = max(layout.width, _LEAST_WIDTH), layout.height + _HEADER + 8
    root = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    root.attrib |= {"width": str(width), "height": str(height), "role": "img"}
    _add(root, "title", text=one_line(subject.title))
    _add(root, "style", text=_style())
    marker = _add(root, "marker", id="arrow", markerWidth=7, markerHeight=7, refX=3, refY=3.5)
    marker.attrib |= {"markerUnits": "userSpaceOnUse", "orient": "auto"}
    _add(marker, "path", "xg-arrow", d=paths["arrow"])
    _add(root, "rect", width=width, height=height, rx=10)
    letters = width // _LETTER_WIDTH
    _add(root, "text", "xg-title", clip(subject.title, letters), x=16, y=26)
    for y, line in ((44, subject.summary), (60, subject.route)):
        _add(root, "text", "xg-caption", clip(line, letters * 5 // 4), x=16, y=y)
    scene = _add(root, "g", transform=f"translate({(width - layout.width) // 2} {_HEADER})")
    for edge in graph.edges:
        drawn = _add(scene, "path", f"xg-edge {edge.kind}", d=layout.path(edge))
        drawn.set("marker-end", "url(#arrow)")
    for vertex, slot in layout.at.items():
        _draw(
            _add(scene, "g", "xg-vertex", transform=f"translate({slot.x} {slot.y})"), vertex, paths
        )
    indent(root)
    # In ASCII, so that it means the same whatever encoding a pipe or an editor assumes.
    return tostring(root, encoding="unicode").encode("ascii", "xmlcharrefreplace").decode()


def _draw(group: Element, vertex: Vertex, paths: dict[str, Any]) -> None:
    """The same parts as static/graph/marks.js."""
    node, state = vertex.node, vertex.state
    if node:
        error = f": {node.error}" if node.error else ""
        _add(group, "title", text=one_line(f"{node.id} {call_text(node)}{error}"))
    tried = node or vertex.call
    parts = {
        "stack": node and node.items and paths["stack"],
        "shape": paths["shapes"][vertex.kind],
        "sign": (vertex.kind == "tool" or state != "completed") and paths["signs"].get(state),
        "retried": tried and tried.retries and paths["retried"],
        "asks": node and node.calls_model and paths["asks"],
    }
    mark = _add(group, "g", f"{vertex.tint} {'hollow' if state in _HOLLOW else 'solid'} {state}")
    for name, d in parts.items():
        if d:
            _add(mark, "path", f"xg-{name}", d=d)
    _add(group, "text", "xg-title", vertex.title, y=33)
    _add(group, "text", "xg-caption", vertex.caption, y=47)


def _style() -> str:
    light, dark = (_COLOURS.substitute(dict(zip(_ROLES, c, strict=True))) for c in (_LIGHT, _DARK))
    return f"{_TYPE}{light}@media (prefers-color-scheme: dark) {{{dark}}}\n"


def _paths() -> dict[str, Any]:
    module = (files("dagrep.web") / "static/graph/paths.js").read_text(encoding="utf-8")
    return dict(json.loads(module[module.index("{") : module.rindex("}") + 1]))


def _add(parent: Element, tag: str, style: str = "", text: str = "", **values: object) -> Element:
    element = SubElement(parent, tag, {name: str(value) for name, value in values.items()})
    element.text = text
    if style:
        element.set("class", style)
    return element
