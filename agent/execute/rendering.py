"""Rows as a model reads them, and what they cost in tokens."""

from collections.abc import Sequence

from dagrep.agent.tokens import estimate
from dagrep.tools.core.origin import cited_path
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
    text = _after(row, before)
    return estimate(text) if text else 0


def render(rows: Sequence[Row]) -> str:
    return "\n".join(filter(None, map(_after, rows, [None, *rows])))


def _after(row: Row, before: Row | None) -> str:
    """What the row adds to the one before it. Context that they share is shown once."""
    title, text = _title(row), row_lines(row)
    goes_on = before is not None and _title(before) == title
    if before and "\n" in text and is_line(before) and before["path"] == row["path"]:
        known, lines = set(row_lines(before).split("\n")), text.split("\n")
        own = "" if goes_on else f"{row['line']}: "  # under another title, it says what that is of
        text = "\n".join(n for n in lines if n not in known or (own and n.startswith(own)))
    return f"{title}\n{text}" if title and not goes_on else text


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
    return _cell(cited_path(row)) + (f" ({', '.join(rest)})" if rest else "")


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
