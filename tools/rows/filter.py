"""filter."""

import operator
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.call.tool import Tool
from dagrep.tools.core.arguments import STRING, Role, listed, spelled, taken_by, words_for
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import gap, info
from dagrep.tools.core.patterns import pattern_of
from dagrep.tools.core.references import Data, Spliced
from dagrep.tools.core.result import Result
from dagrep.tools.core.values import composed, number, plain_number
from dagrep.tools.ripgrep.process import Query, Ripgrep
from dagrep.tools.rows.inputs import RowArguments

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SPELLINGS = {
    "=": "== === eq equal equals is",
    "!=": "<> !== ne neq not_equal not_equals is_not",
    "<": "lt less_than",
    "<=": "le lte =<",
    ">": "gt greater_than",
    ">=": "ge gte =>",
    "contains": "contain includes has",
    "matches": "match regex ~ =~",
    "not_in": "notin nin !in",
}
_SCALARS = [STRING, {"type": "number"}, {"type": "boolean"}]

Op = Annotated[
    Literal["=", "!=", "<", "<=", ">", ">=", "contains", "matches", "in", "not_in"],
    spelled(**_SPELLINGS),
]
# Kept as written, since what it means depends on the operator.
Value = Annotated[
    Any,
    taken_by(
        lambda value: value, {"anyOf": [*_SCALARS, {"type": "array", "items": {"anyOf": _SCALARS}}]}
    ),
    Role.DATA,
]
Test = Callable[[Any], bool]


class FilterArguments(RowArguments):
    synonyms = RowArguments.synonyms | words_for(
        field="column key by", value="values pattern", op="operator"
    )

    field: Annotated[str, Role.COLUMN] = Field(description="The column to test")
    op: Op = Field("=", description="The test")
    value: Value = Field(description="A value; a list for in and not_in; a regex for matches")


def filter_rows(arguments: FilterArguments, call: Call) -> Result:
    source = arguments.input
    out = Collector(call, source.columns)
    cells = source.column(arguments.field)
    test = _test(arguments, cells, out)
    out.extend(
        row
        for row, cell in zip(source.rows, cells, strict=True)
        if not call.stopped() and test(cell)
    )
    if not out.rows and cells and arguments.op in ("=", "in", "contains"):
        # Most often the value is there in another spelling.
        samples = list(dict.fromkeys(composed(cell)[:40] for cell in cells[:1_000]))[:5]
        text = f"Nothing passed. Values of {arguments.field!r} include {samples}."
        out.note(info("no_match", text))
    return out.result()


def _test(arguments: FilterArguments, cells: list[Any], out: Collector) -> Test:
    op, value = arguments.op, arguments.value
    if op == "matches":
        matching = _matching(composed(pattern_of(value).regex()), cells, out)
        return lambda cell: cell is not None and composed(cell) in matching
    if op in _ORDERS:
        return _ordered(_ORDERS[op], _one(value), out)
    if op == "contains":
        parts = [composed(item) for item in _several(value, arguments.field) if item is not None]
        return lambda cell: any(part in composed(cell) for part in parts)
    if op in ("in", "not_in"):
        wanted = _several(value, arguments.field)
        if isinstance(value, str):
            wanted += [item.strip() for item in value.split(",")]
    else:
        wanted = [_one(value)]
    keys = set(map(_key, wanted))
    return lambda cell: (_key(cell) in keys) == (op in ("=", "in"))


def _key(value: Any) -> int | float | str:
    """What equality goes by: 7, 7.0 and "7" are one value, and "007" is another."""
    numeric = plain_number(value)
    return composed(value) if numeric is None else numeric


def _ordered(compare: Callable[[Any, Any], bool], bound: Any, out: Collector) -> Test:
    if bound is None:
        raise ToolError("the value to compare with is null")
    limit = number(bound)

    def test(cell: Any) -> bool:
        if cell is None or cell == "":
            return False
        if limit is None:
            if type(cell) in (int, float):
                raise ToolError(f"the column holds numbers, and {bound!r} is not one")
            return compare(composed(cell), composed(bound))
        if (numeric := number(cell)) is not None:
            return compare(numeric, limit)
        if isinstance(bound, str):  # such as a date against "2024"
            return compare(composed(cell), composed(bound))
        out.note(gap("not_numbers", "Values that are not numbers were left out."))
        return False

    return test


def _one(value: Any) -> Any:
    items = listed(value)
    if len(items) != 1:
        raise ToolError("this op takes one value; use in or not_in for a list")
    if isinstance(item := items[0], Spliced):
        return "".join(p if isinstance(p, str) else composed(p.one()) for p in item.parts)
    return item.one() if isinstance(item, Data) else item


def _several(value: Any, field: str) -> list[Any]:
    values: list[Any] = []
    for item in listed(value):
        if not isinstance(item, Data):
            values.append(_one(item))
        elif item.column is None and len(item.result.columns) > 1:
            # Whole rows would equal nothing; the column of the same name is what was meant.
            values += item.result.column(field)
        else:
            values += item.values()
    return values


def _matching(regex: str, cells: Iterable[Any], out: Collector) -> set[str]:
    """Asks ripgrep, for grep's syntax, and because Python's `re` can backtrack unstoppably."""
    texts = list(dict.fromkeys(map(composed, cells)))
    lines = (text.replace("\0", " ").replace("\n", " ") + "\n" for text in texts)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "values")
        file.write_bytes("".join(lines).encode("utf-8", "replace"))
        flags = ["--line-number", "--encoding=none", "--max-columns=1", "--", str(file)]
        with file.open() as own, Ripgrep(out.call, Query(regex), flags, [own.fileno()]) as search:
            found = {texts[int(line.partition(b":")[0]) - 1] for _, line in search.records()}
    if search.crashed or search.unread:
        out.note(gap("not_searched", "Some values could not be searched."))
    return found


FILTER = Tool(
    "filter",
    "Keep rows; op is = != < <= > >= contains matches in not_in -> same columns",
    FilterArguments,
    filter_rows,
    lambda _, columns: columns,
)
