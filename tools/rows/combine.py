"""combine."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.call.tool import Tool, Traits
from dagrep.tools.core.arguments import Arguments
from dagrep.tools.core.result import Result
from dagrep.tools.rows.inputs import Inputs


class CombineArguments(Arguments):
    synonyms: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ["input", "rows", "nodes", "sources", "results"], "inputs"
    )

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
