"""CSV and its kin. Only the rows that the layout needs are parsed here; DuckDB reads the rest."""

import csv
import io
import re
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import accumulate, chain, islice
from typing import Any

from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.humanize import quoted
from dagrep.tools.core.note import Note, gap, info
from dagrep.tools.formats import aggregates, finding, totals
from dagrep.tools.formats.cells import Row, habits_of
from dagrep.tools.formats.finding import HEAD_ROWS, Block
from dagrep.tools.formats.grid import range_of
from dagrep.tools.formats.records import EMPTY, Cells, DataFile, Records, chosen, unique

HEAD_BYTES = 1 << 16
_FEW_ROWS = 2_000  # so many are quicker to parse than to search
_SEPARATORS = "\t;|,"  # in a tie, the one that is less likely to be part of a value
_NO_SEPARATOR = "\x1f"
_DECLARED = re.compile(rb'"?sep=([^\n])"?[,; \t]*\n', re.IGNORECASE)
_ABOVE_RULE = re.compile(rb'((?:[^\t,;\n]*+[\t,;].*+\n){2,}+)"?---"?\n')
# Notes that tell of one file's own rows, so that no other file can be its twin.
_OF_ROWS = ("total", "subtotals", "lone_cells", "omitted_labels")
_SHORT = info("short_rows", "Missing cells are null")
_LONG = gap(
    "long_rows", "Cells beyond the header are in an extra column, and others may have shifted"
)
_STRAY_QUOTES = gap("stray_quotes", "Quotes that do not pair up were kept as text")


def every_row(data: bytes) -> Records:
    """For a list that is known to be one table: all that stands under the header."""
    rows = _rows_of(data, None)
    for first in finding.find_blocks(rows, rows.odd(), True, {}, is_one=True):
        return rows.records(finding.block_in(rows, range(first.top, len(rows)), 1, {})[0])
    return Records([], [], list)


def table(data: bytes, file: DataFile) -> list[Records]:
    rows = _rows_of(data, file.separator)
    if file.cells:
        cells = range_of(file.cells)
        span = range(*(bisect_left(rows.lines, end + 1) for end in (cells.top, cells.bottom)))
        part = finding.Columns(rows, cells.left, cells.right)
        for block in finding.block_in(part, span, file.header_rows, {}):
            records = rows.records(replace(block, left=cells.left, right=cells.right))
            records.name = file.cells
            return [records]
        raise ToolError(f"it has nothing in {file.cells}")
    blocks = finding.find_blocks(rows, rows.odd(), file.header_rows, {})
    tables = [*map(rows.records, blocks)] or [Records([], [], list, notes=[EMPTY])]
    if len(blocks) == 1 and blocks[0].body:
        tables[0].twin = partial(rows.twin, blocks[0], tables[0])
    return chosen(tables, file)


def cells_by_line(head: bytes, data: bytes) -> Iterator[tuple[int, list[str]]]:
    """For showing a part of a file: each row as it stands, after the count of its lines."""
    separator, start = _rows_of(head, None).separator, 0
    for end, cells in _parse(data, separator, 0, []):
        yield data.count(b"\n", start, end), cells
        start = end


def _rows_of(data: bytes, separator: str | None) -> "_Rows":
    csv.field_size_limit(1 << 28)
    if declared := _DECLARED.match(data):
        separator = separator or declared[1].decode(errors="replace")
        data = data[declared.end() - 1 :]  # its line stays, as an empty one
    return _Rows(data, separator or find_separator(data)[0])


