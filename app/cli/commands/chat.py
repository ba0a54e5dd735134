"""`dagrep chat`: one question after another, in one conversation."""

import re
import sys
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from dagrep.cli import options, signals
from dagrep.cli.commands import Command, new_app
from dagrep.cli.exits import Exit, UsageError
from dagrep.cli.streams import complain, err, out
from dagrep.text import one_line

if TYPE_CHECKING:
    from dagrep.agent.engine import Engine
    from dagrep.cli.session import Session

app = new_app()

_HELP = "/new starts afresh, /resume goes on after Ctrl-C, and /exit or Ctrl-D leaves."
_PROMPT = "> "


@app.command(cls=Command)
def chat(
    paths: options.Paths = None,
    model: options.Model = None,
    instructions: options.Instructions = None,
    continuing: options.Continue = False,
    quiet: options.Quiet = False,
    mode: options.Mode = None,
    review_plan: options.ReviewPlan = False,
    max_rounds: options.MaxRounds = None,
    deny: options.Deny = None,
    allow: options.Allow = None,
    include_ignored: options.IncludeIgnored = False,
    no_cache: options.NoCache = False,
    tools: options.Tools = None,
    write_tools: options.WriteTools = None,
    mcp: options.Mcp = None,
) -> Exit:
    """Have a conversation about each folder PATH (by default, this one).

    Ctrl-C stops an answer, and Ctrl-D leaves.
    """
    from dagrep.cli.engine import open_engine

    chosen = options.Options.among(locals())
    if chosen.is_piped:
        raise UsageError('A chat reads its questions from stdin. Ask with: dagrep "QUESTION" -')
    return signals.run(_converse(open_engine(chosen), chosen, continuing, quiet))


async def _converse(
    engine: "Engine", chosen: options.Options, continuing: bool, quiet: bool
) -> Exit:
    """A person sees each failure as it comes. A script is told the worst by the exit code."""
    from dagrep.cli.engine import load_model

    with signals.blocking():
        from dagrep.cli.session import Session

    interactive = bool(sys.stdin) and sys.stdin.isatty()
    worst = Exit.ANSWERED
    async with Session.open(engine, chosen, continuing) as session:
        load_model(engine)
        if interactive:
            session.way_back = "/resume goes on."
            _greet(session)
        while (line := _read(interactive)) not in (None, "/exit", "/quit"):
            code = await _respond(session, line, quiet) if line else Exit.ANSWERED
            out.check()
            if code is Exit.INTERRUPTED and not (interactive and signals.carry_on()):
                return code
            worst = max(worst, code)
    return Exit.ANSWERED if interactive else worst


def _greet(session: "Session") -> None:
    with suppress(ImportError):  # Windows has none, and its console edits lines itself
        import_module("readline")
    if session.conversation:
        err.print(one_line(f'Continuing "{session.conversation.title}", about {session.roots}.'))
    else:
        err.print(one_line(f"Ask about {session.roots}."))
    err.print(_HELP)


async def _respond(session: "Session", line: str, quiet: bool) -> Exit:
    from dagrep.cli.display import choose_view
    from dagrep.cli.display.printers import AnswerPrinter

    view = choose_view(AnswerPrinter(session.roots), quiet=quiet)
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
    from asyncio import CancelledError

    try:
        with signals.blocking():
            if interactive:
                err.print()
                if out.isatty():  # `input` edits lines only then, and prompts on stdout
                    return input(_PROMPT).strip()
                err.write(_PROMPT)
            if line := sys.stdin and sys.stdin.readline():
                return line.removeprefix("\ufeff").strip()
    except CancelledError:
        if not (interactive and signals.carry_on()):
            raise
        return ""
    except EOFError:
        pass
    if interactive:
        err.print()
    return None
