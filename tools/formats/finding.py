"""Where the tables are among rows of cells, and what is only text around them.

A table ends at an empty column, or where a new header follows an empty row or a title. The work
is done at the edges of tables and at the few odd rows, so the rest need never be parsed.
"""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise, takewhile
from statistics import median_high
from typing import Any

from dagrep.tools.core.note import Note, info
from dagrep.tools.formats import aggregates, totals
from dagrep.tools.formats.cells import (
    PERIOD,
    Row,
    column_of,
    count,
    holds_figures,
    indent,
    is_figure,
    kind_of,
    label,
    reach,
    shown,
)
from dagrep.tools.formats.header import Header, Spans, find_header, of_series
from dagrep.tools.formats.records import tidy, unique

HEAD_ROWS = 200
_NEAR = 20  # rows that stand for a table at one of its edges
_ABOVE, _BELOW = ("preamble", "above the header"), ("footer", "below it")
_AMONG = "aside", "among the rows"
_BAND = re.compile(r"\d{1,3} ?(?:[-–] ?\d{1,3}|\+)")  # as of ages
_SENTENCE = re.compile(r".*(?: .* \w+\.|: .*|:)")
_COMMENT = re.compile(r"#(?! of |N/A|[A-Z/0]+[!?])|// ")
_NOTE = re.compile(
    r"(?i)(?:(?:data )?sources?|(?:foot)?notes?|quellen?|fuente)\s*(?:\d\s*)?:|[*†‡§©¹²³]+ ?\w.* "
    r"|(?:\(\w\)|\[\w+\]|\d/) \w+ \w|page \d+(?: of \d+)?$"
)
_NOTES_HEADING = re.compile(
    r"(?i)(?:(?:foot|explanatory )?notes|(?:symbol )?legend|available flags|special values?):?|---"
)
_NOTE_MARK = re.compile(r"\w{1,2}|\W{1,4}|[\[(].{1,8}[)\]]")
_CONTINUED = re.compile(r"(?i)continued|cont(?:'?d|\.)|^page \d")
_RULE = re.compile(r":?[-=_]{2,}:?|")


@dataclass
class Block:
    """A table, or a few labelled figures without a header, which is a summary."""

    header: Header
    top: int  # the first row of its header
    body: Sequence[int]
    title: str = ""
    left: int = 0
    right: int | None = None  # if something else stands beside it
    is_summary: bool = False
    label_columns: Sequence[int] = ()  # where its rows say Total, or the like
    notes: list[Note] = field(default_factory=list)

    @property
    def bottom(self) -> int:
        return self.body[-1] if self.body else self.top

    def goes_on_in(self, other: "Block") -> bool:
        """Under a title of its own, the same header starts another table."""
        is_untitled = other.title in ("", self.title) or bool(_CONTINUED.search(other.title))
        is_same = self.header.names == other.header.names and not other.is_summary
        return is_same and is_untitled and self.left == other.left


class Columns(Sequence[Row]):
    """Some columns of the rows."""

    def __init__(self, rows: Sequence[Row], left: int, right: int | None) -> None:
        self._rows, self._part = rows, slice(left, right)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index][self._part] or [""]


def odd_rows(rows: Sequence[Row], among: Iterable[int]) -> list[int]:
    """Those that may be no records: with under two cells, comments, totals, the header again."""
    odd, first = [], None
    for index in among:
        row = rows[index]
        is_named = any(map(aggregates.NAME.fullmatch, row[:4]))
        if count(row) < 2 or row == first or _is_aside(row) or is_named:
            odd.append(index)
        elif first is None:
            first = row
    return odd


def runs(numbers: Sequence[int]) -> Iterator[range]:
    """Ascending numbers as ranges."""
    start = 0
    while start < len(numbers):
        shift = numbers[start] - start
        end = bisect_right(range(len(numbers)), shift, start, key=lambda at: numbers[at] - at)
        yield range(numbers[start], numbers[end - 1] + 1)
        start = end


