"""sort."""

from dataclasses import replace
from itertools import takewhile
from operator import itemgetter
from typing import Annotated, Any

from pydantic import Field

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.call.tool import Tool
from dagrep.tools.core.arguments import ColumnNames, Role, spelled, words_for
from dagrep.tools.core.note import TIE
from dagrep.tools.core.result import Result
from dagrep.tools.core.values import composed, number
from dagrep.tools.rows.inputs import BY_WORDS, RowArguments

_DIRECTION = spelled(true="desc descending", false="asc ascending")


class SortArguments(RowArguments):
    synonyms = RowArguments.synonyms | words_for(
        by=f"{BY_WORDS} sort_by order_by",
        descending="order direction reverse desc",
        limit="top n head",
    )

    by: Annotated[ColumnNames, Role.COLUMN] = Field(description="Column, or list of columns")
    descending: Annotated[bool, _DIRECTION] = Field(False, description="Largest first")
    limit: int | None = Field(None, ge=0, description="Rows to keep")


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
    kept = len(out.rows)
    is_cut = 0 < kept < len(order) and not out.done()
    if is_cut and all(rank[order[kept - 1]] == rank[order[kept]] for rank in ranks):
        out.note(TIE)
    return out.result()


def in_order(result: Result, column: str, descending: bool) -> Result:
    """By one column, as `sort` has it."""
    ranked = list(zip(map(_rank, result.column(column)), result.rows, strict=True))
    filled = sorted((pair for pair in ranked if pair[0]), key=itemgetter(0), reverse=descending)
    rows = [row for _, row in filled] + [row for rank, row in ranked if not rank]
    return replace(result, rows=rows)


def _ranks(cells: list[Any], call: Call) -> list[Any]:
    return [*map(_rank, takewhile(lambda _: not call.stopped(), cells))]


def _rank(cell: Any) -> tuple[int, Any] | None:
    """A comparable key: numbers, then text without regard to case. None for a blank."""
    if cell is None or cell == "":
        return None
    numeric = number(cell)
    return (1, composed(cell).casefold()) if numeric is None else (0, numeric)


SORT = Tool(
    "sort",
    "Order rows by columns, and keep the first `limit` -> same columns",
    SortArguments,
    sort,
    lambda _, columns: columns,
)
