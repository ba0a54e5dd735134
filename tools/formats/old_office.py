"""Word and PowerPoint files from before 2007."""

import io
import re
import struct
from collections.abc import Callable, Iterator
from functools import partial

import anydoc
from olefile import OleFileIO

from dagrep.tools.formats import slides, word
from dagrep.tools.formats.anydoc_blocks import parts_in
from dagrep.tools.formats.document_tables import grids_in
from dagrep.tools.formats.drawings import unread
from dagrep.tools.formats.old_slides import has_raised_text_or_symbols
from dagrep.tools.formats.old_word import asides
from dagrep.tools.formats.parts import Lines, Part, UnreadableError
from dagrep.tools.formats.typography import drawn

# anydoc passes over these without a word, so the codes that set them are looked for.
_RAISED_OR_SYMBOL = re.compile(rb"\x48\x2a[\x01\x02]|\x09\x6a.\x00.\xf0", re.DOTALL)
_DELETION = re.compile(rb"\x63\x48.\x00\x64\x68", re.DOTALL)
_OBJECT = re.compile(rb"\x0f\x00\xcc\x0f..\x00\x00|_\x00(?:\d\x00){6,}\x00\x00", re.DOTALL)


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    kind = anydoc.format_from_bytes(data)
    if kind in ("docx", "pptx"):  # a new file under an old name
        yield from (word if kind == "docx" else slides).read(data, max_bytes)
        return
    yield from parts_in(data, "ppt" if kind == "ppt" else "doc")

    def stream(name: str) -> bytes:
        with OleFileIO(io.BytesIO(data)) as container:
            return bytes(container.openstream(name).read())

    try:
        if kind == "ppt":
            is_flattened = has_raised_text_or_symbols(stream("PowerPoint Document"))
        else:
            is_flattened = bool(_RAISED_OR_SYMBOL.search(data))
            yield from _asides(stream)
    except (OSError, struct.error) as error:
        raise UnreadableError("damaged") from error
    if is_flattened:
        yield Part(None, "", remark="flattened")
    if _DELETION.search(data):
        yield Part(None, "", "tracked deletions may read as text; save it as .docx")
    if _OBJECT.search(data):
        yield Part(None, "", "a chart or another embedded object was not read")


grids = partial(grids_in, read)


def _asides(stream: Callable[[str], bytes]) -> Iterator[Part]:
    for label, text in asides(stream):
        lines = Lines(label)
        lines.add(drawn(text, ""))
        yield lines.part(unread(lines))
