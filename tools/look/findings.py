"""What the first look shows, and the room that is left for more."""

import html
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Literal

from dagrep.tools.code.languages import language_of
from dagrep.tools.core.origin import Anchor, Origin
from dagrep.tools.fs.paths import shown
from dagrep.tools.look.masking import masked, masked_by_above

Kind = Literal["table", "file", "definition", "uses", "passage"]

_TAG = re.compile(r"<[^<>]*>")
_SHORT_LINE, _MOST_BRACES = 200, 3
_LINE_CHARS = 600


@dataclass(frozen=True)
class Finding:
    kind: Kind
    # A path or glob, or for uses the name that is used.
    label: str
    text: str
    origins: tuple[Origin, ...]


def size(text: str) -> int:
    """In characters, of which those beyond ASCII take more tokens."""
    return len(text) if text.isascii() else 2 * len(text.encode(errors="replace")) - len(text)


def printable(text: str, most: int) -> str:
    """It cannot start a line of its own in the prompt, or steer a terminal."""
    text = text if len(text) <= most else f"{text[: most - 1]}…"
    return "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in text)


def legible(path: str, line: str) -> str:
    """Of a long line of a web page, just the words."""
    if len(line) < _SHORT_LINE or not path.lower().endswith((".html", ".htm")):
        return line
    if line.count("{") > _MOST_BRACES and "{{" not in line:  # styles or a script
        return ""
    return " ".join(html.unescape(_TAG.sub(" ", line)).split())


@dataclass
class Text:
    """A file's text, or the start of a large one. Lines count from 1."""

    path: str
    text: str
    is_whole: bool
    # The first line and the label of each page, slide or sheet.
    parts: list[tuple[int, str]]
    anchors: list[Anchor]

    @cached_property
    def lines(self) -> list[str]:
        return self.text.removesuffix("\n").split("\n")

    @cached_property
    def lowered(self) -> str:
        return self.text.lower()

    def line(self, number: int) -> str:
        """As it may be shown."""
        language = language_of(self.path)
        line = masked_by_above(self.lines, number - 1, is_code=language is not None)
        line = legible(self.path, line).rstrip()
        is_code = language is not None and language.grammar != "bash"  # its values need no quotes
        return printable(masked(line[: 2 * _LINE_CHARS], is_code=is_code), _LINE_CHARS)

    def origin(self, first: int, last: int) -> Origin:
        part = next((label for start, label in reversed(self.parts) if start <= first), None)
        return Origin(shown(self.path), first, last, part).anchored(self.anchors)


class Findings:
    def __init__(self, room: int) -> None:
        self.room = room
        self.all: list[Finding] = []
        # By path, the lines that have been shown.
        self.seen: dict[str, set[int]] = defaultdict(set)

    def add(self, finding: Finding) -> bool:
        """False if it does not fit."""
        if (cost := size(finding.text) + 2) > self.room:
            return False
        self.room -= cost
        self.all.append(finding)
        return True

    def add_lines(
        self,
        kind: Kind,
        text: Text,
        about: str,
        wanted: Iterable[int],
        most: int,
        *,
        is_cut: bool = False,
    ) -> None:
        """Show those lines that are new, the first wanted first, as far as `most` allows."""
        heading = printable(" ".join(filter(None, [f"## {shown(text.path)}", about])), 400)
        room, seen = min(most, self.room) - size(heading) - 30, self.seen[text.path]
        lines: dict[int, str] = {}
        for number in wanted:
            if number not in seen and number not in lines:
                line = text.line(number)
                # A line may bring its number, and a mark for the gap before it.
                room -= size(line) + len(str(number)) + 2 if line else 0
                room -= 4 * (number - 1 not in lines)
                if room < 0:
                    is_cut = True
                    break
                lines[number] = line
        if not any(lines.values()):
            return
        if len(lines) == len(text.lines) and text.is_whole:
            heading += " (whole file)"
        numbered = groupby(enumerate(sorted(lines)), lambda pair: pair[1] - pair[0])
        runs = [[number for _, number in run] for _, run in numbered]
        runs = [run for run in runs if any(lines[number] for number in run)]
        indents = [line[: -len(line.lstrip())] for line in lines.values() if line]
        indent = len(os.path.commonprefix(indents))  # noqa: RUF071
        body = ("\n".join(f"{n}:{lines[n][indent:]}" for n in run if lines[n]) for run in runs)
        shown_text = f"{heading}{' (in part)' * is_cut}\n" + "\n…\n".join(body)
        origins = tuple(text.origin(run[0], run[-1]) for run in runs)
        if self.add(Finding(kind, shown(text.path), shown_text, origins)):
            seen.update(lines)
