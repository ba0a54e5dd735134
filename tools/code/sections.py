"""The `section` column: which definition, heading or page holds a line."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from operator import itemgetter

from dagrep.tools.call.call import Call
from dagrep.tools.code.headings import headings
from dagrep.tools.code.indentation import Nesting
from dagrep.tools.code.languages import is_prose, language_of
from dagrep.tools.formats.registry import suffix_of
from dagrep.tools.formats.text import TextFile

# Code and prose beyond this size are a program's output, and are not worth holding in memory.
MAX_BYTES = 16_000_000

SectionFinder = Callable[[int], str | None]


def section_finder(call: Call, file: TextFile) -> SectionFinder:
    """From a line's number to its section. The file may be closed once this returns."""
    if file.sections:
        return _nearest(file.sections)
    if not call.stopped() and may_have_structure(file) and (text := whole_text(file)):
        if language := language_of(file.path, text):
            return Nesting(text, language).section
        if is_prose(file.path):
            return _nearest([(found.line, found.title) for found in headings(text, file.path)])
    return _nearest([])


def may_have_structure(file: TextFile) -> bool:
    if language_of(file.path) or is_prose(file.path):
        return True
    return not suffix_of(file.path) and next(file.chunks(), b"").startswith(b"#!")


def whole_text(file: TextFile) -> str | None:
    """None if there is too much of it."""
    data = bytearray()
    for chunk in file.chunks():
        data += chunk
        if len(data) > MAX_BYTES:
            return None
    return data.decode("utf-8", "replace")


def _nearest(starts: Sequence[tuple[int, str]]) -> SectionFinder:
    def section(number: int) -> str | None:
        count = bisect_right(starts, number, key=itemgetter(0))
        return starts[count - 1][1] if count else None

    return section
