"""What a tool raises when its caller can put things right."""

import difflib
from collections.abc import Iterable


class ToolError(Exception):
    """The call cannot work as written. The message tells the model or the user why."""


class NotFoundError(ToolError):
    """Nothing inside the root has this path."""


class WithheldError(ToolError):
    """The secrets rule covers this path."""

    def __init__(self, path: str) -> None:
        super().__init__(
            f"{path!r} is withheld as a secret; only the user can change that (--allow, --deny)"
        )
        self.path = path


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and offer the nearest name that is."""
    names = list(valid)
    by_lower = {candidate.lower(): candidate for candidate in names}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0.5)
    if nearest:
        return f"unknown {kind} {name!r}; did you mean {by_lower[nearest[0]]!r}?"
    if names:
        return f"unknown {kind} {name!r}; choose from {', '.join(names[:20])}"
    return f"unknown {kind} {name!r}"
