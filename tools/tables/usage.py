"""What a query does with which columns, as far as their names tell."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from dagrep.tools.tables.tree import Node, column_name, modifier, nodes, queries, whole_number

_EXTREMES = ("min", "max", "median", "greatest", "least", "quantile", "quantile_disc")
_EXTREMES_BY = ("arg_min", "arg_max", "argmin", "argmax", "min_by", "max_by")
_COMPARISONS = ("COMPARE_LESSTHAN", "COMPARE_GREATERTHAN", "COMPARE_BETWEEN", "COMPARE_NOT_BETWEEN")
_SUMS = ("sum", "avg", "mean", "count", "count_star", *_EXTREMES, *_EXTREMES_BY)


@dataclass
class Usage:
    """Names are in lower case."""

    names: set[str] = field(default_factory=set)  # every one that could be a column's
    takes_all: bool = True  # it may use columns that it does not name
    ranked: set[str] = field(default_factory=set)  # compared, ordered, or searched for an extreme
    filtered: set[str] = field(default_factory=set)  # named in a WHERE or a GROUP BY
    functions: set[str] = field(default_factory=set)

    def wants(self, column: str) -> bool:
        """The others are neither kept nor typed."""
        return self.takes_all or column.lower() in self.names

    @property
    def weighs_rows(self) -> bool:
        """Whether a row too many would change a figure, and not just show."""
        return bool(self.ranked or self.functions.intersection(_SUMS))


def usage_of(tree: Node) -> Usage:
    usage, tables, alone, aliases = Usage(takes_all=False), set(), set(), {}
    for node in nodes(tree):
        kind = node.get("type")
        usage.takes_all |= kind in ("STAR", "POSITIONAL_REFERENCE", "PIVOT")
        usage.takes_all |= node.get("ref_type") == "NATURAL"
        if kind == "BASE_TABLE":
            usage.takes_all |= bool(node["column_name_alias"])
            tables.add(node["alias"].lower())
        if name := column_name(node):
            alone.add(name)
            aliases[node["alias"].lower()] = name
        written = [*node.get("column_names", ()), *node.get("using_columns", ())]
        usage.names.update(map(str.lower, written))
        usage.functions.add(node.get("function_name", ""))
        usage.ranked.update(map(column_name, _ranked(node)))
    for query, _ in queries(tree):
        items = query.get("select_list", [])
        for order in modifier(query, "ORDER").get("orders", ()):
            place = whole_number(order["expression"]) or 0
            usage.ranked.update(map(column_name, items[place - 1 : place] if place else ()))
        clauses = filter(None, [query.get("where_clause"), *query.get("group_expressions", ())])
        usage.filtered.update(column_name(node) for clause in clauses for node in nodes(clause))
    usage.filtered.discard("")
    usage.ranked |= {aliases[name] for name in usage.ranked if name and name in aliases}
    usage.takes_all |= bool(tables & alone)  # a table's name alone is its whole row
    return usage


def _ranked(node: Node) -> Iterator[Node]:
    function, kind = node.get("function_name"), node.get("type")
    if "null_order" in node:
        yield node["expression"]
    elif function in _EXTREMES:
        yield from node["children"]
    elif function in _EXTREMES_BY:
        yield from node["children"][1:2]
    elif isinstance(kind, str) and kind.startswith(_COMPARISONS):
        yield from (node[side] for side in ("left", "right", "input") if side in node)
