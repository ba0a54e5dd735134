"""A run of ripgrep that names the files that match, and also those that hold a NUL byte.

Adding NUL to the pattern does that with any ripgrep, but can double the time. The pinned build
skips such files in a folder and says so in its debug messages, which costs nothing.
"""

import re
from collections.abc import Sequence

from dagrep.tools.call.call import Call
from dagrep.tools.ripgrep.process import Query, Ripgrep, installed, program

_FLAGS = (
    "--count",  # counts, unlike names alone, end in a line end, and so arrive as they are found
    "--max-count=1",
    "--line-buffered",
    "--max-depth=1",
    "--encoding=none",  # saves a read of each file; a widened query allows for a byte order mark
)
_NEXT_MESSAGE = re.compile(rb"^(?=rg: )", re.MULTILINE)
_SKIPPED = re.compile(
    rb"rg: DEBUG\|grep_printer\S+ ignoring (.*): found binary data at offset \d+\s*", re.DOTALL
)


class PrefilterRun(Ripgrep):
    def __init__(
        self, call: Call, query: Query, arguments: Sequence[str], *, by_name: bool
    ) -> None:
        """`by_name` says that the arguments name files, which ripgrep never skips."""
        # Whether `records` gives only true matches, and the files with a NUL are in `binary`.
        self.is_exact = not by_name and program(call.sandbox) == installed()
        self.binary: list[str] = []  # known once `records` has run out
        if not self.is_exact:
            query = Query(rf"(?:{query.regex})|\x00", query.flags)
        super().__init__(
            call, query, [*_FLAGS, "--debug" if self.is_exact else "--text", *arguments]
        )

    def _finish(self, status: int) -> None:
        self._errors.seek(0)
        messages = _NEXT_MESSAGE.split(self._errors.read())
        skipped = filter(None, map(_SKIPPED.fullmatch, messages))
        self.binary = [found[1].decode("utf-8", "replace") for found in skipped]
        self._errors.seek(0)
        self._errors.writelines(m for m in messages if not m.startswith(b"rg: DEBUG|"))
        self._errors.truncate()
        super()._finish(status)
