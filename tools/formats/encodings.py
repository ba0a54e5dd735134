"""The one place that tells an encoding from bytes: for files, plans and question sets alike."""

import codecs
import re
from typing import NamedTuple

HEAD_BYTES = 8_192

# By Python's name. These are guesses, and the name beside each is for the note that says so.
_GUESSES = {
    "cp1252": "Windows-1252",
    "cp1250": "Windows-1250",
    "cp1251": "Windows-1251",
    "gb18030": "GBK",
    "big5hkscs": "Big5",
    "cp932": "Shift JIS",
    "euc_jis_2004": "EUC-JP",
    "iso2022_jp_2": "ISO-2022-JP",
    "cp949": "EUC-KR",
    **{f"utf-{bits}-{order}": f"UTF-{bits}" for bits in (16, 32) for order in ("le", "be")},
}
_CERTAIN = ("utf-8", "utf-8-sig", "utf-16", "utf-32")
# On a few words all 8-bit encodings score alike, so the commonest has a head start.
_USUAL, _HEAD_START = "cp1252", 0.02

_DECLARED = re.compile(rb"""(?:coding[:=]|charset=)\s*["']?([\w-]+)""")
_CONTROL = re.compile(rb"[\x01-\x06\x0e-\x19\x1c-\x1f]")
_TO_JAPANESE = b"\x1b$"


class Encoding(NamedTuple):
    codec: str
    guess: str | None = None  # its name for a note, unless it is certain


def is_ascii(data: bytes) -> bool:
    """Whether these bytes read the same in every encoding that they could be in."""
    return data.isascii() and b"\0" not in data and not _shifts(data)


def encoding_of(data: bytes) -> Encoding:
    """`data` is a whole file, or at least HEAD_BYTES of one, which may end inside a character."""
    is_marked = data.startswith(codecs.BOM_UTF8)
    if is_marked or (b"\0" not in data[:1_024] and not _shifts(data) and _is_utf8(data)):
        return Encoding("utf-8-sig")  # nearly every file, and chardet takes 0.15 s to load
    import chardet
    from chardet.registry import lookup_encoding

    declared = [lookup_encoding(name.decode()) for name in _DECLARED.findall(data, 0, 1_024)]
    guesses = chardet.detect_all(
        data if b"\0" in data[:1_024] else _telling_lines(data),
        include_encodings=[*_CERTAIN, *_GUESSES, *filter(None, declared)],
        ignore_threshold=True,
        compat_names=False,
        prefer_superset=True,
    )
    best = max(guesses, key=lambda g: g["confidence"] + _HEAD_START * (g["encoding"] == _USUAL))
    codec = best["encoding"] or ("utf-8" if _is_utf8(data) else _USUAL)
    return Encoding(codec, None if codec in _CERTAIN else _GUESSES.get(codec, codec))


def decoded(data: bytes) -> tuple[str, str | None]:
    """A small file's text with LF for its line ends, and its encoding if that is a guess."""
    codec, guess = encoding_of(data)
    return re.sub("\r\n?", "\n", data.decode(codec, "replace")), guess


def is_text(head: bytes) -> bool:
    """NUL bytes make a file binary, but for UTF-16 and UTF-32, and a log after a crash."""
    if b"\0" not in head:
        return True
    lines = head.count(b"\n")
    if (lines > 1 or lines >= head.count(b"\0")) and not _CONTROL.search(head):
        return True
    codec, guess = encoding_of(head)
    # Unmarked, a table of small numbers looks like UTF-16 too.
    is_legible = not guess or "".join(head.decode(codec, "ignore").split()).isprintable()
    return codec.startswith(("utf-16", "utf-32")) and is_legible


def _shifts(data: bytes) -> bool:
    return b"\x1b" in data and _TO_JAPANESE in data  # one byte is far quicker to rule out


def _is_utf8(data: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(data, final=len(data) < HEAD_BYTES)
    except UnicodeDecodeError:
        return False
    return True


def _telling_lines(data: bytes) -> bytes:
    """chardet scores only the start of what it gets, and accents may be few and late."""
    lines = data.splitlines(keepends=True)
    return b"".join(line for line in lines if not is_ascii(line) or _DECLARED.search(line))
