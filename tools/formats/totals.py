"""Rows that sum up the others, so that keeping them would spoil every sum, count and extreme."""

import math
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from statistics import fmean, median

from dagrep.tools.core.note import Note, info
from dagrep.tools.formats.cells import (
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
    shown,
)

Statistic = Callable[[list[float]], float]

WORD = "totals?|sum|summe|gesamt|gesamtsumme|insgesamt|totale|totaal|итого|合计|合計"
_TOTAL = re.compile(rf"(?i)(?:grand )?(?:{WORD})\s*:?")
SUBTOTAL = rf"(?:sub-? ?|zwischen|grand |.{{1,50}} (?=total))?(?:{WORD})(?:\s*:|,? (?:for|all) .*)?"
_SUBTOTAL = re.compile(SUBTOTAL, re.IGNORECASE)
MENTION = re.compile(rf"(?i)\b(?:sub|zwischen)?(?:{WORD})\b|^(?:all|overall)\b(?! other)")
_STATISTICS: dict[re.Pattern[str], Statistic | None] = {
    MENTION: math.fsum,
    re.compile(r"(?i)\b(?:mean|average|avg|mittelwert|durchschnitt|moyenne)\b"): fmean,
    re.compile(r"(?i)\bmedian\b"): median,
    re.compile(r"(?i)^max(?:imum)?\W*$"): max,
    re.compile(r"(?i)^min(?:imum)?\W*$"): min,
    re.compile(r"(?i)^(?:count|n|sd|st(?:an)?d(?:ard)?\W*(?:dev\w*)?)\W*$"): None,
}
_MAX_CLOSING_ROWS = 12
_ONE_YEAR = re.compile(r"\D*(?:19|20)\d\d\D*")


def is_subtotal(row: Row) -> bool:
    return any(map(_SUBTOTAL.fullmatch, row[:4]))


def may_close(row: Row) -> bool:
    """Whether it looks like a summary. A total may also have no label."""
    text = label(row)
    return any(words.search(text) for words in _STATISTICS) or (not row[0] and is_figure(text))


def closing(rows: Sequence[Row], body: Sequence[int], notes: list[Note]) -> int:
    """How many of the last rows of `body` are summaries."""
    end = len(body)
    while end > max(1, len(body) - _MAX_CLOSING_ROWS) and may_close(rows[body[end - 1]]):
        end -= 1
    found: list[Row] = []
    for at in reversed(range(end, len(body))):
        # Among rows with no label, only the very last can be the total.
        is_labelled = not is_figure(label(rows[body[at]]))
        above = body[: end if is_labelled else at]
        if not _is_summary(rows[body[at]], rows, above, is_alone=len(body) - end == 1):
            break
        found.insert(0, rows[body[at]])
    if len(found) == 1:
        notes.append(info("total", f"The last row was left out as a total: {shown(found)}."))
    elif found:
        names = shown([[label(row)] for row in found])
        notes.append(info("total", f"The last rows were left out as summaries: {names}."))
    return len(found)


def among(
    rows: Sequence[Row], body: Sequence[int], odd: Sequence[int], notes: list[Note]
) -> list[int]:
    """The odd rows that are called totals, and are."""
    suspects = [i for i in odd if is_subtotal(rows[i]) and any(map(is_figure, rows[i]))]
    found = [*adding_up(rows, body, suspects, is_plain=True)]
    if found:
        text = f"Left out as totals of other rows: {shown(rows[index] for index in found)}."
        notes.append(info("total", text))
    return found


def adding_up(
    rows: Sequence[Row], body: Sequence[int], suspects: Sequence[int], *, is_plain: bool = False
) -> Iterator[int]:
    """Those that add up the rows above or below them, as far as the next suspect, or all rows."""
    edges = [-1, *(bisect_left(body, index) for index in suspects), len(body)]
    for number, index in enumerate(suspects):
        row, (before, own, after) = rows[index], edges[number : number + 3]
        # With a year or a second label, "Total" is one value of a column, which queries ask for.
        if is_plain and sum(kind_of(c) == "word" or bool(PERIOD.fullmatch(c)) for c in row) != 1:
            continue
        groups = [body[before + 1 : own], body[own + 1 : after]]
        groups += [body] if is_plain and index in (suspects[0], suspects[-1]) else []
        if any(_gives(math.fsum, row, rows, group) for group in groups):
            yield index


def _is_summary(row: Row, rows: Sequence[Row], above: Sequence[int], *, is_alone: bool) -> bool:
    text, figures = label(row), [cell for cell in row if is_figure(cell)]
    if any(cell.upper().startswith(("=SUM(", "=SUBTOTAL(", "=AVERAGE(")) for cell in figures):
        return True
    sample = [rows[index] for index in above[-20:]]
    if is_figure(text):
        is_odd = len(above) > 2 and all(each[0] for each in sample)
        is_large = any(abs(amount(cell, ".") or 0) >= 20 for cell in figures)
        return is_odd and is_large and _gives(math.fsum, row, rows, above)
    is_dated = _ONE_YEAR.fullmatch(text)  # `2024 total` may be that year's own row
    if count(row) > 1 and not is_dated and holds_figures(column_of(sample, indent(row))):
        return True  # a word among years or numbers
    if _TOTAL.fullmatch(text) and 0 < len(figures) == count(row) - 1:
        return True
    if _SUBTOTAL.fullmatch(text) and count(row) > 1 == sum(map(bool, map(kind_of, row))):
        return True  # with only markers of missing values
    # Total is also a firm, and Max a name: only the figures can tell.
    statistic = next(each for words, each in _STATISTICS.items() if words.search(text))
    if statistic in (max, min, None) and is_alone:
        return False
    return statistic is None or _gives(statistic, row, rows, above)


def _gives(statistic: Statistic, summary: Row, rows: Sequence[Row], body: Iterable[int]) -> bool:
    """Whether one of its figures is that of its column, with either decimal mark."""
    columns: dict[tuple[int, str], list[float]] = {
        (position, mark): []
        for position, cell in enumerate(summary)
        for mark in ".,"
        if amount(cell, mark)
    }
    for row in map(rows.__getitem__, body):
        for (position, mark), column in columns.items() if not is_subtotal(row) else ():
            if position < len(row) and (value := amount(row[position], mark)) is not None:
                column.append(value)
    for (position, mark), column in columns.items():
        cell = summary[position]
        rounding = 0.51 / 10 ** len(cell.partition(mark)[2]) if statistic is fmean else 0.011
        if len(column) > 1 and math.isclose(
            statistic(column), amount(cell, mark) or 0, rel_tol=1e-4, abs_tol=rounding
        ):
            return True
    return False


def amount(cell: str, mark: str) -> float | None:
    with suppress(ValueError):
        if VALUE.fullmatch(cell) and not re.search(r"\d[-/:]\d", cell):
            size = float(re.sub(f"[^0-9{mark}]", "", cell).replace(",", "."))
            return -size if re.search("[-−(]", cell) else size
    return None
