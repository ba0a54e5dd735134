"""Paths as people and models write them, and as rows show them."""

import os
import re
import unicodedata
from collections.abc import Iterator
from urllib.parse import unquote

_LINE_SUFFIX = re.compile(r"(?::\d+(?:[:-]\d+)?:?|#L\d+(?:-L?\d+)?)$")
_ESCAPED_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")


def shown(path: str) -> str:
    """A path fit for JSON: a byte that is not UTF-8 reads `\\xff`, and the root reads `.`."""
    if path.isascii():
        return path or "."
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def composed(text: str) -> str:
    """With each accent joined to its letter. macOS often keeps them apart in names."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def as_typed(name: str) -> str:
    """As someone would type it. macOS puts a narrow no-break space before a screenshot's AM."""
    return name if name.isascii() else re.sub(r"\s", " ", composed(name))


def unquoted(written: str) -> str:
    return written.strip().strip("\"'`")


def tidied(written: str) -> str:
    """Without quotes, a line number or backslashes."""
    text = unquoted(_LINE_SUFFIX.sub("", unquoted(written)))
    if text.startswith("file://"):
        text = unquote(text.removeprefix("file://"))
    return text.replace("\\", "/")


def readings(written: str, root_name: str) -> Iterator[str]:
    """What `written` may mean, the most literal first, since any odd name may be a real one."""
    for reading in _readings(written, root_name):
        yield reading
        if not reading.isascii():
            yield from (composed(reading), unicodedata.normalize("NFD", reading))


def _readings(written: str, root_name: str) -> Iterator[str]:
    yield written
    yield _ESCAPED_BYTE.sub(lambda byte: chr(0xDC00 + int(byte[1], 16)), written)
    text = tidied(written)
    yield text
    if text.startswith("~/"):
        yield os.path.expanduser(text)
    yield text.lstrip("/")
    first, _, rest = text.removeprefix("./").lstrip("/").partition("/")
    if composed(first) == composed(root_name):
        yield rest.lstrip("/")
