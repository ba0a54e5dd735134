"""A result as it grows: its rows within the limits, and notes on what was left out."""

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum
from itertools import islice

from dagrep.tools.call.call import Call, Limits
from dagrep.tools.core.humanize import counted, first_few
from dagrep.tools.core.result import Result, Row
from dagrep.tools.fs.paths import shown

NAMES_IN_A_NOTE = 5
_MOST_ENTRIES = 100


class Remark(Enum):
    """What can be said of many files at once. Each becomes one note that names a few."""

    WITHHELD = "Withheld as secret or denied"
    IGNORED = "Ignored files were left out (name one outright, or set include_ignored)"
    UNIGNORED = "Ignore rules were set aside, since they hide everything in"
    UNREADABLE = "Could not be read"
    PARTLY_READ = "Could be read only in part"
    BINARY = "Binary, so not read as text"
    GUESSED = "The encoding was guessed for"
    BAD_BYTES = "Bytes that do not fit the file's encoding read as \ufffd in"
    SPECIAL = "Skipped, since not a regular file"
    LINK = "Symbolic links were not followed"
    DEAD_LINK = "Skipped links that lead to nothing readable inside the root"
    CUT = "Long lines were cut at … in"
    UNTERMINATED = "As with wc -l, a last line without a line end is not counted in"

    @property
    def is_a_gap(self) -> bool:
        return self in (Remark.UNREADABLE, Remark.PARTLY_READ)


class Collector:
    def __init__(
        self, call: Call, columns: tuple[str, ...] = (), limits: Limits | None = None
    ) -> None:
        self.call = call
        self._limits = limits or call.limits
        self.columns = columns
        self.rows: list[Row] = []
        self.complete = True
        self.full = False
        self._bytes = 0
        self._notes: dict[str, None] = {}
        self._remarks: dict[Remark, dict[str, str]] = defaultdict(dict)

    def fork(self, call: Call, columns: tuple[str, ...]) -> "Collector":
        """A collector without rows that starts with what has been noted so far."""
        fork = Collector(call, columns)
        fork.complete = self.complete and not self.call.stopped()
        fork._notes.update(self._notes)
        fork._remarks.update({remark: dict(paths) for remark, paths in self._remarks.items()})
        return fork

    def sibling(self) -> "Collector":
        """An empty collector for a part of the same work."""
        return Collector(self.call, self.columns, self._limits)

    @property
    def notes(self) -> list[str]:
        return list(self._notes)

    def remarks(self) -> list[tuple[str, str, str]]:
        """The name of each remark, its path and its detail."""
        return [(r.name, *item) for r, paths in self._remarks.items() for item in paths.items()]

    def done(self) -> bool:
        """Whether further work is pointless."""
        return self.full or self.call.stopped()

    def add(self, row: Row) -> bool:
        """Keep the row and return True, unless that would pass a limit."""
        limits = self._limits
        for value in row.values():
            self._bytes += len(value) + 16 if type(value) is str else 16
        if len(self.rows) >= limits.max_rows:
            self._overflow(f"{counted(limits.max_rows, 'row')} (DAGREP_MAX_ROWS)")
        elif self._bytes > limits.max_result_mb << 20:
            self._overflow(f"{limits.max_result_mb:,} MB (DAGREP_MAX_RESULT_MB)")
        else:
            self.rows.append(row)
        return not self.full

    def extend(self, rows: Iterable[Row]) -> None:
        for row in rows:
            if not self.add(row) or self.call.stopped():
                break

    def note(self, text: str, *, incomplete: bool = False) -> None:
        self._notes[text] = None
        self.complete &= not incomplete

    def remark(self, remark: Remark, path: str, detail: str = "") -> None:
        self._remarks[remark][path] = detail
        self.complete &= not remark.is_a_gap

    def remarked(self, remark: Remark) -> int:
        return len(self._remarks.get(remark, ()))

    def retract(self, remark: Remark) -> None:
        self._remarks.pop(remark, None)

    def unreadable(self, path: str, error: OSError) -> None:
        self.remark(Remark.UNREADABLE, path, (error.strerror or "unknown error").lower())

    def result(self) -> Result:
        notes = list(self._notes)
        for remark in Remark:
            # Leaving out ignored files is what people expect, until nothing is found.
            if remark in self._remarks and not (remark is Remark.IGNORED and self.rows):
                notes.append(f"{remark.value}: {_some(self._remarks[remark])}")
        result = Result(self.rows, self.columns, notes, self.complete and not self.call.stopped())
        if memory := self.call.memory:
            result.cached = memory.spared_all and result.complete
            result.entries = list(islice(memory.uses, _MOST_ENTRIES))
        return result

    def _overflow(self, limit: str) -> None:
        self.full = True
        self.note(f"Stopped at the limit of {limit}; there is more.", incomplete=True)


def _some(details: dict[str, str]) -> str:
    paths = sorted(details, key=lambda path: (path.rstrip("/").count("/"), path))
    named = [
        (shown(path) if path else "the root") + (f" ({details[path]})" if details[path] else "")
        for path in paths
    ]
    return first_few(named, NAMES_IN_A_NOTE)
