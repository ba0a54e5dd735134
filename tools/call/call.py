"""What one tool call may touch, and the means to stop it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dagrep.tools.cache.call_cache import CallCache
from dagrep.tools.fs.sandbox import Sandbox

# After a stop, how long the files already known to match may take to give their rows.
GRACE_SECONDS = 0.1


@dataclass(frozen=True)
class Limits:
    """Each field has the name of its setting, so that a note can name it."""

    tool_timeout: float = 30.0
    max_rows: int = 1_000_000
    max_result_mb: int = 256
    max_unpacked_mb: int = 512
    max_sql_mb: int = 2_000


class Call:
    """The caller owns the clock: it calls `stop()` from any thread on timeout or cancel."""

    def __init__(self, sandbox: Sandbox, limits: Limits, cache: CallCache | None = None) -> None:
        self.sandbox = sandbox
        self.limits = limits
        self.cache = cache  # None with the cache off
        self._stopped = False
        self._lock = threading.Lock()
        self._stoppers: list[Callable[[], object]] = []
        self.watchers: list[Callable[[int, int], object]] = []  # of `advance`

    def stopped(self) -> bool:
        return self._stopped

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for stopper in self._stoppers:
                stopper()

    def advance(self, done: int = 0, total: int = 0) -> None:
        """For work that is timed by the page: the caller's clock starts again. 0 is no total."""
        for watcher in self.watchers:
            watcher(done, total)

    def stop_after(self, seconds: float) -> Callable[[], None]:
        """Be its clock, from any thread. The result cancels that."""
        deadline, is_over = time.monotonic() + seconds, threading.Event()

        def restart(*_: int) -> None:
            nonlocal deadline
            deadline = time.monotonic() + seconds

        def wait() -> None:
            while not is_over.wait(min(deadline - time.monotonic(), threading.TIMEOUT_MAX)):
                if time.monotonic() >= deadline:
                    is_over.set()
                    self.stop()

        self.watchers.append(restart)
        threading.Thread(target=wait, daemon=True).start()
        return is_over.set

    @contextmanager
    def stopping(self, stopper: Callable[[], object]) -> Iterator[None]:
        """Have `stop()` end work that cannot check `stopped()`, such as a child process."""
        with self._lock:
            self._stoppers.append(stopper)
            if self._stopped:
                stopper()
        try:
            yield
        finally:
            with self._lock:
                self._stoppers.remove(stopper)

    @contextmanager
    def with_grace(self) -> Iterator["Call"]:
        """A call that stops a moment after this one does."""
        later = Call(self.sandbox, self.limits, self.cache)
        later.watchers.append(self.advance)
        timer = threading.Timer(GRACE_SECONDS, later.stop)

        def count_down() -> None:
            if timer.ident is None:  # a call may be stopped twice
                timer.start()

        try:
            with self.stopping(count_down):
                yield later
        finally:
            timer.cancel()

    @contextmanager
    def ending_after(self, seconds: float) -> Iterator["Call"]:
        """A call that stops with this one, or sooner."""
        sooner = Call(self.sandbox, self.limits, self.cache)
        sooner.watchers.append(self.advance)
        cancel = sooner.stop_after(seconds)
        try:
            with self.stopping(sooner.stop):
                yield sooner
        finally:
            cancel()
