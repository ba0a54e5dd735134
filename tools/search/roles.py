"""Files that repeat the words of the thing asked about without being it, such as its tests."""

import re
from collections.abc import Callable

_WEIGHT = 0.7
# For each role, its paths, and the words of a question that asks for it.
_ROLES = {
    r"(?:^|/)(?:tests?|testing|selftests|spec|__tests__|testdata|e2e)/|(?:^|/)(?:con)?f?tests?[_.]"
    r"|[._-](?:tests?|spec)\.\w+$": r"(?<![a-z])(?:test|spec\b)",
    r"(?:^|/)(?:change(?:log|s)|history|news|releases?|release.?notes|announce|whatsnew)"
    r"(?:/|$|\.(?:md|rst|txt)$)": r"chang|release|version|deprecat|news|history|announc",
    r"\.(?:po|pot|xlf|xliff)$": r"translat|locali[sz]|locale|language",
}


def weigher(question: str) -> Callable[[str], float]:
    """How much a path counts for this question."""
    unasked = [paths for paths, words in _ROLES.items() if not re.search(words, question.lower())]
    is_aside = re.compile("|".join(unasked) or "(?!)", re.IGNORECASE).search
    return lambda path: _WEIGHT if is_aside(path) else 1.0
