"""The argument through which a row tool takes earlier results."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field

from dagrep.tools.core.arguments import STRING, Arguments, Role, listed, taken_by, words_for
from dagrep.tools.core.origin import located, origin_of
from dagrep.tools.core.references import Data, Spliced, plain
from dagrep.tools.core.result import Result

# What people call the argument `by`.
BY_WORDS = "field fields column columns key"


def rows_of(value: Any) -> Result:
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
        return [rows_of(part) for part in item.parts if isinstance(part, Data)]
    if isinstance(item, dict):
        return [Result([plain(item)])]
    raise ValueError('must be a reference to an earlier result, such as "#node1"')


Input = Annotated[Result, taken_by(rows_of, STRING), Role.ROWS]


class RowArguments(Arguments):
    synonyms = words_for(input="inputs rows data source from")

    input: Input = Field(description="An earlier result, such as #node1")
