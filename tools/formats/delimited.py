"""CSV and its kin. The layout is decided from the head alone, so that a preview agrees."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from dagrep.tools.core.humanize import quoted
from dagrep.tools.core.note import Note, gap, info
from dagrep.tools.formats import grid, totals
from dagrep.tools.formats.records import Cells, DataFile, Records, unique

HEAD_BYTES = 1 << 16
_HEAD_ROWS = 200
_SEPARATORS = "\t;|,"  # in a tie, the one that is less likely to be part of a value
_DECLARED = re.compile(rb'"?sep=([^\n])"?[,; \t]*\n', re.IGNORECASE)
_SHORT = info("short_rows", "Missing cells are null")
_LONG = gap(
    "long_rows", "Cells beyond the header are in an extra column, and others may have shifted"
)
_STRAY_QUOTES = gap("stray_quotes", "Quotes that do not pair up were kept as text")
_RULE = re.compile(r":?-{3,}:?|")


def table(data: bytes, file: DataFile) -> Records:
    file.require_no_sheet()
    return read(data, file.separator, file.has_header)


def read(data: bytes, separator: str | None = None, has_header: bool | None = None) -> Records:
    csv.field_size_limit(1 << 28)
    start = 0
    if declared := _DECLARED.match(data):
        separator, start = separator or declared[1].decode(errors="replace"), declared.end()
    separator = separator or find_separator(data)[0]
    head = list(islice(_rows(data, separator, start, []), _HEAD_ROWS))
    # A row that the head's end may have cut would differ between a preview and the whole file.
    head = [entry for entry in head if entry[0] < HEAD_BYTES] or head[:1]
    cells = [row for _, row in head]
    header = grid.find_header(cells, has_header)
    first = header.first_row
    if first < len(cells) and all(map(_RULE.fullmatch, cells[first])):
        first += 1  # the line under a Markdown table's header
    start = head[first - 1][0] if first else start
    end = _end(data, start, separator, header.notes)
    tail = _tail(data, start, end, separator)
    kept = [row for offset, row in head[first:] if offset <= end]
    totals.note_kept([*kept, *(row for _, row in tail)], header.notes)
    body = memoryview(data)[start:end]
    records = Records(
        header.names,
        [Cells.WRITTEN] * len(header.names),
        lambda: _regular(records, data[:end], separator, start),
        header.notes,
        has_gaps=bool(header.names),
        decimal=grid.decimal_mark(cells[first:], "," if separator == ";" else "."),
    )
    # DuckDB takes a quote after spaces for text.
    spaced = b' "' in data and re.search(rb'(?m)(?:^|%b) +"' % re.escape(separator.encode()), body)
    records.csv = None if spaced else (body, separator)
    if b'"' not in data:
        records.padded_csv = lambda: _padded(records, data, separator, start, end)
    return records


def is_grid(start: str) -> bool:
    return "\n" in start.strip() and find_separator(start.encode())[1] >= 0.75


def find_separator(data: bytes) -> tuple[str, float]:
    """The likeliest separator, and the share of rows that it cuts into equally many cells."""
    head = data[:HEAD_BYTES]

    def fit(separator: str) -> tuple[float, float, bool]:
        troubles: list[int] = []
        rows = islice(_rows(head, separator, 0, troubles), _HEAD_ROWS)
        widths = [len(row) for _, row in rows if any(row)]
        counts = Counter(width for width in widths if width > 1)
        if not counts:
            return 0, 0, separator == ","
        width, count = max(counts.items(), key=lambda item: item[::-1])
        share = (count - len(troubles)) / len(widths)
        # Ragged rows still hold the separator, and a header holds it as often as the data does.
        return share + (counts.total() / len(widths)) + (widths[0] == width) / 2, share, False

    fits = {separator: fit(separator) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    if _is_one_column(head, best):
        return "\x1f", 0
    return best, fits[best][1]


def _is_one_column(head: bytes, separator: str) -> bool:
    """Whether it is one name above numbers such as 12,5, or above a list that seldom holds it."""
    name, *lines = [line for line in head.split(b"\n")[:_HEAD_ROWS] if line.strip()] or [b""]
    mark = separator.encode()
    if mark in name or not lines or b'"' in head:
        return False
    decimals = all(re.fullmatch(rb"-?[\d.]+(?:,\d+)?", line) for line in lines)
    holders = sum(mark in line for line in lines)
    return decimals or holders < 2 or (len(lines) > 4 and 3 * holders < len(lines))


def _rows(
    data: bytes, separator: str, start: int, troubles: list[int]
) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the offset of its end. `troubles` gets the offsets of broken quoting."""
    file = io.BytesIO(data)
    file.seek(start)
    while start < len(data):
        lines = (line.decode(errors="replace") for line in file)
        try:
            for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
                start = file.tell()
                yield start, [cell.strip() for cell in row]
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


