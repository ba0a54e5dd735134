"""Rows as a model reads them, and what they cost in tokens."""

from collections.abc import Sequence
from itertools import groupby

from dagrep.agent.tokens import estimate
from dagrep.tools.core.result import Row, is_line, value_text

# Less than this of a long row is not worth showing.
_LEAST_OF_A_ROW = 100


def with_a_start(rows: Sequence[Row], chosen: list[Row], budget: int) -> str:
    """The chosen rows, and if the next is a long one, such as a whole class, its start."""
    text = render(chosen)
    room = budget - cost(chosen, budget)
    if len(chosen) == len(rows) or room < _LEAST_OF_A_ROW:
        return text
    long = render([rows[len(chosen)]])
    return f"{text}\n{long[: len(long) * (room - 5) // estimate(long)]}… [cut]".lstrip()


def fitting(rows: Sequence[Row], budget: int) -> list[Row]:
    chosen: list[Row] = []
    for row in rows:
        budget -= _row_cost(row, chosen[-1] if chosen else None)
        if budget < 0:
            break
        chosen.append(row)
    return chosen


def cost(rows: Sequence[Row], ceiling: int) -> int:
    total = 0
    for index, row in enumerate(rows):
        total += _row_cost(row, rows[index - 1] if index else None)
        if total > ceiling:
            break
    return total


def _row_cost(row: Row, before: Row | None) -> int:
    title = _title(row)
    return estimate(row_lines(row)) + (0 if before and _title(before) == title else estimate(title))


def render(rows: Sequence[Row]) -> str:
    lines: list[str] = []
    for title, group in groupby(rows, _title):
        lines += [title] if title else []
        lines += map(row_lines, group)
    return "\n".join(lines)


def _title(row: Row) -> str:
    """What a run of rows has in common: their file, or else their column names."""
    if not is_line(row):
        return " | ".join(row)
    skipped = ("path", "line", "text", "snippet", "start_line", "end_line")
    rest = [
        f"{name}: {_cell(v)}"
        for name, v in row.items()
        if name not in skipped and v not in (None, "")
    ]
    return f"{_cell(row['path'])}" + (f" ({', '.join(rest)})" if rest else "")


def row_lines(row: Row) -> str:
    if not is_line(row):
        return " | ".join(map(_cell, row.values()))
    text, first = value_text(row["text"]), row["line"]
    if row.get("snippet") and "start_line" in row:
        text, first = row["snippet"], row["start_line"]
    if not isinstance(first, int):
        return f"{first}: {_cell(text)}"
    return "\n".join(f"{n}: {_cell(line)}" for n, line in enumerate(text.split("\n"), first))


def _cell(value: object) -> str:
    return value_text(value).replace("\n", "\\n")
