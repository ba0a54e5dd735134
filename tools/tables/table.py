"""table."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field

from dagrep.tools.call.call import Call
from dagrep.tools.call.tool import Tool, Traits
from dagrep.tools.core.arguments import Arguments
from dagrep.tools.core.result import Result
from dagrep.tools.scope.targets import Paths
from dagrep.tools.tables.query import Prepared
from dagrep.tools.tables.request import SqlRequest


class TableArguments(Arguments):
    synonyms: ClassVar[Mapping[str, str]] = {
        **Arguments.synonyms,
        **dict.fromkeys(["sheet_name", "worksheet", "tab", "key"], "sheet"),
    }

    path: Paths = Field(description="Data file, folder, glob, list or reference")
    sheet: str | None = Field(
        None, coerce_numbers_to_str=True, description="A workbook's sheet, or the key of a list"
    )


def table(arguments: TableArguments, call: Call) -> Result:
    request = SqlRequest(call)
    request.add_files(arguments.path, sheet=arguments.sheet or None)
    return request.run(Prepared("FROM _file_0"), {})


TABLE = Tool(
    "table",
    "Records of CSV, JSON, YAML, TOML, xlsx, Parquet or key: value blocks -> their columns",
    TableArguments,
    table,
    lambda *_: None,
    Traits(reads_data=True),
)
