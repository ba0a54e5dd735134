"""chart: its input's rows, marked with how to draw them. The faces do the drawing."""

from collections import Counter
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from dagrep.tools.call.call import Call
from dagrep.tools.call.tool import Tool, Traits
from dagrep.tools.core.arguments import ColumnNames, Role, spelled, words_for
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.humanize import counted
from dagrep.tools.core.note import info
from dagrep.tools.core.result import Chart, Result, value_text
from dagrep.tools.core.values import number
from dagrep.tools.rows.inputs import RowArguments

# The points of each series, by its name.
Series = dict[str, list[tuple[Any, int | float]]]

_MOST_SERIES = 20
_MOST_POINTS = {"bar": 1_000, "line": 200_000, "scatter": 50_000}


class ChartArguments(RowArguments):
    synonyms = RowArguments.synonyms | words_for(kind="type", series="by color group hue")

    x: Annotated[str, Role.COLUMN] = Field(description="The column along the bottom")
    y: Annotated[ColumnNames, Role.COLUMN] = Field(description="One or more columns of numbers")
    series: Annotated[str | None, Role.COLUMN] = Field(None, description="A colour for each value")
    kind: Annotated[
        Literal["bar", "line", "scatter"],
        spelled(bar="bars column", line="lines", scatter="points"),
    ] = Field("bar", description="How to draw them")


def chart(arguments: ChartArguments, call: Call) -> Result:
    given, kind = arguments.input, arguments.kind
    if not arguments.y:
        raise ToolError("argument 'y' names no column")
    for column in filter(None, (arguments.x, arguments.series, *arguments.y)):
        given.require(column)
    drawing = Chart(kind, arguments.x, arguments.y, arguments.series)
    result = Result(given.rows, given.columns, chart=drawing)
    series = series_of(result)
    points = sum(map(len, series.values()))
    if len(series) > _MOST_SERIES or points > _MOST_POINTS[kind]:
        raise ToolError(
            f"{points:,} points in {len(series):,} series are too many for a {kind} chart, which "
            f"takes {_MOST_POINTS[kind]:,} in {_MOST_SERIES}; group the rows first"
        )
    for own in series.values() if kind != "scatter" else ():
        [(x, times)] = Counter(x for x, _ in own).most_common(1)
        if times > 1:  # one bar would hide the others
            raise ToolError(
                f"{times:,} rows have the {arguments.x} {x!r}; add them up first, or give series"
            )
    if blank := len(given.rows) * len(arguments.y) - points:
        left_out = f"The chart leaves out {counted(blank, 'point')} with no value."
        return replace(result, notes=[info("not_drawn", left_out)])
    return result


def series_of(result: Result) -> Series:
    """Raises ToolError for a y that is neither a number nor blank."""
    assert result.chart
    chart, series = result.chart, Series()
    for row in result.rows:
        x = row.get(chart.x)
        x = value_text(x) if isinstance(x, list | dict) else x
        for column in chart.y:
            value = row.get(column)
            if value in (None, "") or (x is None and chart.kind != "bar"):
                continue
            if (y := number(value)) is None:
                raise ToolError(f"y must be numbers, but {column} has {value_text(value)[:40]!r}")
            names = [value_text(row.get(chart.series))] if chart.series else []
            names += [column] if len(chart.y) > 1 or not names else []
            series.setdefault(" ".join(names), []).append((x, y))
    return series


CHART = Tool(
    "chart",
    "Draw rows for the user; kind is bar, line or scatter -> its input",
    ChartArguments,
    chart,
    lambda _, columns: columns,
    Traits(local=False, draws=True),
)
