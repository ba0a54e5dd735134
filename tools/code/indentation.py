"""Finds the definition around a line by reading upwards, as a person would.

A parser costs hundreds of times what ripgrep does for the same file, which is too much for a
column of `grep`. This looks only at the lines that are indented less than the line in question.
"""

import re
from collections.abc import Callable
from functools import cache

from dagrep.tools.code.definitions import Definition, dotted, holds
from dagrep.tools.code.languages import Language

_HEADER_LINES, _HEADER_CHARACTERS = 16, 1_000
_MAX_LINES_BELOW = 500
# Marks a line inside a string, whose indentation is only text.
_QUOTED = "\0"
_GAP = re.compile(r"\n\n(?!\{)")
_ENDED = re.compile(r"\s*\};?")
_TYPEDEF = re.compile(r"typedef [^;{]*\{")
_TYPEDEF_END = re.compile(r"\}[^;]*?(\w+);")
_KIND = re.compile(r"\b(class|struct|union|enum|interface|trait|impl|module|typedef|define)\b")


@cache
def _compiled(language: Language) -> tuple[re.Pattern[str], ...]:
    headers = "|".join(f"(?:{header})" for header in language.headers)
    return tuple(map(re.compile, (headers, language.aside, language.sequel, language.decorator)))


class Nesting:
    """Lines count from 0 inside this class."""

    def __init__(self, text: str, language: Language) -> None:
        self._header, self._aside, self._sequel, self._decorator = _compiled(language)
        self._has_macros = language.has_macros
        self._lines = _mark_strings(text, language.quotes).split("\n")
        self._indents: dict[int, int | None] = {}
        self._parents: dict[int, int] = {}
        self._starts: dict[int, int] = {}
        self._names: dict[int, str] = {-1: ""}

    def section(self, number: int) -> str | None:
        """The dotted name of the innermost definition that holds this line, counted from 1."""
        lines, index = self._lines, number - 1
        if not 0 <= index < len(lines):
            return None
        while (indent := self._indent(index)) is None and index and self._is_continued(index):
            index -= 1
        if indent is not None:
            return self._qualified(self._start(index)) or None
        if self._has_macros and (macro := self._header.match(lines[index].lstrip())):
            return macro[1] or self._around_aside(index)
        return self._around_aside(index)

    def definitions(self, stopped: Callable[[], bool]) -> list[Definition]:
        """A rough outline, for what a parser cannot read."""
        spans: dict[str, list[int]] = {}  # of the definitions that are still open
        found = []
        for number, line in enumerate(self._lines, 1):
            if stopped():
                break
            if not line.strip():
                continue
            section = self.section(number) or ""
            if not (self._has_macros and line.lstrip().startswith("#")):
                spans = {name: spans[name] for name in spans if holds(name, section)}
            if section and section not in spans:
                spans[section] = [number, number]
                found.append((section, spans[section]))
            for name, span in spans.items():
                if holds(name, section):
                    span[1] = number
        return [self._described(section, *span) for section, span in found]

    def _described(self, section: str, first: int, last: int) -> Definition:
        parent, _, name = section.rpartition(".")
        header = "\n".join(self._lines[first - 1 : min(last, first + _HEADER_LINES)])
        before, _, after = header.partition(name)
        keywords = _KIND.findall(before)
        if "define" in keywords:
            kind = "macro"
        elif self._has_macros and re.match(r"[^({]*=", after):
            kind = "variable"
        elif keywords and not (self._has_macros and after.lstrip().startswith("(")):
            kind = keywords[0].replace("typedef", "type")
        else:
            kind = "method" if parent else "function"
        return Definition(name, kind, first, last, parent)

    def _around_aside(self, index: int) -> str | None:
        """A comment or a blank line is wherever the code below it is."""
        for below in range(index + 1, min(index + _MAX_LINES_BELOW, len(self._lines))):
            if self._indent(below) is not None:
                start = self._start(below)
                return self._qualified(start if start < index else self._parent(start)) or None
        return None

    def _is_continued(self, index: int) -> bool:
        return self._lines[index].startswith(_QUOTED) or self._lines[index - 1].endswith("\\")

    def _indent(self, index: int) -> int | None:
        if index in self._indents:
            return self._indents[index]
        line = self._lines[index]
        code = line.lstrip()
        is_aside = not code or self._aside.match(code) or (index and self._is_continued(index))
        indent = self._indents[index] = None if is_aside else len(line[: -len(code)].expandtabs())
        return indent

    def _above(self, index: int, limit: int) -> int:
        """The nearest line above that is indented by less than `limit`, or -1."""
        if not limit:
            return -1
        lines, parents = self._lines, self._parents
        index -= 1
        if index in parents and self._indents[index] == limit:  # its sibling, in a run of lines
            return parents[index]
        deep = (" " * limit, "\t" * -(-limit // 8))
        while index >= 0:
            if index in parents or not lines[index].startswith(deep):
                indent = self._indent(index)
                if indent is not None and indent < limit:
                    break
                if index in parents:  # all between it and its parent is deeper still
                    index = parents[index] + 1
            index -= 1
        return index

    def _start(self, index: int) -> int:
        """The first line of the statement, for a line such as `{` or `) -> int:`."""
        if index in self._starts:
            return self._starts[index]
        sequels = []
        while index > 0 and index not in self._starts and self._is_sequel(index):
            above = self._above(index, (self._indent(index) or 0) + 1)
            if above >= 0 and "}" in self._lines[index] and _ENDED.fullmatch(self._lines[above]):
                break  # it closes something whose inside is not indented, such as a namespace
            sequels.append(index)
            index = above
        start = self._starts.setdefault(index, index)
        for sequel in sequels:
            self._starts[sequel] = start
        return start

    def _is_sequel(self, index: int) -> bool:
        return bool(self._sequel.match(self._lines[index].lstrip()))

    def _parent(self, index: int) -> int:
        if index < 0:
            return -1
        if index not in self._parents:
            self._parents[index] = self._above(index, self._indent(index) or 0)
        return self._start(self._parents[index])

    def _qualified(self, index: int) -> str:
        unnamed = []
        while index not in self._names:
            unnamed.append(index)
            index = self._parent(index)
        name = self._names[index]
        for index in reversed(unnamed):
            # In C a loop can look like a function, as `list_for_each(item, list) {` does.
            in_body = self._has_macros and name and self._in_body(index)
            if not in_body and (own := self._name(index)):
                name = f"{name}.{own}" if name else own
            self._names[index] = name
        return name

    def _in_body(self, index: int) -> bool:
        parent = self._lines[self._parent(index)]
        return "(" in parent or "=" in parent or not re.search(r"\b(?:class|struct)\b", parent)

    def _name(self, index: int) -> str | None:
        last = min(index + _HEADER_LINES, len(self._lines))
        for start in range(index, last):
            if start > index and (
                self._indent(start) != self._indent(index) or self._is_sequel(start)
            ):
                continue
            text = "\n".join(self._lines[start : start + _HEADER_LINES])[:_HEADER_CHARACTERS]
            text = text.lstrip()
            text = _GAP.split(text, 1)[0] if "\n\n" in text else text
            if found := self._header.match(text):
                return ".".join(map(dotted, filter(None, found.groups())))
            if self._has_macros and _TYPEDEF.match(text):
                return self._typedef_name(start)
            if not self._decorator.match(text):
                break
        return None

    def _typedef_name(self, index: int) -> str | None:
        """The name in `typedef struct {...} name;`."""
        for below in range(index, min(index + _MAX_LINES_BELOW, len(self._lines))):
            ended = _TYPEDEF_END.search(self._lines[below])
            if ended and self._indent(below) == self._indent(index):
                return ended[1]
        return None


def _mark_strings(text: str, quotes: tuple[str, ...]) -> str:
    text = text.replace("\r\n", "\n") if "\r" in text else text
    for quote in quotes:
        parts = text.split(quote)
        if len(parts) % 2:  # else one stands in a comment or a string, and pairs cannot be told
            parts[1::2] = [part.replace("\n", "\n" + _QUOTED) for part in parts[1::2]]
            text = quote.join(parts)
    return text
