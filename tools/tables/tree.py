"""DuckDB's syntax tree, as the JSON that DuckDB reads and writes it in."""

import json
import math
from collections.abc import Iterator
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from dagrep.tools.core.errors import ToolError

if TYPE_CHECKING:  # only child processes load DuckDB
    from duckdb import DuckDBPyConnection

Node = dict[str, Any]

ONE_SELECT = "only one SELECT can run: nothing that writes, loads or sets, and no PIVOT without IN"


class Syntax:
    def __init__(self, connection: "DuckDBPyConnection") -> None:
        self._connection = connection

    def parse(self, sql: str) -> Node:
        """The statement's query. Raises ToolError unless it is exactly one SELECT."""
        tree: Node = json.loads(self._ask("json_serialize_sql", sql))
        if tree["error"] and tree["error_type"] == "parser":
            hint = '; quote names with "' if "`" in sql else ""
            raise ToolError(f"{tree['error_message']}{hint}")
        if tree["error"] or len(tree["statements"]) != 1:
            raise ToolError(ONE_SELECT)
        query: Node = tree["statements"][0]["node"]
        for node in [node for node in nodes(query) if node.get("class") == "CONSTANT"]:
            # DuckDB writes 1e400 as JSON that it cannot read.
            if (value := node["value"].get("value")) in (math.inf, -math.inf):
                replace(node, self.expression(f"CAST('{value}' AS DOUBLE)"))
        return query

    def unparse(self, query: Node) -> str:
        tree = {"error": False, "statements": [{"node": query, "named_param_map": []}]}
        return self._ask("json_deserialize_sql", json.dumps(tree))

    def expression(self, sql: str, **holes: Node) -> Node:
        """The tree of `sql`, with the given trees for the columns so named."""
        node: Node = self.parse(f"SELECT {sql}")["select_list"][0]
        for hole in [n for n in nodes(node) if n.get("column_names", [""])[0] in holes]:
            replace(hole, deepcopy(holes[hole["column_names"][0]]))
        return node

    def table(self, sql: str) -> Node:
        node: Node = self.parse(f"FROM {sql}")["from_table"]
        return node

    def _ask(self, function: str, text: str) -> str:
        # Not as a parameter, for which DuckDB would import NumPy.
        written = literal(text).replace("\0", "' || chr(0) || '")
        return str(self._connection.execute(f"SELECT {function}({written})").fetchall()[0][0])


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


def column_name(node: Node | None) -> str:
    """In lower case, and empty if the node is no column."""
    return str((node or {}).get("column_names", [""])[-1]).lower()


def whole_number(node: Node | None) -> int | None:
    value = (node or {}).get("value", {}).get("value")
    return value if type(value) is int else None


def modifier(query: Node, kind: str) -> Node:
    """Its ORDER, LIMIT or DISTINCT; empty if it has none."""
    return next((each for each in query["modifiers"] if each["type"] == f"{kind}_MODIFIER"), {})


def own_nodes(query: Node) -> Iterator[Node]:
    """Its nodes, without those of the queries inside it."""
    for child in children(query):
        if "cte_map" not in child:
            yield child
            yield from own_nodes(child)


def queries(node: Node, ctes: tuple[Node, ...] = ()) -> Iterator[tuple[Node, tuple[Node, ...]]]:
    """Each query at any depth, with the CTEs that it can see."""
    if "cte_map" in node:
        ctes = (*ctes, *node["cte_map"]["map"])
        yield node, ctes
    for child in children(node):
        yield from queries(child, ctes)


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
