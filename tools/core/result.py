"""The one shape that every tool returns."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from dagrep.tools.core.errors import ToolError, unknown
from dagrep.tools.core.note import Note
from dagrep.tools.core.origin import Origin, origin_of

# Values are JSON scalars. Rows are shared between nodes, so nobody changes one in place.
# A row that was read from lines of a source also has an origin.
Row = dict[str, Any]


@dataclass(frozen=True)
class Chart:
    """How to draw a result. All but `kind` are names of its columns."""

    kind: Literal["bar", "line", "scatter"]
    x: str
    y: tuple[str, ...]
    series: str | None = None


@dataclass
class Result:
    rows: list[Row] = field(default_factory=list)
    # Known even when there are no rows, so that a misspelt column is still an error.
    columns: tuple[str, ...] = ()
    # What was cut, skipped or guessed. Notes never travel as data.
    notes: list[Note] = field(default_factory=list)
    # False after a timeout, a limit or a text file that could not be read.
    complete: bool = True
    # All its costly work came from the cache.
    cached: bool = False
    # The keys of the entries there that it rests on.
    entries: list[str] = field(default_factory=list)
    # What its rows were worked out from, beyond their own origins and the results that it took in:
    # the rows that a query added up, or the other side of a join.
    basis: list[Origin] = field(default_factory=list)
    chart: Chart | None = None
    # The ids of the results of which it rests only on the rows that its origins and basis name.
    narrowed: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.columns = self.columns or columns_of(self.rows)

    @property
    def note_texts(self) -> list[str]:
        return [note.text for note in self.notes]

    def noting(self, *notes: Note) -> "Result":
        """The same rows, with more to say about them."""
        complete = self.complete and not any(note.is_gap for note in notes)
        return replace(self, notes=[*self.notes, *notes], complete=complete)

    def require(self, column: str) -> None:
        if self.columns and column not in self.columns:
            raise ToolError(unknown("column", column, self.columns))

    def column(self, name: str) -> list[Any]:
        self.require(name)
        return [row.get(name) for row in self.rows]


def columns_of(rows: Iterable[Row]) -> tuple[str, ...]:
    return tuple({name: None for row in rows for name in row})


def value_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def is_line(row: Row) -> bool:
    """Whether the row is text from a source, as opposed to values that were worked out."""
    origin = origin_of(row)
    # A table may have columns of these names.
    has_names = {"path", "line", "text"} <= row.keys()
    return bool(origin and has_names and origin.source.startswith(str(row["path"])))


def row_text(row: Row) -> str:
    """One row as a line: `path:line: text` for a line of a file, else its named values."""
    if len(row) == 1:
        return value_text(*row.values())
    if {"path", "line", "text"} <= row.keys():
        return f"{row['path']}:{row['line']}: {value_text(row.get('snippet') or row['text'])}"
    return ", ".join(f"{name}: {value_text(value)}" for name, value in row.items())
