"""The JSON form of a plan."""

import re
from typing import Any

from dagrep.agent.plan import loose_json
from dagrep.agent.plan.nodes import Node, Plan, build_node
from dagrep.tools.core.errors import unknown

_START = re.compile(r"^[ \t]*(?:\{|\[\s*\{)|\{\s*[\"'](?:nodes|dag)[\"']", re.MULTILINE)
_KEYS = ("id", "tool", "args", "depends_on", "for_each", "when", "unless")
_SYNONYMS = {"node": "id", "arguments": "args", "dependencies": "depends_on"}
_REMARKS = {"description", "reason", "thought", "comment"}


def find_json_plan(text: str) -> Plan | None:
    """The plan in `text`, which may have prose and fences around it."""
    start = _START.search(text)
    if not start:
        return None
    try:
        return from_json(loose_json.loads(text[start.start() :].split("\n```")[0]))
    except ValueError:
        return None


def from_json(value: Any) -> Plan | None:
    answer = None
    if isinstance(value, dict):
        outer = _lowered(value)
        inner = outer.get("dag", outer)
        inner = _lowered(inner) if isinstance(inner, dict) else {"nodes": inner}
        value, answer = inner.get("nodes"), inner.get("answer", outer.get("answer"))
    if not isinstance(value, list) or not any(
        isinstance(entry, dict) and "tool" in _lowered(entry) for entry in value
    ):
        return None
    nodes = tuple(_node(entry, f"entry {number}") for number, entry in enumerate(value, 1))
    return Plan(nodes, None if answer is None else str(answer))


def _node(entry: Any, place: str) -> Node:
    if not isinstance(entry, dict):
        return build_node({}, place, "a node must be a JSON object")
    fields = _lowered(entry)
    strange = sorted(fields.keys() - {*_KEYS, *_REMARKS})
    return build_node(fields, place, unknown("key", strange[0], _KEYS) if strange else None)


def _lowered(entry: dict[Any, Any]) -> dict[str, Any]:
    lowered = {str(key).lower(): value for key, value in entry.items()}
    return {_SYNONYMS.get(key, key): value for key, value in lowered.items()}
