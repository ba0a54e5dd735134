"""Picks the command and runs it. A command is a module of `commands` with a typer `app`."""

from collections.abc import Sequence
from importlib import import_module

import typer
from typer.core import TyperOption

from dagrep.cli import exits, streams
from dagrep.cli.commands import COMMANDS, DEFAULT


def execute(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit code. Every failure ends here, as one line."""
    streams.connect()
    try:
        # As a question, a lone `help` could start the download of the embedded model.
        code = _invoke(["--help"] if list(arguments) in ([], ["help"]) else list(arguments))
        streams.out.check()
        return code
    except typer.Exit as early:  # --help and --version
        return early.exit_code
    except BaseException as error:
        code, message = exits.explain(error)
        if message:
            streams.complain(message)
            if "--json" in arguments:
                from dagrep.cli.display.view import JsonView

                JsonView().break_off(message)
        return code


def _invoke(arguments: list[str]) -> int:
    name, title = DEFAULT, "dagrep"
    if (index := _command_index(arguments)) is not None:
        name = arguments.pop(index)
        title = f"dagrep {name}"
    command = typer.main.get_command(_app(name))
    try:
        # Not `command.main`, which prints errors and chooses exit codes in its own way.
        with command.make_context(title, arguments) as context:
            return int(command.invoke(context))
    except typer.TyperException as error:
        reason = error.format_message().replace("Value error, ", "").rstrip(".")
        raise exits.UsageError(f"{reason}. See `{title} --help`.") from error


def _command_index(arguments: list[str]) -> int | None:
    """Where a command is named: in the first word that is not an option or an option's value."""
    if not COMMANDS.keys() & arguments:
        return None
    take_values = {
        name
        for option in typer.main.get_command(_app(DEFAULT)).params
        if isinstance(option, TyperOption) and not option.is_flag
        for name in option.opts
    }
    words = enumerate(arguments)
    for index, word in words:
        if word == "--" or not word.startswith("-"):
            return index if word in COMMANDS else None
        if (word if word.startswith("--") else f"-{word[-1]}") in take_values:
            next(words, None)
    return None


def _app(name: str) -> typer.Typer:
    app: typer.Typer = import_module(f"dagrep.cli.commands.{name}").app
    return app
