"""Regular expressions in which earlier results stand as data."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from dagrep.tools.core.arguments import STRING, Role, listed, taken_by
from dagrep.tools.core.references import Data, Spliced
from dagrep.tools.core.result import value_text

_NOTHING = r"[^\s\S]"
_METACHARACTER = re.compile(r"[\\.+*?()|\[\]{}^$#&~-]")
# A space is escaped too, since it would mean nothing after (?x).
_UNPRINTABLE = re.compile(r"[\x00-\x20]")
_GROUP_OR_SKIPPED = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|\(\?P?<([^\W\d]\w*)>")


@dataclass(frozen=True)
class Pattern:
    """Any of several alternatives, each made of the plan's own text and of data."""

    alternatives: tuple[tuple[str | Data, ...], ...]

    def regex(self, *, literal: bool = False) -> str:
        """In ripgrep's syntax. With `literal`, the plan's own text is data too."""
        rendered = [
            "".join(_render(part, literal) for part in parts) for parts in self.alternatives
        ]
        if len(rendered) == 1:
            return rendered[0]
        return "|".join(f"(?:{regex})" for regex in rendered) or _NOTHING

    def written(self) -> str:
        """The plan's own text alone."""
        return "".join(p for parts in self.alternatives for p in parts if isinstance(p, str))


def pattern_of(value: Any) -> Pattern:
    alternatives: list[tuple[str | Data, ...]] = []
    for item in listed(value):
        if isinstance(item, Spliced):
            alternatives.append(item.parts)
        elif isinstance(item, str | Data):
            alternatives.append((item,))
        elif isinstance(item, int | float):
            alternatives.append((value_text(item),))
        else:
            raise ValueError("must be a regular expression")
    return Pattern(tuple(alternatives))


def group_names(regex: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, _GROUP_OR_SKIPPED.findall(regex))))


def without_names(regex: str) -> str:
    """It matches the same, and can stand beside another that uses the same group names."""
    return _GROUP_OR_SKIPPED.sub(lambda found: "(" if found[1] else found[0], regex)


def _render(part: str | Data, literal: bool) -> str:
    if isinstance(part, str):
        # ripgrep reads patterns a line each, and would take a second line for an alternative.
        return (_escape(part) if literal else part).replace("\n", r"\n")
    # Searches go line by line. A blank would match everything.
    lines = {line for value in part.values() for line in re.split("[\r\n]", value_text(value))}
    # Longest first, so that a capture takes `foobar` and not just `foo`.
    values = sorted(filter(str.strip, lines), key=lambda line: (-len(line), line))
    return f"(?:{'|'.join(map(_escape, values)) or _NOTHING})"


def _escape(text: str) -> str:
    text = _METACHARACTER.sub(r"\\\g<0>", text)
    return _UNPRINTABLE.sub(lambda character: rf"\x{ord(character[0]):02x}", text)


Regex = Annotated[Pattern, taken_by(pattern_of, STRING), Role.DATA]


def has_plain_text(regex: str) -> bool:
    """Whether each alternative has a few letters in a row, by which ripgrep can skip ahead."""
    bare = re.sub(r"\\\W", "x", regex)
    bare = re.sub(r"\\\w(\{.*?\})?|\[.*?\]|\{.*?\}|\(\?P?<\w+>|\(\?\w*:?", ".", bare)
    return all(re.search(r"[^.()^$*+?]{3}", each) for each in bare.split("|"))
