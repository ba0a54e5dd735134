"""One meaning for globs, in tool arguments, the secrets rule and ignore files.

It is the meaning in `.gitignore`: a glob without `/` is about a name at any depth, and one with
`/` is about the whole path. The regular expressions made here use atomic groups, so a hostile
glob cannot make them backtrack for long.
"""

import re
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from itertools import groupby

from dagrep.tools.core.errors import ToolError
from dagrep.tools.fs.paths import composed

MAX_ALTERNATIVES = 1_000

_TOKEN = re.compile(r"\\.|\[[!^]?+.[^\]]*\]|.", re.DOTALL)
_NOT_LITERAL = re.compile(r"\\[^/]|\[[!^]?+[^/][^\]]*\]|[*?]|[^\x00-\x7f]")
_CLASS_MEMBER = re.compile(r"\\?(.)(?:-\\?(.))?", re.DOTALL)
_INNERMOST_BRACES = re.compile(r"(?<!\\)\{((?:\\.|[^{}\\])*+)\}")


def has_magic(text: str) -> bool:
    return any(character in text for character in "*?[{")


def escape(name: str) -> str:
    return re.sub(r"[*?\[\]{},!\\]", r"\\\g<0>", name)


def split(path: str) -> tuple[str, str]:
    """A path's prefix (`a/b/`, or nothing at the top) and its name."""
    cut = path.rfind("/") + 1
    return path[:cut], path[cut:]


def joined(names: Iterable[str]) -> str:
    """Names in the form in which `Glob.clue` is looked for."""
    return f"/{'/'.join(names)}/"


class Glob:
    """One pattern without braces. Accents match whether composed or not."""

    def __init__(self, pattern: str) -> None:
        pattern = composed(pattern)
        self.folders_only = pattern.endswith("/")
        self._anchored = "/" in pattern.rstrip("/")
        segments = [segment for segment in pattern.split("/") if segment not in ("", ".")]
        if not segments or segments[-1] == "**":
            segments.append("*")
        *self._parents, self._name = segments
        # Text that every matching name holds. One substring test on a folder's joined names
        # rules out most globs, which is what keeps a walk in Python close to ripgrep's.
        self.clue = _longest_literal(f"/{self._name}/")
        self.parent_clue = max(map(_longest_literal, self._parents), key=len, default="")

    def among(self, prefix: str, names: Collection[str]) -> Iterable[str]:
        """Those of the names in the folder `prefix` that match."""
        if self._anchored and not (
            self.parent_clue in prefix and self._match_prefix(composed(prefix))
        ):
            return ()
        if "".join(names).isascii():
            return filter(self._match_name, names)
        return [name for name in names if self._match_name(composed(name))]

    @cached_property
    def _match_name(self) -> Callable[[str], object]:
        if self.clue == f"/{self._name}/":
            return self._name.__eq__
        return re.compile(_segment(self._name)).fullmatch

    @cached_property
    def _match_prefix(self) -> Callable[[str], object]:
        pieces = [""]
        for segment in self._parents:
            if segment == "**":
                pieces.append("")
            else:
                pieces[-1] += _segment(segment) + "/"
        return re.compile(_with_gaps(pieces, "(?:[^/]+/)*")).fullmatch


