"""The shapes, tables and charts of Office's drawings: all of a slide, and some of a Word file."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import groupby
from xml.etree.ElementTree import Element

from dagrep.tools.formats.equations import linear
from dagrep.tools.formats.office import UNSEEN, integer, value
from dagrep.tools.formats.parts import Lines, Span, Table
from dagrep.tools.formats.typography import UNKNOWN, drawn, lettered, lowered, raised, roman

EMBEDDED = "[embedded object]"
_SCHEME = re.compile(r"(arabic|alpha|roman)(Lc|Uc)?(Period|ParenR|ParenBoth|Plain)")
_AROUND = {"Period": "{}.", "ParenR": "{})", "ParenBoth": "({})", "Plain": "{}"}
_MOST_POINTS = 1 << 20


def draw(element: Element, lines: Lines) -> None:
    if element.tag == "tbl":
        lines.add_table(_table(element))
    elif element.tag == "oleObj":
        lines.add(EMBEDDED)
    elif element.find("p") is not None:
        for text in _paragraphs(element):
            lines.add(text)
    else:
        for child in element:
            if child.tag not in UNSEEN:
                draw(child, lines)
        if element.tag == "chartSpace":
            _chart(element, lines)


def unread(lines: Lines) -> str | None:
    """The problem of a part in which something stands for what could not be read."""
    text = "\n".join(lines.lines)
    marks = {
        EMBEDDED: f"{EMBEDDED} stands for an object that was not read",
        UNKNOWN: f"{UNKNOWN} stands for a symbol or number that could not be read",
    }
    return "; ".join(problem for mark, problem in marks.items() if mark in text) or None


def _paragraphs(body: Element) -> Iterator[str]:
    counts: dict[int, tuple[object, int]] = {}
    for paragraph in body.findall("p"):
        text = "".join(
            shift("".join(map(_run, runs))) for shift, runs in groupby(paragraph, _shift)
        )
        if not text.strip():
            continue
        own = paragraph.find("pPr")
        depth = integer(None if own is None else own.get("lvl"))
        if own is None or all(own.find(tag) is None for tag in ("buAutoNum", "buNone", "buChar")):
            own = body.find(f"lstStyle/lvl{depth + 1}pPr")
        automatic = None if own is None else own.find("buAutoNum")
        was, count = counts.get(depth, (None, 0))
        counts = {above: each for above, each in counts.items() if above < depth}
        if automatic is not None:
            scheme, start = automatic.get("type", ""), integer(automatic.get("startAt"), 1)
            counts[depth] = ((scheme, start), count + 1 if was == (scheme, start) else start)
            text = f"{_number(counts[depth][1], scheme)} {text}"
        yield text


def _shift(run: Element) -> Callable[[str], str]:
    properties = run.find("rPr")
    height = integer(None if properties is None else properties.get("baseline", "").rstrip("%"))
    return raised if height > 0 else lowered if height < 0 else str


def _run(run: Element) -> str:
    if run.tag == "br":
        return "\n"
    if run.tag not in ("r", "fld"):
        return "".join(map(linear, run.iterfind(".//oMath")))
    fonts = {each.tag: each.get("typeface", "") for each in run.iterfind("rPr/*")}
    latin = fonts.get("latin", "")
    return "".join(
        drawn(character, fonts.get("sym", latin) if character >= "\uf000" else latin)
        for character in run.findtext("t", "")
    )


def _number(count: int, scheme: str) -> str:
    if not (found := _SCHEME.fullmatch(scheme)):
        return UNKNOWN
    number = {"alpha": lettered, "roman": roman}.get(found[1], str)(count)
    return _AROUND[found[3]].format(number.upper() if found[2] == "Uc" else number)


def _table(table: Element) -> Table:
    rows, spans = [], []
    for row, cells in enumerate(table.findall("tr")):
        texts = []
        for column, cell in enumerate(cells.findall("tc")):
            is_covered = {cell.get("hMerge"), cell.get("vMerge")} & {"1", "true"}
            bodies = [] if is_covered else cell.findall("txBody")
            texts.append(" ".join(text for body in bodies for text in _paragraphs(body)))
            size = integer(cell.get("rowSpan"), 1), integer(cell.get("gridSpan"), 1)
            if size != (1, 1) and not is_covered:
                spans.append(Span(row, column, *size))
        rows.append(texts)
    return Table(rows, spans=spans)


def _chart(chart: Element, lines: Lines) -> None:
    """A table for each run of series with the same categories, from the values that are saved."""
    epoch = (
        datetime(1904, 1, 1) if value(chart, "date1904") in ("1", "") else datetime(1899, 12, 30)
    )

    def points(series: Element, *tags: str) -> list[str]:
        return next((_points(found, epoch) for tag in tags for found in series.findall(tag)), [])

    if chart.find("chartData") is not None:  # a waterfall, a funnel or the like
        lines.add(EMBEDDED)
    for labels, group in groupby(chart.iter("ser"), lambda series: points(series, "cat", "xVal")):
        columns = [["category", *labels]] if labels else []
        for number, series in enumerate(group, 1):
            name = " ".join(points(series, "tx")) or series.findtext("tx/v", f"Series {number}")
            columns.append([name, *(points(series, "val", "yVal") or [EMBEDDED])])
            if sizes := points(series, "bubbleSize"):
                columns.append([f"{name} size", *sizes])
        height = max(map(len, columns))
        rows = [[(column[row : row + 1] or [""])[0] for column in columns] for row in range(height)]
        lines.add_table(Table(rows))


def _points(source: Element, epoch: datetime) -> list[str]:
    """Blank ones are not saved. Of several levels of categories, the outer ones go first."""
    code = re.sub(r'"[^"]*"|\[.*?\]|\\.', "", source.findtext(".//formatCode", "")).lower()
    levels = [
        {integer(p.get("idx")): _shown(p.findtext("v", ""), code, epoch) for p in level.iter("pt")}
        for level in source.findall(".//lvl") or [source]
    ]
    count = min(max((max(level, default=-1) for level in levels), default=-1) + 1, _MOST_POINTS)
    for level in levels[1:]:
        for index in range(1, count):
            level.setdefault(index, level.get(index - 1, ""))
    return [" ".join(level.get(index, "") for level in levels[::-1]) for index in range(count)]


def _shown(saved: str, code: str, epoch: datetime) -> str:
    try:
        number = float(saved)
        if re.search("[dy]|mmm", code):
            return (epoch + timedelta(number)).isoformat(" ").removesuffix(" 00:00:00")
    except (ValueError, OverflowError):
        return saved
    return f"{number * 100:.12g}%" if "%" in code else f"{number:.15g}" if code else saved
