"""combine."""

from typing import Annotated

from pydantic import Field

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.call.tool import Tool, Traits
from dagrep.tools.core.arguments import STRING_LIST, Arguments, Role, taken_by, words_for
from dagrep.tools.core.result import Result
from dagrep.tools.rows.inputs import rows_of

Inputs = Annotated[Result, taken_by(rows_of, STRING_LIST), Role.ROWS]


class CombineArguments(Arguments):
    synonyms = words_for(inputs="input rows nodes sources results")

    inputs: Inputs = Field(description="Earlier results, such as #node1")


def combine(arguments: CombineArguments, call: Call) -> Result:
    out = Collector(call, arguments.inputs.columns)
    out.extend(arguments.inputs.rows)
    return out.result()


COMBINE = Tool(
    "combine",
    "All rows of several results -> their columns",
    CombineArguments,
    combine,
    lambda *_: None,
    Traits(joins_branches=True),
)
