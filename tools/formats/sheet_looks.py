"""What calamine leaves out of a sheet: number formats, hidden rows and columns, and errors."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any
from xml.etree.ElementTree import Element, ParseError, iterparse

from dagrep.tools.core.note import gap, info
from dagrep.tools.formats import grid, number_formats
from dagrep.tools.formats.grid import Null, Shown
from dagrep.tools.formats.office import Package, attribute
from dagrep.tools.formats.parts import UnreadableError

Place = tuple[int, int]  # row and column, from 0

RECALCULATE = "save it again in a spreadsheet program"
# Parsing the XML is slow, so a sheet must first show one of these signs.
_ERROR = re.compile(rb"""t=["']e["']""")
_NO_VALUE = re.compile(rb"f>(?<=[/:]f>)\s*(?:<(?:\w+:)?v ?(?:/>|></)|</)")
_ZERO = re.compile(rb"f>(?<=[/:]f>)\s*<(?:\w+:)?v>0<")
_HIDDEN = re.compile(rb"""hidden=["'][1t]""")
_PLACE = re.compile(r"([A-Z]{1,3})([0-9]+)")
_OPEN_SIGNS = re.compile(rb'value-type="(?:currency|percentage)"|visibility="[cf]')
_MAX_REPEATS = 1 << 14  # an OpenDocument sheet ends with a million copies of an empty row


class ErrorCell(Null):
    cause = info("error_cells", "errors, such as {}")


class Uncalculated(Null):
    """A formula that was saved without its value, as by a script."""

    cause = gap("uncalculated", f"formulas with no saved value, such as {{}}; {RECALCULATE}")


@dataclass
class Looks:
    cells: dict[Place, Any] = field(default_factory=dict)  # in place of what calamine gives
    codes: dict[Place, str] = field(default_factory=dict)  # number formats that say something
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)


def looks_of(data: bytes, max_bytes: int) -> Callable[[str], Looks]:
    """For each sheet of a workbook, by its name. Raises UnreadableError."""
    if not data.startswith(b"PK"):
        return _old_excel(data)
    package = Package(data, max_bytes)
    with suppress(UnreadableError):  # it has no such parts
        return _Excel(package).looks
    with suppress(UnreadableError):
        if _OPEN_SIGNS.search(package.read("content.xml")):
            return partial(_open_document, package.xml("content.xml"))
    return lambda _: Looks()


class _Excel:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._parts: dict[str, str] = {}
        self._codes: dict[str, str] = {}  # by the number of their style
        main = package.main_part()
        book, links = package.xml(main), package.links(main)
        for entry in book.iterfind("sheets/sheet"):
            if link := links.get(attribute(entry, "id")):
                self._parts[entry.get("name", "")] = link.part
        self._is_stale = any(e.get("fullCalcOnLoad") in ("1", "true") for e in book.iter("calcPr"))
        for styles in (package.xml(link.part) for link in links.values() if link.kind == "styles"):
            codes = number_formats.BUILT_IN | {
                entry.get("numFmtId", ""): entry.get("formatCode", "")
                for entry in styles.iterfind("numFmts/numFmt")
            }
            for number, style in enumerate(styles.iterfind("cellXfs/xf")):
                if number_formats.says_more(code := codes.get(style.get("numFmtId", ""), "")):
                    self._codes[str(number)] = code

    def looks(self, name: str) -> Looks:
        looks = Looks()
        if name not in self._parts:
            return looks
        xml = self._package.read(self._parts[name])
        styled = re.compile(rf""" s=["'](?:{"|".join(self._codes)})["']""".encode())
        signs = [_ERROR, _NO_VALUE, _HIDDEN, styled, *[_ZERO] * self._is_stale]
        if not any(sign.search(xml) for sign in signs):
            return looks
        zeros: dict[Place, str] = {}
        calculated = set()
        for place, cell in _cells(xml, looks):
            kind = cell.get("t", "n")
            value, formula = cell.findtext("{*}v"), cell.findtext("{*}f")
            if kind == "e" and value:
                looks.cells[place] = ErrorCell(value)
            elif formula is not None and not value and kind not in ("str", "inlineStr"):
                looks.cells[place] = Uncalculated(f"={formula}")
            elif formula is not None and value == "0" and kind == "n" and self._is_stale:
                zeros[place] = Uncalculated(f"={formula}")
            elif formula is not None:
                calculated.add(place[1])
            if kind == "n" and (code := self._codes.get(cell.get("s", "0"))):
                looks.codes[place] = code
        # XlsxWriter saves 0 for each formula, and asks for a recalculation. Among other
        # results in its column, a 0 is real.
        looks.cells |= {place: text for place, text in zeros.items() if place[1] not in calculated}
        return looks