class _Rows(Sequence[Row]):
    """The rows of a text, each parsed when it is asked for."""

    def __init__(self, data: bytes, separator: str) -> None:
        self._data = data if data.endswith(b"\n") or not data else data + b"\n"
        self.separator = separator
        self._parsed: dict[int, Row] = {}
        self._spans_lines = _spans_lines(data)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, index: Any) -> Any:
        if (row := self._parsed.get(index)) is None:
            row = next(_parse(self._data, self.separator, self._starts[index], []))[1]
            row = row or [""]
            if len(self._parsed) < 10 * _FEW_ROWS:
                self._parsed[index] = row
        return row

    @cached_property
    def _starts(self) -> Sequence[int]:
        """The offset of each row, and of the end."""
        if self._spans_lines:
            rows = _parse(self._data, self.separator, 0, [], strips=False)
            return array("q", chain([0], (end for end, _ in rows)))
        return array("q", accumulate(map(len, io.BytesIO(self._data)), initial=0))

    @cached_property
    def lines(self) -> Sequence[int]:
        """On which each row starts."""
        if not self._spans_lines:
            return range(1, self._data.count(b"\n") + 1)
        starts = self._starts
        counts = map(self._data.count, [b"\n"] * len(starts), starts, starts[1:-1])
        return array("q", accumulate(counts, initial=1))

    def _parse_first(self, most: int) -> None:
        rows = islice(_parse(self._data, self.separator, 0, []), most)
        self._parsed = {at: row or [""] for at, (_, row) in enumerate(rows)}

    def odd(self) -> list[int]:
        """As `finding.odd_rows`, which in a long file sees only what a search has found."""
        self._parse_first(_FEW_ROWS)
        suspects = set(self._parsed)
        if len(self) > _FEW_ROWS:
            data, starts, odd = self._data, self._starts, {*finding.odd_rows(self, self._parsed)}
            first = next((index for index in self._parsed if index not in odd), 0)
            ends = _places(data, b"\n" + data[starts[first] : starts[first + 1] - 1])
            for end in chain((each.start() for each in _odd(self.separator).finditer(data)), ends):
                suspects.add(bisect_left(starts, end + 1))
            for hint in aggregates.HINTS:
                places = islice(_places(data, hint), HEAD_ROWS)
                suspects.update(bisect_right(starts, at) - 1 for at in places)
            suspects.update(range(len(self) - HEAD_ROWS, len(self)))
        return finding.odd_rows(self, sorted(suspects - {len(self)}))

    def records(self, block: Block) -> Records:
        head = (self[index] for index in block.body[:HEAD_ROWS])
        habits = habits_of(head, "," if self.separator == ";" else ".")
        records = self._bare(block, block.body)
        records.habits, records.is_summary = habits, block.is_summary
        ends = chain(block.body[:HEAD_ROWS], block.body[-HEAD_ROWS:])
        records.has_short_rows = any(len(self[index]) < len(records.names) for index in ends)
        return records

    def twin(self, block: Block, own: Records, data: bytes) -> Records | None:
        """With the same text above and below its rows, and nothing odd among them."""
        above = self._data[: self._starts[block.body[0]]]
        below = self._data[self._starts[block.bottom + 1] :]
        other = _Rows(data, self.separator)
        data, start, end = other._data, len(above), len(other._data) - len(below)
        if not (above and data.startswith(above) and data.endswith(below) and start < end):
            return None
        body = range(block.body[0], len(other) - below.count(b"\n"))
        if (
            other._spans_lines
            or self._spans_lines
            or len(block.body) != block.bottom + 1 - block.body[0]
            or any(note.code in _OF_ROWS for note in block.notes)
            or _odd(self.separator).search(data, start - 1, end)
            or data.find(above, start, end) >= 0
        ):
            return None
        other._parse_first(HEAD_ROWS)
        hints = (data.find(hint, start, end) for hint in aggregates.HINTS)
        odd = [data.count(b"\n", 0, at) for at in hints if at >= 0]
        overlaps = aggregates.noted(other, body, odd, [], is_one_of_many=True)
        if overlaps or totals.may_close(other[body[-1]]):
            return None
        other._parsed = {}  # thousands of files are held at once
        records = other._bare(block, body)
        records.csv = lambda: other._as_csv(block, data[start:end])
        records.habits, records.twin = own.habits, own.twin
        return records

    def _bare(self, block: Block, body: Sequence[int]) -> Records:
        names, lines = block.header.names, self.lines
        records = Records(names, [Cells.WRITTEN] * len(names), list, len(body), [*block.notes])
        records.short_names, records.title = block.header.short_names, block.title
        records.header_line = lines[block.top]
        records.label_columns = [names[min(at, len(names) - 1)] for at in block.label_columns]
        parts = [lines[run.start : run.stop] for run in finding.runs(body)]
        records.lines = parts[0] if len(parts) == 1 else array("q", chain.from_iterable(parts))
        records.rows = lambda: self._regular(records, block, body)
        records.csv = lambda: self._as_csv(block, self._text(body))
        records.padded_csv = lambda: self._as_csv(block, self._padded(records, body))
        return records

    def _text(self, body: Sequence[int]) -> bytes | memoryview:
        data, starts = memoryview(self._data), self._starts
        parts = [data[starts[run.start] : starts[run.stop]] for run in finding.runs(body)]
        return parts[0] if len(parts) == 1 else b"".join(parts)

    def _as_csv(
        self, block: Block, text: bytes | memoryview | None
    ) -> tuple[bytes | memoryview, str] | None:
        if text is None or block.left or block.right is not None:
            return None
        # DuckDB takes a quote after spaces for text.
        spaced = rb'(?m)(?:^|%b) +"' % re.escape(self.separator.encode())
        is_spaced = b'"' in self._data and b' "' in self._data and re.search(spaced, text)
        return None if is_spaced else (text, self.separator)

    def _padded(self, records: Records, body: Sequence[int]) -> bytes | None:
        """The rows with the short ones filled up, if that is all that they need."""
        if b'"' in self._data:
            return None
        mark, marks = self.separator.encode(), len(records.names) - 1
        pieces, short = [], []
        for first in range(0, len(body), _FEW_ROWS):
            text = bytes(self._text(own := body[first : first + _FEW_ROWS]))
            # Without its text, a regular block is one line over and over.
            if text.translate(None, _all_but(mark + b"\n")) != (mark * marks + b"\n") * len(own):
                lines = text.split(b"\n")
                for at, index in enumerate(own):
                    if (missing := marks - lines[at].count(mark)) < 0:
                        return None
                    short += [index] * bool(missing)
                    lines[at] += mark * missing
                text = b"\n".join(lines)
            pieces.append(text)
        self._note(records, short, _SHORT)
        return b"".join(pieces)

    def _regular(self, records: Records, block: Block, body: Sequence[int]) -> Iterator[Row]:
        """Rows of any width. Cells beyond the header go into one more column, so none is lost."""
        width = len(block.header.names)
        troubles: list[int] = []
        short: list[int] = []
        long: list[int] = []
        for run in finding.runs(body):
            rows = _parse(self._data, self.separator, self._starts[run.start], troubles)
            for index, (_, cells) in zip(run, rows, strict=False):
                row = cells[block.left : block.right]
                if any(row[width:]):
                    long.append(index)
                    row[width:] = [self.separator.join(row[width:])]
                elif len(row) < width and block.right is None:
                    short.append(index)
                yield row
        if long:
            records.names = unique([*block.header.names, "extra"])
            records.cells = [*records.cells[:width], Cells.EXACT]
        self._note(records, [bisect_left(self._starts, at) for at in troubles], _STRAY_QUOTES)
        self._note(records, short, _SHORT)
        self._note(records, long, _LONG)

    def _note(self, records: Records, indexes: list[int], problem: Note) -> None:
        if not indexes:
            return
        start = self._starts[indexes[0]]
        line = self._data[start : start + 250].partition(b"\n")[0].decode(errors="replace")
        more = f" and {len(indexes) - 1:,} more" if len(indexes) > 1 else ""
        place = f"line {self.lines[indexes[0]]:,} ({quoted(line)}){more}"
        if (note := problem.worded(f"{problem.text}: {place}.")) not in records.notes:
            records.notes.append(note)


