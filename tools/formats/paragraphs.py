"""Which lines make one paragraph, so that a phrase is found where it wraps."""

import re
from collections.abc import Iterable, Iterator, Mapping

# The pieces of one, each with the number of its line.
Paragraph = list[tuple[int, str]]

_QUOTED = re.compile(r"(?:\s*>(?!>> ))*")
_FENCE = re.compile(r"`{3,}[^`]*$|~{3,} ?[\w{]")
# Headings, rules and the rows of tables.
_ALONE = re.compile(r"#{1,6}\s|\||\+[-=]{2}|([^\w\s])(?: *\1){2,}$|==$|--$")
# Items, and reST's directives, fields and examples.
_OPENING = re.compile(r"(?:[-*+•]|\d{1,3}[.)]|#\.|\.\.|:[^:`]+:|>>>)\s")


def by_markup(lines: Iterable[str]) -> Iterator[Paragraph]:
    """Of text that was wrapped by hand: Markdown, reST and mail. Code stays line by line."""
    paragraph: Paragraph = []
    depth, fence = 0, ""
    for number, line in enumerate(lines, 1):
        quotes = found[0] if ">" in line and (found := _QUOTED.match(line)) else ""
        text = line[len(quotes) :].strip()
        is_alone = bool(fence or not text or _ALONE.match(text))
        if fence:
            fence = "" if text.startswith(fence) else fence
        elif _FENCE.match(text):
            fence, is_alone = text[:3], True
        if paragraph and (is_alone or quotes.count(">") != depth or _OPENING.match(text)):
            yield paragraph
            paragraph = []
        depth = quotes.count(">")
        if not is_alone:
            paragraph.append((number, text))
    if paragraph:
        yield paragraph


def by_wraps(lines: Iterable[str], wraps: Mapping[int, int]) -> Iterator[Paragraph]:
    """Of a document, whose reader has said where each line goes on."""
    waiting: dict[int, Paragraph] = {}
    for number, line in enumerate(lines, 1):
        paragraph = waiting.pop(number, [])
        paragraph.append((number, line.strip().lstrip("> ") if paragraph else line.strip()))
        if number in wraps:
            waiting[wraps[number]] = paragraph
        else:
            yield paragraph
    yield from waiting.values()
