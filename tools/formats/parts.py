"""What the readers of documents give, and the child process's side of reading one."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from dagrep.tools.formats.registry import function

_LINE_END = re.compile("\r\n|[\r\v\f\x85\u2028\u2029]")
# Controls and soft hyphens would split a word that reads as one, and ligatures would hide it.
_TYPESETTING: dict[int, str | None] = {
    **dict.fromkeys([*range(9), *range(14, 32), 0xAD, 0xFEFF, 0xFFFE]),
    **{code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)},
    0xA0: " ",
}


class Part(NamedTuple):
    """A page, a slide, a sheet, a cell, or what stands under one heading."""

    label: str | None
    text: str
    problem: str | None = None  # why some of it could not be read


class UnreadableError(Exception):
    """The message is the cause, fit to follow the file's name in a note."""


class TooLargeError(UnreadableError):
    pass


def parse(data: bytes, reader: str, max_bytes: int) -> Iterator[bytes]:
    """Each part as JSON. A failure is a last part that has only a problem."""
    try:
        for part in function(reader)(data, max_bytes):
            label = part.label and " ".join(_tidy(part.label).split())[:200]
            yield json.dumps(Part(label, _tidy(part.text), part.problem)).encode()
    except TooLargeError:
        yield json.dumps(Part(None, "", too_large(max_bytes))).encode()
    except UnreadableError as error:
        yield json.dumps(Part(None, "", str(error))).encode()


def too_large(max_bytes: int) -> str:
    return f"over {max_bytes >> 20:,} MB unpacked; DAGREP_MAX_UNPACKED_MB sets the limit"


def _tidy(text: str) -> str:
    text = _LINE_END.sub("\n", text).translate(_TYPESETTING).rstrip()
    return unicodedata.normalize("NFC", text) + "\n" if text else ""
