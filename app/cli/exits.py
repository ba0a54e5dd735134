"""How the program ends: its exit codes, and the one line that explains a failure."""

import os
from enum import IntEnum
from typing import TYPE_CHECKING

from dagrep.agent.errors import DagrepError
from dagrep.cli import streams

if TYPE_CHECKING:
    from dagrep.agent.record import RunStatus


class Exit(IntEnum):
    ANSWERED = 0
    LIMIT = 1
    ERROR = 2
    INTERRUPTED = 130


class UsageError(DagrepError):
    """The command line itself must change."""


def for_status(status: "RunStatus") -> Exit:
    return {"answered": Exit.ANSWERED, "limit": Exit.LIMIT, "error": Exit.ERROR}[status]


def explain(error: BaseException) -> tuple[Exit, str | None]:
    import traceback
    from asyncio import CancelledError

    if os.environ.get("DAGREP_DEBUG", "") not in ("", "0"):
        streams.err.print("".join(traceback.format_exception(error)))
    if isinstance(error, KeyboardInterrupt | CancelledError):
        return Exit.INTERRUPTED, "Interrupted."
    if isinstance(error, streams.ReaderLeft):  # as after `| head`: it has all that it wanted
        return Exit.ANSWERED, None
    if isinstance(error, DagrepError):
        return Exit.ERROR, str(error)
    cause = f"{type(error).__name__}: {error}"[:300].rstrip(". ")
    return Exit.ERROR, f"Unexpected {cause}. Set DAGREP_DEBUG=1 to see where it came from."
