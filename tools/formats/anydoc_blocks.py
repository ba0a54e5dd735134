"""The blocks that anydoc finds in a document, as lines. Its hosted OCR is never used."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import anydoc

from dagrep.tools.formats.drawings import unread
from dagrep.tools.formats.parts import ONLY_PICTURES, Lines, Part, Span, Table, UnreadableError
from dagrep.tools.formats.typography import drawn, lettered, roman


def parts_in(
    data: bytes,
    kind: Literal["doc", "ppt", "odt", "odp", "rtf"],
    finish: Callable[[str], str] = str,
) -> Iterator[Part]:
    """Cut at its headings. Each paragraph goes through `finish`."""
    try:
        document = anydoc.to_document(data, kind)
    except anydoc.EncryptedError as error:
        raise UnreadableError("encrypted") from error
    except anydoc.ResourceLimitError as error:
        raise UnreadableError("too large or too deeply nested to read") from error
    except anydoc.ConvertError as error:
        raise UnreadableError("damaged") from error
    reader = _Reader(document, finish)
    parts = reader.parts(document.blocks, "", [Lines()])
    if reader.has_pictures:
        has_text = any(lines.lines for lines in parts)
        yield Part(None, "", remark="pictures") if has_text else Part(None, "", ONLY_PICTURES)
    parts.append(Lines("footnotes"))
    for note in document.notes:
        reader.parts(note.blocks, f"{reader.marks[note.id]} ", parts)
    yield from (lines.part(unread(lines)) for lines in parts)


class _Reader:
    def __init__(self, document: anydoc.Document, finish: Callable[[str], str]) -> None:
        self._finish = finish
        self.marks = {note.id: f"[{number}]" for number, note in enumerate(document.notes, 1)}
        self.has_pictures = False

    def parts(self, blocks: Sequence[anydoc.Block], number: str, parts: list[Lines]) -> list[Lines]:
        """Add to the parts so far. `number` goes before the first block."""
        for block in blocks:
            if block.list:
                for index, item in enumerate(block.list.items, block.list.start):
                    label = item.marker_label or _marker(index, block.list.marker)
                    self.parts(item.blocks, f"{label} " if label else "", parts)
            elif block.table:
                parts[-1].add_table(self._table(block.table))
            elif block.blocks:
                self.parts(block.blocks, number, parts)
            elif text := self._finish(block.text or self._text(block.content or ())):
                if block.kind == "heading":
                    parts.append(Lines(number + text))
                parts[-1].add(number + text)
            number = ""
        return parts

    def _text(self, inlines: Sequence[anydoc.Inline]) -> str:
        return "".join(map(self._inline, inlines))

    def _inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "line_break":
                return "\n"
            case "note_ref":
                return self.marks.get(inline.note_id or "", "")
            case "checkbox":
                return "☒" if inline.checked else "☐"
            case "image":
                self.has_pictures = True
                return ""
        text = drawn(inline.text or "", "") + self._text(inline.content or ())
        return f"~~{text}~~" if inline.style and inline.style.strike and text.strip() else text

    def _table(self, table: anydoc.Table) -> Table:
        rows, spans = [], []
        for row, slots in enumerate(table.grid):
            texts = []
            for column, cell in enumerate(slot.cell for slot in slots):
                parts = self.parts(cell.blocks, "", [Lines()]) if cell else []
                texts.append(" ".join(line for lines in parts for line in lines.lines))
                if cell and (cell.row_span, cell.col_span) != (1, 1):
                    spans.append(Span(row, column, cell.row_span, cell.col_span))
            rows.append(texts)
        return Table(rows, spans=spans)


def _marker(number: int, kind: str) -> str:
    if kind == "bullet":
        return ""
    written = lettered(number) if "alpha" in kind else roman(number) if "roman" in kind else number
    return f"{written}.".upper() if "upper" in kind else f"{written}."
