"""The built-in tools, in the order in which a prompt lists them."""

from typing import Any

from dagrep.tools.call.tool import Tool
from dagrep.tools.code.outline import OUTLINE
from dagrep.tools.code.refs import REFS
from dagrep.tools.files.listing import FIND, LS, TREE
from dagrep.tools.files.reading import CAT, HEAD, TAIL, WC
from dagrep.tools.grep.grep import GREP
from dagrep.tools.history.blame import BLAME
from dagrep.tools.history.diff import DIFF
from dagrep.tools.history.log import LOG
from dagrep.tools.history.revision import with_rev
from dagrep.tools.rows.chart import CHART
from dagrep.tools.rows.combine import COMBINE
from dagrep.tools.rows.count import COUNT
from dagrep.tools.rows.filter import FILTER
from dagrep.tools.rows.sort import SORT
from dagrep.tools.search.search import SEARCH
from dagrep.tools.tables.sql import SQL, TABLE

_ALL: list[Tool[Any]] = [
    FIND,
    LS,
    TREE,
    with_rev(GREP),
    with_rev(CAT),
    HEAD,
    TAIL,
    WC,
    FILTER,
    SORT,
    COUNT,
    COMBINE,
    OUTLINE,
    REFS,
    SEARCH,
    TABLE,
    SQL,
    LOG,
    BLAME,
    DIFF,
    CHART,
]

TOOLS: dict[str, Tool[Any]] = {tool.name: tool for tool in _ALL}
