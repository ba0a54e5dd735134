"""Standard output and error. What is written stays text, and writing never raises."""

import codecs
import io
import json
import os
import sys
from contextlib import suppress
from typing import Any, TextIO

from dagrep.agent.errors import DagrepError, SetupError
from dagrep.text import one_line, visible


class ReaderLeft(DagrepError):
    """The other end of a pipe was closed."""


class Stream:
    """A file that keeps its first failure for `check`, since tools report from inside a run."""

    def __init__(self) -> None:
        self.connect(None)

    def connect(self, file: TextIO | None) -> None:
        self._file = file or io.StringIO()  # None when the program was started without it
        self._failure: OSError | None = None
        if isinstance(file, io.TextIOWrapper):
            file.reconfigure(errors="dagrep.spell")
        self.encoding = codecs.lookup(self._file.encoding or "utf-8").name

    def isatty(self) -> bool:
        return self._file.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")

    def write(self, text: str) -> None:
        try:
            self._file.write(text)
            self._file.flush()
        except OSError as error:
            self._failure = self._failure or error
            # Python flushes once more as it exits, and would complain there.
            with suppress(OSError), open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self._file.fileno())

    def write_exactly(self, text: str) -> None:
        """As UTF-8, with its line ends as they are, whatever the locale and the system."""
        if isinstance(self._file, io.TextIOWrapper):
            self._file.reconfigure(encoding="utf-8", errors="dagrep.spell", newline="")
        self.write(text)

    def flush(self) -> None:
        """For rich. Every write is flushed already."""

    def print(self, text: str = "") -> None:
        self.write(visible(text).removesuffix("\n") + "\n")

    def json(self, value: Any) -> None:
        self.write(json.dumps(value, default=str, separators=(",", ":")) + "\n")

    def check(self) -> None:
        """Raise if something written was lost."""
        failure, self._failure = self._failure, None
        if isinstance(failure, BrokenPipeError):
            raise ReaderLeft from failure
        if failure:
            reason = failure.strerror
            raise SetupError(f"Cannot write the output: {reason}. Send it elsewhere.") from failure


out, err = Stream(), Stream()


def connect() -> None:
    codecs.register_error("dagrep.spell", _spell_unencodable)
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    out.connect(sys.stdout)
    err.connect(sys.stderr)


def complain(message: str) -> None:
    err.print(f"dagrep: {one_line(message)}")


def _spell_unencodable(error: UnicodeError) -> tuple[str, int]:
    """With JSON's escapes, so that a printed plan means the same in any encoding."""
    assert isinstance(error, UnicodeEncodeError)
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end