def _end(data: bytes, start: int, separator: str, notes: list[Note]) -> int:
    """Where the data ends: before a row of totals."""
    tail = _tail(data, start, len(data), separator)
    rows = (row for _, row in _rows(data, separator, start, []))
    dropped = totals.find([row for _, row in tail], rows, notes)
    return tail[-dropped][0] if dropped else len(data)


def _tail(data: bytes, start: int, end: int, separator: str) -> list[tuple[int, list[str]]]:
    """The last lines that come before any empty ones, each as its offset and its cells."""
    reach = max(start, end - HEAD_BYTES)
    end = reach + len(data[reach:end].rstrip(b"\n\t " + separator.encode()))
    tail: list[tuple[int, list[str]]] = []
    while len(tail) < totals.TAIL_ROWS and (line := data.rfind(b"\n", reach, end)) >= 0:
        _, row = next(_rows(data[line + 1 : end], separator, 0, []), (0, []))
        tail.insert(0, (line + 1, row))
        end = line
    return tail


def _padded(records: Records, data: bytes, separator: str, start: int, end: int) -> bytes | None:
    """The body with its short rows filled up, if that is all that it needs. It has no quotes."""
    mark, marks = separator.encode(), len(records.names) - 1
    text = bytes(set(range(256)) - {*mark, *b"\n"})
    pieces, short = [], []
    while start < end:
        stop = data.find(b"\n", start + HEAD_BYTES, end) + 1 or end
        piece = data[start:stop]
        # Without its text, a regular block is one line over and over.
        shape = piece.translate(None, text)
        if shape != (mark * marks + b"\n") * shape.count(b"\n") or piece[-1:] != b"\n":
            lines = piece.split(b"\n")
            for index, line in enumerate(lines):
                if (missing := marks - line.count(mark)) < 0:
                    return None
                if missing and line.strip(mark + b" \t"):
                    short.append(start)
                lines[index] += mark * missing if line else b""
                start += len(line) + 1
            piece = b"\n".join(lines)
        pieces.append(piece)
        start = stop
    _note(records, data, short, _SHORT)
    return b"".join(pieces)


def _regular(records: Records, data: bytes, separator: str, start: int) -> Iterator[list[str]]:
    """Rows of any width. Cells beyond the header go into one more column, so nothing is lost."""
    width = len(records.names)
    troubles: list[int] = []
    short: list[int] = []
    long: list[int] = []
    for end, row in _rows(data, separator, start, troubles):
        if any(row[width:]):
            long.append(start)
            row[width:] = [separator.join(row[width:])]
        elif len(row) < width and any(row):
            short.append(start)
        start = end
        yield row
    if long:
        records.names = unique([*records.names, "extra"])
        records.cells.append(Cells.EXACT)
    _note(records, data, troubles, _STRAY_QUOTES)
    _note(records, data, short, _SHORT)
    _note(records, data, long, _LONG)


def _note(records: Records, data: bytes, offsets: list[int], problem: Note) -> None:
    if not offsets:
        return
    number = data.count(b"\n", 0, offsets[0]) + 1
    line = data[offsets[0] : offsets[0] + 250].partition(b"\n")[0].decode(errors="replace")
    more = f" and {len(offsets) - 1:,} more" if len(offsets) > 1 else ""
    note = problem.worded(f"{problem.text}: line {number:,} ({quoted(line)}){more}.")
    if note not in records.notes:
        records.notes.append(note)
