"""What the two processes tell each other about a query. Everything here travels as JSON."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from dagrep.tools.core.note import Note

# A reference stands in the query as one of these: a name to SQL's parser, and plain text in a
# string or a comment. So the parser itself tells where each one is, and no value is ever parsed.
MARK_START, MARK_END = "\ue000", "\ue001"
MARK = re.compile(f"{MARK_START}([0-9]+){MARK_END}")

NO_COLUMN = "_none"  # SQL has no table without columns
# A row's source and line, which a query gets only by naming them.
PATH, LINE = "_path", "_line"

Binding = Literal["value", "list", "text", "like", "regex"]


@dataclass(frozen=True)
class Reference:
    label: str
    table: int  # references to one result share its table
    column: str | None
    columns: list[str]


@dataclass
class Prepared:
    """A SELECT that names only the views `_file_N` and `_rows_N`, and the parameters `$pN`."""

    sql: str = ""
    # For each file view: its path, which may hold marks, and its options.
    files: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    tables: list[int] = field(default_factory=list)
    parameters: list[tuple[Binding, str]] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


def mark(number: int) -> str:
    return f"{MARK_START}{number}{MARK_END}"
