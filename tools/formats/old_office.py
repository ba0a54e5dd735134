"""Word and PowerPoint files from before 2007."""

import re
from collections.abc import Iterator
from functools import partial

import anydoc

from dagrep.tools.formats import slides, word
from dagrep.tools.formats.anydoc_blocks import parts_in
from dagrep.tools.formats.document_tables import grids_in
from dagrep.tools.formats.parts import Part

# anydoc drops these without a word, so the codes that set them are looked for.
_RAISED_OR_SYMBOL = re.compile(rb"\x48\x2a[\x01\x02]|\x09\x6a.\x00.\xf0", re.DOTALL)
_OBJECT = re.compile(rb"\x0f\x00\xcc\x0f..\x00\x00|_\x00(?:\d\x00){6,}\x00\x00", re.DOTALL)


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    kind = anydoc.format_from_bytes(data)
    if kind in ("docx", "pptx"):  # a new file under an old name
        yield from (word if kind == "docx" else slides).read(data, max_bytes)
        return
    is_slides = kind == "ppt"
    yield from parts_in(data, "ppt" if is_slides else "doc")
    if not is_slides and _RAISED_OR_SYMBOL.search(data):
        yield Part(None, "", remark="flattened")
    if _OBJECT.search(data):
        yield Part(None, "", "a chart or another embedded object was not read")


grids = partial(grids_in, read)
