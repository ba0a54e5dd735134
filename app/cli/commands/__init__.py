"""A module or a package for each command. `--help` imports it, so it imports little at the top."""

from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand

DEFAULT = "ask"
COMMANDS = {
    "ask": "Ask a question that is also the name of a command.",
    "run": "Run a plan file. Needs no model.",
    "chat": "Have a conversation in the terminal.",
    "serve": "Open a chat page that shows each plan as it runs.",
    "mcp": "Serve the folder to other agents, over MCP.",
    "show": "Draw a plan, or the last run.",
    "check": "Try the model, and say what to fix.",
    "cache": "See, fill or empty the cache.",
    "eval": "Compare modes and models on a file of questions.",
}


class Command(TyperCommand):
    """Writes arguments as their metavars say. typer would write `{PLAN} [[PATH]]...`."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [param for param in self.params if isinstance(param, TyperArgument)]
        return ["[OPTIONS]", *(str(argument.metavar) for argument in arguments)]


def new_app() -> typer.Typer:
    # Plain help, since importing rich would double the time that it takes.
    return typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "terminal_width": 80},
    )