def _cells(xml: bytes, looks: Looks) -> Iterator[tuple[Place, Element]]:
    """A row or a cell that does not give its place follows the one before it."""
    y = -1
    try:
        for _, element in iterparse(io.BytesIO(xml)):
            if element.tag.endswith("}col") and element.get("hidden") in ("1", "true"):
                first, last = (min(int(element.get(end, 0)), 1 << 14) for end in ("min", "max"))
                looks.hidden_columns.update(range(first - 1, last))
            if not element.tag.endswith("}row"):
                continue
            y, x = int(element.get("r", y + 2)) - 1, -1
            if element.get("hidden") in ("1", "true"):
                looks.hidden_rows.add(y)
            for cell in element:
                place = _PLACE.fullmatch(cell.get("r", ""))
                x = grid.column_number(place[1]) if place else x + 1
                yield (y, x), cell
            element.clear()
    except (ParseError, ValueError) as error:
        raise UnreadableError("damaged") from error


def _old_excel(data: bytes) -> Callable[[str], Looks]:
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=data, formatting_info=True, on_demand=True, logfile=io.StringIO()
        )
    except Exception:  # it raises anything; calamine says why, or reads the values all the same
        return lambda _: Looks()
    formats = (book.format_map.get(style.format_key) for style in book.xf_list)
    codes = [each.format_str or "" if each else "" for each in formats]
    telling = {number for number, code in enumerate(codes) if number_formats.says_more(code)}

    def looks(name: str) -> Looks:
        found = Looks()
        with suppress(xlrd.XLRDError):  # it is a chart
            sheet = book.sheet_by_name(name)
            found.hidden_rows = {y for y, row in sheet.rowinfo_map.items() if row.hidden}
            found.hidden_columns = {x for x, column in sheet.colinfo_map.items() if column.hidden}
            for place in product(range(sheet.nrows), range(sheet.ncols)) if telling else ():
                if (style := sheet.cell_xf_index(*place)) in telling:
                    found.codes[place] = codes[style]
        return found

    return looks


def _open_document(content: Element, name: str) -> Looks:
    """Each cell holds the text that it shows."""
    looks = Looks()
    for table in (each for each in content.iter("table") if attribute(each, "name") == name):
        for columns, column in _repeated(table.iter("table-column"), "columns"):
            looks.hidden_columns.update(columns if _is_hidden(column) else ())
        for rows, row in _repeated(table.iter("table-row"), "rows"):
            looks.hidden_rows.update(rows if _is_hidden(row) else ())
            for columns, cell in _repeated(iter(row), "columns"):
                if (kind := attribute(cell, "value-type")) in ("currency", "percentage"):
                    text = " ".join("".join(p.itertext()) for p in cell.iterfind("p"))
                    unit = re.sub(r"[-−+()\d\s.,']", "", text) or attribute(cell, "currency")
                    with suppress(ValueError):
                        value = float(attribute(cell, "value"))
                        text = " ".join(text.split()) or f"{value:.15g}"
                        shown = Shown(value, text, unit if kind == "currency" else "%")
                        looks.cells.update(dict.fromkeys(product(rows, columns), shown))
    return looks


def _repeated(elements: Iterator[Element], what: str) -> Iterator[tuple[range, Element]]:
    start = 0
    for element in elements:
        times = attribute(element, f"number-{what}-repeated")
        count = int(times) if times.isdecimal() else 1
        yield range(start, start + min(count, _MAX_REPEATS)), element
        start += count


def _is_hidden(element: Element) -> bool:
    return attribute(element, "visibility") in ("collapse", "filter")
