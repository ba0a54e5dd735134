"""The command line. Whatever is slow to import is imported by the command that needs it."""

import atexit
import gc
import os
import signal
import sys
import threading
from typing import NoReturn

_PATIENCE_SECONDS = 1.0


def main() -> NoReturn:
    # More objects than start-up makes. They all stay, so looking them over is wasted time.
    gc.set_threshold(500_000)
    from dagrep.cli import lazy_exports, signals

    lazy_exports.install()

    try:
        signals.install()
        from dagrep.cli import program

        code = program.execute(sys.argv[1:])
        signals.ignore()
    except KeyboardInterrupt:  # before there was anything to stop, or while saying that it stopped
        signals.ignore()
        code = 128 + signal.SIGINT
    gc.freeze()
    _limit_wait_for_threads(code)
    sys.exit(code)


def _limit_wait_for_threads(code: int) -> None:
    """Python waits for every thread before it exits, and a user's tool may never return."""
    timer = threading.Timer(_PATIENCE_SECONDS, os._exit, [code])
    timer.daemon = True
    timer.start()
    atexit.register(timer.cancel)  # runs once the threads have ended
