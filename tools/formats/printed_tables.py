"""The tables of a printed page: lines whose gaps stand above each other."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import median

from dagrep.tools.formats.parts import Table
from dagrep.tools.formats.runs import SPLIT, Line, Run, drop, goes_on, is_prose

_NUMBER = r"[-−+(]?[$€£¥]? ?\d[\d.,/:-]*[%)]?\**"
_ONE_NUMBER, _NUMBERS = re.compile(_NUMBER), re.compile(rf"{_NUMBER}(?: {_NUMBER})+")
_SLACK = 0.6  # points by which the starts of a column's cells may differ
_LEADING = 1.5  # sizes from one line of a cell to its next, at most
_NEXT_ROW, _FARTHEST_ROW = 2.4, 4.5

Cells = list[list[Run]]  # of one line or row, by column
Block = Table | list[Line]


@dataclass
class _Open:
    """The last table, which the next may continue."""

    edges: list[float]
    header: list[str]
    numeric: set[int]
    lines_since: int = 0
    pages_since: int = 0


class Finder:
    def __init__(self) -> None:
        self._open: _Open | None = None

    def turn_page(self) -> None:
        if self._open:
            self._open.pages_since += 1

    def among(self, lines: list[Line]) -> list[Block]:
        """The lines as tables, and as the text between them."""
        blocks: list[Block] = []
        start = 0
        for first, end, edges in _spans(lines, 0, len(lines)):
            self._pass(first - start)
            carried = self._carried(lines[first:end], edges)
            if not (edges := carried or edges):
                self._pass(end - first)
                blocks.append(lines[start:end])
            else:
                first, end = _widened(lines, start, first, end, edges)
                blocks += [
                    lines[start:first],
                    *self._blocks(lines[first:end], edges, bool(carried)),
                ]
            start = end
        self._pass(len(lines) - start)
        return _joined([*blocks, lines[start:]])

    def _pass(self, lines: int) -> None:
        if self._open:
            self._open.lines_since += max(lines, 0)

    def _carried(self, lines: list[Line], own: list[float]) -> list[float] | None:
        """The columns of the last table if these lines go on with it: one may be blank here."""
        last = self._open
        if not last or last.pages_since > 1 or last.lines_since > (10 if last.pages_since else 1):
            return None
        for edges in [last.edges] + [own] * (len(own) == len(last.edges)):
            cells = [_cells(line, edges) for line in lines]
            misfits = sum(
                _crosses(line, edges) or any(len(cell) > 1 for cell in row)
                for line, row in zip(lines, cells, strict=True)
            )
            top, *others = ([*map(_text, row)] for row in _rows(cells)[0])
            if others and any(map(goes_on, top)) and not all(top):  # the end of the last row
                top = top if top == last.header else others[0]
            numbers = {column for column, text in enumerate(top) if _ONE_NUMBER.fullmatch(text)}
            is_row = numbers & last.numeric or (last.pages_since and not last.numeric)
            is_near = edges is last.edges and last.lines_since <= 4 and sum(map(bool, top)) > 1
            if misfits <= len(lines) // 10 and (top == last.header or (is_row and is_near)):
                return edges
        return None

    def _blocks(self, lines: list[Line], edges: list[float], continues: bool) -> list[Block]:
        cells = [_cells(line, edges) for line in lines]
        columns = [[run for cell in column for run in cell] for column in zip(*cells, strict=True)]
        if _is_ruled_paper(columns):
            return [lines]
        if not continues and all(len(column) > 2 and is_prose(column) for column in columns):
            return [[cell for cell in column if cell] for column in zip(*cells, strict=True)]
        grouped, unsure = _rows(cells)
        rows = [[*map(_text, row)] for row in grouped]
        numeric = numeric_columns(rows)
        for index, row in enumerate(rows):
            is_body = index or continues
            if is_body and any(_NUMBERS.fullmatch(row[column]) for column in numeric):
                unsure.add(index)
            if is_body and any(_crosses(cell, edges) for cell in grouped[index]):
                unsure.add(index)
        last = self._open if continues else None
        self._open = (
            _Open(edges, last.header, last.numeric) if last else _Open(edges, rows[0], numeric)
        )
        return [Table(rows, continues=continues, unsure=sorted(unsure))]


def _joined(blocks: list[Block]) -> list[Block]:
    joined: list[Block] = []
    for block in filter(None, blocks):
        last = joined[-1] if joined else None
        if isinstance(block, list) and isinstance(last, list) and drop(last[-1], block[0]) > 0:
            last += block
        else:
            joined.append(block)
    return joined


def _spans(lines: list[Line], start: int, end: int) -> Iterator[tuple[int, int, list[float]]]:
    """Where a table may start and end, and where its columns start if it is one."""
    several = [index for index in range(start, end) if len(lines[index]) > 1]
    if not several:
        return
    first, last = several[0], several[-1]
    edges = _edges([lines[index] for index in several])
    if cuts := _cuts(lines, several, edges):
        for span in pairwise([first, *cuts, last + 1]):
            yield from _spans(lines, *span)
    else:
        misfits = sum(_crosses(lines[index], edges) for index in several)
        yield first, last + 1, edges if len(several) > 1 and misfits <= len(several) / 3 else []


def _cuts(lines: list[Line], several: list[int], edges: list[float]) -> list[int]:
    """The lines at which a new table may start: after prose, a wide gap, or other columns."""
    drops = {n: drop(lines[n - 1], lines[n]) for n in range(several[0] + 1, several[-1] + 1)}
    if not drops:
        return []
    usual = median(drops.values())
    if cuts := [n for n, each in drops.items() if each > min(max(3, 2.4 * usual), _FARTHEST_ROW)]:
        return cuts
    for above, below in pairwise(several):
        between = [line[0] for line in lines[above + 1 : below]]
        # The further lines of a cell are drawn before the last cell of its row.
        drawn = max(run.order for run in lines[above])
        loose = [run for run in between if run.order > drawn and run.left < lines[above][0].right]
        if len(loose) > (2 if len(edges) < 2 else 6) or any(
            _crosses([run], edges) for run in between
        ):
            cuts.append(below)
    if cuts or not any(_crosses(lines[index], edges) for index in several[2:]):
        return cuts
    return [n for n, each in drops.items() if each > max(2, 1.5 * usual)]


def _edges(lines: Sequence[Line]) -> list[float]:
    """Where each column but the first starts: as few places as lie in all the gaps."""
    pieces = [piece for line in lines for run in line for piece in _pieces(run)]
    lefts, rights = sorted(run.left for run in pieces), sorted(run.right for run in pieces)
    gaps = sorted((b.left, min(a.right, b.left)) for line in lines for a, b in pairwise(line))
    gap_ends, gap_starts = [end for end, _ in gaps], sorted(start for _, start in gaps)

    def crossings(place: float) -> int:
        return bisect_left(lefts, place - _SLACK) - bisect_right(rights, place + _SLACK)

    edges: list[float] = []
    for end, start in gaps:
        if bisect_left(edges, start - _SLACK) < bisect_right(edges, end + _SLACK):
            continue
        places = lefts[bisect_left(lefts, start) : bisect_right(lefts, end)]
        place = min(reversed(places), key=crossings)
        votes = bisect_right(gap_starts, place + _SLACK) - bisect_left(gap_ends, place - _SLACK)
        if votes > crossings(place):
            edges.insert(bisect_left(edges, place), place)
    # Only a piece of a run may start between two of them, which makes no column.
    used = {_column(run.left, edges) for line in lines for run in line}
    return [edge for column, edge in enumerate(edges, 1) if column in used]


def _pieces(run: Run, edges: Sequence[float] = ()) -> list[Run]:
    """Cells that nearly touch look like one run. It may be cut at a wide space, or on an edge."""
    if len(run.words) == 1:
        return [run]
    starts = [
        index
        for index, (before, word) in enumerate(pairwise(run.words), 1)
        if word[1] - before[2] > 0.42 * run.size or any(abs(word[1] - e) < _SLACK for e in edges)
    ]
    if not starts:
        return [run]
    groups = (run.words[start:end] for start, end in pairwise([0, *starts, len(run.words)]))
    return [
        Run(words, words[0][1], words[-1][2], run.base, run.size, run.order) for words in groups
    ]


def _column(place: float, edges: list[float]) -> int:
    return bisect_right(edges, place + _SLACK)


def _spans_columns(run: Run, edges: list[float]) -> bool:
    return _column(run.left, edges) < _column(run.right - 3 * _SLACK, edges)


def _crosses(line: Line, edges: list[float]) -> bool:
    wide = (run for run in line if _spans_columns(run, edges))
    return any(_spans_columns(piece, edges) for run in wide for piece in _pieces(run, edges))


def _cells(line: Line, edges: list[float]) -> Cells:
    cells: Cells = [[] for _ in range(len(edges) + 1)]
    for run in line:
        pieces = _pieces(run, edges) if _spans_columns(run, edges) else [run]
        for index, piece in enumerate(pieces):
            cell = cells[_column(piece.left, edges)]
            cell.append(cell.pop().joined(piece) if index and cell else piece)
    return cells


def _widened(
    lines: list[Line], start: int, first: int, end: int, edges: list[float]
) -> tuple[int, int]:
    """With the lines above and below that are more of its first and last cells."""
    orders = [run.order for line in lines[first:end] for run in line]

    def belongs(line: Line, distance: float, is_drawn_within: bool) -> bool:
        is_inside = is_drawn_within or _column(line[0].left, edges) > 0
        is_near = distance < (_NEXT_ROW if goes_on(line[0].text) else _LEADING)
        return len(line) == 1 and is_near and is_inside and not _crosses(line, edges)

    first = max(first, start)
    while first > start and belongs(
        above := lines[first - 1], drop(above, lines[first]), above[0].order > min(orders)
    ):
        first -= 1
    while end < len(lines) and belongs(
        below := lines[end], drop(lines[end - 1], below), below[0].order < max(orders)
    ):
        end += 1
    return first, end


def _is_ruled_paper(columns: Cells) -> bool:
    """Pleadings and transcripts number their lines."""
    numbers = [run.text for run in columns[0]]
    is_ladder = len(numbers) >= 15 and numbers == [str(n + 1) for n in range(len(numbers))]
    going_on = sum(goes_on(run.text) for column in columns[1:] for run in column)
    return is_ladder and len(columns) <= 3 and going_on > len(numbers) / 5


def _text(cell: list[Run]) -> str:
    return " ".join(run.text for run in cell).replace(f"{SPLIT} ", SPLIT)


def numeric_columns(rows: list[list[str]]) -> set[int]:
    """The columns that hold mostly numbers or dates."""
    return {
        index
        for index, column in enumerate(zip(*rows, strict=True))
        if (numbers := sum(map(bool, map(_ONE_NUMBER.fullmatch, column))))
        and 2 * numbers >= sum(map(bool, column))
    }


def _rows(lines: list[Cells]) -> tuple[list[Cells], set[int]]:
    """With the lines of each cell together, and the rows for which that was a guess."""
    drawn = list(_drawn_rows(lines))
    numeric = numeric_columns([[*map(_text, row)] for row in drawn])
    runs = [[run for cell in row for run in cell] for row in drawn]
    drops = [
        (min(run.base for run in below) - max(run.base for run in above)) / below[0].size
        for above, below in pairwise(runs)
    ]
    enough = max(2, max(sum(map(bool, row)) for row in drawn) - 1)
    is_full = [bool(row[0]) and sum(map(bool, row)) >= enough for row in drawn]
    between = [d for d, pair in zip(drops, pairwise(is_full), strict=True) if all(pair)]
    pitch = median(between) if between else 0

    def has_numbers(row: Cells) -> bool:
        return any(_ONE_NUMBER.fullmatch(_text(row[column])) for column in numeric)

    rows, unsure = drawn[:1], set()
    for distance, row, full in zip(drops, drawn[1:], is_full[1:], strict=True):
        own, above = ({n for n, cell in enumerate(each) if cell} for each in (row, rows[-1]))
        is_close = distance < 0.85 * pitch
        is_sure = is_close or all(goes_on(_text(row[column])) for column in own)
        is_less = own < above or (own == above and not full)
        may_end = is_less and not has_numbers(row) and (is_sure or 0 not in own)
        ends = may_end and (is_sure or len(own) == 1 or numeric)
        # A cell that stands at the foot or in the middle of its row begins above the others.
        began = above < own and not has_numbers(rows[-1])
        began = began and (is_close or all(goes_on(_text(row[column])) for column in above))
        if distance < _LEADING and (ends or began):
            rows[-1] = [first + rest for first, rest in zip(rows[-1], row, strict=True)]
        else:
            rows.append(row)
        if distance < _LEADING and may_end and not is_sure and len(rows) > 1:
            unsure.add(len(rows) - 1)
    return rows, unsure


def _drawn_rows(lines: list[Cells]) -> Iterator[Cells]:
    """Most programs draw a row cell by cell, and so go back up within it but never beyond it."""
    orders = [[run.order for cell in line for run in cell] for line in lines]
    latest = list(accumulate(map(max, orders), max))
    earliest = list(accumulate(map(min, reversed(orders)), min))[::-1]
    cuts = [n for n in range(1, len(lines)) if latest[n - 1] < earliest[n]]
    for start, end in pairwise([0, *cuts, len(lines)]):
        group = lines[start:end]
        row = [[run for cell in column for run in cell] for column in zip(*group, strict=True)]
        if len(group) == 1 or not cuts or _is_several(group, row):
            yield from group
        else:
            yield row


def _is_several(lines: list[Cells], columns: Cells) -> bool:
    """Whether these are rows that were drawn column by column, and not one with tall cells."""
    texts = [[run.text for run in column] for column in columns]
    if any(len(column) > 1 and all(map(_ONE_NUMBER.fullmatch, column[-2:])) for column in texts):
        return True
    is_full = sum(sum(map(bool, line)) > 1 for line in lines) > 0.8 * len(lines)
    later = [text for column in texts for text in column[1:]]
    return len(lines) > 2 and is_full and sum(map(goes_on, later)) < len(later) / 4
