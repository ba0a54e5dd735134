"""Rows that sum up the others, so that keeping them would double every sum."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from dagrep.tools.core.humanize import quoted
from dagrep.tools.core.note import Note, info
from dagrep.tools.formats.grid import VALUE, Grid

TAIL_ROWS = 12

_WORD = "totals?|sum|summe|gesamt|gesamtsumme|totale|totaal|итого|合计|合計"
_TOTAL = re.compile(rf"(?i)(?:grand )?(?:{_WORD})\s*:?")
_SUBTOTAL = re.compile(rf"(?i)(?:sub-? ?|zwischen|grand |.+ (?=total))?(?:{_WORD})\s*:?")
_MENTION = re.compile(rf"(?i)\b(?:{_WORD})\b")


def find(tail: Grid, rows: Iterable[Sequence[str]], notes: list[Note]) -> int:
    """How many of the last rows are a total and its footer. `rows` are all, and seldom needed."""
    index = next((i for i in reversed(range(len(tail))) if not _is_footer(tail[i])), None)
    if index is None or not _MENTION.search(label := _label(row := tail[index])):
        return 0
    figures = [cell for cell in row if _is_figure(cell)]
    footer = [below for below in tail[index + 1 :] if any(below)]
    is_bare = _TOTAL.fullmatch(label) and len(figures) == sum(map(bool, row)) - 1
    is_last = not footer or not any(tail[index + 1])
    is_formula = any(cell.upper().startswith(("=SUM(", "=SUBTOTAL(")) for cell in figures)
    # Total is also a firm, and Total Recall a film: only the figures can tell.
    if not (figures and ((is_bare and is_last) or is_formula or _adds_up(row, rows))):
        return 0
    notes.append(info("total", f"The last row was left out as a total: {_shown(row)}."))
    if footer:
        text = f"Left out below it: {_shown([cell for below in footer for cell in below])}."
        notes.append(info("footer", text))
    return len(tail) - index


def note_kept(rows: Iterable[Sequence[str]], notes: list[Note]) -> None:
    for row in rows:
        if _is_subtotal(row) and any(map(_is_figure, row)):
            text = f"Rows such as {_shown(row)} were kept; if they are totals, sums double."
            notes.append(info("subtotals", text))
            return


def _adds_up(total: Sequence[str], rows: Iterable[Sequence[str]]) -> bool:
    """Whether one of its figures is the sum of its column, with either decimal mark."""
    places = [(i, mark) for i, cell in enumerate(total) if _is_figure(cell) for mark in ".,"]
    sums: dict[tuple[int, str], float] = defaultdict(float)
    for row in rows:
        if row != total and not _is_subtotal(row):
            for i, mark in places:
                sums[i, mark] += _amount(row[i], mark) if i < len(row) else 0
    return any(
        found and math.isclose(found, _amount(total[i], mark), rel_tol=1e-4, abs_tol=0.011)
        for (i, mark), found in sums.items()
    )


def _amount(cell: str, mark: str) -> float:
    with suppress(ValueError):
        if VALUE.fullmatch(cell):
            size = float(re.sub(f"[^0-9{mark}]", "", cell).replace(",", "."))
            return -size if re.search("[-−(]", cell) else size
    return 0


def _is_subtotal(row: Sequence[str]) -> bool:
    return len(label := _label(row)) < 60 and bool(_SUBTOTAL.fullmatch(label))


def _is_footer(row: Sequence[str]) -> bool:
    cells = [cell for cell in row if cell]
    return len(cells) < 2 or (len(cells) == 2 and cells[0][-1] == ":" and not _is_subtotal(row))


def _is_figure(cell: str) -> bool:
    return cell.startswith("=") or bool(VALUE.fullmatch(cell))


def _label(row: Sequence[str]) -> str:
    return next(filter(None, row), "")


def _shown(row: Sequence[str]) -> str:
    return quoted(" ".join(filter(None, row)))
