"""From a command's options to an engine that is ready to answer."""

import asyncio
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress

from dagrep.agent.engine import Engine
from dagrep.agent.model.choice import configured_model
from dagrep.agent.settings import Settings
from dagrep.cli import piped, signals
from dagrep.cli.exits import UsageError
from dagrep.cli.options import Options
from dagrep.cli.user_tools import load_tools
from dagrep.text import one_line


def open_engine(options: Options, *, reads_pipe: bool = True, fall_back: bool = True) -> Engine:
    """Raises DagrepError for a bad folder, setting or tool. The model is not loaded yet."""
    root = _roots(options.paths or ["."])
    given = options.overrides()
    settings = Settings.load(**given)
    # Globs add up: one more --deny must not lift the rules in DAGREP_DENY.
    given["deny"] = (*settings.deny, *(options.deny or ()))
    given["allow"] = (*settings.allow, *(options.allow or ()))
    given["model"] = configured_model(settings) or ("local" if fall_back else None)
    tools, write_tools = load_tools(options.tools or ()), load_tools(options.write_tools or ())
    if options.mcp:
        from dagrep.mcp.client import load_mcp_tools

        taken = Engine(root, tools=tools, write_tools=write_tools, **given).actions
        reading, writing = load_mcp_tools(options.mcp, taken)
        tools, write_tools = tools + reading, write_tools + writing
    engine = Engine(root, tools=tools, write_tools=write_tools, **given)
    if options.is_piped:
        engine.give({})  # a bad folder shows before the wait for the pipe
        with signals.blocking():
            engine.give({piped.NAME: piped.read()} if reads_pipe else {})
    engine.open()
    logger = logging.getLogger("dagrep")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Notices()]
    return engine


def head_start(engine: Engine, question: str | None) -> AbstractContextManager[None]:
    """Look at the folder while LangChain is imported. The embedded model has a look of its own."""
    is_hosted = engine.models.require().partition(":")[0] != "local"
    return engine.looking_ahead(question) if question and is_hosted else nullcontext()


def load_model(engine: Engine) -> None:
    """In this thread and before any live view: a download shows progress, and Ctrl-C ends it."""
    with signals.blocking():
        engine.models.load(asyncio.get_running_loop())


def _roots(paths: Sequence[str]) -> Sequence[str]:
    named = [path for path in paths if path != piped.DASH]
    if len(paths) > 1 and (
        missing := [path for path in named if not os.path.exists(os.path.expanduser(path))]
    ):
        raise UsageError(
            f"The folder {missing[0]!r} does not exist. "
            "Check the path, and put a question in quotes."
        )
    return named


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A live view replaces sys.stderr with a file that prints above it.
        with suppress(OSError):
            if sys.stderr:
                sys.stderr.write(one_line(record.getMessage()) + "\n")
