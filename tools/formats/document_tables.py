"""The tables among a document's parts, as grids at the lines that `cat` shows."""

from collections.abc import Callable, Iterable
from itertools import takewhile
from operator import eq

from dagrep.tools.core.humanize import first_few
from dagrep.tools.core.note import PARTLY_READ, doubt
from dagrep.tools.formats.parts import Part, Table, UnreadableError, tidied
from dagrep.tools.formats.printed_tables import numeric_columns
from dagrep.tools.formats.records import Grid
from dagrep.tools.formats.runs import goes_on

_PLACES_IN_A_NOTE = 3


def grids_in(
    read: Callable[[bytes, int], Iterable[Part]], data: bytes, max_bytes: int
) -> list[Grid]:
    """A table that goes on over several pages is one."""
    found: list[list[tuple[str | None, Table]]] = []
    problems: list[str] = []
    line = 1
    for part in tidied(read, data, max_bytes):
        if part.problem:
            problems.append(": ".join(filter(None, [part.label, part.problem])))
        for table in part.tables:
            if not (table.continues and found):
                found.append([])
            found[-1].append((part.label, table._replace(lines=[line + n for n in table.lines])))
        line += part.text.count("\n")
    if problems and not found:
        raise UnreadableError(f"not all readable ({first_few(problems, _PLACES_IN_A_NOTE)})")
    grids = [_joined(pieces) for pieces in found]
    for grid in grids if problems else ():
        text = f"{PARTLY_READ.text} ({first_few(problems, _PLACES_IN_A_NOTE)})."
        grid.notes.append(PARTLY_READ.worded(text))
    return grids


def grid_of(table: Table) -> Grid:
    width = max(map(len, table.rows), default=0)
    grid = Grid([row + [""] * (width - len(row)) for row in table.rows], table.lines)
    grid.merged = [
        (row, column, row + rows - 1, column + columns - 1)
        for row, column, rows, columns in table.spans
    ]
    if table.unsure:
        lines = first_few([f"{table.lines[row]:,}" for row in table.unsure], _PLACES_IN_A_NOTE)
        text = f"Rows or cells may have merged or split, at line {lines}; check them with cat."
        grid.notes.append(doubt("merged_rows", text))
    return grid


def _joined(pieces: list[tuple[str | None, Table]]) -> Grid:
    (first, whole), (last, _) = pieces[0], pieces[-1]
    rows, lines, unsure = list(whole.rows), list(whole.lines), set(whole.unsure)
    body = [row for _, table in pieces for row in table.rows if row not in rows[:1]]
    numeric = numeric_columns(body) if pieces[1:] else set()

    def is_wordy(row: list[str]) -> bool:
        has_digits = any(any(map(str.isdigit, row[column])) for column in numeric)
        return not has_digits and not numeric_columns([row])

    top = [*rows[:1], *takewhile(is_wordy, rows[1:3] if numeric else [])]  # a page may repeat it
    for _, table in pieces[1:]:
        start = len([*takewhile(bool, map(eq, table.rows, top))])
        # A row may be cut by the end of a page. One half then has none of its numbers.
        halves = [rows[-1], *table.rows[start : start + 1]]
        lone = [row for row in halves if not all(row) and is_wordy(row)]
        is_sure = any(goes_on(cell) for row in lone for cell in row)
        if len(rows) > 1 and len(halves) == 2 and lone and (numeric or is_sure):
            rows[-1] = [" ".join(filter(None, cells)) for cells in zip(*halves, strict=True)]
            unsure |= set() if is_sure else {len(rows) - 1}
            start += 1
        unsure |= {len(rows) + row - start for row in table.unsure if row >= start}
        rows += table.rows[start:]
        lines += table.lines[start:]
    grid = grid_of(whole._replace(rows=rows, lines=lines, unsure=sorted(unsure)))
    grid.part = first if first == last else f"{first} to {last}"
    return grid
