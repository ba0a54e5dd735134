"""Rich Text Format."""

import re

from striprtf.striprtf import rtf_to_text

from dagrep.tools.formats.parts import ONLY_PICTURES, Part, UnreadableError

_CELL_END = re.compile(r"(?<!\\)\\(?:nest)?cell(?![a-z])")


def read(data: bytes, max_bytes: int) -> list[Part]:
    if not data.startswith(b"{\\rtf"):
        raise UnreadableError("damaged")
    source = _CELL_END.sub(r"\\tab", data.decode("cp1252", "replace"))
    try:
        text = rtf_to_text(source)  # type: ignore[no-untyped-call]
    except (ValueError, LookupError) as error:
        raise UnreadableError("damaged, or in an unknown encoding; save it as .docx") from error
    if not text.strip() and "\\pict" in source:
        raise UnreadableError(ONLY_PICTURES)
    lines = (line.rstrip() for line in text.split("\n"))
    return [Part(None, "\n".join(filter(None, lines)))]
