"""A definition, and the one dotted spelling that names have in every language."""

import re
from typing import NamedTuple

_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>(?=::)")
# `Cart.prototype.add` is `Cart.add`, and `module.exports.add` is `add`.
_PLUMBING = re.compile(r"(?<![\w$])(?:prototype|this|(?:module\.)?exports)\.")


class Definition(NamedTuple):
    name: str
    kind: str
    line: int
    end_line: int
    parent: str  # the dotted name of what holds it, or ""

    @property
    def full_name(self) -> str:
        return f"{self.parent}.{self.name}" if self.parent else self.name


def dotted(name: str) -> str:
    """`Stack<T>::push` as `Stack.push`."""
    if name.isidentifier():
        return name
    name = _TEMPLATE_ARGUMENTS.sub("", name).replace("::", ".").replace(":", ".")
    return _PLUMBING.sub("", name).strip()


def holds(outer: str, inner: str) -> bool:
    return inner == outer or inner.startswith(f"{outer}.")
