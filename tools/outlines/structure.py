"""The outline of one file."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from dagrep.tools.call import Call
from dagrep.tools.isolation import isolated
from dagrep.tools.outlines.headings import Heading
from dagrep.tools.outlines.indentation import Nesting
from dagrep.tools.outlines.languages import Language
from dagrep.tools.outlines.names import Definition
from dagrep.tools.outlines.syntax import parse


class Outline(NamedTuple):
    definitions: list[Definition]
    # Whether some of it rests on indentation alone.
    rough: bool = False


def code_outline(call: Call, text: str, language: Language) -> Outline:
    """Raises ParserError."""
    (reply,) = isolated(call, parse, text.encode(), grammar=language.grammar)
    rows, damaged = json.loads(reply)
    parsed = [Definition(*row) for row in rows]
    if not damaged:
        return Outline(parsed)
    # One unclosed bracket or unknown macro can hide every later definition from the parser.
    by_name = defaultdict(list)
    for known in parsed:
        by_name[known.name].append(known)
    missed = [
        guess
        for guess in Nesting(text, language).definitions(call.stopped)
        if not any(_overlap(guess, known) for known in by_name[guess.name])
    ]
    return Outline(sorted(parsed + missed, key=lambda found: found.line), rough=bool(missed))


def _overlap(one: Definition, other: Definition) -> bool:
    return one.line <= other.end_line and other.line <= one.end_line


def prose_outline(headings: Iterable[Heading], last_line: int, kind: str = "heading") -> Outline:
    """Each heading reaches to the next of its own or a higher level."""
    found: list[Definition] = []
    unended: list[tuple[int, int]] = []  # levels, and places in `found`
    for line, level, title in headings:
        while unended and unended[-1][0] >= level:
            place = unended.pop()[1]
            found[place] = found[place]._replace(end_line=max(line - 1, found[place].line))
        parent = found[unended[-1][1]].name if unended else ""
        unended.append((level, len(found)))
        found.append(Definition(title, kind, line, max(line, last_line), parent))
    return Outline(found)
