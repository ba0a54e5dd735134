"""What a file is, judged by its first bytes and its name."""

from enum import Enum, auto
from typing import NamedTuple

from dagrep.tools.formats.encodings import is_text

PACKED_SUFFIXES = (".gz", ".bz2", ".xz")
# Formats that need converting, yet may hold no NUL byte to give them away.
DISGUISED_SUFFIXES = (".pdf", ".ipynb", ".rtf", ".doc", ".bz2")
# With a NUL byte and such a name, a file need not be opened to know that it is binary.
BINARY_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".gif", ".ico", ".webp", ".mp3", ".mp4", ".ttf", ".woff", ".woff2"),
    *(".pyc", ".class", ".o", ".so", ".dll", ".mo"),
)


class Family(Enum):
    TEXT = auto()
    PACKED = auto()
    DOCUMENT = auto()
    UNSUPPORTED = auto()  # it holds text that is out of reach
    BINARY = auto()


class Kind(NamedTuple):
    family: Family
    name: str  # of the module that reads it, or else words for a note


_TEXT = Kind(Family.TEXT, "text")
_ZIP, _COMPOUND = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_BY_MARK = {
    b"\x1f\x8b": Kind(Family.PACKED, "gzip"),
    b"\xfd7zXZ\0": Kind(Family.PACKED, "lzma"),
    **{b"BZh%d1AY&SY" % level: Kind(Family.PACKED, "bz2") for level in range(1, 10)},
    b"%PDF-": Kind(Family.DOCUMENT, "pdf"),
    b"\x28\xb5\x2f\xfd": Kind(Family.UNSUPPORTED, "packed with zstd; unpack it"),
    b"\x89PNG": Kind(Family.BINARY, "PNG image"),
    b"\xff\xd8\xff": Kind(Family.BINARY, "JPEG image"),
    b"\x7fELF": Kind(Family.BINARY, "program"),
    b"PAR1\x15": Kind(Family.BINARY, "Parquet data, which table and sql read"),
    b"SQLite format 3\0": Kind(Family.BINARY, "SQLite database"),
    _ZIP: Kind(Family.BINARY, "ZIP archive"),
    _COMPOUND: Kind(Family.BINARY, "data"),
}
_MARKS = tuple(_BY_MARK)
_READERS = {
    **dict.fromkeys(["docx", "docm", "dotx"], "word"),
    **dict.fromkeys(["pptx", "pptm", "ppsx", "potx"], "slides"),
    **dict.fromkeys(["xlsx", "xlsm", "xlsb", "xltx", "xls", "ods"], "sheets"),
    "pdf": "pdf",
}
_UNSUPPORTED = {
    "doc": "an old Word file; save it as .docx",
    "ppt": "an old PowerPoint file; save it as .pptx",
    "odt": "an OpenDocument text; save it as .docx",
    "odp": "an OpenDocument presentation; save it as .pptx",
    **{s: f"a .{s} file; save it as PDF" for s in ("pages", "numbers", "epub", "msg", "xps")},
}


def unpacked_name(path: str) -> str:
    return path.rpartition(".")[0] if path.lower().endswith(PACKED_SUFFIXES) else path


def kind_of(path: str, head: bytes) -> Kind:
    """Content comes first, since an export named .xls is often text."""
    name = path.rpartition("/")[2].lower()
    suffix = name.rpartition(".")[2] if "." in name else ""
    if suffix in ("rtf", "doc") and head.startswith(b"{\\rtf"):
        return Kind(Family.DOCUMENT, "rtf")
    kind = _by_content(head)
    if kind.family is Family.TEXT:
        if suffix == "pdf" and b"%PDF-" in head[:1_024]:
            return Kind(Family.DOCUMENT, "pdf")
        return Kind(Family.DOCUMENT, "notebook") if suffix == "ipynb" else kind
    # Office and macOS leave small files beside a document, under nearly its name.
    if kind.family is not Family.BINARY or name.startswith(("~$", "._")):
        return kind
    if suffix in _READERS:
        if head.startswith(_COMPOUND) and suffix != "xls":
            return Kind(Family.UNSUPPORTED, "encrypted, or in an old Office format")
        return Kind(Family.DOCUMENT, _READERS[suffix])
    return Kind(Family.UNSUPPORTED, _UNSUPPORTED[suffix]) if suffix in _UNSUPPORTED else kind


def _by_content(head: bytes) -> Kind:
    if head.startswith(_MARKS):
        return next(kind for mark, kind in _BY_MARK.items() if head.startswith(mark))
    if head[257:263] in (b"ustar\0", b"ustar "):
        return Kind(Family.BINARY, "tar archive")
    return _TEXT if is_text(head) else Kind(Family.BINARY, "data")