def without(numbers: Sequence[int], holes: Iterable[int]) -> Sequence[int]:
    edges = [-1, *(bisect_left(numbers, hole) for hole in sorted(holes)), len(numbers)]
    parts = [numbers[a + 1 : b] for a, b in pairwise(edges) if a + 1 < b]
    return parts[0] if len(parts) == 1 else array("q", chain.from_iterable(parts))


def block_in(rows: Sequence[Row], span: range, depth: int | None, spans: Spans) -> list[Block]:
    """Just these rows as a table, with nothing left out."""
    filled = [index for index in span if any(rows[index])]
    if not (places := filled[:HEAD_ROWS]):
        return []
    header = find_header([rows[index] for index in places], places, depth, spans, at_top=True)
    return [Block(header, filled[0], filled[header.end :], notes=header.notes)]


def find_blocks(
    rows: Sequence[Row],
    odd: Sequence[int],
    depth: int | None,
    spans: Spans,
    *,
    is_one: bool = False,
) -> list[Block]:
    """In reading order. `depth` is as for `find_header`. With `is_one`, only edges are sought."""
    finder = _Finder(rows, odd, range(len(rows)), depth, spans)
    found = finder.blocks(is_one)
    blocks: list[Block] = []
    for block in sorted(found, key=lambda each: (each.left, each.top)):
        if blocks and blocks[-1].goes_on_in(block):
            blocks[-1].body = array("q", chain(blocks[-1].body, block.body))
            blocks[-1].notes += block.notes
        else:
            blocks.append(block)
    blocks.sort(key=lambda each: (each.top, each.left))
    titles = {block.title for block in blocks if not block.is_summary}
    for block in (each for each in blocks if not each.is_summary):
        places: dict[tuple[str, str], list[Row]] = {}
        for index, row in sorted(finder.text):
            place = _ABOVE if index < block.top else _BELOW if index > block.bottom else _AMONG
            if label(row) == block.title or label(row) not in titles:
                places.setdefault(place, []).append(row)
        for (code, where), text in places.items():
            block.notes.append(info(code, f"Left out {where}: {shown(text)}."))
    return blocks


