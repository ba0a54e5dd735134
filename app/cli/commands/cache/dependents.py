"""What in the cache rests on one file, drawn as a tree."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dagrep.tools.cache.store import Entry, Kind, Store
from dagrep.tools.core.errors import ToolError
from dagrep.tools.fs.globs import split
from dagrep.tools.fs.roots import Roots

Tree = list[tuple[str, "Tree"]]

_PARSES: dict[Kind, str] = {"text": "its text", "outline": "its outline", "data": "records of"}


def dependents(store: Store, file: Path) -> Tree:
    """Results that were made from the file, and the nodes and answers that were made from those."""
    direct: dict[str, str] = {}
    for kind, title in _PARSES.items():
        for key, entry in store.all_of(kind):
            if str(file) in entry.value["files"]:
                direct[key] = f"{title} {entry.label}" if kind == "data" else title
    for key, entry in store.all_of("search"):
        prefix, name = split(_path_in(entry, file) or "")
        if name in entry.value["files"].get(prefix, ()):
            direct[key] = entry.label
    branches: dict[str, Tree] = {title: [] for title in direct.values()}
    unlisted: Tree = []
    for _, entry in (*store.all_of("plan"), *store.all_of("answer")):
        nodes = entry.value.get("nodes", {})
        path = _path_in(entry, file) if nodes else None
        touched = {
            key: next((direct[each] for each in node["entries"] if each in direct), None)
            for key, node in nodes.items()
            if direct.keys() & node["entries"] or path in node["paths"]
        }
        for key, parent in touched.items():
            if not touched.keys() & nodes[key]["needs"]:
                tree = (nodes[key]["call"], _above(key, nodes, entry.label, set()))
                (branches[parent] if parent else unlisted).append(tree)
    return [*branches.items(), *unlisted]


def draw(tree: Tree, indent: str = "") -> Iterator[str]:
    for number, (title, branches) in enumerate(tree, 1):
        last = number == len(tree)
        yield f"{indent}{'└─' if last else '├─'} {title}"
        yield from draw(branches, indent + ("   " if last else "│  "))


def _above(key: str, nodes: dict[str, Any], question: str, seen: set[str]) -> Tree:
    users = [other for other, node in nodes.items() if key in node["needs"]]
    if not users or len(seen) > 50:
        return [(f"the answer to: {question}", [])]
    fresh = [user for user in users if user not in seen]
    seen.update(fresh)
    return [(nodes[user]["call"], _above(user, nodes, question, seen)) for user in fresh]


def _path_in(entry: Entry, file: Path) -> str | None:
    try:
        return Roots(entry.value["roots"]).beneath(str(file))
    except ToolError:  # that folder is gone
        return None
