"""Earlier results as they arrive in a tool's arguments.

They stay objects until the argument's own type takes them in, so each language (regular
expression, path, SQL, prompt) can treat them as data and never as syntax.
"""

from dataclasses import dataclass
from typing import Any

from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.result import Result, row_text, value_text


@dataclass(frozen=True, eq=False)
class Data:
    """A whole result, or one column of it."""

    label: str  # as the plan wrote it, for messages
    result: Result
    column: str | None = None

    def values(self) -> list[Any]:
        """The column's values; without a column, the only column or else each row as text."""
        columns = self.result.columns
        if self.column is None and len(columns) != 1:
            return [row_text(row) for row in self.result.rows]
        return self.result.column(self.column or columns[0])

    def one(self) -> Any:
        values = self.values()
        if len(values) != 1:
            raise ToolError(
                f"{self.label} has {len(values)} values where one is needed; "
                "narrow it down, or use FOR_EACH"
            )
        return values[0]

    def text(self) -> str:
        return "\n".join(map(value_text, self.values()))


@dataclass(frozen=True, eq=False)
class Spliced:
    """A string with references inside it: the plan's own text, and the data between."""

    parts: tuple[str | Data, ...]

    def text(self) -> str:
        return "".join(part if isinstance(part, str) else part.text() for part in self.parts)


def plain(value: Any, kind: str | None = None) -> Any:
    """Replace data with ordinary values, to suit an argument of this JSON Schema type."""
    if isinstance(value, Spliced):
        return value.text()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [item for entry in value for item in _spread(entry)]
    if not isinstance(value, Data):
        return value
    if kind == "string":
        return value.text() if value.column is None else value_text(value.one())
    if kind in ("integer", "number", "boolean"):
        return value.one()
    values = _spread(value)
    single = kind == "object" or (kind is None and value.column is not None)
    return values[0] if single and len(values) == 1 else values


def _spread(value: Any) -> list[Any]:
    if not isinstance(value, Data):
        return [plain(value)]
    return [*map(dict, value.result.rows)] if value.column is None else value.values()


def has_data(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(has_data, value.values()))
    if isinstance(value, list):
        return any(map(has_data, value))
    return isinstance(value, Data | Spliced)
