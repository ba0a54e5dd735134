"""The outline of one file."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from dagrep.tools.call.call import Call
from dagrep.tools.code.definitions import Definition
from dagrep.tools.code.headings import Heading
from dagrep.tools.code.indentation import Nesting
from dagrep.tools.code.languages import Language
from dagrep.tools.code.syntax import parse
from dagrep.tools.process.cached import About, parsed

_STATEMENT = re.compile(r"\s++(?!typedef|using)[^{}]*;\s*")


class Outline(NamedTuple):
    definitions: list[Definition]
    # Those of them that rest on indentation alone.
    guessed: frozenset[Definition] = frozenset()


def may_define(text: str, language: Language, name: str) -> bool:
    """False only where parsing the text could not find a definition of this plain name."""
    if not language.has_macros:
        return name in text
    # A common type or function of a C project is used in thousands of files.
    for found in re.finditer(rf"{re.escape(name)}(?!\w)(\s*\*)?", text):
        start = text.rfind("\n", 0, found.start()) + 1
        line = text[start : found.end() + 200].partition("\n")[0]
        if "define" in line or not (found[1] or _STATEMENT.fullmatch(line)):
            return True
    return False


def code_outline(call: Call, path: str, text: str, language: Language) -> Outline:
    """Raises ParserError."""
    (reply,) = parsed(
        call, About("outline", [path]), parse, text.encode(), grammar=language.grammar
    )
    rows, damaged = json.loads(reply)
    found = [Definition(*row) for row in rows]
    if not damaged and not language.has_macros:  # a macro can mislead it without any error
        return Outline(found)
    # One unclosed bracket or unknown macro can hide every later definition from the parser.
    by_name = defaultdict(list)
    for known in found:
        by_name[known.name].append(known)
    missed = [
        guess
        for guess in Nesting(text, language).definitions(call.stopped)
        if not any(_overlap(guess, known) for known in by_name[guess.name])
    ]
    return Outline(sorted(found + missed, key=lambda each: each.line), frozenset(missed))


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
