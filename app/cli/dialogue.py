"""The loop of `dagrep chat`: read a line, answer it."""

import re
import sys
from asyncio import CancelledError
from contextlib import suppress
from importlib import import_module

from dagrep.agent.engine import Engine
from dagrep.cli import stopping
from dagrep.cli.display import choose_view
from dagrep.cli.display.endings import AnswerEnding
from dagrep.cli.exits import Exit, UsageError
from dagrep.cli.opening import load_model
from dagrep.cli.options import Options
from dagrep.cli.session import Session
from dagrep.cli.streams import complain, err, one_line, out

_HELP = "/new starts afresh, /resume goes on after Ctrl-C, and /exit or Ctrl-D leaves."
_PROMPT = "> "


async def converse(engine: Engine, options: Options, continuing: bool, quiet: bool) -> Exit:
    """A person sees each failure as it comes. A script is told the worst by the exit code."""
    interactive = bool(sys.stdin) and sys.stdin.isatty()
    worst = Exit.ANSWERED
    async with Session.open(engine, options, continuing) as session:
        load_model(engine)
        if interactive:
            session.way_back = "/resume goes on."
            _greet(session)
        while (line := _read(interactive)) not in (None, "/exit", "/quit"):
            code = await _respond(session, line, quiet) if line else Exit.ANSWERED
            out.check()
            if code is Exit.INTERRUPTED and not (interactive and stopping.carry_on()):
                return code
            worst = max(worst, code)
    return Exit.ANSWERED if interactive else worst


def _greet(session: Session) -> None:
    with suppress(ImportError):  # Windows has none, and its console edits lines itself
        import_module("readline")
    if session.conversation:
        err.print(one_line(f'Continuing "{session.conversation.title}", about {session.roots}.'))
    else:
        err.print(one_line(f"Ask about {session.roots}."))
    err.print(_HELP)


async def _respond(session: Session, line: str, quiet: bool) -> Exit:
    view = choose_view(AnswerEnding(session.roots), quiet=quiet)
    if not re.fullmatch(r"/\w+", line):
        return await session.ask(line, view)
    if line == "/new":
        session.conversation = None
        err.print("This is a new conversation.")
    elif line == "/resume":
        try:
            return await session.resume(view)
        except UsageError as error:
            complain(str(error))
    else:
        err.print(_HELP)
    return Exit.ANSWERED


def _read(interactive: bool) -> str | None:
    """The next line, or None at the end. Ctrl-C at the prompt only drops what was typed."""
    try:
        with stopping.blocking():
            if interactive:
                err.print()
                if out.isatty():  # `input` edits lines only then, and prompts on stdout
                    return input(_PROMPT).strip()
                err.write(_PROMPT)
            if line := sys.stdin and sys.stdin.readline():
                return line.removeprefix("\ufeff").strip()
    except CancelledError:
        if not (interactive and stopping.carry_on()):
            raise
        return ""
    except EOFError:
        pass
    if interactive:
        err.print()
    return None
