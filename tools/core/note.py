"""What a tool has to say beside its rows. Code goes by a note's code and level, never its text."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Note:
    code: str
    text: str
    # A doubt says that the rows may mislead. A gap is the doubt that some are missing.
    level: Literal["info", "doubt", "gap"] = "info"

    @property
    def is_doubt(self) -> bool:
        return self.level != "info"

    @property
    def is_gap(self) -> bool:
        return self.level == "gap"

    def worded(self, text: str) -> "Note":
        return replace(self, text=text)


def info(code: str, text: str) -> Note:
    return Note(code, text)


def doubt(code: str, text: str) -> Note:
    return Note(code, text, "doubt")


def gap(code: str, text: str) -> Note:
    return Note(code, text, "gap")


TIE = doubt("tie", "The limit cut through a tie: further rows rank the same as the last.")
NO_FILES = info("no_files", "No file matches the glob.")
NOT_SEARCHED = gap("not_searched", "Some files could not be searched.")

# What can be said of many files at once. `Collector.note_file` adds a few of their names.
WITHHELD = info("withheld", "Withheld as secret or denied")
IGNORED = info("ignored", "Ignored files were left out (name one outright, or set include_ignored)")
UNIGNORED = info("unignored", "Ignore rules were set aside, since they hide everything in")
UNREADABLE = gap("unreadable", "Could not be read")
PARTLY_READ = gap("partly_read", "Could be read only in part")
BINARY = info("binary", "Binary, so not read as text")
UNOPENED = info("unopened", "Binary, so the text that is in it was not read")
WORDLESS = info("wordless", "Binary, with no text to read")
PICTURES = info("pictures", "Any text inside pictures was not read, in")
FLATTENED = doubt("flattened", "Raised text and symbols may be misread, as 105 for 10⁵, in")
UNRECOGNISED = info("unrecognised", "The text in pictures was not read")
RECOGNISED = doubt("recognised", "Text was recognised from a picture, and may be misread, in")
GUESSED = info("encoding_guessed", "Text may be misread, since the encoding was guessed for")
DAMAGED = info("damaged", "Text may be misread, since it is damaged or mixes encodings, in")
SPECIAL = info("special", "Skipped, since not a regular file")
LINK = info("link", "Symbolic links were not followed")
DEAD_LINK = info("dead_link", "Skipped links that lead to nothing readable inside the root")
CUT = info("long_lines", "Long lines were cut at … in")
