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
_SUBTOTAL = re.compile(
    rf"(?i)(?:sub-? ?|zwischen|grand |.{{1,50}} (?=total))?(?:{WORD})(?:\s*:|,? (?:for|all) .*)?"
)
_MENTION = re.compile(rf"(?i)\b(?:sub|zwischen)?(?:{WORD})\b|^(?:all|overall)\b(?! other)")
_STATISTICS: dict[re.Pattern[str], Statistic | None] = {
    _MENTION: math.fsum,
    re.compile(r"(?i)\b(?:mean|average|avg|mittelwert|durchschnitt|moyenne)\b"): fmean,
    re.compile(r"(?i)\bmedian\b"): median,
    re.compile(r"(?i)^max(?:imum)?\W*$"): max,
    re.compile(r"(?i)^min(?:imum)?\W*$"): min,
    re.compile(r"(?i)^(?:count|n|sd|st(?:an)?d(?:ard)?\W*(?:dev\w*)?)\W*$"): None,
}
_MAX_CLOSING_ROWS = 12
_MIN_UNNAMED = 50  # smaller figures often add up by chance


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
    rows: Sequence[Row], body: Sequence[int], suspects: Sequence[int], notes: list[Note]
) -> list[int]:
    """The suspects that add up the rows above them, those below them, or all."""
    suspects = [index for index in suspects if any(map(is_figure, rows[index]))]
    found, kept = [], []
    for index, groups in _neighbours(body, suspects):
        row = rows[index]
        groups += [body] if index in (suspects[0], suspects[-1]) else []
        # With a year or a second label, "Total" is one value of a column, which queries ask for.
        is_plain = sum(kind_of(c) == "word" or bool(PERIOD.fullmatch(c)) for c in row) == 1
        if is_plain and any(_gives(math.fsum, row, rows, group) for group in groups):
            found.append(index)
        else:
            kept.append(row)
    if found:
        text = f"Left out as totals of other rows: {shown(rows[index] for index in found)}."
        notes.append(info("total", text))
    notes += map(_kept, kept[:1])
    return found


def unnamed(rows: Sequence[Row], body: Sequence[int], notes: list[Note]) -> int | None:
    """Note a row such as `Canada` or `Total costs` that adds up others. Gives its label's column.

    It stays, since a query may ask for it by name.
    """
    named = [index for index in body if _MENTION.search(label(rows[index]))]
    ends = [(body[0], [body[1:]]), (body[-1], [body[:-1]])] if len(body) > 3 else []
    for index, groups in (*_neighbours(body, named), *ends):
        row = rows[index]
        words = [position for position, cell in enumerate(row) if kind_of(cell) == "word"]
        large = [c * (index in named or abs(_amount(c, ".") or 0) >= _MIN_UNNAMED) for c in row]
        if words and any(_gives(math.fsum, large, rows, group) for group in groups):
            notes.append(_kept(row))
            return words[0]
    return None


def _kept(row: Row) -> Note:
    text = f"Rows such as {shown([row], 60)} were kept; if they are totals, sums double."
    return info("subtotals", text)


def _neighbours(
    body: Sequence[int], suspects: Sequence[int]
) -> Iterator[tuple[int, list[Sequence[int]]]]:
    """Each suspect, with the rows above it and those below it, as far as the next one."""
    edges = [-1, *(bisect_left(body, index) for index in suspects), len(body)]
    for number, index in enumerate(suspects):
        before, own, after = edges[number : number + 3]
        yield index, [body[before + 1 : own], body[own + 1 : after]]


def _is_summary(row: Row, rows: Sequence[Row], above: Sequence[int], *, is_alone: bool) -> bool:
    text, figures = label(row), [cell for cell in row if is_figure(cell)]
    if any(cell.upper().startswith(("=SUM(", "=SUBTOTAL(", "=AVERAGE(")) for cell in figures):
        return True
    sample = [rows[index] for index in above[-20:]]
    if is_figure(text):
        is_odd = len(above) > 2 and all(each[0] for each in sample)
        is_large = any(abs(_amount(cell, ".") or 0) >= 20 for cell in figures)
        return is_odd and is_large and _gives(math.fsum, row, rows, above)
    if count(row) > 1 and holds_figures(column_of(sample, indent(row))):
        return True  # a word among years or numbers
    if _TOTAL.fullmatch(text) and 0 < len(figures) == count(row) - 1:
        return True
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
        if _amount(cell, mark)
    }
    for row in map(rows.__getitem__, body):
        for (position, mark), column in columns.items() if not is_subtotal(row) else ():
            if position < len(row) and (amount := _amount(row[position], mark)) is not None:
                column.append(amount)
    for (position, mark), column in columns.items():
        cell = summary[position]
        rounding = 0.51 / 10 ** len(cell.partition(mark)[2]) if statistic is fmean else 0.011
        if len(column) > 1 and math.isclose(
            statistic(column), _amount(cell, mark) or 0, rel_tol=1e-4, abs_tol=rounding
        ):
            return True
    return False


def _amount(cell: str, mark: str) -> float | None:
    with suppress(ValueError):
        if VALUE.fullmatch(cell) and not re.search(r"\d[-/:]\d", cell):
            size = float(re.sub(f"[^0-9{mark}]", "", cell).replace(",", "."))
            return -size if re.search("[-−(]", cell) else size
    return None
