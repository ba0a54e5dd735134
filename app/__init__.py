"""dagrep answers questions about a folder by compiling them into a graph of tool calls."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dagrep.agent.errors import DagrepError, PlanError, SetupError
    from dagrep.agent.record import RunRecord
    from dagrep.api import FilesystemAgent, create_graph
    from dagrep.export.drawing import draw

__all__ = [
    "DagrepError",
    "FilesystemAgent",
    "PlanError",
    "RunRecord",
    "SetupError",
    "create_graph",
    "draw",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "DagrepError": "agent.errors",
    "FilesystemAgent": "api",
    "PlanError": "agent.errors",
    "RunRecord": "agent.record",
    "SetupError": "agent.errors",
    "create_graph": "api",
    "draw": "export.drawing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dagrep' has no attribute {name!r}")
    return getattr(import_module(f"dagrep.{_HOMES[name]}"), name)