@lru_cache
def _odd(separator: str) -> re.Pattern[bytes]:
    """The line end before a row that may be odd: with at most one cell, a comment or a total."""
    mark = re.escape(separator)
    empty = f'(?:[{mark} \t"]|\u00a0)*+'
    cell = rf'(?:(?<=")[^"]*+(?:""[^"]*+)*+|[^{mark}\n]*+)' * (separator != _NO_SEPARATOR)
    total = f"(?=[gistzGISTZи合])(?i:(?:sub|zwischen|grand)?[- ]?(?:{totals.WORD}))"
    # Most rows are ruled out at once, by two cells that start with a digit or a letter.
    usual = rf"[^{mark}\s\"#/gistzGISTZи合][^{mark}\n]*+{mark}\w"
    return re.compile(rf"\n(?!{usual}){empty}(?:#|// |{total}|{cell}{empty}(?=\n))".encode())


def _places(data: bytes, text: bytes) -> Iterator[int]:
    # A search for one byte is ten times as fast, and a file of figures lacks most letters.
    if not all(byte in data for byte in {*text}):
        return
    at = -1
    while (at := data.find(text, at + 1)) >= 0:
        yield at


def _spans_lines(data: bytes) -> bool:
    """Whether a line has an odd number of quotes, so that a row may go on in the next."""
    return b'"' in data and b'"' in data.translate(None, _all_but(b'"\n')).replace(b'""', b"")


