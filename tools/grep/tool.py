"""grep."""

from collections.abc import Mapping
from typing import Any

from dagrep.tools.call.tool import Columns, Fusion, Tool, Traits
from dagrep.tools.core.errors import ToolError
from dagrep.tools.grep.fusion import fusion_key, grep_fused
from dagrep.tools.grep.grep import GrepArguments, grep
from dagrep.tools.scope.targets import may_be_a_tree


def _columns(written: Mapping[str, Any], _: Columns) -> Columns:
    try:
        given = GrepArguments.canonical(written)
        deciding = {"pattern", "literal", "context", "mode"}
        return GrepArguments.parse(
            {name: given[name] for name in deciding & given.keys()}
        ).columns()
    except ToolError:  # they rest on a reference, or on a mistake that is reported elsewhere
        return None


GREP = Tool(
    "grep",
    "Regex search -> path, line, text, section, and a column per (?P<name>..); "
    "mode files -> path; mode count -> path, count",
    GrepArguments,
    grep,
    _columns,
    Traits(
        finds="matches",
        heavy=lambda arguments: may_be_a_tree(arguments.path),
        fusion=Fusion(fusion_key, grep_fused),
    ),
)