class Globs:
    """Any of several patterns, each of which may hold `{a,b}`."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._by_clue: dict[str, list[Glob]] = {}
        for pattern in patterns:
            for glob in map(Glob, _expand(pattern)):
                self._by_clue.setdefault(glob.clue, []).append(glob)

    def __bool__(self) -> bool:
        return bool(self._by_clue)

    def among(self, prefix: str, names: Collection[str], *, folders: bool = False) -> set[str]:
        found: set[str] = set()
        for clue in filter(joined(names).__contains__, self._by_clue):
            for glob in self._by_clue[clue]:
                if folders or not glob.folders_only:
                    found.update(glob.among(prefix, names))
        return found

    def may_match(self, prefix: str, joined_names: str) -> bool:
        """A quick test that says no for most folders."""
        in_names, in_prefix = self._any_clue
        return bool(in_names.search(joined_names) or in_prefix.search(prefix))

    @cached_property
    def _any_clue(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        by_name = [clue for clue in self._by_clue if clue != "/"]
        by_folder = [glob.parent_clue for glob in self._by_clue.get("/", ())]
        return _any_of(by_name), _any_of(by_folder)

    def may_resemble(self, prefix: str, names: str) -> bool:
        """As `may_match`, also for names with more around them, or before their suffix."""
        in_names, in_prefix = self._any_stem
        return bool(in_names.search(names) or in_prefix.search(prefix))

    @cached_property
    def _any_stem(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        def stem(clue: str) -> str:
            clue = clue.strip("/")
            return clue[:1] + clue[1:].partition(".")[0]

        globs = [glob for group in self._by_clue.values() for glob in group]
        by_name = {stem(glob.clue) for glob in globs if not glob.parent_clue}
        by_folder = {stem(glob.parent_clue) for glob in globs if glob.parent_clue}
        return _any_of(list(by_name)), _any_of(list(by_folder))

    def cover(self, prefix: str) -> bool:
        """Whether the folder `prefix`, or one above it, matches."""
        if not self.may_match(prefix, f"/{prefix}"):
            return False
        while prefix:
            prefix, name = split(prefix[:-1])
            if self.among(prefix, [name], folders=True):
                return True
        return False

    def covered(self, prefix: str, names: Collection[str], *, folders: bool = False) -> set[str]:
        """The names that match, or all of them inside a folder that matches."""
        if not names or not self._by_clue:
            return set()
        return set(names) if self.cover(prefix) else self.among(prefix, names, folders=folders)


def _longest_literal(pattern: str) -> str:
    return max(_NOT_LITERAL.split(pattern), key=len)


def _any_of(texts: list[str]) -> re.Pattern[str]:
    # Grouped by first character, which lets `re` skip ahead to the next of those.
    groups = groupby(sorted(texts), key=lambda text: text[:1])
    branches = [
        f"{re.escape(first)}(?:{'|'.join(re.escape(text[1:]) for text in group)})"
        for first, group in groups
    ]
    return re.compile("|".join(branches) or "(?!)")


def _expand(pattern: str) -> list[str]:
    done: list[str] = []
    # Brackets may be part of a real name, such as `[id].tsx`, so both readings count.
    waiting = list({pattern, re.sub(r"(?<!\\)\[", r"\\[", pattern)})
    while waiting:
        if len(done) + len(waiting) > MAX_ALTERNATIVES:
            raise ToolError(f"a glob may have at most {MAX_ALTERNATIVES:,} alternatives")
        text = waiting.pop()
        braces = _INNERMOST_BRACES.search(text)
        if braces is None:
            done.append(text)
            continue
        options = re.split(r"(?<!\\), *", braces[1])
        if len(options) == 1:  # as in a shell, {name} is just text
            options = [rf"\{{{braces[1]}\}}"]
        waiting += [text[: braces.start()] + option + text[braces.end() :] for option in options]
    return done


def _is_wild(token: str) -> bool:
    return token in ("*", "?") or (token[0] == "[" and len(token) > 1)


def _segment(segment: str) -> str:
    pieces = [""]
    for token in _TOKEN.findall(segment):
        if token == "*":
            pieces.append("")
        elif token == "?":
            pieces[-1] += "[^/]"
        else:
            pieces[-1] += _character_class(token) if _is_wild(token) else re.escape(token[-1])
    return _with_gaps(pieces, "[^/]*")


def _character_class(token: str) -> str:
    negated = token[1] in "!^"
    members = "".join(
        f"{re.escape(low)}-{re.escape(high or low)}"
        for low, high in _CLASS_MEMBER.findall(token[1 + negated : -1])
        if low <= (high or low)
    )
    return f"[^/{members}]" if negated else f"(?!/)[/{members}]"


def _with_gaps(pieces: list[str], gap: str) -> str:
    """The earliest place for a middle piece is as good as any, so none is tried twice."""
    if len(pieces) == 1:
        return pieces[0]
    first, *middle, last = pieces
    return first + "".join(f"(?>{gap}?{piece})" for piece in middle) + gap + last
