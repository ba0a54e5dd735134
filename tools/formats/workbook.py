"""An Excel or OpenDocument workbook: all its sheets as text, or one as a table."""

import datetime
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element, ParseError, iterparse

from python_calamine import CalamineError, CalamineWorkbook, PasswordError

from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.humanize import quoted
from dagrep.tools.core.note import Note, gap, info
from dagrep.tools.formats import grid, totals
from dagrep.tools.formats.office import Package, attribute
from dagrep.tools.formats.parts import Part, UnreadableError
from dagrep.tools.formats.records import DataFile, Records, chosen_sheet, from_columns, unique
from dagrep.tools.formats.registry import function

Place = tuple[int, int]  # row and column, from 0

RECALCULATE = "save it again in a spreadsheet program"
# Parsing the XML is slow, so a sheet must first show one of these signs.
_ERROR = re.compile(rb"""t=["']e["']""")
_NO_VALUE = re.compile(rb"f>(?<=[/:]f>)\s*(?:<(?:\w+:)?v ?(?:/>|></)|</)")
_ZERO = re.compile(rb"f>(?<=[/:]f>)\s*<(?:\w+:)?v>0<")
_DIGIT_MASK = re.compile(r"0[0 -]*0")
_PLACE = re.compile(r"([A-Z]{1,3})([0-9]+)")

_HEAD_ROWS = 200
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")  # the stream that holds a locked .xlsx


class ErrorCell(str):
    """Such as #DIV/0!."""


class Uncalculated(str):
    """A formula that was saved without its value, as by a script."""


class Book:
    """Its cells, with what calamine leaves out of an .xlsx: errors, formulas, leading zeros.

    Raises CalamineError or UnreadableError.
    """

    def __init__(self, data: bytes, max_bytes: int) -> None:
        self._package = Package(data, max_bytes) if data.startswith(b"PK") else None
        self._book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        self.names = self._book.sheet_names
        self._parts: dict[str, str] = {}
        self._masks: dict[str, str] = {}  # formats such as 00000, by the number of their style
        self._is_stale = False
        if self._package:
            with suppress(UnreadableError):  # .ods and .xlsb have no such parts
                self._survey(self._package)

    def sheet(self, name: str) -> tuple[list[list[Any]], list[tuple[Place, Place]]]:
        """Its rows, without empty margins, and the corners of its merged ranges among them."""
        sheet = self._book.get_sheet_by_name(name)
        rows: list[list[Any]] = sheet.to_python()
        top, left = sheet.start or (0, 0)
        if hidden := self._hidden(name):
            corners = [*hidden, *filter(None, [sheet.start, sheet.end])]
            (top, *_, bottom), (left, *_, right) = map(sorted, zip(*corners, strict=True))
            known, rows = rows, [[""] * (right - left + 1) for _ in range(bottom - top + 1)]
            y, x = sheet.start or (top, left)
            for row, values in zip(rows[y - top :], known, strict=False):
                row[x - left : x - left + len(values)] = values
            for (y, x), value in hidden.items():
                rows[y - top][x - left] = value
        merged = sheet.merged_cell_ranges or []
        return rows, [((a - top, b - left), (c - top, d - left)) for (a, b), (c, d) in merged]

    def _survey(self, package: Package) -> None:
        main = package.main_part()
        book, links = package.xml(main), package.links(main)
        for entry in book.iterfind("sheets/sheet"):
            if link := links.get(attribute(entry, "id")):
                self._parts[entry.get("name", "")] = link.part
        self._is_stale = any(e.get("fullCalcOnLoad") in ("1", "true") for e in book.iter("calcPr"))
        for styles in (package.xml(link.part) for link in links.values() if link.kind == "styles"):
            codes = {
                entry.get("numFmtId"): re.sub(r'[\\"]|;.*', "", entry.get("formatCode", ""))
                for entry in styles.iterfind("numFmts/numFmt")
            }
            for number, style in enumerate(styles.iterfind("cellXfs/xf")):
                if _DIGIT_MASK.fullmatch(code := codes.get(style.get("numFmtId"), "")):
                    self._masks[str(number)] = code

    def _hidden(self, name: str) -> dict[Place, str]:
        if not (self._package and name in self._parts):
            return {}
        xml = self._package.read(self._parts[name])
        signs = [_ERROR, _NO_VALUE, *[_ZERO] * self._is_stale]
        if not (self._masks or any(sign.search(xml) for sign in signs)):
            return {}
        hidden: dict[Place, str] = {}
        zeros: dict[Place, str] = {}
        calculated = set()
        for place, cell in _cells(xml):
            kind = cell.get("t", "n")
            value, formula = cell.findtext("{*}v"), cell.findtext("{*}f")
            if kind == "e" and value:
                hidden[place] = ErrorCell(value)
            elif formula is not None and not value and kind not in ("str", "inlineStr"):
                hidden[place] = Uncalculated(f"={formula}")
            elif formula is not None and value == "0" and kind == "n" and self._is_stale:
                zeros[place] = Uncalculated(f"={formula}")
            elif formula is not None:
                calculated.add(place[1])
            mask = self._masks.get(cell.get("s", "0"))
            if mask and kind == "n" and value and value.isdecimal():
                hidden[place] = _masked(value, mask)
        # XlsxWriter saves 0 for each formula, and asks for a recalculation. Among other
        # results in its column, a 0 is real.
        return hidden | {place: text for place, text in zeros.items() if place[1] not in calculated}


