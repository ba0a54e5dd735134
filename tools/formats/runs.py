"""A printed page has only words with positions. These are the runs and lines that they make.

Positions grow to the right and downward. A distance counts in the `size` of the letters beside it.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import median

from dagrep.tools.formats.typography import raised

# Its text, left, right, baseline and size. A plain tuple, since a book has a million of them.
Word = tuple[str, float, float, float, float]

SPLIT = "\ufffe"  # stands for the hyphen of a word that is split at a line end

_WIDEST_SPACE, _WIDEST_STRETCHED_SPACE = 0.7, 1.5
_MARKER = re.compile(r"[^\w\s]|o|\(?(?:\d{1,3}|[a-zA-Z]|[ivx]{2,5})[.)]|\d+(?:\.\d+)+\.?|\[\w+\]")


@dataclass(slots=True)
class Run:
    """Words on one line with only spaces between them."""

    words: list[Word]
    left: float
    right: float
    base: float
    size: float
    order: int  # in which it was drawn

    @property
    def text(self) -> str:
        return " ".join([word[0] for word in self.words])

    def joined(self, other: "Run") -> "Run":
        longer = self if len(self.words) > len(other.words) else other
        right, order = max(self.right, other.right), min(self.order, other.order)
        return Run(self.words + other.words, self.left, right, longer.base, longer.size, order)


Line = list[Run]  # from left to right


def runs_of(words: Iterable[Word]) -> list[Run]:
    """Of words in the order in which they were drawn."""
    runs: list[Run] = []
    run = Run([], 0, 0, float("inf"), 0, 0)
    for word in words:
        text, left, right, base, size = word
        gap, rise = left - run.right, run.base - base
        if rise == 0 and 0 < gap < _WIDEST_SPACE * size:  # nearly every word
            run.words.append(word)
            run.right = right
        elif abs(rise) < 0.6 * max(size, run.size) and _follows(run, word):
            if rise > 0.2 * run.size and gap < 0.12 * run.size and text.isdecimal():
                before = run.words.pop()
                word = (before[0] + raised(text), before[1], right, *before[3:])
            elif len(run.words) == 1 and len(text) > len(run.words[0][0]):
                run.base, run.size = base, size  # the first was perhaps a footnote's mark
            run.words.append(word)
            run.left, run.right = min(run.left, left), max(run.right, right)
        else:
            runs.append(run := Run([word], left, right, base, size, len(runs)))
    return runs


def _follows(run: Run, word: Word) -> bool:
    text, left, right, _, size = word
    before = run.words[-1][0]
    if "\u0590" <= text[0] <= "\u08ff" or "\u0590" <= before[0] <= "\u08ff":  # right to left
        return max(left - run.right, run.left - right) < size
    is_prose = text[0].islower() or (before[-1] in ".,;:?!" and text[0].isalpha())
    widest = _WIDEST_STRETCHED_SPACE if is_prose else _WIDEST_SPACE
    return -0.6 < (left - run.right) / max(size, run.size) < widest


def lines_of(runs: Iterable[Run]) -> list[Line]:
    """From the top."""
    lines: list[Line] = []
    for run in sorted(runs, key=attrgetter("base")):
        if lines and run.base - lines[-1][0].base < 0.45 * min(run.size, lines[-1][0].size):
            lines[-1].append(run)
        else:
            lines.append([run])
    return [_closed_up(line) if len(line) > 1 else line for line in lines]


def _closed_up(runs: Line) -> Line:
    """Runs that were drawn apart may still stand together, and a bullet goes with its text."""
    line: Line = []
    for run in sorted(runs, key=attrgetter("left")):
        is_close = line and -0.2 < (run.left - line[-1].right) / run.size < 0.4
        if is_close or (
            line and line[-1].text in ("$", "€", "£") and run.text[0] in "(-0123456789"
        ):
            line[-1] = line[-1].joined(run)
        else:
            line.append(run)
    if len(line) == 2 and _MARKER.fullmatch(line[0].text) and len(line[1].words) > 1:
        return [line[0].joined(line[1])]
    return line


def drop(above: Line, below: Line) -> float:
    return (below[0].base - above[0].base) / max(above[0].size, below[0].size)


def goes_on(text: str) -> bool:
    """Whether it starts as the middle of a sentence does, or in a script that does not tell."""
    return text[:1].isalpha() and not text[0].isupper()


def is_filled(runs: Sequence[Run]) -> bool:
    """Whether most are words that reach across their column, as the lines of a paragraph do."""
    if len(runs) < 2:
        return False
    widths = sorted(run.right - run.left for run in runs)
    usual = widths[len(widths) * 4 // 5]
    is_wide = usual > 9 * median(run.size for run in runs)
    filled = [run for run in runs if run.right - run.left > 0.7 * usual and _is_wordy(run.text)]
    return is_wide and len(filled) >= len(runs) / 2


def _is_wordy(text: str) -> bool:
    return (text.count(" ") > 2 or not text.isascii()) and sum(map(str.isalpha, text)) > len(
        text
    ) / 2


def is_prose(runs: Sequence[Run]) -> bool:
    return sum(goes_on(run.words[0][0]) for run in runs) >= len(runs) / 4 and is_filled(runs)