class _Finder:
    def __init__(
        self, rows: Sequence[Row], odd: Sequence[int], span: range, depth: int | None, spans: Spans
    ) -> None:
        self._rows, self._odd, self._depth, self._spans = rows, odd, depth, spans
        self._span = span
        self.text: set[tuple[int, tuple[str, ...]]] = set()  # the rows that belong to no table
        empty = [index for index in odd if not any(rows[index])]
        self._filled = without(span, empty)
        notes = self._notes_start()
        self._leave_out(self._filled[notes:])
        self._filled = self._filled[:notes]
        head = self._take(self._filled[:HEAD_ROWS])
        wide = [row for row in head if count(row) > 1]
        # In a file with a title, text between and below the rows is to be expected.
        self._is_dressed = len(wide) > 1 and count(head[0]) == 1 and not _is_aside(head[0])
        asides = self._asides(head)
        self._leave_out(asides)
        self._filled = without(self._filled, asides)
        self._is_list = not self._wide(self._filled[:HEAD_ROWS])

    def blocks(self, is_one: bool = False) -> list[Block]:
        if not self._filled:
            return []
        if not is_one and (cut := self._gutter(self._filled)):
            return self._sides(self._span, cut)
        pieces = [self._filled] if is_one or self._is_list else self._pieces()
        main = max(pieces, key=lambda each: len(each) * self._width(each))
        blocks = []
        for piece in pieces:
            if len(pieces) > 1 and (cut := self._gutter(piece)):
                blocks += self._sides(range(piece[0], piece[-1] + 1), cut)
            elif len(pieces) > 1 and self._is_summary(piece, main):
                self._leave_out(piece)
                blocks += self._summary([i for i in piece if count(self._rows[i]) > 1])
            else:
                blocks.append(self._block(piece, self._depth))
        return blocks or [self._block(self._filled, self._depth)]

    def _take(self, indexes: Iterable[int]) -> list[Row]:
        return [self._rows[index] for index in indexes]

    def _wide(self, indexes: Iterable[int]) -> list[Row]:
        return [row for row in self._take(indexes) if count(row) > 1]

    def _width(self, piece: Sequence[int]) -> int:
        return median_high([*map(count, self._wide(piece[: 2 * _NEAR]))] or [1])

    def _leave_out(self, indexes: Iterable[int]) -> None:
        self.text.update((i, tuple(self._rows[i])) for i in indexes if not _is_rule(self._rows[i]))

    def _notes_start(self) -> int:
        """Under a heading such as `Footnotes:`, last rows of a mark and a text are no table."""
        rows, filled = self._rows, self._filled
        start = len(filled)
        for at in reversed(range(len(filled))[2:][-5 * HEAD_ROWS :]):
            mark, *text = filter(None, rows[filled[at]])
            if text and (text[1:] or is_figure(text[0]) or not _NOTE_MARK.fullmatch(mark)):
                break
            if not text and _NOTES_HEADING.fullmatch(mark):
                start = at
        above = self._wide(filled[max(0, start - _NEAR) : start])
        return start if any(map(is_figure, chain(*above))) else len(filled)

    def _asides(self, head: list[Row]) -> list[int]:
        """Comments, and rules such as the one under a Markdown table's header."""
        plain = [row for row in head if not _is_aside(row)]
        if not plain or 2 * sum(bool(re.match(r"#\w", row[0])) for row in head[-9:]) > len(
            head[-9:]
        ):
            return []  # colours, or the numbers of orders
        width = Counter(map(len, plain)).most_common(1)[0][0]
        figures = [at for at in range(width) if holds_figures(column_of(plain[1:], at))]
        first = next(index for index in self._filled if self._rows[index] == plain[0])
        has_header = bool(figures) and not any(map(is_figure, plain[0]))

        def is_aside(index: int, row: Row) -> bool:
            if _is_rule(row):
                return width > 1
            if count(row) == 1:
                return not re.fullmatch(r"#\S+" if width == 1 else r"#\d\w*", row[0])
            if index < first:  # the last one may be the header
                is_names = len(row) == width and all(len(cell.split()) < 5 for cell in row)
                return has_header or not is_names or index + 1 < first
            has_words = any(kind_of(row[at]) == "word" for at in figures if at < len(row))
            return has_words or (len(row) != width and row[0][1:2] == " ")

        rows = ((index, self._rows[index]) for index in self._odd)
        return [index for index, row in rows if _is_aside(row) and is_aside(index, row)]

    def _gutter(self, filled: Sequence[int]) -> int | None:
        """The first column of a table that stands beside another, with an empty column between."""
        head = self._wide(filled[:HEAD_ROWS])
        used = sorted({position for row in head for position, cell in enumerate(row) if cell})
        for at, (last, cut) in enumerate(pairwise(used), 1):
            if cut == last + 1 or at < 2 or len(used) - at < 2:
                continue
            # Columns are also set apart within a table. Another table has labels of its own.
            right = [row for row in head if count(row[cut:]) > 1]
            keys = column_of(right[1:], cut)
            is_label = keys and not holds_figures(keys)
            is_serial = keys and (all(map(PERIOD.fullmatch, keys)) or keys[:3] == ["1", "2", "3"])
            if not (is_label or is_serial):
                continue
            extents = []
            for part in (slice(cut), slice(cut, None)):
                own = [index for index in filled if count(self._rows[index][part]) > 1]
                has_figures = any(is_figure(c) for i in own[1:_NEAR] for c in self._rows[i][part])
                extents.append((own[:1], own[-1:], has_figures))
            if extents[0][:2] != extents[1][:2] or (extents[0][2] and extents[1][2]):
                return cut
        return None

    def _sides(self, span: range, cut: int) -> list[Block]:
        blocks = []
        for left, right in ((0, cut), (cut, None)):
            rows = Columns(self._rows, left, right)
            spans = {(y, x - left): last - left for (y, x), last in self._spans.items()}
            side = _Finder(rows, odd_rows(rows, span), span, self._depth, spans)
            for block in side.blocks():
                block.left += left
                block.right = right if block.right is None else block.right + left
                blocks.append(block)
            self.text |= side.text
        return blocks

    def _pieces(self) -> list[Sequence[int]]:
        """The rows of each table, with its title and the text under it."""
        rows, filled = self._rows, self._filled
        is_double_spaced = len(filled) > _NEAR and filled[-1] - filled[0] > 1.9 * (len(filled) - 1)
        cuts = [0]
        series = of_series(self._take(filled[: 3 * _NEAR]))
        at = series.end if series else 0
        for index in self._odd:
            if at >= len(filled) or index < filled[at] or count(rows[index]) > 1:
                continue
            # From `end` to `at` stand empty rows, and rows with one cell.
            at = end = bisect_left(filled, index)
            while at < len(filled) and count(rows[filled[at]]) == 1:
                at += 1
            if not 0 < end <= at < len(filled):
                continue
            steps = at - end + 1
            gap = max(0, filled[at] - filled[end - 1] - steps * (1 + is_double_spaced))
            if not gap and (at == end or any(map(is_figure, rows[filled[at]]))):
                continue
            title = self._title_rows(filled[end - 1 : at + 1])
            if self._starts_table(filled[cuts[-1] : end], filled[at : at + _NEAR], gap, title > 0):
                cuts.append(at - title)
        return [filled[start:end] for start, end in pairwise([*cuts, len(filled)])]

    def _title_rows(self, between: Sequence[int]) -> int:
        """How many of the lone cells between two wider rows go with the second."""
        last, *lone, first = between
        if not lone:
            return 0
        *_, run = runs(lone)
        if run.start == last + 1:
            return int(run.stop == first)
        return len(run) if run.stop == first or not _is_note(label(self._rows[run[0]]), ()) else 0

    def _starts_table(
        self, before: Sequence[int], after: Sequence[int], gap: int, is_titled: bool
    ) -> bool:
        first, row = self._wide(before[:_NEAR]), self._rows[after[0]]
        has_figures = any(map(is_figure, row))
        if len(first) < 2 or (has_figures and totals.may_close(row) and row[0] and not is_titled):
            return False
        if row in first[:3] and all(map(PERIOD.match, filter(is_figure, row))):
            return True  # the header again
        run = len(next(runs(after)))
        below = self._wide(after[1 : run if run > 1 else 4])
        above = [each for each in self._wide(before[-_NEAR:]) if each != first[0]]
        columns = [column_of(above, position) for position in range(len(row))]
        if below and _is_names(row, below, columns):
            return True
        widths = [*map(reach, above or first)]
        if not has_figures:  # among words alone, only the shape tells
            is_narrower = max(map(reach, [row, *below])) < min(widths)
            is_new = not any(cell in column for cell, column in zip(row, columns, strict=True))
            is_other = is_narrower or (is_titled and self._is_dressed and count(row) == reach(row))
            is_wider = reach(row) > max(map(reach, first + above))
            return bool(below) and is_new and (is_wider or (gap + is_titled > 1 and is_other))
        if not (self._is_dressed and gap and len(above) > 1 and any(map(holds_figures, columns))):
            return False
        rows = self._wide(after[:run])
        return 2 * sum(_misfits(each, above, widths) for each in rows) > len(rows)

    def _is_summary(self, piece: Sequence[int], main: Sequence[int]) -> bool:
        """Whether it is a few labelled values, such as the details of an export."""
        rows = self._wide(piece[: 2 * _NEAR])
        if len(rows) < 2:
            return True
        if len(rows) > _NEAR or (piece is main and not label(rows[0]).endswith(":")):
            return False
        header = find_header(rows, range(len(rows)), None, {})
        # Under a header, the values of a column are all of one kind.
        kinds = [*map(is_figure, column_of(rows, indent(rows[0]) + 1))]
        is_mixed = (any(kinds) and not all(kinds[1:])) or len(rows) == 2
        is_opening = self._width(piece) == 2 and piece[0] == self._filled[0]
        is_details = label(rows[0]).endswith(":") or (self._width(main) > 2 and is_mixed)
        return header.top == header.end or (is_opening and is_details)

    def _summary(self, body: list[int]) -> list[Block]:
        if len(body) < 2:
            return []
        names = unique([""] * max(map(reach, self._take(body))))
        return [Block(Header(0, 0, names, [], []), body[0], body, is_summary=True)]

    def _block(self, piece: Sequence[int], depth: int | None) -> Block:
        rows = self._rows
        end = self._end(piece)
        places = piece[: min(end, HEAD_ROWS)]
        header = find_header(self._take(places), places, depth, self._spans)
        self._leave_out(chain(piece[: header.top], piece[end:]))
        titles = [label(row) for row in self._take(piece[: header.top]) if count(row) == 1]
        block = Block(header, piece[header.top], piece[header.end : end], notes=header.notes)
        block.title = tidy(titles[-1]) if titles else ""
        if self._is_list or not block.body:
            return block
        if header.top < header.end and _is_filler(self._take(block.body[:_NEAR])):
            self._leave_out(block.body[:1])
            block.body = block.body[1:]
        body = block.body[: len(block.body) - totals.closing(rows, block.body, block.notes)]
        odd = self._odd[bisect_left(self._odd, body[0]) : bisect_right(self._odd, body[-1])]
        odd = [index for index in odd if body[bisect_left(body, index)] == index]
        names = self._take(piece[header.top : header.end])
        again = {index for index in odd if rows[index] in names}
        if again:
            text = f"The header stands {len(again):,} more times among the rows, and was left out."
            block.notes.append(info("repeated_header", text))
        lone = [index for index in odd if count(rows[index]) == 1 and index not in again]
        notes = {index for index in lone if self._is_dressed and _NOTE.match(label(rows[index]))}
        self._leave_out(notes)
        body = without(body, again | notes)
        labels = [index for index in lone if index not in notes]
        if labels and (
            (self._is_dressed and len(header.names) > 2) or self._are_sections(labels, body)
        ):
            text = f"Rows with one cell, such as {shown(self._take(labels[:1]), 60)}, were kept."
            block.notes.append(info("lone_cells", text))
        odd = [index for index in odd if index not in again and index not in notes]
        sums = {*totals.among(rows, body, odd, block.notes)}
        block.body = without(body, sums)
        kept = (index for index in odd if index not in sums)
        block.label_columns = aggregates.noted(rows, block.body, kept, block.notes)
        if _omits_labels(self._take(block.body[:HEAD_ROWS])):
            text = f"Empty cells of {header.names[0]!r} are null, but may mean the value above."
            block.notes.append(info("omitted_labels", text))
        return block

    def _are_sections(self, lone: Sequence[int], body: Sequence[int]) -> bool:
        """Whether rows with one cell head the rows under them, and are not just sparse."""
        texts = [label(row) for row in self._take(lone[:_NEAR])]
        if lone[-1] == body[-1] or any(map(is_figure, texts)):
            return False
        wide = self._wide(body[:HEAD_ROWS])
        others = column_of(wide, indent(self._rows[lone[0]]))
        looks = (str.isupper, lambda text: text.endswith(":"), lambda text: not is_figure(text))
        is_unlike = any(all(map(look, texts)) and not any(map(look, others)) for look in looks)
        is_full = len({*map(count, wide)}) == 1 or min(map(count, wide), default=0) > 2
        return is_unlike or (is_full and lone[0] == body[0] and 1 < len(lone) <= len(wide))

    def _end(self, piece: Sequence[int]) -> int:
        """Where the text under the table starts. A last row with one cell may be just sparse."""
        rows, end = self._rows, len(piece)
        while end > 1 and len(piece) - end < HEAD_ROWS and _may_be_text(rows[piece[end - 1]]):
            end -= 1
        if self._is_dressed and (scattered := self._scattered(piece)):
            return len(piece) - scattered
        above = self._wide(piece[max(0, end - _NEAR) : end])
        is_closed = bool(above) and totals.is_subtotal(above[-1])
        for at in range(end, len(piece)):
            row, is_apart = rows[piece[at]], piece[at] > piece[at - 1] + 1
            if not above:  # a list, or pairs whose labels all end in a colon
                if is_apart and at > 1 and _NOTE.match(label(row)):
                    return at
            elif (
                is_closed
                or (is_apart and self._is_dressed)
                or _is_note(label(row), column_of(above[1:], indent(row)))
            ):
                return at
        return len(piece)

    def _scattered(self, piece: Sequence[int]) -> int:
        """How many last rows are a few words here and there, under full rows with figures."""
        last = self._take(piece[-_NEAR:])[::-1]
        width = max(map(count, last))
        words = [*takewhile(lambda r: 2 * count(r) <= width and not any(map(is_figure, r)), last)]
        above = last[len(words) :][:3]
        is_full = len(above) == 3 and all(
            count(r) == width and any(map(is_figure, r)) for r in above
        )
        return len(words) if is_full and any(indent(r) > indent(above[0]) for r in words) else 0