def _cells(xml: bytes) -> Iterator[tuple[Place, Element]]:
    """A row or a cell that does not give its place follows the one before it."""
    y = -1
    try:
        for _, row in iterparse(io.BytesIO(xml)):
            if not row.tag.endswith("}row"):
                continue
            y, x = int(row.get("r", y + 2)) - 1, -1
            for cell in row:
                place = _PLACE.fullmatch(cell.get("r", ""))
                x = _column(place[1]) if place else x + 1
                yield (y, x), cell
            row.clear()
    except (ParseError, ValueError) as error:
        raise UnreadableError("damaged") from error


def _column(letters: str) -> int:
    return sum((ord(c) - ord("A") + 1) * 26**power for power, c in enumerate(letters[::-1])) - 1


def _masked(number: str, mask: str) -> str:
    width = mask.count("0")
    digits = iter(number.zfill(width)[-width:])
    return number[:-width] + "".join(next(digits) if c == "0" else c for c in mask)


class _Covered(str):
    """A cell under a merged figure, which would count twice if it were repeated."""


# Cells that become null, and what to say of them.
_NULLS = {
    Uncalculated: gap("uncalculated", f"formulas with no saved value, such as {{}}; {RECALCULATE}"),
    ErrorCell: info("error_cells", "errors, such as {}"),
    _Covered: info("merged_cells", "merged into a figure above, such as {}"),
}


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    """A line for each row that is not empty, with tabs between cells."""
    try:
        book = Book(data, max_bytes)
    except CalamineError as error:
        locked = isinstance(error, PasswordError) or _ENCRYPTED in data
        raise UnreadableError("encrypted" if locked else "damaged") from error
    for name in book.names:
        label = f"sheet {name}"
        try:
            rows, _ = book.sheet(name)
        except (CalamineError, UnreadableError):
            yield Part(label, "", "damaged")
            continue
        lines = ("\t".join(map(_cell, row)).rstrip("\t") for row in rows)
        text = "\n".join(filter(None, lines))
        has_gaps = "=" in text and any(Uncalculated in map(type, row) for row in rows)
        yield Part(
            label, text, f"formulas have no saved value; {RECALCULATE}" if has_gaps else None
        )


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # as many digits as a sheet shows
    if isinstance(value, bool):
        return str(value).upper()
    return " ".join(str(value).split())


def table(data: bytes, file: DataFile) -> Records:
    sheet = file.sheet
    try:
        book = Book(data, file.max_bytes)
        sheets = book.names
        name, rows = _first_table(book, sheets if sheet is None else [chosen_sheet(sheet, sheets)])
    except CalamineError as error:
        raise ToolError(f"it is damaged, encrypted or no workbook ({error})") from error
    records = _records(rows, file.has_header)
    records.sheets = sorted(sheets, key=lambda other: other != name)
    if sheet is None and len(sheets) > 1:
        others = ", ".join(map(repr, records.sheets[1:21]))
        text = f"Read only the sheet {name!r}. The others: {others}."
        records.notes.append(info("one_table", text))
    return records


