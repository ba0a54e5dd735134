"""Data on standard input, which the PATH `-` makes the file `stdin`."""

import atexit
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dagrep.agent.errors import SetupError
from dagrep.cli import streams
from dagrep.cli.exits import UsageError

DASH, NAME = "-", "stdin"


def read() -> Path:
    """All of it, in a private file that lasts as long as the process. It is never in memory."""
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError('Nothing is piped in for -. Use it as in: git diff | dagrep "Why?" -')
    try:
        descriptor, name = tempfile.mkstemp(prefix="dagrep-")
        file = Path(name).resolve()
        atexit.register(file.unlink, missing_ok=True)
        with open(descriptor, "wb") as copy:
            shutil.copyfileobj(sys.stdin.buffer, copy)
    except OSError as error:
        raise SetupError(f"Cannot keep the piped data: {error.strerror}.") from error
    if not file.stat().st_size:
        raise UsageError("The piped data is empty. Check the command before the pipe.")
    return file


@contextmanager
def watched(is_unread: bool) -> Iterator[None]:
    """Warn of data that nobody reads: at the start, or at the end if its writer was slow."""
    is_settled = not is_unread or _warned()
    yield
    if not is_settled:
        _warned()


def _warned() -> bool:
    if waiting := _is_waiting():
        streams.complain(
            "Data is waiting on stdin, and is not read. To ask about it, add - as PATH."
        )
    return waiting


def _is_waiting() -> bool:
    """It reads nothing, so an idle pipe cannot block it."""
    with suppress(OSError, ValueError, AttributeError):  # there is no real stdin
        descriptor = sys.stdin.fileno()
        status = os.fstat(descriptor)
        if stat.S_ISREG(status.st_mode):
            return status.st_size > os.lseek(descriptor, 0, os.SEEK_CUR)
        if sys.platform != "win32" and not os.isatty(descriptor):
            import fcntl
            import termios

            return any(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)))
    return False
