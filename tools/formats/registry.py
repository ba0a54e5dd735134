"""Every format, and how a name and the first bytes tell which one a source has."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from operator import attrgetter
from typing import Any

from dagrep.tools.formats.encodings import is_text


@dataclass(frozen=True)
class Format:
    """Its functions are written `.module:function`, so that each is imported only when needed."""

    name: str
    suffixes: str = ""  # in lower case, with spaces between them
    marks: tuple[bytes, ...] = ()  # first bytes that settle it, whatever the name
    sign: bytes | None = None  # a pattern for the first bytes that settles it, given a suffix
    is_text: bool = False  # it is saved as text, so that a suffix alone settles it

    # `(data, max_bytes)` gives Parts, in a child process. Text needs none.
    text: str | None = None
    # `(data, DataFile)` gives Records, or a list of them, in a child process.
    tables: str | None = None
    # For a document with tables in it: `(data, max_bytes)` gives a Grid for each, likewise.
    grids: str | None = None
    # `(data)` gives its members, likewise.
    members: str | None = None
    # A module whose `open` unpacks it to one file of another format.
    packer: str | None = None
    # Why its text is out of reach, and what to do about that.
    refusal: str | None = None
    is_picture: bool = False  # its text may be recognised
    is_wordless: bool = False  # nobody would look for text in it

    # `(start of a text)` tells whether a file whose name says nothing has these tables.
    fits: str | None = None
    # For the first look: the size up to which it is quick to read whole, unless its start will do.
    preview_bytes: int | None = None
    # Where most files are settings, `(start of a text)` tells whether one seems to hold a list.
    lists: str | None = None

    @property
    def is_plain(self) -> bool:
        """Whether its text is its bytes, decoded."""
        return self.is_text and not self.text

    @property
    def is_full(self) -> bool:
        """Whether there is surely text in it, though it may have no lines."""
        return bool(self.tables or self.members)

    @property
    def is_binary(self) -> bool:
        """Whether it holds no text."""
        return not (self.is_text or self.text or self.packer or self.refusal)


def function(written: str) -> Any:
    module, _, name = written.partition(":")
    return getattr(import_module(module, __package__), name)


FORMATS: list[Format] = []
_BY_SUFFIX: dict[str, tuple[Format, ...]] = {}
_BY_MARK: dict[bytes, Format] = {}


def register(format: Format) -> Format:
    FORMATS.append(format)
    _BY_MARK.update(dict.fromkeys(format.marks, format))
    for suffix in format.suffixes.split():
        _BY_SUFFIX[suffix] = (*_BY_SUFFIX.get(suffix, ()), format)
    return format


# fmt: off
# Text. Where the name says nothing of tables, the first that fits is taken.
MARKUP = register(Format("Markdown and reST", "md markdown mdx qmd rmd rst rest", is_text=True))
TEXT = register(Format("text", "txt md dat rec", is_text=True))  # these are tried for records
WEB_PAGE = register(Format("web page", "html htm xhtml", is_text=True,
                           grids=".html:grids", fits=".html:is_page"))
register(Format("JSON Lines", "jsonl ndjson", is_text=True,
                tables=".nested:read_json_lines", fits=".nested:is_json_lines"))
register(Format("JSON", "json jsonc geojson", is_text=True,
                tables=".nested:read_json", fits=".nested:is_json",
                preview_bytes=1 << 20, lists=".nested:json_lists"))
register(Format("YAML", "yaml yml", is_text=True,
                tables=".nested:read_yaml", preview_bytes=1 << 18, lists=".nested:yaml_lists"))
register(Format("TOML", "toml", is_text=True,
                tables=".nested:read_toml", fits=".nested:is_toml",
                preview_bytes=1 << 20, lists=".nested:toml_lists"))
register(Format("XML", "xml", is_text=True,
                tables=".nested:read_xml", preview_bytes=1 << 18, lists=".nested:xml_lists"))
register(Format("blocks of key: value lines", is_text=True,
                tables=".blocks:read", fits=".blocks:holds_records", lists=".blocks:holds_several"))
CSV = register(Format("CSV", "csv tsv tab psv", is_text=True,
                tables=".delimited:table", fits=".delimited:is_grid"))

# Documents and data
PDF = register(Format("PDF", "pdf", (b"%PDF-",), sign=rb"(?s).{0,1019}%PDF-",
                      text=".pdf:read", grids=".pdf:grids"))
register(Format("Word", "docx docm dotx", text=".word:read", grids=".word:grids"))
register(Format("RTF", "rtf doc", sign=rb"\{\\rtf", text=".rtf:read", grids=".rtf:grids"))
register(Format("PowerPoint", "pptx pptm ppsx potx", text=".slides:read", grids=".slides:grids"))
register(Format("old Word or PowerPoint", "doc ppt pps",
                text=".old_office:read", grids=".old_office:grids"))
register(Format("OpenDocument", "odt ott odp",
                text=".opendocument:read", grids=".opendocument:grids"))
register(Format("EPUB", "epub", text=".epub:read", grids=".epub:grids"))
register(Format("Jupyter notebook", "ipynb", is_text=True, text=".notebook:read"))
WORKBOOK = register(Format("workbook", "xlsx xlsm xlsb xltx xls ods",
                           text=".workbook:read", tables=".workbook:table", preview_bytes=2 << 20))
SQLITE = register(Format("SQLite database", "sqlite sqlite3 db", (b"SQLite format 3\0",),
                         sign=b"SQLite format 3\0", tables=".sqlite:read", preview_bytes=64 << 20))
PARQUET = register(Format("Parquet data", "parquet pq", (b"PAR1\x15",), sign=b"PAR1",
                tables=".parquet:read", preview_bytes=64 << 20))

_MAIL: dict[str, Any] = {"text": ".mail:read", "tables": ".mail:table", "members": ".mail:members"}
register(Format("mail", "eml mbox mbx", is_text=True, preview_bytes=1 << 20, **_MAIL))
register(Format("Outlook mail", "msg", preview_bytes=1 << 20, **_MAIL))

# Archives
_ZIP = register(Format("ZIP archive", "zip jar war whl egg", (b"PK\x03\x04", b"PK\x05\x06"),
                       members=".archives:in_zip"))
_TAR = register(Format("tar archive", "tar tgz tbz2 txz", members=".archives:in_tar"))

# Any of the others may be packed
register(Format("gzip", "gz", (b"\x1f\x8b",), packer="gzip"))
register(Format("bzip2", "bz2", tuple(b"BZh%d1AY&SY" % n for n in range(1, 10)), packer="bz2"))
register(Format("xz", "xz", (b"\xfd7zXZ\0",), packer="lzma"))

# Text that is out of reach
register(Format("zstd", "zst", (b"\x28\xb5\x2f\xfd",), refusal="packed with zstd; unpack it"))
register(Format("other documents", "pages numbers xps oxps one wpd djvu mobi vsd vsdx pub",
                refusal="a kind of document that is not read; save it as PDF"))
register(Format("other archives", "7z rar lz4 cab", (b"7z\xbc\xaf", b"Rar!\x1a\x07"),
                refusal="a kind of archive that is not read; unpack it"))
register(Format("Outlook mailbox", "pst ost", refusal="an Outlook mailbox; export it as .mbox"))

# No text. With a NUL byte and one of these suffixes, a file need not be opened to know that.
register(Format("PNG image", "png", (b"\x89PNG",), is_picture=True))
register(Format("JPEG image", "jpg jpeg", (b"\xff\xd8\xff",), is_picture=True))
register(Format("picture", "gif webp bmp tif tiff", is_picture=True))
register(Format("program", "o so a dll exe pyc class", (b"\x7fELF",), is_wordless=True))
register(Format("font, icon or recording", "ttf otf eot woff woff2 ico mp3 mp4", is_wordless=True))
_COMPOUND = register(Format("data", marks=(b"\xd0\xcf\x11\xe0",)))
_DATA = register(Format("data", "mo heic"))
# fmt: on
_OFFICE_PART = re.compile(rb"(?s)PK\x03\x04.{26}(word|ppt|xl)/")


def format_of(path: str, head: bytes) -> Format:
    """Content comes first, since an export named .xls is often text."""
    named = _BY_SUFFIX.get(_last_suffix(path), ())
    for format in named:
        if format.sign and re.match(format.sign, head):
            return format
    found = _by_content(head)
    if found is TEXT:
        return next((format for format in named if format.is_text), TEXT)
    # Piped data has no suffix to tell an Office file from any other ZIP.
    if found is _ZIP and not named and (part := _OFFICE_PART.search(head)):
        return _BY_SUFFIX[{b"word": "docx", b"ppt": "pptx", b"xl": "xlsx"}[part[1]]][-1]
    # Office and macOS leave small files beside a document, under nearly its name.
    if not found.is_binary or found.tables or path.rpartition("/")[2].startswith(("~$", "._")):
        return found
    for format in reversed(named):  # the last to claim a suffix is the one without a sign
        if not format.is_text and (format.text or format.tables or format.refusal):
            return format
        if format.tables and (found is _ZIP or found is _COMPOUND):  # as if exported to CSV
            return WORKBOOK
    return named[-1] if found is _DATA and named and named[-1].is_binary else found


def format_by_tables(start: str) -> Format | None:
    """The format whose tables a text seems to have, judged by its start."""
    start = start.replace("\r\n", "\n").replace("\r", "\n")
    return next((each for each in FORMATS if each.fits and function(each.fits)(start)), None)


def named_format(path: str) -> Format | None:
    """What the name alone promises, packed or not."""
    return _BY_SUFFIX.get(suffix_of(path), (None,))[-1]


def names_tables(path: str) -> bool:
    return bool((format := named_format(path)) and format.tables)


def names_picture(path: str) -> bool:
    return bool((format := named_format(path)) and format.is_picture)


def names_members(path: str, *, anywhere: bool = False) -> bool:
    """Whether the name is an archive's or a mail's; with `anywhere`, that of a folder in it."""
    return bool(
        _holders().search(path.lower() if anywhere else f"{path.rpartition('/')[2].lower()}/")
    )


@cache
def _holders() -> re.Pattern[str]:
    own, packed = ("|".join(e[1:] for e in suffixes(attrgetter(n))) for n in ("members", "packer"))
    return re.compile(rf"\.(?:{own})(?:\.(?:{packed}))?/")


def suffixes(wanted: Callable[[Format], object]) -> tuple[str, ...]:
    """Those of the wanted formats, each with its dot."""
    return tuple(f".{suffix}" for suffix, named in _BY_SUFFIX.items() if any(map(wanted, named)))


def unpacked_name(path: str) -> str:
    named = _BY_SUFFIX.get(_last_suffix(path))
    return path.rpartition(".")[0] if named and named[0].packer else path


def suffix_of(path: str) -> str:
    """In lower case, and that of what is inside if the name is a packed file's."""
    return _last_suffix(unpacked_name(path))


def _last_suffix(path: str) -> str:
    _, dot, suffix = path.rpartition("/")[2].rpartition(".")
    return suffix.lower() if dot else ""


def _by_content(head: bytes) -> Format:
    if head.startswith(tuple(_BY_MARK)):
        return next(format for mark, format in _BY_MARK.items() if head.startswith(mark))
    if head[257:263] in (b"ustar\0", b"ustar "):
        return _TAR
    return TEXT if is_text(head) else _DATA