def _is_aside(row: Row) -> bool:
    return bool(row and _COMMENT.match(row[0])) or _is_rule(row)


def _is_rule(row: Row) -> bool:
    return all(map(_RULE.fullmatch, row)) and any(len(cell) > 2 for cell in row)


def _is_filler(rows: Sequence[Row]) -> bool:
    """Whether the first row only counts the columns, as `(1) (2) (3)`, or has dashes for units."""
    if not rows[0][0] and {*rows[0]} == {"", "-"}:
        return len(rows) > 1
    cells, labels = [*filter(None, rows[0])], column_of(rows[1:], indent(rows[0]))
    forms = ["({})", "[{}]", *["{}"] * (bool(labels) and not any(map(is_figure, labels)))]
    counts = ([form.format(n + 1) for n in range(len(cells))] for form in forms)
    return len(cells) > 2 and len(rows) > 1 and cells in counts


def _omits_labels(rows: Sequence[Row]) -> bool:
    """Whether the first column names each group of rows only once, beside the rows' own labels."""
    groups = [row[0] for row in rows if row and row[0]]
    if not (1 < len(set(groups)) == len(groups) <= 2 * len(rows) / 3 and any(rows[0][:1])):
        return False
    return not any(map(is_figure, groups)) and len(column_of(rows, 1)) == len(rows)


