"""One module for each command. `--help` imports them, so they import little at the top."""

import typer

DEFAULT = "ask"
COMMANDS = {
    "ask": "Ask a question that is also the name of a command.",
    "run": "Run a plan file. Needs no model.",
    "chat": "Have a conversation in the terminal.",
}


def new_app() -> typer.Typer:
    # Plain help, since importing rich would double the time that it takes.
    return typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
