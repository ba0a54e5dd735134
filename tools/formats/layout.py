"""A printed page in reading order: columns of prose one after the other, tables row by row."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from dagrep.tools.formats.parts import Lines, Table
from dagrep.tools.formats.printed_tables import Finder
from dagrep.tools.formats.runs import (
    SPLIT,
    Line,
    Run,
    Word,
    drop,
    goes_on,
    is_filled,
    is_prose,
    lines_of,
    runs_of,
)

_MARGIN = 0.09  # of the page's height
_PAGE_NUMBER = re.compile(r"(?:page )?[-–] ?\d+ ?[-–]|(?:page )?\d+(?: (?:of|/) \d+)?", re.I)
_HYPHENATED = re.compile(r"(?<=[^\W\d])-$")
_TALL = 8  # lines, which a cell of a table seldom has


class _Printed(NamedTuple):
    text: str
    wraps: bool
    is_aside: bool


class Layout:
    """For the pages of one document, in order, since a table may go on."""

    def __init__(self, mend: Callable[[str], str] = lambda text: text.replace(SPLIT, "-")) -> None:
        """`mend` spells the words that have a SPLIT."""
        self._mend = mend
        self._tables = Finder()

    def add(self, lines: Lines, words: Iterable[Word], top: float, bottom: float) -> None:
        self._tables.turn_page()
        head, body, foot = _margins(runs_of(words), top, bottom)
        blocks: list[_Printed | Table] = [*_paragraphs(head, is_aside=True)]
        for column in _columns(body):
            notes = _footnotes(printed := lines_of(column))
            for found in self._tables.among(printed[:notes]):
                blocks += [found] if isinstance(found, Table) else _paragraphs(found)
            blocks += _paragraphs(printed[notes:], is_aside=True)
        blocks += _paragraphs(foot, is_aside=True)
        begun = ""
        for block, after in pairwise([*blocks, None]):
            if isinstance(block, Table):
                rows = [[*map(self._mend, row)] for row in block.rows]
                lines.add_table(block._replace(rows=rows))
            elif block:
                is_next = isinstance(after, _Printed) and after.is_aside == block.is_aside
                if block.text.endswith(SPLIT) and block.wraps and is_next:
                    begun += block.text
                else:
                    text, begun = self._mend(begun + block.text), ""
                    lines.add(text, wraps=block.wraps, aside=block.is_aside)


def _margins(
    runs: list[Run], top: float, bottom: float
) -> tuple[list[Line], list[Run], list[Line]]:
    """The running head, the body, and the running foot."""
    lines, margin = lines_of(runs), _MARGIN * (bottom - top)
    head = lines[: _apart(lines, lambda line: line[0].base < top + margin)]
    lines = lines[len(head) :]
    end = len(lines) - _apart(lines[::-1], lambda line: line[0].base > bottom - margin)
    foot = lines[end:]
    first = (head[-1][0].base + lines[0][0].base) / 2 if head else -math.inf
    last = (foot[0][0].base + lines[end - 1][0].base) / 2 if foot else math.inf
    return head, [run for run in runs if first < run.base < last], foot


def _footnotes(lines: list[Line]) -> int:
    """Where the small print at the foot of a column starts."""
    end = len(lines)
    small = 0.92 * median(line[0].size for line in lines[: end // 2 + 1]) if lines else 0
    while end and len(lines[end - 1]) == 1 and lines[end - 1][0].size < small:
        end -= 1
    is_apart = 0 < end < len(lines) and drop(lines[end - 1], lines[end]) > 1.5
    return end if is_apart else len(lines)


def _apart(lines: Sequence[Line], is_in_margin: Callable[[Line], bool]) -> int:
    """How many of the first lines stand apart from the body."""
    drops = [abs(drop(*pair)) for pair in pairwise(lines[:6])]
    for count in (3, 2, 1):
        if len(drops) >= count and not goes_on(lines[0][0].text):
            is_apart = drops[count - 1] > max(2, 1.6 * min(drops[count:], default=0))
            is_number = count == len(lines[0]) == 1 and _PAGE_NUMBER.fullmatch(lines[0][0].text)
            if (is_apart and is_in_margin(lines[count - 1])) or (is_number and drops[0] > 1.5):
                return count
    return 0


def _columns(runs: list[Run]) -> list[list[Run]]:
    """Cut where the drawing moves on to another column of prose, and not to another cell."""
    moves = [
        index
        for index, (last, run) in enumerate(pairwise(runs), 1)
        if last.base - run.base > 0.7 * run.size
        or (run.base - last.base > 3 * run.size and run.left > last.right)
    ]
    columns: list[list[Run]] = []
    start = 0
    for first, end in pairwise([*moves, len(runs)]):
        if _is_beside(runs[start:first], _stack(runs[first:end]), has_cells=len(moves) > 8):
            columns.append(runs[start:first])
            start = first
    return _in_order([*columns, runs[start:]]) if columns else [runs]


def _in_order(pieces: list[list[Run]]) -> list[list[Run]]:
    """A column may be drawn in pieces, such as its footnotes first. Else the drawing knows best."""
    columns: list[tuple[float, float, list[Run]]] = []
    for runs in sorted(pieces, key=lambda runs: min(run.left for run in runs)):
        left, right = min(run.left for run in runs), max(run.right for run in runs)
        if not columns or left > columns[-1][1]:
            columns.append((left, right, list(runs)))
            continue
        first, last, others = columns[-1]
        upper, lower = sorted([others, runs], key=lambda each: each[0].base)
        space = min(run.base for run in lower) - max(run.base for run in upper)
        if (
            max(left - first, abs(right - last)) > (last - first) / 4
            or not 0 < space < 6 * runs[0].size
        ):
            return pieces
        others += runs
    is_right_to_left = any("\u0590" <= run.text[0] <= "\u08ff" for run in pieces[0][:5])
    return [runs for _, _, runs in columns][:: -1 if is_right_to_left else 1]


def _stack(runs: list[Run]) -> list[Run]:
    """The first of them, down to one that starts far to their left, as the next row does."""
    left = runs[0].left
    for index, run in enumerate(runs):
        if run.right < left - run.size and run.left < left - 12 * run.size and index < _TALL:
            return runs[:index]
        left = min(left, run.left)
    return runs


def _is_beside(earlier: list[Run], stack: list[Run], *, has_cells: bool) -> bool:
    top, bottom = stack[0].base - stack[0].size, max(run.base for run in stack) + stack[0].size
    left, right = median(run.left for run in stack), median(run.right for run in stack)
    others = [run for run in earlier if run.right <= left or run.left >= right]
    beside = [run for run in others if top < run.base < bottom]
    if not beside:
        return len(others) == len(earlier) >= _TALL and is_prose(stack) and is_prose(others)
    own, theirs = ({round(run.base) for run in side} for side in (stack, beside))
    if min(len(own), len(theirs)) >= _TALL:
        level = sum(not theirs.isdisjoint((base - 1, base, base + 1)) for base in own)
        is_uneven = level < 0.6 * min(len(own), len(theirs))
        if is_uneven or is_prose(stack) or is_prose(beside):
            return True
    if has_cells and min(len(own), len(theirs)) < _TALL:
        return False
    # The last column may be short.
    above = [run for run in others if run.base > top]
    is_last = len(above) >= _TALL and is_prose(above)
    return is_last or (is_filled(stack) and is_filled(above))


def _paragraphs(lines: Sequence[Line], *, is_aside: bool = False) -> list[_Printed]:
    """In doubt a line wraps, since a missed phrase does more harm than one too many."""
    texts = [*map(_text, lines)]
    drops = [drop(*pair) for pair in pairwise(lines)]
    printed = []
    for index, text in enumerate(texts):
        wraps = not is_aside
        if index < len(drops):
            usual = min(drops[max(index - 1, 0) : index + 2])
            sizes = sorted([lines[index][0].size, lines[index + 1][0].size])
            is_apart = drops[index] > min(2.9, 1.3 * usual) or sizes[1] > 1.2 * sizes[0]
            wraps = not is_apart or (goes_on(texts[index + 1]) and text[-1] not in ".!?")
            if text[-1] == "-" and goes_on(texts[index + 1]):
                text = _HYPHENATED.sub(SPLIT, text)
        printed.append(_Printed(text, wraps, is_aside))
    return printed


def _text(line: Line) -> str:
    text = line[0].text
    for before, run in pairwise(line):
        is_far = run.left - before.right > 2 * run.size or text.isdecimal()
        text += ("\t" if is_far else " ") + run.text
    return text
