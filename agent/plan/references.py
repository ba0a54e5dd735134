"""References to earlier results: finding them in text, and filling them in."""

import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dagrep.agent.plan.nodes import NUMBERED, node_id
from dagrep.tools.core.references import Data, Spliced
from dagrep.tools.core.result import Result

ITEM = "item"

_CANDIDATE = re.compile(
    r"(?P<escape>#)?#(?P<name>[^\W\d]\w*(?:-\w+)*)|\$(?P<dollar>\w+(?:-\w+)*)\.output\b"
)
_COLUMN = re.compile(r"\.([^\W\d]\w*)")


@dataclass(frozen=True)
class Reference:
    id: str
    column: str | None = None

    def __str__(self) -> str:
        return f"#{self.id}.{self.column}" if self.column else f"#{self.id}"

    @property
    def counts_rows(self) -> bool:
        return self.column == "rows" and self.id != ITEM

    def data(self, result: Result) -> Data:
        if self.counts_rows:
            return Data(str(self), Result([{"rows": len(result.rows)}]), "rows")
        if self.column:
            result.require(self.column)
        return Data(str(self), result, self.column)


ColumnsOf = Callable[[str], Sequence[str]]


def split(
    text: str, ids: Container[str], columns_of: ColumnsOf = lambda _: ()
) -> list[str | Reference]:
    """Cut `text` into plain text and references, in one pass."""
    if "#" not in text and "$" not in text:
        return [text] if text else []
    parts: list[str | Reference] = []
    literal, position = "", 0
    while match := _CANDIDATE.search(text, position):
        literal += text[position : match.start()]
        name, end = _declared(match, ids)
        if name is None or match["escape"]:
            literal += text[match.start() + (name is not None) : end]
        else:
            column = _column(text, end, columns_of(name))
            end += len(column) + 1 if column else 0
            whole = column == "output" and column not in columns_of(name)
            parts += [literal, Reference(name, None if whole else column)]
            literal = ""
        position = end
    return [part for part in (*parts, literal + text[position:]) if part]


def _declared(match: re.Match[str], ids: Container[str]) -> tuple[str | None, int]:
    if match["dollar"]:
        name = node_id(match["dollar"])
        known = name in ids or name.isdigit() or NUMBERED.fullmatch(name)
        return (name if known else None), match.end()
    name = match["name"]
    while name:
        if name in ids or NUMBERED.fullmatch(name.lower()):
            return node_id(name), match.start("name") + len(name)
        name = name.rpartition("-")[0]
    return None, match.end()


def _column(text: str, start: int, columns: Sequence[str]) -> str | None:
    """The column named after the dot. A known one may have spaces in its name."""
    if text[start : start + 1] != ".":
        return None
    word = _COLUMN.match(text, start)
    named = [name for name in columns if name and text.startswith(name, start + 1)]
    return max([*named, word[1] if word else ""], key=len) or None


def references_in(
    value: Any, ids: Container[str], columns_of: ColumnsOf = lambda _: ()
) -> Iterator[Reference]:
    if isinstance(value, str):
        yield from (part for part in split(value, ids, columns_of) if isinstance(part, Reference))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from references_in(item, ids, columns_of)


def fill(value: Any, ids: Container[str], results: Mapping[str, Result]) -> Any:
    """`value` with Data for each reference. What is filled in is never searched again."""
    if isinstance(value, dict):
        return {key: fill(item, ids, results) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, ids, results) for item in value]
    if not isinstance(value, str):
        return value
    parts = [
        # An id that was declared only after this node is text to it.
        part.data(results[part.id])
        if isinstance(part, Reference) and part.id in results
        else str(part)
        for part in split(value, ids, lambda id: results[id].columns if id in results else ())
    ]
    if not any(isinstance(part, Data) for part in parts):
        return "".join(map(str, parts))
    return Spliced(tuple(parts)) if len(parts) > 1 else parts[0]