def from_grids(data: bytes, file: DataFile) -> Records:
    grids = list(function(file.reader)(data, file.max_bytes))
    if not grids:
        raise ToolError("it holds no table")
    chosen = max(grids, key=lambda each: len(each.rows))
    if file.sheet:
        chosen = grids[int(chosen_sheet(file.sheet, [str(n + 1) for n in range(len(grids))])) - 1]
    width = max(map(len, chosen.rows))
    rows = [[*map(_value, row), *[None] * (width - len(row))] for row in chosen.rows]
    _fill_down(rows, [((a, b), (c, d)) for a, b, c, d in chosen.merged])
    records = _records(rows, file.has_header)
    records.notes += chosen.notes
    return records


def _first_table(book: Book, names: list[str]) -> tuple[str, list[list[Any]]]:
    """Passes over empty sheets and covers, if there is anything else."""
    longest: tuple[str, list[list[Any]]] = (names[0] if names else "", [])
    for name in names:
        cells, merged = book.sheet(name)
        rows = [[*map(_value, row)] for row in cells]
        _fill_down(rows, merged)
        if len(rows) > 1 and len(rows[0]) > 1:
            return name, rows
        longest = max(longest, (name, rows), key=lambda sheet: len(sheet[1]))
    return longest


def _fill_down(rows: list[list[Any]], merged: list[tuple[Place, Place]]) -> None:
    """A merged label belongs to each of its rows. In the first column a number is a label too."""
    for (top, left), (bottom, _) in merged:
        if not (0 <= top < len(rows) and 0 <= left < len(rows[top])):
            continue
        value = rows[top][left]
        if left and type(value) in (int, float):
            value = _Covered(value)
        for row in rows[top + 1 : bottom + 1]:
            if any(cell is not None for cell in row):
                row[left] = value


def _records(rows: list[list[Any]], has_header: bool | None) -> Records:
    head = [_texts(row) for row in rows[:_HEAD_ROWS]]
    header = grid.find_header(head, has_header)
    body = _without_total(rows[header.first_row :], header.notes)
    names = header.names + [""] * (len(rows[0]) - len(header.names) if rows else 0)
    columns = [[row[position] for row in body] for position in range(len(names))]
    kept = [i for i, name in enumerate(names) if name or any(v is not None for v in columns[i])]
    names, columns = unique(names[i] for i in kept), [columns[i] for i in kept]
    notes = {i: _make_nulls(names[i], column) for i, column in enumerate(columns)}
    records = from_columns(names, columns)
    records.notes += header.notes
    records.column_notes = notes
    texts = [[cell for cell in row if type(cell) is str] for row in body[:_HEAD_ROWS]]
    records.decimal = grid.decimal_mark(texts, "")
    return records


def _without_total(body: list[list[Any]], notes: list[Note]) -> list[list[Any]]:
    """And without empty rows."""
    filled = [i for i, row in enumerate(body) if any(cell is not None for cell in row)]
    end = filled[-1] + 1 if filled else 0
    if len(filled) > 1:
        tail = body[max(filled[1], end - totals.TAIL_ROWS) : end]
        end -= totals.find([*map(_texts, tail)], map(_texts, body), notes)
    body = [body[i] for i in filled if i < end]
    totals.note_kept(map(_texts, body[:_HEAD_ROWS] + body[-totals.TAIL_ROWS :]), notes)
    return body


def _make_nulls(name: str, column: list[Any]) -> list[Note]:
    notes, types = [], set(map(type, column))
    for kind in filter(types.__contains__, _NULLS):
        found = [cell for cell in column if type(cell) is kind]
        column[:] = [None if type(cell) is kind else cell for cell in column]
        cause = _NULLS[kind].text.format(quoted(found[0]))
        text = f"Column {name!r} has null for {len(found):,} of its cells: {cause}."
        notes.append(_NULLS[kind].worded(text))
    return notes


def _value(cell: Any) -> Any:
    if isinstance(cell, float):
        # A sheet shows 15 digits, and holds every number as a float.
        return int(cell) if cell.is_integer() and abs(cell) < 1e18 else float(f"{cell:.15g}")
    if isinstance(cell, datetime.date | datetime.time | datetime.timedelta):
        return str(cell)
    return cell.strip() or None if type(cell) is str else cell


def _texts(row: list[Any]) -> list[str]:
    return ["" if cell is None else str(cell) for cell in row]
