"""The argument through which a row tool takes earlier results."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field

from dagrep.tools.core.arguments import Arguments, Role
from dagrep.tools.core.fields import STRING, STRING_LIST, listed, taken_by
from dagrep.tools.core.origin import located, origin_of
from dagrep.tools.core.references import Data, Spliced, plain
from dagrep.tools.core.result import Result

BY_SYNONYMS = dict.fromkeys(["field", "fields", "column", "columns", "key"], "by")


def _result(value: Any) -> Result:
    """The rows of one reference, or of several one after another."""
    results = [result for item in listed(value) for result in _results(item)]
    if len(results) == 1:
        return results[0]
    columns = tuple({name: None for result in results for name in result.columns})
    blank = dict.fromkeys(columns)
    rows = [
        row if len(row) == len(columns) else located(blank | row, origin_of(row))
        for result in results
        for row in result.rows
    ]
    return Result(rows, columns)


def _results(item: Any) -> Iterable[Result]:
    if isinstance(item, Data):
        if item.column is None:
            return [item.result]
        return [Result([{item.column: value} for value in item.values()], (item.column,))]
    if isinstance(item, Spliced) and not any(
        isinstance(part, str) and part.strip(" ,[]\n") for part in item.parts
    ):  # "#node1, #node2"
        return [_result(part) for part in item.parts if isinstance(part, Data)]
    if isinstance(item, dict):
        return [Result([plain(item)])]
    raise ValueError('must be a reference to an earlier result, such as "#node1"')


Input = Annotated[Result, taken_by(_result, STRING), Role.ROWS]
Inputs = Annotated[Result, taken_by(_result, STRING_LIST), Role.ROWS]


class RowArguments(Arguments):
    synonyms: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ["inputs", "rows", "data", "source", "from"], "input"
    )

    input: Input = Field(description="An earlier result, such as #node1")
