"""sort, count and combine."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field

from dagrep.tools.arguments import Arguments, Role
from dagrep.tools.call import Call
from dagrep.tools.collector import Collector
from dagrep.tools.definition import Columns, Tool
from dagrep.tools.errors import ToolError
from dagrep.tools.fields import ColumnNames, respelled
from dagrep.tools.inputs import Inputs, RowArguments
from dagrep.tools.rows import Result, Row
from dagrep.tools.values import composed, number

_BY_SYNONYMS = dict.fromkeys(["field", "fields", "column", "columns", "key"], "by")
_DIRECTIONS = {"desc": True, "descending": True, "asc": False, "ascending": False}


class SortArguments(RowArguments):
    synonyms: ClassVar[Mapping[str, str]] = {
        **RowArguments.synonyms,
        **_BY_SYNONYMS,
        **dict.fromkeys(["sort_by", "order_by"], "by"),
        **dict.fromkeys(["order", "direction", "reverse", "desc"], "descending"),
        **dict.fromkeys(["top", "n", "head"], "limit"),
    }

    by: Annotated[ColumnNames, Role.COLUMN] = Field(description="Column, or list of columns")
    descending: Annotated[bool, respelled(_DIRECTIONS)] = Field(False, description="Largest first")
    limit: int | None = Field(None, ge=0, description="Rows to keep")


class CountArguments(RowArguments):
    synonyms: ClassVar[Mapping[str, str]] = {
        **RowArguments.synonyms,
        **_BY_SYNONYMS,
        "group_by": "by",
        "total": "sum",
    }

    by: Annotated[ColumnNames | None, Role.COLUMN] = Field(None, description="Columns to group by")
    sum: Annotated[str | None, Role.COLUMN] = Field(None, description="A column to add up")

    def columns(self) -> tuple[str, ...]:
        totals = ("count", "sum") if self.sum else ("count",)
        return (*(f"by_{name}" if name in totals else name for name in self.by or ()), *totals)


class CombineArguments(Arguments):
    synonyms: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ["input", "rows", "nodes", "sources", "results"], "inputs"
    )

    inputs: Inputs = Field(description="Earlier results, such as #node1")


def sort(arguments: SortArguments, call: Call) -> Result:
    source, limit = arguments.input, arguments.limit
    out = Collector(call, source.columns)
    order = list(range(len(source.rows)))
    ranks = [_ranks(source.column(name), call) for name in arguments.by]
    # One stable pass for each column, the least significant first.
    for rank in reversed(ranks):
        if call.stopped():
            return out.result()
        filled = [index for index in order if rank[index] is not None]
        filled.sort(key=rank.__getitem__, reverse=arguments.descending)
        order = filled + [index for index in order if rank[index] is None]
    out.extend(source.rows[index] for index in order[:limit])
    result = out.result()
    if limit and limit < len(order) and result.complete:
        result.cut_tie = all(rank[order[limit - 1]] == rank[order[limit]] for rank in ranks)
    if result.cut_tie:
        result.notes.append("The limit cut through a tie: further rows rank the same as the last.")
    return result


def _ranks(cells: list[Any], call: Call) -> list[Any]:
    """Comparable keys: numbers, then text without regard to case. None for a blank."""
    ranks: list[Any] = []
    for cell in cells:
        if call.stopped():
            break
        if cell is None or cell == "":
            ranks.append(None)
        elif (numeric := number(cell)) is not None:
            ranks.append((0, numeric))
        else:
            ranks.append((1, composed(cell).casefold()))
    return ranks


def count(arguments: CountArguments, call: Call) -> Result:
    source, by = arguments.input, arguments.by or ()
    for name in filter(None, (*by, arguments.sum)):
        source.require(name)
    out = Collector(call, arguments.columns())
    # Without `by` there is one group even of no rows, since zero is an answer.
    groups: dict[tuple[str, ...], list[Row]] = defaultdict(list, {} if by else {(): []})
    for row in source.rows:
        if call.stopped():
            return out.result()
        groups[tuple(composed(row.get(name)) for name in by)].append(row)
    totals = []
    for key in sorted(groups):
        rows = groups[key]
        values = [*(rows[0].get(name) for name in by), len(rows)]
        if arguments.sum:
            values.append(_sum([row.get(arguments.sum) for row in rows], out))
        totals.append(dict(zip(out.columns, values, strict=True)))
    totals.sort(key=lambda row: row[out.columns[-1]] or 0, reverse=True)
    out.extend(totals)
    return out.result()


def _sum(cells: list[Any], out: Collector) -> int | float | None:
    filled = [cell for cell in cells if cell is not None and cell != ""]
    numbers = [numeric for numeric in map(number, filled) if numeric is not None]
    if len(numbers) < len(filled):
        out.note("Values that are not numbers were left out of the sum.", incomplete=True)
    if cells and not numbers:
        return None
    total = sum(numbers)
    if isinstance(total, int) and abs(total) < 2**63:
        return total
    # Fifteen digits are all that a float holds: 0.1 + 0.2 should read 0.3.
    return float(f"{math.fsum(numbers):.15g}") if math.isfinite(total) else None


def combine(arguments: CombineArguments, call: Call) -> Result:
    out = Collector(call, arguments.inputs.columns)
    out.extend(arguments.inputs.rows)
    return out.result()


def _count_columns(written: Mapping[str, Any], _: Columns) -> Columns:
    try:
        return CountArguments.parse(CountArguments.canonical(written) | {"input": []}).columns()
    except ToolError:  # they rest on a reference, or on a mistake that is reported elsewhere
        return None


SORT = Tool(
    "sort",
    "Order rows by columns, and keep the first `limit` -> same columns",
    SortArguments,
    sort,
    lambda _, columns: columns,
)
COUNT = Tool(
    "count",
    "Count rows, in all or per `by`; `sum` adds up a column; largest first -> by, count, sum",
    CountArguments,
    count,
    _count_columns,
)
COMBINE = Tool(
    "combine",
    "All rows of several results -> their columns",
    CombineArguments,
    combine,
    lambda *_: None,
)
