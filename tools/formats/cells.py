"""A sheet's cells, with what calamine leaves out of an .xlsx: errors, formulas, leading zeros."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element, ParseError, iterparse

from python_calamine import CalamineWorkbook

from dagrep.tools.formats.office import Package, attribute
from dagrep.tools.formats.parts import UnreadableError

Place = tuple[int, int]  # row and column, from 0

RECALCULATE = "save it again in a spreadsheet program"
# Parsing the XML is slow, so a sheet must first show one of these signs.
_ERROR = re.compile(rb"""t=["']e["']""")
_NO_VALUE = re.compile(rb"f>(?<=[/:]f>)\s*(?:<(?:\w+:)?v ?(?:/>|></)|</)")
_ZERO = re.compile(rb"f>(?<=[/:]f>)\s*<(?:\w+:)?v>0<")
_DIGIT_MASK = re.compile(r"0[0 -]*0")
_PLACE = re.compile(r"([A-Z]{1,3})([0-9]+)")


class ErrorCell(str):
    """Such as #DIV/0!."""


class Uncalculated(str):
    """A formula that was saved without its value, as by a script."""


class Book:
    """Raises CalamineError or UnreadableError."""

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
