"""Which of a table's first rows are its header, and the names that they give its columns."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from dagrep.tools.core.note import Note, info
from dagrep.tools.formats.cells import (
    DATED,
    PERIOD,
    VALUE,
    Row,
    column_of,
    count,
    holds_figures,
    indent,
    is_figure,
    kind_of,
    label,
    reach,
    shown,
)
from dagrep.tools.formats.records import tidy, unique

# The last column of each merged cell, by its row and its first column.
Spans = Mapping[tuple[int, int], int]

_MAX_TITLE_ROWS = 30
_MAX_HEADER_ROWS = 3
_MAX_GROUP_CHARS = 50
_CODE = re.compile(r"[A-Z]+[\d_][A-Z\d_]*")
_DAY = re.compile(r"\d\d?[./]\d\d?[./]\d{4}")
_UNIT_LABEL = re.compile(r"(?i)units?(?: of measure\w*)?:?")
# What a row between the names of time series and their values may be called.
_DETAIL = re.compile(
    r"(?i)\b(?:units?|einheit|frequency|series|source|release|publication|update|notes?|"
    r"description|title|type|multiplier|currency|code|id|cdid|mnemonic|ticker)\b"
)
_TIME = re.compile(r"(?i)\b(?:date|time|period|year|quarter|month|week|day)")
_UNIT = re.compile(
    r"[(\[].*[)\]]|.{0,12}[%°²³$€£].{0,12}|(?!n/a)\w{1,5}/\w{1,5}|[kmµnc]?(?:g|m|s|[lL]|Pa|Hz|V|Wh?)|"
    r"[MG](?:Wh?|B|Hz)|h|min|t|ha|ft|in|lbs?|mph|ppm|psi|deg ?[CF]?|USD|EUR|GBP|CHF|'?000s?|"
    r"(?i:(?:in )?(?:percent|number|count|years|days|hours|dollars|tonnes|thousands|millions))"
)


@dataclass
class Header:
    top: int  # its first row, among those that were given
    end: int  # the first row of data
    names: list[str]
    # Each name without its group or unit, by which a query may also call the column.
    short_names: list[str]
    notes: list[Note]


def find_header(
    head: Sequence[Row],
    places: Sequence[int],
    depth: int | None,
    spans: Spans,
    *,
    at_top: bool = False,
) -> Header:
    """`head` is the first rows that are not empty, and `places` are their numbers in the grid.

    `depth` is the number of header rows if that is known; True says only that there are some.
    """
    if depth is None and not at_top and (series := of_series(head)):
        return series
    start = top = 0 if at_top else _start(head, places)
    while (
        start - top < _MAX_HEADER_ROWS - 1
        and top
        and places[top - 1] + 1 == places[top]
        and _is_groups(head[top - 1], head[top:], _spans_in(spans, places[top - 1]))
    ):
        top -= 1
    end = start + 1
    while (
        end - top < _MAX_HEADER_ROWS
        and not _is_caption(head[end - 1 : end + 30])
        and _is_lower(head[top:end], head[end : end + 30])
    ):
        end += 1
    if depth is not None and depth is not True:
        end = min(top + depth, len(head))
    elif depth is None and end == start + 1 and _is_data(head[start], head[end:]):
        top = end = start
    usual = Counter(map(reach, head[max(end, top + 1) :])).most_common(1)
    width = max(*map(reach, head[top : max(end, top + 1)]), usual[0][0] if usual else 0)
    if top == end:
        note = info("no_header", "It has no header row, so the columns are numbered.")
        return Header(top, end, unique([""] * width), [], [note])
    rows = [[*row[:width], *[""] * (width - len(row))] for row in head[top:end]]
    columns = _parts(rows, [_spans_in(spans, place) for place in places[top:end]])
    written = [" ".join(parts + units) for parts, units in columns]
    names, notes = unique(written), []
    if renamed := [n for n, w in zip(names, written, strict=True) if n != tidy(w)]:
        text = f"Blank or repeated headers were named {', '.join(renamed[:8])}."
        notes.append(info("renamed", text))
    short = [tidy(parts[-1]) if parts else "" for parts, _ in columns] if len(rows) > 1 else []
    if (depth is None or depth is True) and _is_caption(head[end - 1 : end + 30]):
        text = f"Left out under the header, perhaps as the unit: {shown(head[end : end + 1])}."
        notes.append(info("details", text))
        end += 1
    return Header(top, end, names, short, notes)


def of_series(head: Sequence[Row]) -> Header | None:
    """The header of time series, if rows such as `Unit` and `Series ID` part it from the values."""
    dated = [bool(DATED.fullmatch(row[0])) for row in head[:_MAX_TITLE_ROWS]]
    end = dated.index(True) if True in dated else 0
    if end < 2 or len(dated) < end + 2 or not all(dated[end : end + 3]):
        return None
    width = max(map(reach, head[end : end + 20]))
    full = [at for at in range(end) if reach(head[at]) >= width > 1]
    if len(full) < 2:
        return None
    (first, *written), *details = head[full[0] : end]
    written, last = written[: reach(written)], details[-1]
    # Details may also stand above the names, which are then the last of these rows.
    is_time = bool(_TIME.search(last[0]))
    is_names = count(last) > 1 and (is_time or not _DETAIL.search(last[0]))
    if is_time and width == count(last) == 2 and _DETAIL.search(first) and not is_figure(last[1]):
        return Header(end - 1, end, unique(last[:2]), [], [])
    has_words = any(kind_of(cell) == "word" for row in details for cell in row[1:])
    if (
        (is_names and not (is_time and len(full) > 3 and width > 2))
        or not (has_words and any(_DETAIL.search(row[0]) for row in details))
        or (len(full) < 4 and (_repeats(written) or not all(written)))  # groups over names
    ):
        return None
    short = [first if _TIME.search(first) else "period", *written]
    units = next((row for row in details if _UNIT_LABEL.fullmatch(row[0])), [""])
    pairs = zip_longest(short, ["", *units[1 : len(short)]], fillvalue="")
    names = unique(f"{name} ({unit})" if unit else name for name, unit in pairs)
    note = info("details", f"Left out under the header: {shown(details)}.")
    return Header(full[0], end, names, [*map(tidy, short)], [note])


def _is_caption(rows: Sequence[Row]) -> bool:
    """Whether the second row is a word such as `Persons`, written once for several columns."""
    if len(rows) < 3 or rows[1][0] or not rows[2][0] or any(map(is_figure, rows[1])):
        return False
    names, row, *below = rows
    figures = [at for at in range(1, reach(names)) if holds_figures(column_of(below, at))]
    is_spread = figures[:1] == [indent(row)] and len(figures) >= 2 * count(row)
    is_word = len(label(row)) > 3 and kind_of(label(row)) == "word"
    return is_spread and is_word and all(names[at] for at in figures)


def _spans_in(spans: Spans, place: int) -> dict[int, int]:
    return {left: right for (row, left), right in spans.items() if row == place}


def _parts(rows: list[list[str]], spans: list[dict[int, int]]) -> list[tuple[list[str], list[str]]]:
    """For each column: its groups and its name from the top down, and its unit in brackets."""
    units = [row for row in rows if len(rows) > 1 and _is_units(row)][: len(rows) - 1]
    named = [(row, merged) for row, merged in zip(rows, spans, strict=True) if row not in units]
    columns: list[list[str]] = [[] for _ in rows[0]]
    for level, (row, merged) in enumerate(named):
        group, last = "", 0
        for position, cell in enumerate(row):
            heads_names = any(below[position] for below in rows[rows.index(row) + 1 :])
            if cell:
                group, last = cell, merged.get(position, position if merged else len(row))
            elif position > last or any(above[position] for above, _ in named[:level]):
                group = ""
            # A group reaches right as far as there are names under it.
            group = group if heads_names else ""
            if (part := cell or group) and part not in columns[position][-1:]:
                columns[position].append(part)
    return [
        (parts, [f"({row[at].strip('()[]')})" for row in units if _UNIT.fullmatch(row[at])])
        for at, parts in enumerate(columns)
    ]


def _is_units(row: Row) -> bool:
    """Its first cell may say what the row is, or how the dates are written."""
    cells = [cell for cell in row[1:] if kind_of(cell)]
    units = [cell for cell in cells if _UNIT.fullmatch(cell) and not VALUE.fullmatch(cell)]
    return len(units) == len(cells) > 0 and not any(map(is_figure, [row[0], *units]))


def _is_groups(row: Row, below: Sequence[Row], spans: dict[int, int]) -> bool:
    """Whether a row directly above the names belongs to them, and is no title or detail."""
    names, margin = below[0], min(map(indent, below))
    if any(cell.endswith(":") or (is_figure(cell) and not PERIOD.match(cell)) for cell in row):
        return False
    if count(row) == 1:
        first = indent(row)
        is_group = first > margin or spans.get(first, len(names)) < reach(names) - 1
        return is_group and len(label(row)) <= _MAX_GROUP_CHARS and ": " not in label(row)
    starts = [position for position, cell in enumerate(row) if cell]
    wide = sum(after - start > 1 for start, after in pairwise([*starts, reach(names)]))
    # A year over its columns, beside the name of the labels.
    has_years = not names[starts[0]] and all(row[at].isdecimal() for at in starts[1:])
    return starts[0] > margin or wide > 1 or has_years or _is_units(row) or _repeats(names)


def _is_lower(header: Sequence[Row], rows: Sequence[Row]) -> bool:
    """Whether the next row has words over the figures, and the header has need of them."""
    if len(rows) < 2:
        return False
    upper, row, words = header[-1], rows[0], []
    for position, cell in enumerate(row):
        under = column_of(rows[1:], position)
        is_period = PERIOD.fullmatch(cell) and not any(map(PERIOD.match, under))
        if is_figure(cell) and not is_period:
            return False
        if kind_of(cell) and holds_figures(under) and cell not in under:
            words.append(position)
    if not words:
        return False
    fills = any(position >= len(upper) or not upper[position] for position in words)
    is_open = fills or (_repeats(upper) and len(words) > 1)
    # Codes such as B01_001E, each with its own description under it.
    texts = {row[at] for at in words if not fills and _CODE.fullmatch(upper[at])}
    if len(texts) == len(words) > 1 and min(map(len, texts)) > 12:
        return True
    if any(is_figure(row[position]) for position in words):  # years may also be data
        return is_open and len(words) > 1
    margin = min(map(indent, rows))
    is_unlabelled = len(words) > 1 and (not row[margin] or margin in words)
    is_merged_down = bool(row[margin]) and list(upper[margin : margin + 1]) == [row[margin]]
    return is_open or is_unlabelled or is_merged_down or _is_units(row) or _is_units(upper)


def _repeats(row: Row) -> bool:
    return len(set(filter(None, row))) < count(row)


def _start(head: Sequence[Row], places: Sequence[int]) -> int:
    """The first row that is as wide as the table, and is not a row of group names."""
    widths = Counter(map(reach, head))
    width = max(widths, key=lambda each: (widths[each] * (each > 1), each))
    if widths[1] > max(_MAX_TITLE_ROWS, widths[width]) or widths[1] > 3 * widths[width] + 3:
        return 0  # a list, in which a few lines hold a separator
    # The names are the first full row, or an earlier one that lacks only its corner.
    full = next((index for index, row in enumerate(head[:9]) if count(row) >= width), 9)
    rivals = [full] * (full < 9)
    rivals += [at for at, row in enumerate(head[:full]) if count(row[1:]) + 1 >= width > 2][:1]
    names = next((at for at in rivals if _is_names(head[at], head[at + 1 : at + 3])), -1)
    for index, (row, after) in enumerate(pairwise(head[:_MAX_TITLE_ROWS])):
        if count(row) >= width:
            return index
        is_title = count(row) == 1 and bool(row[0] or width > 2)
        # Details such as "Exported,2024-05-06" stand apart from the table, or hold a value.
        is_detail = count(row) <= 2 and (
            places[index + 1] > places[index] + 1
            or any(map(VALUE.fullmatch, row))
            or row[0].endswith(":")
        )
        is_outdone = count(after) >= count(row) and not any(map(VALUE.fullmatch, after))
        is_above_names = index < names and not (index + 1 == names and _is_units(after))
        if not (is_title or (is_detail and is_outdone) or is_above_names):
            return index
    return len(head) - 1 if len(head) <= 3 and count(head[-1]) == width else 0


def _is_names(row: Row, below: Sequence[Row]) -> bool:
    has_values = any(VALUE.fullmatch(cell) for each in below for cell in each)
    return has_values and not any(map(VALUE.fullmatch, row))


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    """A header has words above values. Years, months or days, side by side, are names too."""
    values = [cell for cell in row if VALUE.fullmatch(cell)]
    if not values or not below:
        return False
    if _is_scale(row) and not any(map(_is_scale, below[:3])):
        return False
    periods: list[str] = []
    for position, cell in enumerate(row):
        under = next((r[position] for r in below if position < len(r) and r[position]), "")
        if cell and VALUE.fullmatch(under) and not VALUE.fullmatch(cell):
            return False
        if _is_period(cell):
            periods.append(under)
    return len(periods) < len(values) or all(map(_is_period, periods))


def _is_scale(row: Row) -> bool:
    """Whether all its numbers are years in order, or count in even steps, as ages and months do."""
    cells = [cell.removesuffix(".0") for cell in row if VALUE.fullmatch(cell)]
    if len(cells) < 3 or not all(cell.isdecimal() and len(cell) < 5 for cell in cells):
        return False
    steps = {int(later) - int(cell) for cell, later in pairwise(cells)}
    if all(1500 <= int(cell) <= 2200 for cell in cells):
        return min(steps) * max(steps) > 0 and all(abs(s) == 1 or s % 5 == 0 for s in steps)
    return len(cells) > 3 and len(steps) == 1 and min(steps) > 0


def _is_period(cell: str) -> bool:
    return bool(PERIOD.fullmatch(cell) or _DAY.fullmatch(cell))
