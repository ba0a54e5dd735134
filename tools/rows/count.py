"""count."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.call.tool import Columns, Tool
from dagrep.tools.core.arguments import ColumnNames, Role, words_for
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import gap
from dagrep.tools.core.origin import located, spanning
from dagrep.tools.core.result import Result, Row
from dagrep.tools.core.values import composed, number
from dagrep.tools.rows.inputs import BY_WORDS, RowArguments


class CountArguments(RowArguments):
    synonyms = RowArguments.synonyms | words_for(by=f"{BY_WORDS} group_by", sum="total")

    by: Annotated[ColumnNames | None, Role.COLUMN] = Field(None, description="Columns to group by")
    sum: Annotated[str | None, Role.COLUMN] = Field(None, description="A column to add up")

    def columns(self) -> tuple[str, ...]:
        totals = ("count", "sum") if self.sum else ("count",)
        return (*(f"by_{name}" if name in totals else name for name in self.by or ()), *totals)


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
        origin = spanning(rows) if by else None
        totals.append(located(dict(zip(out.columns, values, strict=True)), origin))
    totals.sort(key=lambda row: row[out.columns[-1]] or 0, reverse=True)
    out.extend(totals)
    return out.result()


def _sum(cells: list[Any], out: Collector) -> int | float | None:
    filled = [cell for cell in cells if cell is not None and cell != ""]
    numbers = [numeric for numeric in map(number, filled) if numeric is not None]
    if len(numbers) < len(filled):
        out.note(gap("not_numbers", "Values that are not numbers were left out of the sum."))
    if cells and not numbers:
        return None
    total = sum(numbers)
    if isinstance(total, int) and abs(total) < 2**63:
        return total
    # Fifteen digits are all that a float holds: 0.1 + 0.2 should read 0.3.
    return float(f"{math.fsum(numbers):.15g}") if math.isfinite(total) else None


def _count_columns(written: Mapping[str, Any], _: Columns) -> Columns:
    try:
        return CountArguments.parse(CountArguments.canonical(written) | {"input": []}).columns()
    except ToolError:  # they rest on a reference, or on a mistake that is reported elsewhere
        return None


COUNT = Tool(
    "count",
    "Count rows, in all or per `by`; `sum` adds up a column; largest first -> by, count, sum",
    CountArguments,
    count,
    _count_columns,
)
