"""The picture of a `chart` node's result."""

import math
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from importlib.util import find_spec
from io import BytesIO
from typing import TYPE_CHECKING, Any, Literal

from dagrep.agent.errors import SetupError
from dagrep.text import one_line
from dagrep.tools.core.result import Result, value_text
from dagrep.tools.rows.chart import Series, series_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = ("svg", "png")

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # or "$5 and $6" would be a formula
    "svg.fonttype": "none",
    "svg.hashsalt": "dagrep",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.alpha": 0.3,
    "date.converter": "concise",
}
_LABEL_CHARS, _MOST_LABELS = 36, 40
_BARS_IN_TEXT, _BAR_CELLS = 40, 40
# Matplotlib's settings belong to the process.
_drawing = threading.Lock()


@dataclass(frozen=True)
class Picture:
    """A chart. A notebook shows it, and `svg` and `png` give it as a file's content."""

    result: Result

    def svg(self) -> str:
        return draw(self.result, "svg").decode()

    def png(self) -> bytes:
        return draw(self.result, "png")

    def _repr_svg_(self) -> str:
        return self.svg()

    def __repr__(self) -> str:
        return "\n".join(bars(self.result))


def require_library() -> None:
    if find_spec("matplotlib") is None:
        raise SetupError(
            "Drawing a chart needs Matplotlib. In dagrep's clone, run: pip install '.[chart]'"
        )


def draw(result: Result, format: Literal["svg", "png"] | str) -> bytes:
    require_library()
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    assert result.chart
    chart, series, file = result.chart, series_of(result), BytesIO()
    with _drawing, rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((8, 4.5), layout="constrained")
        axes = figure.subplots()
        marks = _bars(axes, series) if chart.kind == "bar" else _points(axes, series, chart.kind)
        axes.set(xlabel=_label(chart.x), ylabel=_label(", ".join(chart.y)))
        axes.yaxis.set_major_formatter(lambda value, _: f"{round(value, 12):,.12g}")
        axes.grid(axis="y")
        if len(series) > 1:
            figure.legend(marks, map(_label, series), loc="outside right upper", frameon=False)
        if not result.complete:
            axes.set_title("Partial: some rows are missing", loc="left", fontsize="medium")
        undated = {"Date": None} if format == "svg" else {}
        figure.savefig(file, format=format, dpi=150, metadata=undated)
    return file.getvalue()


def bars(result: Result, unicode: bool = True) -> Iterator[str]:
    """Any kind of chart as lines of text, a bar for each point."""
    series = series_of(result)
    named = [(name, x, y) for name, points in series.items() for x, y in points]
    order = _places(series)
    shown = sorted(named, key=lambda point: order[point[1]])[:_BARS_IN_TEXT]
    labels = [_label(x) + f" {_label(name)}" * (len(series) > 1) for name, x, _ in shown]
    longest = max((abs(y) for _, _, y in shown), default=0) or 1
    for label, (_, _, y) in zip(labels, shown, strict=True):
        bar = ("█░" if unicode else "#-")[y < 0] * math.ceil(abs(y) / longest * _BAR_CELLS)
        yield f"{label:{max(map(len, labels))}}  {bar} {y:,}"
    if len(named) > len(shown):
        yield f"and {len(named) - len(shown):,} more"


def _bars(axes: "Axes", series: Series) -> list[Any]:
    places, width = _name_places(axes, series), 0.8 / max(1, len(series))
    marks = []
    for number, points in enumerate(series.values()):
        shift = (number + 0.5) * width - 0.4
        marks.append(
            axes.bar([places[x] + shift for x, _ in points], [y for _, y in points], width)
        )
    return marks


def _points(axes: "Axes", series: Series, kind: str) -> list[Any]:
    places = _on_a_scale(series) or _name_places(axes, series)
    if all(type(x) is int for x in _places(series)):  # years have no halves
        axes.locator_params("x", integer=True)
        axes.ticklabel_format(axis="x", style="plain", useOffset=False)
    marks = []
    for points in series.values():
        xs, ys = zip(*sorted((places[x], y) for x, y in points), strict=True)
        style = "o" if kind == "scatter" else ".-" if len(xs) <= _MOST_LABELS else "-"
        marks += axes.plot(xs, ys, style, markersize=5)
    return marks


def _places(series: Series) -> dict[Any, Any]:
    xs = dict.fromkeys(x for points in series.values() for x, _ in points)
    return {x: place for place, x in enumerate(xs)}


def _on_a_scale(series: Series) -> dict[Any, Any] | None:
    """Where each x lies, if they are all numbers or all dates."""
    xs = _places(series)
    if all(type(x) in (int, float) for x in xs):
        return {x: x for x in xs}
    try:
        months = {x: f"{x}-01" if len(x) == len("2024-01") else x for x in xs if x[4] == "-"}
        return {x: datetime.fromisoformat(months[x]).replace(tzinfo=None) for x in xs}
    except (TypeError, LookupError, ValueError):
        return None


def _name_places(axes: "Axes", series: Series) -> dict[Any, Any]:
    places = _places(series)
    named = list(places)[:: math.ceil(len(places) / _MOST_LABELS) or 1]
    labels = [*map(_label, named)]
    crowded = len(labels) * max(map(len, labels), default=0) > 70
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks([places[x] for x in named], labels, **slant if crowded else {})
    return places


def _label(value: Any) -> str:
    text = one_line(value_text(value)) or "(blank)"
    return text if len(text) <= _LABEL_CHARS else text[: _LABEL_CHARS - 1] + "…"
