"""One query on a sealed session: its rows, where they came from, and what may be wrong with them.

Origins and doubts come from columns added to the query, or from small queries beside it. Where
DuckDB cannot bind one of those, the query runs as it was written and rests on whole tables.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import chain, islice
from typing import Any, NamedTuple

import duckdb

from dagrep.tools.core.humanize import counted, quoted
from dagrep.tools.core.note import TIE, Note, doubt
from dagrep.tools.core.origin import Origin
from dagrep.tools.formats.cells import NO_NUMBER
from dagrep.tools.formats.finding import runs
from dagrep.tools.formats.records import Cells
from dagrep.tools.tables.columns import fits
from dagrep.tools.tables.session import ROW, Piece, SqlSession, View
from dagrep.tools.tables.tree import (
    Node,
    Syntax,
    column_name,
    identifier,
    joined_tables,
    modifier,
    nodes,
    own_nodes,
    queries,
    replace,
    whole_number,
)

Rows = list[Sequence[Any]]

_PAST_THE_LIMIT = 50  # rows that are fetched to see whether they tie
_MAX_TIED_LIMIT = 10_000
_MAX_TRACED_ROWS = 2_000_000
_MAX_CHOSEN_ROWS = 20_000  # of an earlier result, since each keeps an origin of its own
_MAX_RUNS = 200  # in one file's origins
_MAX_EXACT = 2**46  # above it, a float does not hold the cents
_PICKED = TIE.worded("One of several rows or values that rank the same was picked by chance.")
# Of those that tie, these give the one that they meet first.
_PICKERS = ("arg_min", "arg_max", "argmin", "argmax", "min_by", "max_by", "mode")
_ROUNDED = doubt("rounded", "Only 15 digits of a number are exact; CAST it AS VARCHAR to get all.")


class _Cut(NamedTuple):
    """A query with ORDER BY and LIMIT, made to give its sort keys and a few more rows."""

    query: Node
    limit: int
    keys: list[int]  # their positions in a row

    def ties(self, rows: Rows, width: int) -> bool:
        """Whether it could as well have given other rows."""
        keys = [[row[at] for at in self.keys] for row in rows]
        if len(rows) <= self.limit or keys[self.limit] != keys[self.limit - 1]:
            return False
        tied = (row for row, key in zip(rows, keys, strict=True) if key == keys[self.limit])
        return len({tuple(row[:width]) for row in tied}) > 1


class Execution:
    def __init__(
        self,
        session: SqlSession,
        syntax: Syntax,
        tree: Node,
        views: dict[str, View],
        parameters: dict[str, Any],
    ) -> None:
        """`views` go by the names that the tree has for them. Raises duckdb.Error."""
        self._session, self._syntax, self._tree = session, syntax, tree
        self._views = views | {view.name: view for view in views.values()}
        self._parameters = parameters
        pieces = (piece for view in views.values() for piece in view.pieces)
        self._pieces = sorted((p for p in pieces if p.start is not None), key=_start)
        self._starts = [*map(_start, self._pieces)]
        self._is_large = any(p.start is None for view in views.values() for p in view.pieces)
        self._has_origins = False  # for each row
        self._is_tied = self._is_rounded = False
        for query, _ in queries(tree):
            for table in self._tables(query):
                if self._views[table["table_name"]].hidden:
                    self._widen(query, table)
        self._sum_durations()
        described = session.describe(*self._sql(tree))
        self.columns = [name for name, _ in described]
        self._exact = [
            at for at, (_, k) in enumerate(described) if k in ("decimal", "hugeint", "uhugeint")
        ]

    def batches(self, limit: int) -> Iterator[tuple[Rows, list[list[Any]]]]:
        """Rows, and for each table that they were taken from, the origin of each."""
        width = len(self.columns)
        cut = self._cut(self._tree, width)
        query, sides = cut.query if cut else self._tree, 0
        if traced := self._traced(query):
            query, sides = traced
        _, batches = self._session.select(*self._sql(query), limit + _PAST_THE_LIMIT * bool(cut))
        if cut:
            rows = [*chain.from_iterable(batches)]
            self._is_tied, batches = cut.ties(rows, width), iter([rows[: cut.limit]])
        for rows in batches:
            self._has_origins = bool(sides and rows)
            exact = (row[at] for at in self._exact for row in rows)
            self._is_rounded |= any(type(x) is float and abs(x) > _MAX_EXACT for x in exact)
            origins = [[self._origin(row[at]) for row in rows] for at in range(-sides, 0)]
            yield [row[:width] for row in rows], origins

    def doubts(self) -> Iterator[Note]:
        if self._is_rounded:
            yield _ROUNDED
        for query, ctes in queries(self._tree):
            is_inner = query is not self._tree and not self._is_large
            if self._is_tied if query is self._tree else is_inner and self._ties(query, ctes):
                yield TIE
            elif not self._is_large and (skipped := _skipped(query)) and self._ties(skipped, ctes):
                yield _PICKED
            yield from self._losses(query, ctes)
        if not self._is_large and (self._picks_by_chance() or self._numbers_by_chance()):
            yield _PICKED

    def basis(self) -> Iterator[Origin]:
        """The rows of files that passed each WHERE and ON, unless the rows have them as origins."""
        told: set[str] = set()
        for query, ctes in queries(self._tree):
            for table in self._tables(query):
                view = self._views[table["table_name"]]
                if not view.pieces or isinstance(view.pieces[0].source, int):
                    continue
                told.add(view.name)
                if not (
                    query is self._tree and self._has_origins and view.pieces[0].start is not None
                ):
                    yield from self._spans(view, self._passed(query, ctes, table))
        for view in self._views.values():
            if view.name not in told:
                told.add(view.name)
                yield from self._spans(view, [])

    def chosen(self) -> Iterator[tuple[int, list[int]]]:
        """As `basis`, for earlier results: the number of each, and its rows that count."""
        uses = [(q, ctes, table) for q, ctes in queries(self._tree) for table in self._tables(q)]
        for piece in self._pieces:
            if not isinstance(piece.source, int):
                continue
            own = [
                u for u in uses if any(p is piece for p in self._views[u[2]["table_name"]].pieces)
            ]
            passed = [
                self._passed(*use)
                for use in own
                if not (use[0] is self._tree and self._has_origins)
            ]
            if own and all(passed) and sum(map(len, passed)) <= _MAX_CHOSEN_ROWS:
                yield piece.source, sorted({row - _start(piece) for row in chain(*passed)})

    def _tables(self, query: Node) -> list[Node]:
        tables = joined_tables(query.get("from_table", {}))
        return [table for table in tables if table.get("table_name") in self._views]

    def _widen(self, query: Node, table: Node) -> None:
        """Let the query see the table's hidden columns, and keep them out of its stars."""
        view = self._views[table["table_name"]]
        if table["table_name"] == view.name:
            return
        table["table_name"], alias = view.name, table["alias"]
        place = {"catalog": "", "schema": "", "table": alias}
        for star in (node for node in own_nodes(query) if node.get("type") == "STAR"):
            if star["relation_name"].lower() in ("", alias.lower()):
                star["qualified_exclude_list"] += [
                    place | {"column": c} for c in (ROW, *view.hidden)
                ]

    def _sum_durations(self) -> None:
        """DuckDB has no sum of intervals."""
        names = {
            name.lower()
            for piece in self._pieces
            for name, cells in zip(piece.records.names, piece.records.cells, strict=False)
            if cells is Cells.DURATIONS
        }
        for node in [node for node in nodes(self._tree) if node.get("function_name") == "sum"]:
            if (name := column_name(next(iter(node["children"]), None))) in names:
                seconds = [self._syntax.expression("epoch(x)", x=node["children"][0])]
                total = node | {"children": seconds, "alias": ""}
                node["alias"] = node["alias"] or f"sum({name})"
                replace(node, self._syntax.expression("to_seconds(x)", x=total))

    def _traced(self, query: Node) -> tuple[Node, int] | None:
        """With a last column for the row of each table, if each of its rows is made of such."""
        query = deepcopy(query)
        tables = self._tables(query)
        aliases = {table["alias"].lower() for table in tables}
        if (
            not tables
            or query["aggregate_handling"] != "STANDARD_HANDLING"
            or modifier(query, "DISTINCT")
            # These would meet the added column.
            or any(
                node.get("ref_type") == "NATURAL"
                or node.get("column_name_alias")
                or node.get("type") == "POSITIONAL_REFERENCE"
                or (node.get("type") == "STAR" and node["expr"])
                or (
                    node.get("column_names", [""])[-1].lower() in aliases
                    and not self._is_column(node)
                )
                for node in nodes(query)
            )
        ):
            return None
        for table in tables:
            self._widen(query, table)
            query["select_list"].append(self._row(table))
        with suppress(duckdb.Error):  # it has an aggregate
            self._names(query)
            return query, len(tables)
        return None

    def _is_column(self, node: Node) -> bool:
        names = (name.lower() for view in self._views.values() for name in view.columns)
        return column_name(node) in names

    def _row(self, table: Node) -> Node:
        return self._syntax.expression(f"{identifier(table['alias'])}.{ROW}")

    def _origin(self, row: int | None) -> Sequence[Any] | None:
        if row is None:
            return None
        piece = self._pieces[bisect_right(self._starts, row) - 1]
        index = row - _start(piece)
        if isinstance(piece.source, int):
            return piece.source, index
        return tuple(_span(piece, range(index, index + 1)))

    def _passed(self, query: Node, ctes: Sequence[Node], table: Node) -> Sequence[int]:
        """The numbers of the table's rows, in order; none if they are all, or not known."""
        is_whole = query["from_table"] is table and not query["where_clause"]
        if self._is_large or is_whole or not table["alias"]:  # IN (#node.id) has no alias
            return []
        side = self._beside(query, ctes, [self._row(table) | {"alias": "r"}], query["where_clause"])
        for each in self._tables(side):
            if each["alias"] == table["alias"]:
                self._widen(side, each)
        sql, parameters = self._sql(side)
        found = f"FROM ({sql}) WHERE r >= 0 LIMIT {_MAX_TRACED_ROWS}"
        with suppress(duckdb.Error):  # it refers to a query around it
            [(rows, count)] = self._session.connection.execute(
                f"SELECT list(r), count(*) FROM ({found})",
                parameters,
            ).fetchall()
            return sorted(set(rows)) if 0 < count < _MAX_TRACED_ROWS else []
        return []

    def _spans(self, view: View, rows: Sequence[int]) -> Iterator[Origin]:
        """Without rows, each whole table: a count of zero rests on that."""
        for piece in view.pieces:
            start, count = _start(piece), piece.records.count
            if isinstance(piece.source, int):
                continue
            if piece.start is None:
                size = count if piece.records.parquet is not None else 0
                yield Origin(piece.source, 0, 0, holds_text=False, rows=size)
            elif not rows:
                yield _span(piece, range(count))
            elif own := rows[bisect_left(rows, start) : bisect_left(rows, start + count)]:
                found = [*islice(runs(own), _MAX_RUNS + 1)]
                if len(found) > _MAX_RUNS or not piece.records.lines:
                    span = _span(piece, range(own[0] - start, own[-1] - start + 1))
                    yield span._replace(holds_text=False, rows=len(own))
                else:
                    yield from (_span(piece, range(r.start - start, r.stop - start)) for r in found)

    def _cut(self, query: Node, width: int) -> _Cut | None:
        limit = whole_number(modifier(query, "LIMIT").get("limit"))
        if not (limit and limit <= _MAX_TIED_LIMIT and modifier(query, "ORDER")):
            return None
        names = [name.lower() for name in self._names(query)]
        query, keys = deepcopy(query), []
        modifier(query, "LIMIT")["limit"] = self._syntax.expression(str(limit + _PAST_THE_LIMIT))
        for key in (order["expression"] for order in modifier(query, "ORDER")["orders"]):
            if place := whole_number(key):
                keys.append(place - 1)
            elif len(key.get("column_names", ())) == 1 and column_name(key) in names:
                keys.append(names.index(column_name(key)))
            elif "select_list" not in query or modifier(query, "DISTINCT") or key["type"] == "STAR":
                return None
            else:
                keys.append(width + sum(at >= width for at in keys))
                query["select_list"].append(key | {"alias": f"_dagrep_key{len(keys)}"})
        with suppress(duckdb.Error):
            self._names(query)
            return _Cut(query, limit, keys)
        return None

    def _ties(self, query: Node, ctes: Sequence[Node]) -> bool:
        if not (modifier(query, "LIMIT") and modifier(query, "ORDER")):
            return False
        query = query | {"cte_map": {"map": [*ctes]}}
        with suppress(duckdb.Error):
            if cut := self._cut(query, width := len(self._names(query))):
                _, batches = self._session.select(
                    *self._sql(cut.query), cut.limit + _PAST_THE_LIMIT
                )
                return cut.ties([*chain.from_iterable(batches)], width)
        return False

    def _picks_by_chance(self) -> bool:
        """Whether an aggregate such as arg_max gives another value if it meets them in reverse."""
        if not any(map(_picks, nodes(self._tree))):
            return False
        rising, falling = deepcopy(self._tree), deepcopy(self._tree)
        for tree, way in ((rising, "ASC"), (falling, "DESC")):
            for node in [*filter(_picks, nodes(tree))]:
                ordered = self._syntax.expression(
                    f"first(x ORDER BY x {way})", x=node["children"][0]
                )
                node["order_bys"]["orders"] += ordered["order_bys"]["orders"]
        return self._holds("EXISTS (FROM ({}) EXCEPT FROM ({}))", rising, falling)

    def _numbers_by_chance(self) -> bool:
        """Whether a test of row_number() lets fewer or more rows pass than one of rank() would."""
        if not any(map(_numbers_rows, nodes(self._tree))):
            return False
        ranked = deepcopy(self._tree)
        for node in filter(_numbers_rows, nodes(ranked)):
            node.update(type="WINDOW_RANK", function_name="rank")
        count = "(SELECT count(*) FROM (SELECT DISTINCT * FROM ({})))"
        return self._holds(f"{count} <> {count}", self._tree, ranked)

    def _holds(self, test: str, *trees: Node) -> bool:
        """`test` has a `{}` for each, and they have the same parameters."""
        with suppress(duckdb.Error):
            texts, parameters = zip(*map(self._sql, trees), strict=True)
            found = self._session.connection.execute(f"SELECT {test.format(*texts)}", parameters[0])
            return bool(found.fetchall()[0][0])
        return False

    def _losses(self, query: Node, ctes: Sequence[Node]) -> Iterator[Note]:
        """Values that a cast turned into null or rounded, among the rows that the query keeps."""
        if "select_list" not in query:
            return
        where = query["where_clause"] or {}
        tests = where["children"] if where.get("type") == "CONJUNCTION_AND" else [where]
        kept = [test for test in tests if test and not any(map(_cast_input, nodes(test)))]
        # A query that asks where a cast gives null knows that it does.
        asked = [n["children"][0] for n in own_nodes(query) if n.get("type") == "OPERATOR_IS_NULL"]
        for node in own_nodes(query):
            if not (value := _cast_input(node)) or any(node is each for each in asked):
                continue
            holes = {"x": value, "y": node | {"alias": ""}}
            for test, effect in _ways_to_lose(node):
                items = [f"count(*) FILTER ({test})", f"min(CAST(x AS VARCHAR)) FILTER ({test})"]
                counts = [self._syntax.expression(item, **holes) for item in items]
                for filters in (kept, []):
                    both = {**self._syntax.expression("a AND b"), "children": [*filters]}
                    clause = both if len(filters) > 1 else next(iter(filters), None)
                    with suppress(duckdb.Error):
                        side = self._sql(self._beside(query, ctes, counts, clause))
                        [(count, example)] = self._session.connection.execute(*side).fetchall()
                        if count:
                            name = value.get("column_names", ["its input"])[-1]
                            text = (
                                f"{counted(count, 'value')} of {name!r}, such as {quoted(example)}"
                            )
                            yield doubt("cast_loss", f"{text}, {effect}.")
                        break

    def _beside(
        self, query: Node, ctes: Sequence[Node], items: list[Node], where: Node | None
    ) -> Node:
        """Another query on the same tables."""
        parts = {"from_table": deepcopy(query["from_table"]), "cte_map": {"map": [*ctes]}}
        return (
            self._syntax.parse("SELECT 1") | parts | {"select_list": items, "where_clause": where}
        )

    def _names(self, query: Node) -> list[str]:
        return [name for name, _ in self._session.describe(*self._sql(query))]

    def _sql(self, query: Node) -> tuple[str, dict[str, Any]]:
        """DuckDB refuses a parameter that is not used."""
        used = (node["identifier"] for node in nodes(query) if node.get("class") == "PARAMETER")
        return self._syntax.unparse(query), {name: self._parameters[name] for name in used}


