"""Checks a SELECT, and rewrites its files as views and its references as views or parameters."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import info
from dagrep.tools.tables.query import MARK, NO_COLUMN, Binding, Prepared, Reference
from dagrep.tools.tables.tree import (
    ONE_SELECT,
    Node,
    Syntax,
    children,
    identifier,
    joined_tables,
    nodes,
    replace,
    text_of,
)

_GENERATORS = ("range", "generate_series", "unnest", "json_each", "json_tree")
_READER = re.compile(r"read_(?:csv|(?:nd)?json|parquet|xlsx|excel|yaml)(?:_auto)?|parquet_scan")
_OPTIONS = {"sheet": "sheet", "delim": "separator", "sep": "separator", "delimiter": "separator"}
_OPTIONS |= {"header": "header_rows", "range": "cells", "all_varchar": "as_text"}
_REFUSED = re.compile(r"getenv|current_setting|getvariable|write_log|json_(?:de)?serialize_\w+")
_LIKE = {"~~": "LIKE", "!~~": "NOT LIKE", "~~*": "ILIKE", "!~~*": "NOT ILIKE"}
_TAKES_LIST = re.compile(r"unnest|(?:list|array)_(?!value).*")


@dataclass(frozen=True)
class _Scope:
    ctes: frozenset[str] = frozenset()
    # The earlier results in the FROM clauses around, and their aliases there.
    tables: Mapping[int, str] = field(default_factory=dict)


class Statement:
    def __init__(self, syntax: Syntax, references: list[Reference]) -> None:
        self._syntax = syntax
        self._references = references
        self._prepared = Prepared()
        self._own: set[str] = set()  # views in the parts that were rewritten

    def prepare(self, sql: str) -> Prepared:
        tree = self._syntax.parse(sql)
        if any(node.get("class") == "PARAMETER" for node in nodes(tree)):
            raise ToolError("the query has a parameter; write a value or a reference instead")
        self._visit(tree, _Scope())
        self._prepared.sql = self._syntax.unparse(tree)
        if found := MARK.search(self._prepared.sql):
            label = self._references[int(found[1])].label
            raise ToolError(
                f"{label} is data: it can be a table or a value, but not part of a name"
            )
        return self._prepared

    def _visit(self, node: Node, scope: _Scope) -> None:
        if "cte_map" in node:
            scope = self._enter(node, scope)
        kind = node.get("type")
        if kind == "BASE_TABLE":
            return self._table(node, scope)
        if kind == "TABLE_FUNCTION" and node["function"]["function_name"] not in _GENERATORS:
            return self._reader(node)
        if kind == "SHOW_REF" and not node["query"]:
            raise ToolError(ONE_SELECT)
        if kind == "FUNCTION":
            self._function(node, scope)
        if node.get("type") in ("COMPARE_IN", "COMPARE_NOT_IN") and "children" in node:
            self._membership(node)
        if kind in ("COLUMN_REF", "VALUE_CONSTANT"):
            return self._value(node, scope)
        if kind == "STAR" and (reference := self._whole(node["relation_name"])):
            node["relation_name"] = scope.tables.get(reference.table, reference.label)
        for child in children(node):
            self._visit(child, scope)
        return None

    def _enter(self, select: Node, scope: _Scope) -> _Scope:
        ctes = {entry["key"].lower() for entry in select["cte_map"]["map"]}
        tables = dict(scope.tables)
        for table in joined_tables(select.get("from_table", {})):
            if reference := self._whole(table.get("table_name")):
                tables[reference.table] = table["alias"] or _alias(reference)
        for item in select.get("select_list", ()):
            # A result's column is named as the query spells it, whatever the header's letter case.
            if item["type"] == "COLUMN_REF" and not item["alias"]:
                reference = self._whole(name := item["column_names"][-1])
                item["alias"] = (reference.column or "value") if reference else name
        return _Scope(scope.ctes | ctes, tables)

    def _table(self, node: Node, scope: _Scope) -> None:
        name = ".".join(filter(None, (node[f"{k}_name"] for k in ("catalog", "schema", "table"))))
        if name.lower() in scope.ctes or name in self._own:
            # Where that CTE is out of reach, the name must not find one of DuckDB's own views.
            if name.lower().startswith(("duckdb_", "pragma_", "sqlite_", "pg_")) or "." in name:
                raise ToolError(f"choose another name than {name!r}")
            return
        reference = self._whole(name)
        if reference and reference.column is None:
            view, alias = self._rows(reference), _alias(reference)
        else:
            view, alias = (
                self._file(name, {}),
                MARK.sub("_", PurePosixPath(name).name.split(".")[0]),
            )
        node.update(catalog_name="", schema_name="", table_name=view, alias=node["alias"] or alias)

    def _reader(self, node: Node) -> None:
        """DuckDB's own readers all stand for dagrep's."""
        name, arguments = node["function"]["function_name"], node["function"]["children"]
        if not _READER.fullmatch(name):
            raise ToolError(f"{name}() is not available; name a data file, as in FROM 'sales.csv'")
        path = text_of(arguments[0]) if arguments else None
        if path is None:
            raise ToolError(f"{name}() takes one path or glob in quotes")
        options: dict[str, Any] = {}
        for argument in arguments[1:]:
            key = (text_of(argument.get("left", {})) or argument["alias"]).lower()
            value = argument.get("right", argument)
            value = value.get("child", value).get("value", {}).get("value")
            if key == "header" and type(value) is int:
                options["header_rows"] = value
            elif key in ("header", "all_varchar"):
                options[_OPTIONS[key]] = str(value).lower() in ("t", "true", "1")
            elif key in _OPTIONS and value is not None:
                options[_OPTIONS[key]] = str(value).replace("\\t", "\t")
            else:
                text = f"The option {key!r} of {name}() has no effect here."
                self._prepared.notes.append(info("unused_option", text))
        if len(options.get("separator", ",").encode()) != 1:
            raise ToolError("a separator is one ASCII character")
        table = self._syntax.table(f"{self._file(path, options)} AS {name}")
        replace(node, table | {key: node[key] for key in ("column_name_alias", "sample")})

    def _function(self, node: Node, scope: _Scope) -> None:
        name, arguments = node["function_name"].lower(), node["children"]
        if _REFUSED.fullmatch(name):
            raise ToolError(f"{name}() is not available")
        pattern = text_of(arguments[1]) if len(arguments) > 1 else None
        is_marked = pattern is not None and MARK.search(pattern)
        if name in _LIKE or name.endswith("like_escape"):
            # Dates are typed, yet `day LIKE '2024%'` is what many would write.
            arguments[0] = self._syntax.expression("CAST(x AS VARCHAR)", x=arguments[0])
            if pattern and is_marked and name in _LIKE:
                test = f"x {_LIKE[name]} {self._parameter('like', pattern)} ESCAPE '\\'"
                replace(node, self._syntax.expression(test, x=arguments[0]))
            elif is_marked:
                raise ToolError("leave ESCAPE out: a reference in a pattern is escaped already")
        elif name.startswith("regexp_") and pattern and is_marked:
            arguments[1] = self._syntax.expression(self._parameter("regex", pattern))
        elif name == "contains" and len(arguments) == 2 and self._is_in(node):
            replace(node, self._syntax.expression("x IN (y)", x=arguments[1], y=arguments[0]))
        elif _TAKES_LIST.fullmatch(name) and arguments:
            reference = self._whole(text := text_of(arguments[0]))
            if text and reference and reference.table not in scope.tables:
                arguments[0] = self._syntax.expression(self._parameter("list", text))

    def _is_in(self, node: Node) -> bool:
        """`x IN #node1.x` is parsed as `contains(#node1.x, x)`, but with x first in the text."""
        haystack, needle = node["children"]
        is_reference = self._whole(text_of(haystack)) is not None
        return is_reference and min(map(_place, nodes(needle))) < _place(haystack)

    def _membership(self, node: Node) -> None:
        subject, *items = node["children"]
        references = [self._whole(text_of(item)) for item in items]
        if not any(references):
            return
        tests = [
            f"x IN ({self._values(reference)})" if reference else f"x = y{index}"
            for index, reference in enumerate(references)
        ]
        holes = {f"y{index}": item for index, item in enumerate(items)}
        test = f"{'NOT ' * (node['type'] == 'COMPARE_NOT_IN')}({' OR '.join(tests)})"
        replace(node, self._syntax.expression(test, x=subject, **holes))

    def _values(self, reference: Reference) -> str:
        if reference.column is None and len(reference.columns) > 1:
            example = f"{reference.label}.{reference.columns[0]}"
            raise ToolError(f"{reference.label} has several columns; name one, as in {example}")
        column = identifier(reference.column or next(iter(reference.columns), NO_COLUMN))
        # One null would make NOT IN true for nothing.
        return f"SELECT {column} FROM {self._rows(reference)} WHERE {column} IS NOT NULL"

    def _value(self, node: Node, scope: _Scope) -> None:
        names = node.get("column_names", ())
        reference = self._whole(names[0]) if names else None
        if reference and reference.table in scope.tables and (reference.column or names[1:]):
            own = [reference.column] if reference.column else []
            node["column_names"] = [scope.tables[reference.table], *own, *names[1:]]
        elif (text := text_of(node)) and MARK.search(text):
            binding: Binding = "value" if MARK.fullmatch(text) else "text"
            replace(node, self._syntax.expression(self._parameter(binding, text)))

    def _whole(self, text: str | None) -> Reference | None:
        found = MARK.fullmatch(text or "")
        return self._references[int(found[1])] if found else None

    def _rows(self, reference: Reference) -> str:
        if reference.table not in self._prepared.tables:
            self._prepared.tables.append(reference.table)
        view = f"_rows_{reference.table}"
        self._own.add(view)
        return view

    def _file(self, path: str, options: dict[str, Any]) -> str:
        files = self._prepared.files
        if (path, options) not in files:
            files.append((path, options))
        return f"_file_{files.index((path, options))}"

    def _parameter(self, binding: Binding, text: str) -> str:
        self._prepared.parameters.append((binding, text))
        return f"$p{len(self._prepared.parameters) - 1}"


def _alias(reference: Reference) -> str:
    return reference.label.lstrip("#")


def _place(node: Node) -> int:
    return int(node.get("query_location", 1 << 64))
