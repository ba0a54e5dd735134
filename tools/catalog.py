"""The built-in tools, in the order in which a prompt lists them."""

from typing import Any

from dagrep.tools.arranging import COMBINE, COUNT, SORT
from dagrep.tools.definition import Tool
from dagrep.tools.filtering import FILTER
from dagrep.tools.grep import GREP
from dagrep.tools.listing import FIND, LS, TREE
from dagrep.tools.outlines.tool import OUTLINE
from dagrep.tools.ranking.tool import SEARCH
from dagrep.tools.reading import CAT, HEAD, TAIL, WC
from dagrep.tools.tables.sql import SQL
from dagrep.tools.tables.table import TABLE

_ALL: list[Tool[Any]] = [
    FIND,
    LS,
    TREE,
    GREP,
    CAT,
    HEAD,
    TAIL,
    WC,
    FILTER,
    SORT,
    COUNT,
    COMBINE,
    OUTLINE,
    SEARCH,
    TABLE,
    SQL,
]

TOOLS: dict[str, Tool[Any]] = {tool.name: tool for tool in _ALL}
