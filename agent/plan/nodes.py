"""A plan as it was written."""

import json
import re
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Node:
    id: str
    tool: str
    args: dict[str, Any] = field(default_factory=dict)
    depends_on: tuple[str, ...] = ()
    # Each of these three is the id of another node.
    for_each: str | None = None
    when: str | None = None
    unless: str | None = None
    # Why it could not be read. Such a node keeps its id, so that its dependents can say so.
    problem: str | None = field(default=None, compare=False)
    place: str = field(default="", compare=False)
    # It had no id, or one that was taken, and so goes by one that its writer does not know.
    misnamed: bool = field(default=False, compare=False)

    def text(self) -> str:
        fields = {
            "NODE": self.id,
            "TOOL": self.tool,
            "ARGS": json.dumps(self.args, ensure_ascii=False),
            "FOR_EACH": self.for_each and f"#{self.for_each}",
            "WHEN": self.when and f"#{self.when}",
            "UNLESS": self.unless and f"#{self.unless}",
            "DEPENDS_ON": self.depends_on and f"[{', '.join(self.depends_on)}]",
        }
        return "\n".join(f"{key}: {value}" for key, value in fields.items() if value)


@dataclass(frozen=True)
class Plan:
    nodes: tuple[Node, ...]
    answer: str | None = None

    def text(self) -> str:
        blocks = [node.text() for node in self.nodes]
        if self.answer:
            blocks.append(f"ANSWER: {self.answer}")
        return "\n\n".join(blocks) + "\n"


NUMBERED = re.compile(r"n(?:ode)?\d+")

_ID = re.compile(r"\w+(?:-\w+)*")
_EXPRESSION = re.compile(r"[<>=!]|^\W*not\s", re.IGNORECASE)
_NOTHING = {"none", "null", "nothing"}


def node_id(name: str) -> str:
    return name.lower() if NUMBERED.fullmatch(name.lower()) else name


def ids_in(written: object) -> tuple[str, ...]:
    """The ids in `[node1, "#node2"]`, `$1.output`, `none` and the like."""
    if written is None:
        return ()
    if isinstance(written, list | tuple):
        written = " ".join(map(str, written))
    text = re.sub(r"\.\w+|\s(#|//)\s.*|\(.*\)|\bN/A\b", "", str(written))
    text = re.sub(r"(?i)\bnode[ ]+(?=\d)|\band\b", lambda m: "" if m[0] == "and" else "node", text)
    names = (node_id(name) for name in _ID.findall(text))
    meant = (name for name in names if name.lower() not in _NOTHING or f"#{name}" in text)
    return tuple(dict.fromkeys(meant))


def build_node(fields: dict[str, Any], place: str, problem: str | None = None) -> Node:
    """A node from the fields of any plan form, under their JSON names."""
    # With its mark, even "nothing" is a name.
    ids = ids_in(f"#{fields['id']}") if fields.get("id") is not None else ()
    tool = _ID.search(str(fields.get("tool") or ""))
    args = fields.get("args") or {}
    if not ids:
        problem = problem or "the node has no id"
    if not tool:
        problem = problem or "the node names no tool"
    if not isinstance(args, dict):
        problem, args = problem or "ARGS must be a JSON object", {}
    sources: dict[str, str | None] = {}
    for key in ("for_each", "when", "unless"):
        named = ids_in(fields.get(key))
        if len(named) > 1 or (named and _EXPRESSION.search(str(fields[key]))):
            problem = problem or f"{key.upper()} takes one reference such as #node1, nothing more"
        sources[key] = named[0] if named else None
    return Node(
        id=ids[0] if ids else place.replace(" ", "_"),
        tool=tool[0] if tool else "",
        args=args,
        depends_on=ids_in(fields.get("depends_on")),
        for_each=sources["for_each"],
        when=sources["when"],
        unless=sources["unless"],
        problem=problem,
        place=place,
        misnamed=not ids,
    )
