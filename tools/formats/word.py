"""A Word document, cut at its headings. It has no pages until a program lays it out."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple
from xml.etree.ElementTree import Element

from dagrep.tools.formats.document_tables import grids_in
from dagrep.tools.formats.drawings import EMBEDDED, draw, unread
from dagrep.tools.formats.equations import linear
from dagrep.tools.formats.numbering import Numbering, Styles, written
from dagrep.tools.formats.office import (
    UNSEEN,
    Package,
    attribute,
    children,
    has_pictures,
    integer,
    value,
)
from dagrep.tools.formats.parts import ONLY_PICTURES, Lines, Part, Span, Table, UnreadableError
from dagrep.tools.formats.typography import UNKNOWN, drawn, lowered, raised

_HEADING = re.compile(r"heading ?\d|title", re.IGNORECASE)
_ASIDES = ("header", "footer", "footnotes", "endnotes", "comments")
_DRAWINGS = {"diagramData": "diagram", "chart": "chart", "chartEx": "chart"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTE_FORMATS = {"footnote": "decimal", "endnote": "lowerRoman"}
_OFF = (None, "0", "false", "off")
_MOST_COLUMNS = 1_000


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    package = Package(data, max_bytes)
    main = package.main_part()
    body, links = package.xml(main), package.links(main).values()

    def linked(kind: str) -> list[Element]:
        return [package.xml(link.part) for link in links if link.kind == kind]

    styles = Styles([*linked("styles"), Element("")][0])
    reader = _Reader(styles, Numbering([*linked("numbering"), Element("")][0], styles), body)
    parts = [Lines()]
    for block in reader.blocks(body):
        if isinstance(block, _Paragraph) and block.is_heading:
            parts.append(Lines(block.text))
        _add(parts[-1], block)
    if has_pictures(body):
        has_text = any(lines.lines for lines in parts)
        yield Part(None, "", remark="pictures") if has_text else Part(None, "", ONLY_PICTURES)
    for kind in _ASIDES:
        parts.append(Lines(kind))
        # The same header is often saved for the first, the odd and the even pages.
        for blocks in {repr(b): b for b in (list(reader.blocks(x)) for x in linked(kind))}.values():
            for block in blocks:
                _add(parts[-1], block)
    for kind, label in _DRAWINGS.items():
        for drawing in linked(kind):
            parts.append(Lines(label))
            draw(drawing, parts[-1])
    parts.append(Lines("hidden text"))
    for text in reader.hidden:
        parts[-1].add(text)
    yield from (lines.part(unread(lines)) for lines in parts)
    if body.find(".//altChunk") is not None:
        raise UnreadableError("it embeds another document; save it again in Word")


grids = partial(grids_in, read)


class _Paragraph(NamedTuple):
    text: str
    is_heading: bool


_Block = Table | _Paragraph


def _add(lines: Lines, block: _Block) -> None:
    if isinstance(block, Table):
        lines.add_table(block)
    else:
        lines.add(block.text)


class _Reader:
    def __init__(self, styles: Styles, numbering: Numbering, body: Element) -> None:
        self.hidden: list[str] = []
        self._styles = styles
        self._numbering = numbering
        self._body = body
        self._marks: dict[str, dict[str, str]] = defaultdict(dict)  # of notes, by kind and id
        self._own_mark = ""  # of the note that is being read

    def blocks(self, element: Element) -> Iterator[_Block]:
        for child in element:
            if child.tag == "p":
                yield from self._paragraph(child)
            elif child.tag == "tbl":
                yield self._table(child)
            elif child.tag not in UNSEEN:
                if child.tag in _NOTE_FORMATS:
                    self._own_mark = self._marks[child.tag].get(attribute(child, "id"), "")
                yield from self.blocks(child)

    def _text(self, element: Element) -> str:
        return "\n".join(
            "\n".join(map(" ".join, block.rows)) if isinstance(block, Table) else block.text
            for block in self.blocks(element)
        )

    def _paragraph(self, paragraph: Element) -> Iterator[_Block]:
        style = value(paragraph, "pPr/pStyle")
        is_gone = any(paragraph.find(f"pPr/rPr/{tag}") is not None for tag in ("del", "moveFrom"))
        number = "" if is_gone else self._numbering.next(paragraph)
        text = ""
        boxes: list[Element] = []
        # Word splits a paragraph into runs anywhere, even inside an exponent.
        for look, runs in groupby(self._runs(paragraph, style, boxes), itemgetter(0)):
            run = "".join(each for _, each in runs)
            if look == "vanish":
                self.hidden.append(run)
            elif look == "strike" and run.strip():
                text += f"~~{run}~~"
            elif look == "lifted" and text.strip() and len(run.strip()) < 4:
                text += raised(run)  # longer or opening runs are lifted only to align them
            else:
                text += {"superscript": raised, "subscript": lowered}.get(look, str)(run)
        if text.strip():
            # A style's id is in the author's language, but its name is always in English.
            name = self._styles.value(style, "name") or style or ""
            yield _Paragraph(number + text.strip("\n"), bool(_HEADING.fullmatch(name)))
        for box in boxes:
            yield from self.blocks(box)

    def _runs(
        self, element: Element, style: str | None, boxes: list[Element]
    ) -> Iterator[tuple[str, str]]:
        """How each looks, and its text. The text boxes that are anchored here go to `boxes`."""
        for child in element:
            if child.tag in ("oMath", "oMathPara"):
                yield "", linear(child)
            elif child.tag == "r":
                if text := self._characters(child, self._font(child, style), boxes):
                    is_mark = text.startswith("[") and child.find("t") is None
                    yield "" if is_mark else self._look(child, style), text
            elif child.tag not in UNSEEN:
                yield from self._runs(child, style, boxes)

    def _settings(self, run: Element, style: str | None) -> list[Element]:
        """Where a run's properties are set, from the place that wins."""
        styles = [*self._styles.lineage(value(run, "rPr/rStyle")), *self._styles.lineage(style)]
        return [found for each in [run, *styles] if (found := each.find("rPr")) is not None]

    def _look(self, run: Element, style: str | None) -> str:
        settings = self._settings(run, style)[::-1]
        set_to = {each.tag: each for properties in settings for each in properties}
        for tag, look in (("vanish", "vanish"), ("strike", "strike"), ("dstrike", "strike")):
            if tag in set_to and attribute(set_to[tag], "val") not in _OFF:
                return look
        height = attribute(set_to.get("position"), "val")  # in half points
        is_lifted = height.isdecimal() and int(height) >= 4
        return attribute(set_to.get("vertAlign"), "val") or "lifted" * is_lifted

    def _font(self, run: Element, style: str | None) -> str:
        fonts = (attribute(each.find("rFonts"), "ascii") for each in self._settings(run, style))
        return next(filter(None, fonts), "")

    def _characters(self, element: Element, font: str, boxes: list[Element]) -> str:
        tag = element.tag
        if tag == "t":
            return drawn(element.text or "", font)
        if tag == "sym":
            code = attribute(element, "char")
            symbol = chr(int(code, 16)) if re.fullmatch("[0-9a-fA-F]{1,4}", code) else UNKNOWN
            return drawn(symbol, attribute(element, "font"))
        if tag in ("footnoteReference", "endnoteReference"):
            return self._mark(element)
        if tag in ("footnoteRef", "endnoteRef"):
            return self._own_mark
        if tag == "checkBox":
            state = value(element, "checked" if element.find("checked") is not None else "default")
            return "☐" if state in _OFF else "☒"
        if tag == "ddList":
            entries = [attribute(entry, "val") for entry in element.findall("listEntry")]
            return "".join(entries[integer(value(element, "result")) :][:1])
        if tag == "txbxContent":
            boxes.append(element)
        if tag in UNSEEN or tag in ("txbxContent", "rt"):
            return ""
        inside = (self._characters(child, font, boxes) for child in element)
        return EMBEDDED if tag == "OLEObject" else _CHARACTERS.get(tag) or "".join(inside)

    def _mark(self, reference: Element) -> str:
        """In brackets, since a raised one would read as a power."""
        if attribute(reference, "customMarkFollows") in ("1", "true"):
            return ""
        kind = reference.tag.removesuffix("Reference")
        marks, settings = self._marks[kind], self._body.find(f"body/sectPr/{kind}Pr")
        number = integer(value(settings, "numStart"), 1) + len(marks)
        mark = written(number, value(settings, "numFmt") or _NOTE_FORMATS[kind])
        return marks.setdefault(attribute(reference, "id"), f"[{mark}]")

    def _table(self, table: Element) -> Table:
        rows: list[list[str]] = []
        spans: dict[tuple[int, int], Span] = {}
        above: dict[int, Span] = {}  # by column, the cell that one below may continue
        for row in children(table, "tr"):
            if row.find("trPr/del") is not None:
                continue
            texts = [""] * min(integer(value(row, "trPr/gridBefore")), _MOST_COLUMNS)
            for cell in children(row, "tc"):
                width = min(max(integer(value(cell, "tcPr/gridSpan")), 1), _MOST_COLUMNS)
                span = Span(len(rows), len(texts), 1, width)
                if value(cell, "tcPr/vMerge") in ("", "continue") and span.column in above:
                    span = above[span.column]._replace(rows=len(rows) - above[span.column].row + 1)
                above[span.column] = spans[span.row, span.column] = span
                texts += [self._text(cell), *[""] * (width - 1)]
            rows.append(texts)
        return Table(rows, spans=[span for span in spans.values() if span[2:] != (1, 1)])
