"""The headings of prose, and the `section` column: the definition, heading or page of a line."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

from dagrep.tools.call.call import Call
from dagrep.tools.code.indentation import Nesting
from dagrep.tools.code.languages import MARKDOWN, is_prose, language_of
from dagrep.tools.formats.registry import suffix_of
from dagrep.tools.formats.text import TextFile

_MAX_TITLE = 200
# Only a line that starts so can be a heading, an underline or a fence.
_MARKED = re.compile(r"\n( {0,3}[#=\-~^\"'`*+][^\n]*)")
_HASHED = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})")
_FRONT_MATTER = re.compile(r"---\r?\n[\w-]+:.*?\n---(?=\r?\n|$)", re.DOTALL)
# Code and prose beyond this size are a program's output, and are not worth holding in memory.
MAX_BYTES = 16_000_000

SectionFinder = Callable[[int], str | None]


class Heading(NamedTuple):
    line: int
    level: int
    title: str


def headings(text: str, path: str) -> Iterator[Heading]:
    suffix = suffix_of(path)
    markdown, hashes = suffix in MARKDOWN, suffix not in ("rst", "rest")
    front = _FRONT_MATTER.match(text)
    # Underlines rank in the order of their first use, but Markdown fixes that order.
    styles = [("=", False), ("-", False)] if markdown else []
    text = "\n\n\n" + text  # so that every line has two above it
    number, position, fence = -2, 0, ""
    for found in _MARKED.finditer(text, front.end() + 3 if front else 0):
        number += text.count("\n", position, found.start(1))
        position, line = found.start(1), found[1].rstrip()
        if fence:
            fence = "" if line.lstrip().startswith(fence) and _is_rule(line.lstrip()) else fence
        elif hashes and (hashed := _HASHED.match(line)):
            title = hashed[2].rstrip("#")
            title = title.rstrip() if title.endswith(" ") else hashed[2]  # `C#` keeps its sign
            yield Heading(number, len(hashed[1]), title[:_MAX_TITLE])
        elif hashes and (opened := _FENCE.match(line)) and (markdown or "`" in opened[1]):
            fence = opened[1]
        elif _is_rule(line) and (underlined := _title(text, found.start(), line, markdown)):
            title, overlined = underlined
            if (style := (line[0], overlined)) not in styles:
                styles.append(style)
            yield Heading(number - 1, styles.index(style) + 1, title)


def _is_rule(line: str) -> bool:
    return len(line) > 1 and not line.strip(line[0])


def _title(text: str, end: int, rule: str, markdown: bool) -> tuple[str, bool] | None:
    """The line that ends at `end`, if `rule` underlines it, and whether it is overlined too."""
    start = text.rfind("\n", 0, end)
    line = text[start + 1 : end].rstrip()
    above = text[text.rfind("\n", 0, start) + 1 : start].strip()
    title, overlined = line.lstrip(), above == rule
    if len(title) > _MAX_TITLE or not any(map(str.isalnum, title)) or _HASHED.match(line):
        return None
    if markdown:
        plain = not above and not title.startswith(("- ", "* ", "> ", "|"))
        return (title, False) if rule[0] in "=-" and plain else None
    # A rule under a paragraph or a record only separates it from the next.
    alone = line == title and (not any(map(str.isalnum, above)) or above.startswith(".. "))
    return (title, overlined) if len(rule) >= min(len(title), 3) and (overlined or alone) else None


def section_finder(call: Call, file: TextFile, text: str | None = None) -> SectionFinder:
    """From a line's number to its section. The file may be closed once this returns.

    `text` is its whole text, if the caller has read that already.
    """
    if file.sections or call.stopped() or not may_have_structure(file):
        return _nearest(file.sections)
    return sections_in(file.path, text or whole_text(file) or "")


def sections_in(path: str, text: str, parts: Sequence[tuple[int, str]] = ()) -> SectionFinder:
    """The same for a text at hand. `parts` are a document's pages, slides or sheets."""
    if not parts and (language := language_of(path, text)):
        return Nesting(text, language).section
    if not parts and is_prose(path):
        parts = [(found.line, found.title) for found in headings(text, path)]
    return _nearest(parts)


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
