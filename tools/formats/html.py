"""What a web page shows: its paragraphs and tables, each at its true lines in the source.

It rests on the standard parser, since the faster ones do not tell where a tag stood.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser

from dagrep.tools.formats.document_tables import grid_of
from dagrep.tools.formats.office import integer
from dagrep.tools.formats.paragraphs import Paragraph
from dagrep.tools.formats.parts import Lines, Span, Table, typeset
from dagrep.tools.formats.records import Grid
from dagrep.tools.formats.typography import lowered, raised

_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_BLOCKS = _HEADINGS | set(
    re.findall(
        r"\w+",
        """address article aside blockquote body button caption center dd details div dl dt
        fieldset figcaption figure footer form header hr legend li main nav ol option p pre script
        section select style summary table tbody td template textarea tfoot th thead title tr ul""",
    )
)
_UNSEEN = ("script", "style", "template")
_HIDDEN = re.compile(r"display\s*:\s*none")
_PAGE = re.compile(r"\s*(?:<[!?][^>]*>\s*)*<(?:html|head|body|meta|table)\b", re.IGNORECASE)
_MOST_COLUMNS = 1_000


def is_page(start: str) -> bool:
    """Many programs export a table as HTML, under the name of a workbook."""
    return bool(_PAGE.match(start))


def paragraphs(lines: Iterable[str]) -> list[Paragraph]:
    return _Page(lines).paragraphs


def grids(data: bytes, max_bytes: int) -> Iterator[Grid]:
    page = _Page([data.decode(errors="replace")])
    for each in page.tables.values():
        grid = grid_of(page.table(each))
        grid.title, grid.header_rows = each.title, each.header_rows()
        yield grid


def show(html: str, lines: Lines) -> None:
    """Add its text, for a document that has HTML in it. Its first heading may give the label."""
    page, next_shown = _Page([html]), 0
    lines.label = lines.label or next(iter(page.headings), None)
    for index, paragraph in enumerate(page.paragraphs):
        if table := page.tables.get(index):
            lines.add_table(page.table(table))
            next_shown = table.end
        elif index >= next_shown:
            lines.add(" ".join(text for _, text in paragraph))


@dataclass
class _Cell:
    start: int  # the first of its paragraphs
    end: int
    is_header: bool
    rows: int
    columns: int


@dataclass
class _Table:
    title: str
    rows: list[list[_Cell]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    cell: _Cell | None = None  # the one that is open
    is_in_row: bool = False
    is_in_head: bool = False
    is_layout: bool = False  # it holds other tables
    end: int = 0

    def header_rows(self) -> int | None:
        is_header = [all(cell.is_header for cell in row) for row in self.rows]
        return is_header.index(False) or None if False in is_header else None


class _Page(HTMLParser):
    def __init__(self, lines: Iterable[str]) -> None:
        super().__init__()
        self.paragraphs: list[Paragraph] = []
        self.tables: dict[int, _Table] = {}  # by their first paragraph
        self._open: list[_Table] = []
        self._paragraph: Paragraph = []
        self._after_space = False
        self._unseen: list[str] = []
        self._shift = ""
        self._is_preformatted = False
        self.headings: list[str] = []
        batch: list[str] = []
        for line in lines:
            batch.append(line)
            if len(batch) == 5_000:
                self.feed("\n".join([*batch, ""]))
                batch = []
        self.feed("\n".join(batch))
        self.close()
        self._end_paragraph()
        while self._open:
            self._end_table()

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        return self.parse_bogus_comment(i)  # as browsers do; before 3.13 an odd one raised

    def table(self, found: _Table) -> Table:
        rows: list[list[str]] = []
        spans: list[Span] = []
        covered: dict[int, int] = {}  # by column, the last row that a cell above reaches
        for index, cells in enumerate(found.rows):
            texts: list[str] = []
            for cell in cells:
                while covered.get(len(texts), -1) >= index:
                    texts.append("")
                height = min(cell.rows, len(found.rows) - index)
                if (height, cell.columns) != (1, 1):
                    spans.append(Span(index, len(texts), height, cell.columns))
                for column in range(len(texts), len(texts) + cell.columns):
                    covered[column] = index + height - 1
                texts += [self._text(cell.start, cell.end), *[""] * (cell.columns - 1)]
            rows.append(texts)
        return Table(rows, found.lines, spans)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _BLOCKS:
            self._end_paragraph()
        # A hidden span is a key to sort by. Larger hidden parts are tabs and folds, to be opened.
        is_hidden = tag == "span" and _HIDDEN.search(dict(attrs).get("style") or "")
        if tag in self._unseen or (not self._unseen and (tag in _UNSEEN or is_hidden)):
            self._unseen.append(tag)
        elif tag == "br":
            self._after_space = True
        elif tag in ("sup", "sub"):
            self._shift = tag
        elif tag == "pre":
            self._is_preformatted = True
        elif tag == "table":
            for outer in self._open[-1:]:
                outer.is_layout = True
            self._open.append(_Table("".join(self.headings[-1:])))
        elif self._open and tag in ("thead", "tbody", "tfoot", "tr", "td", "th"):
            self._start_in_table(self._open[-1], tag, dict(attrs))

    def handle_endtag(self, tag: str) -> None:
        if tag in _BLOCKS:
            is_title = bool(self._paragraph) and (tag in _HEADINGS or tag == "caption")
            self._end_paragraph()
            title = self._text(-1, None) if is_title else ""
            if title and tag == "caption" and self._open:
                self._open[-1].title = title
            elif title:
                self.headings.append(title)
        if tag in self._unseen:
            self._unseen.pop()
        elif tag == self._shift:
            self._shift = ""
        elif tag == "pre":
            self._is_preformatted = False
        elif self._open and tag == "table":
            self._end_table()
        elif self._open and tag in ("thead", "tr", "td", "th"):
            table = self._open[-1]
            self._end_cell(table)
            table.is_in_row &= tag in ("td", "th")
            table.is_in_head &= tag != "thead"

    def handle_data(self, data: str) -> None:
        if self._unseen:
            return
        if data.isspace() and not self._is_preformatted:
            self._after_space = True
            return
        for offset, line in enumerate(typeset(data).split("\n")):
            if offset and self._is_preformatted:
                self._end_paragraph()
            self._after_space |= bool(offset) or line[:1].isspace()
            if text := " ".join(line.split()):
                self._add(self.getpos()[0] + offset, text)
                self._after_space = line[-1].isspace()

    def _add(self, line: int, text: str) -> None:
        is_mark = bool(self._paragraph) and self._paragraph[-1][1].endswith("[")
        if self._shift and not is_mark:
            text = (raised if self._shift == "sup" else lowered)(text)
        if not self._paragraph or self._after_space:
            self._paragraph.append((line, text))
        else:
            first, start = self._paragraph[-1]
            self._paragraph[-1] = (first, start + text)

    def _text(self, start: int, end: int | None) -> str:
        return " ".join(text for each in self.paragraphs[start:end] for _, text in each)

    def _end_paragraph(self) -> None:
        if self._paragraph:
            self.paragraphs.append(self._paragraph)
        self._paragraph, self._shift = [], ""
        if "span" in self._unseen:  # it was never closed
            self._unseen.clear()

    def _start_in_table(self, table: _Table, tag: str, attributes: dict[str, str | None]) -> None:
        self._end_cell(table)  # cells and rows need no end tag
        if tag not in ("tr", "td", "th"):
            table.is_in_head, table.is_in_row = tag == "thead", False
            return
        if tag == "tr" or not table.is_in_row:
            table.rows.append([])
            table.lines.append(self.getpos()[0])
            table.is_in_row = True
        if tag != "tr":
            rows, columns = (max(integer(attributes.get(n)), 1) for n in ("rowspan", "colspan"))
            start, is_header = len(self.paragraphs), tag == "th" or table.is_in_head
            table.cell = _Cell(start, start, is_header, rows, min(columns, _MOST_COLUMNS))
            table.rows[-1].append(table.cell)

    def _end_cell(self, table: _Table) -> None:
        if table.cell:
            table.cell.end = table.end = len(self.paragraphs)
        table.cell = None

    def _end_table(self) -> None:
        self._end_cell(table := self._open.pop())
        cells = [cell for row in table.rows for cell in row]
        has_headers = any(cell.is_header for cell in cells)
        is_grid = len(table.rows) > 1 and len(cells) > len(table.rows) and not table.is_layout
        is_row = len(cells) > 1 and all(c.end - c.start <= 1 for c in cells) and not table.is_layout
        if (has_headers or is_grid or is_row) and table.end > cells[0].start:
            self.tables[cells[0].start] = table
