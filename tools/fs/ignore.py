"""What `.gitignore` and its like exclude from a walk."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from dagrep.tools.fs.globs import Glob

# In the order of their names, each overrides the one before, as in ripgrep.
IGNORE_FILES = frozenset({".gitignore", ".ignore", ".rgignore"})
GIT_EXCLUDE = ".git/info/exclude"
_MAX_RULE_CHARS = 1_000


class Rule(NamedTuple):
    base: int  # the length of the prefix of the folder that holds the ignore file
    glob: Glob
    ignores: bool
    clue: str  # the glob's, at hand for the test that every folder makes of every rule


Rules = tuple[Rule, ...]


def parse(prefix: str, text: str) -> Rules:
    rules = []
    for line in re.split(r"\r?\n", text):
        pattern = line.rstrip(" ")
        if pattern.endswith("\\") and pattern != line:
            pattern += " "
        if pattern.strip("!/") and not pattern.startswith("#") and len(pattern) < _MAX_RULE_CHARS:
            rules.append(_rule(len(prefix), pattern))
    return tuple(rules)


@lru_cache(maxsize=4_096)
def _rule(base: int, pattern: str) -> Rule:
    glob = Glob(pattern.removeprefix("!"))
    return Rule(base, glob, pattern[0] != "!", glob.clue)


def ignored(
    rules: Iterable[Rule],
    prefix: str,
    names: list[str],
    folders: list[str],
    stopped: Callable[[], bool],
) -> set[str]:
    """Which of a folder's names are ignored. The last rule to match decides."""
    found: set[str] = set()
    for rule in rules:
        if not stopped():
            hits = rule.glob.among(
                prefix[rule.base :], folders if rule.glob.folders_only else names
            )
            if rule.ignores:
                found.update(hits)
            else:
                found.difference_update(hits)
    return found


def hides_everything(hidden: set[str], names: list[str]) -> bool:
    """Whether nothing is left of a folder except bookkeeping such as `.gitkeep`."""
    return bool(hidden) and all(
        name in hidden or name in IGNORE_FILES or name.startswith(".git") for name in names
    )
