"""Files that seem to be of one shape, and the glob that stands for them."""

import os
import re
from collections.abc import Collection, Sequence

from dagrep.tools.formats.registry import named_format
from dagrep.tools.fs.globs import Globs, has_magic

_DIGITS = re.compile(r"\d+")
_NUMBER_CELL = re.compile(r"(?:^|[,;\t|])\s*\"?[-+$]?\d[\d.,:/ -]*\"?\s*(?:[,;\t|]|$)")
_HEADER_LINES = 6
HEAD_BYTES = 1_500


def numberless(name: str) -> str:
    return _DIGITS.sub("0", name)


def is_delimited(path: str) -> bool:
    return bool((format := named_format(path)) and format.name == "CSV")


def header_of(start: str) -> str:
    """The lines of a delimited file before its first number, or else just the first."""
    lines = start.splitlines()[:_HEADER_LINES] or [""]
    count = next((n for n, line in enumerate(lines) if _NUMBER_CELL.search(line)), 1)
    return "\n".join(lines[: count or 1])


def glob_for(names: Sequence[str], among: Collection[str]) -> str | None:
    """One that matches just these of a folder's names, if their start and end will do."""
    start = os.path.commonprefix(names)  # noqa: RUF071
    end = os.path.commonprefix([name[len(start) :][::-1] for name in names])[::-1]  # noqa: RUF071
    # Whole words read better, where they say as much.
    by_words = re.sub(r"[^\W_]+$", "", start), re.sub(r"^[^\W_]+", "", end)
    for before, after in (by_words, (start, end)):
        glob = f"{before}*{after}"
        if not has_magic(before + after) and Globs([glob]).among("", among) == set(names):
            return glob
    return None
