"""Results as Markdown, in which a file's text stays text."""

import re
from collections.abc import Sequence
from typing import Any

from dagrep.agent.answer.amounts import grouped
from dagrep.tools.core.origin import cited_path
from dagrep.tools.core.result import Result, value_text

MAX_ROWS = 200
_MAX_CELL_CHARS = 1_000
_MARKUP = re.compile(r"[*`<\[\]\\~]|&\w*#?\w+;|(?<![^\W_])_|_(?![^\W_])|^[#>+]|^- |://")


def inline(value: Any) -> str:
    text = re.sub(r"[\r\n]+", " ", value_text(value)).strip()
    if not _MARKUP.search(text):
        return text
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    pad = " " if "`" in text else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def table(
    result: Result,
    columns: Sequence[str] = (),
    limit: int = MAX_ROWS,
    *,
    cites: bool = False,
    amounts: Sequence[str] = (),
) -> str:
    """With `cites`, each row's path and line make one cell, which is a citation."""
    rows = [row | {c: grouped(row.get(c)) for c in amounts} for row in result.rows[:limit]]
    if not rows:
        return "(no rows)"
    if not columns:
        filled = [c for c in result.columns if any(row.get(c) not in (None, "") for row in rows)]
        columns = filled or result.columns
    if cites:
        places = (f"{cited_path(row)}:{row.get('line')}" for row in result.rows)
        rows = [row | {"path": place} for row, place in zip(rows, places, strict=False)]
        columns = [column for column in columns if column != "line"]
    lines = [
        _line(columns),
        "|" + " --- |" * len(columns),
        *(_line([row.get(column) for column in columns]) for row in rows),
    ]
    if any(len(value_text(row.get(c))) > _MAX_CELL_CHARS for row in rows for c in columns):
        lines += ["", f"Cells of over {_MAX_CELL_CHARS:,} characters are cut at …"]
    if len(result.rows) > limit:
        lines += ["", f"The first {limit:,} of {len(result.rows):,} rows are shown."]
    return "\n".join(lines)


def _line(values: Sequence[Any]) -> str:
    texts = (value_text(value) for value in values)
    cut = (text[:_MAX_CELL_CHARS] + "…" if len(text) > _MAX_CELL_CHARS else text for text in texts)
    return "| " + " | ".join(inline(text).replace("|", r"\|") for text in cut) + " |"