def _may_be_text(row: Row) -> bool:
    """A note with a comma that was not quoted has several cells, and so has `Printed:,today`."""
    text = label(row)
    if count(row) == 1:
        return bool(row[0]) or not is_figure(text)
    is_detail = count(row) == 2 and text.endswith(":") and not totals.may_close(row)
    return is_detail or bool(_NOTE.match(text) and all(map(PERIOD.match, filter(is_figure, row))))


def _is_note(text: str, column: Sequence[str]) -> bool:
    """Whether it is unlike the values of the column that it stands in, as a sentence is."""
    if _NOTE.match(text) and not any(map(_NOTE.match, column)):
        return True
    if holds_figures(column):
        return kind_of(text) == "word" and " " in text
    words = len(text.split())
    is_long = words > 3 and bool(column) and words > 2 * max(len(cell.split()) for cell in column)
    return is_long or bool(_SENTENCE.fullmatch(text) and not any(map(_SENTENCE.fullmatch, column)))


def _is_names(row: Row, below: Sequence[Row], columns: Sequence[Sequence[str]]) -> bool:
    """Whether it has new words, or a run of years, where there are figures above or below."""
    years = [int(cell) for cell in row if len(cell) == 4 and PERIOD.fullmatch(cell)]
    steps = {later - year for year, later in pairwise(years)}
    has_years = len(steps) == 1 and 0 < abs(min(steps)) <= 10
    signs = 0
    for position, (cell, above) in enumerate(zip(row, columns, strict=True)):
        under = column_of(below, position)
        if has_years and PERIOD.fullmatch(cell) and not any(map(PERIOD.fullmatch, under)):
            signs += 1
        elif is_figure(cell) and not _BAND.fullmatch(cell):
            return False
        elif kind_of(cell) == "word" and cell not in (*above, *under):
            is_first = holds_figures(under) and not any(map(is_figure, above))
            signs += holds_figures(above) or (is_first and (len(under) > 1 or not above))
    return signs > 0


def _misfits(row: Row, above: Sequence[Row], widths: Sequence[int]) -> bool:
    kinds = ((kind_of(cell), column_of(above, position)) for position, cell in enumerate(row))
    is_unlike = any(kind and column and kind not in map(kind_of, column) for kind, column in kinds)
    return is_unlike or not min(widths) <= reach(row) <= max(widths)
