"""What the readers of documents give, and the child process's side of reading one."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from dagrep.tools.core.origin import Anchor
from dagrep.tools.formats.registry import function

_LINE_END = re.compile("\r\n|[\n\r\v\f\x85\u2028\u2029]")
# Controls and soft hyphens would split a word that reads as one, and ligatures would hide it.
_TYPESETTING = {
    **dict.fromkeys(map(chr, [*range(9), *range(14, 32), 0xAD, 0x200B, 0xFEFF, 0xFFFE]), ""),
    **{chr(code): unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)},
    **dict.fromkeys("\xa0\u202f", " "),
}
_HALF = re.compile("[\ud800-\udfff]")
_TYPESET = re.compile(f"[{''.join(_TYPESETTING)}]")

ONLY_PICTURES = "only pictures, with no text to read"

Remark = Literal["pictures", "flattened", "recognised"]


class Span(NamedTuple):
    """Merged cells. Their text stands in the first."""

    row: int
    column: int
    rows: int
    columns: int


class Table(NamedTuple):
    rows: list[list[str]]
    lines: Sequence[int] = ()  # of each row
    spans: Sequence[Span] = ()
    continues: bool = False  # the table before it, from an earlier page
    unsure: Sequence[int] = ()  # the rows that may be several, or part of another


class Part(NamedTuple):
    """A page, a slide, a sheet, a cell, or what stands under one heading. Lines count from 0."""

    label: str | None
    text: str
    problem: str | None = None  # why some of it could not be read
    remark: Remark | None = None
    wraps: Sequence[int] = ()  # the lines whose paragraph goes on, perhaps in the next part
    asides: Sequence[int] = ()  # those that a paragraph passes over, such as a page's number
    tables: Sequence[Table] = ()
    scan: int | None = None  # its page, from 0, if that is a picture whose text may be recognised
    anchors: Sequence[Anchor] = ()  # of a sheet. Their lines are those of the whole text


class Lines:
    """A part as it grows."""

    def __init__(self, label: str | None = None) -> None:
        self.label = label
        self.lines: list[str] = []
        self._wraps: list[int] = []
        self._asides: list[int] = []
        self._tables: list[Table] = []

    def add(self, text: str, *, wraps: bool = False, aside: bool = False) -> None:
        """One paragraph, or with `wraps` the start of one. Blank lines are left out."""
        start = len(self.lines)
        self.lines += filter(str.strip, _LINE_END.split(typeset(text)))
        self._wraps += range(start, len(self.lines) - (not wraps))
        if aside:
            self._asides += range(start, len(self.lines))

    def add_table(self, table: Table) -> None:
        """A line for each row that is not empty, with tabs between its cells."""
        rows = [[" ".join(typeset(cell).split()) for cell in row] for row in table.rows]
        lines = []
        for row in rows:
            lines.append(len(self.lines))
            if any(row):
                self.lines.append("\t".join(row).rstrip())
        self._tables.append(table._replace(rows=rows, lines=lines))

    def part(self, problem: str | None = None, remark: Remark | None = None) -> Part:
        text = "\n".join(self.lines)
        return Part(self.label, text, problem, remark, self._wraps, self._asides, self._tables)


class UnreadableError(Exception):
    """The message is the cause, fit to follow the file's name in a note."""


class TooLargeError(UnreadableError):
    pass


def parse(data: bytes, reader: str, max_bytes: int) -> Iterator[bytes]:
    """Each part as JSON, without its tables."""
    for part in tidied(function(reader), data, max_bytes):
        yield json.dumps(part._replace(tables=())).encode()


def tidied(
    read: Callable[[bytes, int], Iterable[Part]], data: bytes, max_bytes: int
) -> Iterator[Part]:
    """Each text ends in a line end. A failure is a last part that has only a problem."""
    try:
        for part in read(data, max_bytes):
            label = part.label and " ".join(_tidy(part.label).split())[:200]
            yield part._replace(label=label, text=_tidy(part.text))
    except TooLargeError:
        yield Part(None, "", too_large(max_bytes))
    except UnreadableError as error:
        yield Part(None, "", str(error))


def too_large(max_bytes: int) -> str:
    return f"over {max_bytes >> 20:,} MB unpacked; DAGREP_MAX_UNPACKED_MB sets the limit"


def typeset(text: str) -> str:
    """As it reads."""
    if text.isascii() and text.isprintable():
        return text
    text = _TYPESET.sub(lambda found: _TYPESETTING[found[0]], text)
    if _HALF.search(text):  # a character beyond 16 bits may come as its two halves
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return unicodedata.normalize("NFC", text)


def _tidy(text: str) -> str:
    text = typeset(_LINE_END.sub("\n", text)).rstrip()
    return text + "\n" if text else ""
