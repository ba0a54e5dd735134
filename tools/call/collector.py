"""A result as it grows: its rows within the limits, and notes on what was left out."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from dagrep.tools.call.call import Call, Limits
from dagrep.tools.core.humanize import counted, first_few
from dagrep.tools.core.note import IGNORED, UNREADABLE, WITHHELD, Note, gap
from dagrep.tools.core.result import Result, Row
from dagrep.tools.fs.paths import shown

NAMES_IN_A_NOTE = 5
_MOST_ENTRIES = 100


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
        # Each note, and if it is about files, what there is to add about each.
        self._notes: dict[Note, dict[str, str]] = defaultdict(dict)

    def fork(self, call: Call, columns: tuple[str, ...]) -> "Collector":
        """A collector without rows that starts with what has been noted so far."""
        fork = Collector(call, columns)
        fork.take_notes(self)
        fork.complete &= not self.call.stopped()
        return fork

    def sibling(self) -> "Collector":
        """An empty collector for a part of the same work."""
        return Collector(self.call, self.columns, self._limits)

    def take_notes(self, other: "Collector") -> None:
        self.complete &= other.complete
        for note, files in other._notes.items():
            self._notes[note].update(files)

    def general_notes(self) -> list[Note]:
        """Those that are about no one file."""
        return [note for note, files in self._notes.items() if not files]

    def file_notes(self) -> list[tuple[Note, str, str]]:
        """The arguments of each `note_file`."""
        return [(note, *file) for note, files in self._notes.items() for file in files.items()]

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

    def note(self, note: Note) -> None:
        self._notes.setdefault(note, {})
        self.complete &= not note.is_gap

    def note_file(self, note: Note, path: str, detail: str = "") -> None:
        """All the files with one note share a line, which names a few."""
        self.note(note)
        self._notes[note][path] = detail

    def files_with(self, note: Note) -> int:
        return len(self._notes.get(note, ()))

    def retract(self, note: Note) -> None:
        self._notes.pop(note, None)

    def count_as_gap(self, note: Note) -> None:
        for path, detail in self._notes.pop(note, {}).items():
            self.note_file(gap(note.code, note.text), path, detail)

    def unreadable(self, path: str, error: OSError) -> None:
        reason = error.strerror or "unknown error"
        self.note_file(UNREADABLE, path, reason[0].lower() + reason[1:])

    def result(self) -> Result:
        if self.rows:  # leaving out ignored files is what people expect, until nothing is found
            self.retract(IGNORED)
        # Files are met in any order, so their notes get one that does not depend on it.
        about_files = sorted(
            (note for note, files in self._notes.items() if files),
            key=lambda note: (note != WITHHELD, not note.is_doubt, note.code),
        )
        notes = self.general_notes()
        notes += [note.worded(f"{note.text}: {_some(self._notes[note])}") for note in about_files]
        result = Result(self.rows, self.columns, notes, self.complete and not self.call.stopped())
        if cache := self.call.cache:
            result.cached = cache.spared_all and result.complete
            result.entries = list(islice(cache.uses, _MOST_ENTRIES))
        return result

    def _overflow(self, limit: str) -> None:
        self.full = True
        self.note(gap("limit", f"Stopped at the limit of {limit}; there is more."))


def _some(details: dict[str, str]) -> str:
    paths = sorted(details, key=lambda path: (path.rstrip("/").count("/"), path))
    named = [
        (shown(path) if path else "the root") + (f" ({details[path]})" if details[path] else "")
        for path in paths
    ]
    return first_few(named, NAMES_IN_A_NOTE)