@lru_cache
def _all_but(kept: bytes) -> bytes:
    return bytes(set(range(256)) - set(kept))


def is_grid(start: str) -> bool:
    return "\n" in start.strip() and find_separator(start.encode())[1] >= 0.75


def find_separator(data: bytes) -> tuple[str, float]:
    """The likeliest separator, and the share of rows that it cuts into equally many cells."""
    head = data[:HEAD_BYTES]
    # Comments may hold any separator. Where all rows start alike, they are none.
    if (bare := re.sub(rb"(?m)^# .*\n", b"", head)).count(b"\n") > 1:
        head = bare
    # So may notes under a rule, which can be longer than the table.
    if (rows := _ABOVE_RULE.match(head)) and (b"\t" in rows[0] or b'"' in rows[0]):
        head = rows[1]

    cuts: dict[str, list[int]] = {}

    def fit(separator: str) -> tuple[float, float, bool]:
        troubles: list[int] = []
        rows = islice(_parse(head, separator, 0, troubles), HEAD_ROWS)
        widths = cuts[separator] = [len(row) for _, row in rows if any(row)]
        counts = Counter(width for width in widths if width > 1)
        if not counts:
            return 0, 0, separator == ","
        width, count = max(counts.items(), key=lambda item: item[::-1])
        share = (count - len(troubles)) / len(widths)
        # Ragged rows still hold the separator, and a header holds it as often as the data does.
        return share + (counts.total() / len(widths)) + (widths[0] == width) / 2, share, False

    fits = {separator: fit(separator) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    # Commas in numbers may fit better than ragged rows do, but the header has none of them.
    best = next((each for each in _SEPARATORS if _outdoes(cuts[each], cuts[best])), best)
    if _is_one_column(head, best):
        return _NO_SEPARATOR, 0
    return best, fits[best][1]


def _outdoes(widths: list[int], others: list[int]) -> bool:
    """Whether one separator comes in an earlier row, in nearly as many, and twice as often.

    Under a title that holds the other, it need only come more often, and alone in a header.
    """
    own, theirs = ([at for at, width in enumerate(w) if width > 1] for w in (widths, others))
    ours, rivals = sum(widths) - len(widths), sum(others) - len(others)
    if not (own and theirs) or len(own) <= 0.8 * len(theirs):
        return False
    first = own[0]
    is_header = widths[first] > 2 and widths[first : first + 3] == [widths[first]] * 3
    is_alone = is_header and first not in theirs and ours > rivals
    return is_alone or (first < theirs[0] and ours > 2 * rivals)


def _is_one_column(head: bytes, separator: str) -> bool:
    """Whether it is one name above numbers such as 12,5, or above a list that seldom holds it."""
    name, *lines = [line for line in head.split(b"\n")[:HEAD_ROWS] if line.strip()] or [b""]
    mark = separator.encode()
    if mark in name or not lines or b'"' in head:
        return False
    decimals = all(re.fullmatch(rb"-?[\d.]+(?:,\d+)?", line) for line in lines)
    holders = sum(mark in line for line in lines)
    return decimals or holders < 2 or (len(lines) > 4 and 3 * holders < len(lines))


def _parse(
    data: bytes, separator: str, start: int, troubles: list[int], *, strips: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the offset of its end. `troubles` gets the offsets of broken quoting."""
    file = io.BytesIO(data)
    file.seek(start)
    while start < len(data):
        lines = (line.decode(errors="replace") for line in file)
        try:
            for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
                start = file.tell()
                yield start, [cell.strip() for cell in row] if strips else row
            return
        except csv.Error:
            # A stray quote must not swallow the rows after it, so its line is read alone.
            file.seek(start)
            line = file.readline().decode(errors="replace").rstrip("\n")
            if (cells := _mended(line, separator)) is None:
                troubles.append(start)
                cells = line.split(separator)
            start = file.tell()
            yield start, [cell.strip() for cell in cells]


def _mended(line: str, separator: str) -> list[str] | None:
    """For quotes escaped with a backslash, or followed by spaces."""
    line = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', line.replace('\\"', '""'))
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return None
