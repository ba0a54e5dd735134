"""DuckDB's syntax trees, as the JSON that it reads and writes them in."""

import json
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from duckdb import DuckDBPyConnection

from dagrep.tools.core.errors import ToolError

Node = dict[str, Any]

ONE_SELECT = "only one SELECT can run: nothing that writes, loads or sets, and no PIVOT without IN"


class Syntax:
    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection = connection

    def parse(self, sql: str) -> Node:
        """Raises ToolError unless it is exactly one SELECT."""
        tree: Node = json.loads(self._ask("json_serialize_sql", sql))
        if tree["error"] and tree["error_type"] == "parser":
            hint = '; quote names with "' if "`" in sql else ""
            raise ToolError(f"{tree['error_message']}{hint}")
        if tree["error"] or len(tree["statements"]) != 1:
            raise ToolError(ONE_SELECT)
        return tree

    def unparse(self, tree: Node) -> str:
        return self._ask("json_deserialize_sql", json.dumps(tree))

    def expression(self, sql: str, **holes: Node) -> Node:
        """The tree of `sql`, with the given trees for the columns so named."""
        node: Node = self.parse(f"SELECT {sql}")["statements"][0]["node"]["select_list"][0]
        for hole in [n for n in nodes(node) if n.get("column_names", [""])[0] in holes]:
            replace(hole, deepcopy(holes[hole["column_names"][0]]))
        return node

    def table(self, sql: str) -> Node:
        node: Node = self.parse(f"FROM {sql}")["statements"][0]["node"]["from_table"]
        return node

    def _ask(self, function: str, text: str) -> str:
        return str(self._connection.execute(f"SELECT {function}(?)", [text]).fetchall()[0][0])


def children(tree: Any) -> Iterator[Node]:
    for value in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(value, dict):
            yield value
        elif isinstance(value, list):
            yield from children(value)


def nodes(tree: Node) -> Iterator[Node]:
    yield tree
    for child in children(tree):
        yield from nodes(child)


def replace(node: Node, other: Node) -> None:
    """In place, keeping its alias."""
    alias, content = node.get("alias"), dict(other)
    node.clear()
    node.update(content, alias=alias or content.get("alias", ""))


def text_of(node: Node) -> str | None:
    """A string constant, or a name without a dot, which is how models often quote one."""
    if node.get("class") == "CONSTANT" and isinstance(value := node["value"].get("value"), str):
        return value
    names = node.get("column_names", ())
    return names[0] if len(names) == 1 else None


def joined_tables(table: Node) -> Iterator[Node]:
    if table.get("type") == "JOIN":
        yield from joined_tables(table["left"])
        yield from joined_tables(table["right"])
    else:
        yield table