def _start(piece: Piece) -> int:
    return piece.start or 0


def _span(piece: Piece, rows: range) -> Origin:
    records = piece.records
    first = last = records.header_line
    if records.lines and rows:
        first, last = records.lines[rows[0]], (records.last_lines or records.lines)[rows[-1]]
    origin = Origin(
        str(piece.source), first, last, records.part, first > 0, records.name, len(rows)
    )
    return origin.anchored(records.anchors)


def _skipped(query: Node) -> Node | None:
    """The query for the rows that its OFFSET passes over."""
    if not whole_number(modifier(query, "LIMIT").get("offset")):
        return None
    cut = modifier(query := deepcopy(query), "LIMIT")
    cut.update(limit=cut["offset"], offset=None)
    return query


def _picks(node: Node) -> bool:
    if node.get("class") != "FUNCTION" or not node["children"]:
        return False
    name = node["function_name"]
    return name in _PICKERS or (name in ("first", "last") and bool(node["order_bys"]["orders"]))


def _numbers_rows(node: Node) -> bool:
    return node.get("type") == "WINDOW_ROW_NUMBER" and bool(node["orders"])


def _cast_input(node: Node) -> Node | None:
    """What it casts, if it may lose values without failing."""
    if node.get("class") == "CAST":
        may_round = _is_whole(node) and column_name(node["child"])
        return node["child"] if node["try_cast"] or may_round else None
    is_lenient = node.get("function_name") in ("number", "try_strptime")
    return next(iter(node["children"]), None) if is_lenient else None


def _is_whole(cast: Node) -> bool:
    return bool(re.search("INT(?:EGER)?$", cast.get("cast_type", {}).get("id", "")))


def _ways_to_lose(cast: Node) -> Iterator[tuple[str, str]]:
    """A test of the value `x` and its cast `y`, and what it means."""
    text = "trim(CAST(x AS VARCHAR))"
    yield f"y IS NULL AND NOT {fits(text, f'{NO_NUMBER}|')}", "could not be cast, and became null"
    if cast.get("function_name") == "number":
        yield (
            f"y IS NOT NULL AND regexp_matches({text}, '[<>≤≥]')",
            "gave only a bound, which number() took for the value",
        )
        yield (
            f"y IS NOT NULL AND {fits(text, '-?[0-9]{17,}')}",
            "had more digits than a float keeps",
        )
    if _is_whole(cast):
        yield f"y <> TRY_CAST({text} AS DOUBLE)", "had decimals, which the cast rounded away"
