"""Telling a text's encoding from its bytes."""

import codecs
import re
import unicodedata
from contextlib import suppress

from dagrep.tools.formats.appended import wide_part

# The mark of UTF-32 starts like that of UTF-16, so it comes first.
BYTE_ORDER_MARKS = {
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
    "utf-8": codecs.BOM_UTF8,
}
LEGACY_NAMES = {
    "cp1252": "Windows-1252",
    "cp1250": "Windows-1250",
    "cp1251": "Windows-1251",
    "gb18030": "GBK",
    "big5hkscs": "Big5",
    "cp932": "Shift JIS",
    "euc_jis_2004": "EUC-JP",
    "cp949": "EUC-KR",
}
_USUAL = "cp1252"
_LATIN = (_USUAL, "cp1250")
_JAPANESE = ("cp932", "euc_jis_2004")
# On a few words the Latin encodings score alike, so the other must beat the usual one by this.
_CLEAR_LEAD = 0.03

_MARKS = tuple(BYTE_ORDER_MARKS.values())
_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_GLANCE_BYTES = 64
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x19\x1c-\x1f\ufffd]")
_DECLARATION = re.compile(rb"""(?:coding[:=]|charset=)\s*["']?([\w-]+)""")
_FIRST_CYRILLIC = 0xC0
_KANA = re.compile("[\u3041-\u30ff]")
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_SHIFT_JIS_LEAD = re.compile(rb"[\x81-\x83\x88\x89\x8b\x8d\x8f\x90\x98]")
# Characters that legacy text seldom spells by accident when it is read as UTF-8.
_TELLING = re.compile("[\xa0-\xff\u2000-\ufffc\U0001f000-\U0001faff]")


def marked_encoding(head: bytes) -> str | None:
    if not head.startswith(_MARKS):
        return None
    return next(name for name, mark in BYTE_ORDER_MARKS.items() if head.startswith(mark))


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32 without a byte order mark."""
    if b"\0" not in head:
        return None
    head = wide_part(head)
    # A large tree has thousands of binary files, and a glance rules out nearly all.
    possible = [name for name in _WIDE if _passes_a_glance(head, name)]
    scores = {name: score for name in possible if (score := _wide_score(head, name))}
    return max(scores, key=scores.__getitem__, default=None)


def _passes_a_glance(head: bytes, encoding: str) -> bool:
    text = head[:_GLANCE_BYTES].decode(encoding, "replace")
    return len(_CONTROL.findall(text)) < 3


def _wide_score(head: bytes, encoding: str) -> float:
    """The share of ASCII in the text, or 0 if it makes no sense as text."""
    text = start_of(head, encoding)
    if len(text) < 2 or len(_CONTROL.findall(text)) * 100 > len(text):
        return 0
    share = len(text.encode("ascii", "ignore")) / len(text)
    if share > 0.5:
        return share
    # Nearly any pair of bytes is some Chinese character, so this takes more evidence.
    has_gaps = " " in text or "\n" in text
    is_assigned = all(unicodedata.category(c) not in ("Cn", "Co") for c in set(text))
    return share if has_gaps and is_assigned and _CONTROL.search(_without_nuls(head)) else 0


def has_stray_nuls(head: bytes) -> bool:
    """As a log has after a crash, or after it was emptied while open."""
    if not _passes_a_glance(head[:_GLANCE_BYTES].replace(b"\0", b""), "utf-8"):
        return False
    text = _without_nuls(head)
    lines = text.count("\n")
    is_nearly_clean = lines > 0 and "\ufffd" not in text and head.count(b"\0") <= lines
    return (lines > 2 or is_nearly_clean) and not _CONTROL.search(text)


def _without_nuls(head: bytes) -> str:
    return start_of(head.replace(b"\0", b""), "utf-8")


def start_of(head: bytes, encoding: str) -> str:
    """The text of bytes that may end inside a character."""
    return codecs.getincrementaldecoder(encoding)("replace").decode(head)


def is_mostly_utf8(lines: list[bytes]) -> bool:
    """Whether these lines, none of them ASCII, are UTF-8 with some damage."""
    texts = [start_of(line + b"\n", "utf-8") for line in lines]
    if sum("\ufffd" in text for text in texts) * 2 <= len(texts):
        return True
    text = "".join(texts)
    bad = text.count("\ufffd")
    good = len(text) - len(text.encode("ascii", "ignore")) - bad
    return good > bad or len(_TELLING.findall(text)) * 3 >= bad


def legacy_encoding(head: bytes, sample: bytes) -> str:
    """The encoding that the file declares, as Python, XML and HTML can, or else a guess."""
    if declared := _DECLARATION.search(head, 0, 1_024):
        with suppress(LookupError, ValueError):
            name = codecs.lookup(declared[1].decode()).name
            if declared[0].decode(name) == declared[0].decode() and sample.decode(name):
                return _USUAL if name == "iso8859-1" else name  # as browsers take it

    return _guess(sample)


def _guess(sample: bytes) -> str:
    import chardet  # slow to import

    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_plausible(sample), compat_names=False
    )
    scores = {codecs.lookup(g["encoding"]).name: g["confidence"] for g in guesses if g["encoding"]}
    best = max(scores, key=scores.__getitem__, default=_USUAL)
    is_close = best in _LATIN and scores.get(best, 0) < scores.get(_USUAL, 0) + _CLEAR_LEAD
    if best != _USUAL and not is_close:
        return best
    # chardet gives up on some short Japanese texts, though nothing else has so many kana.
    return next((name for name in _JAPANESE if _is_mostly_kana(sample, name)), _USUAL)


def _is_mostly_kana(sample: bytes, encoding: str) -> bool:
    text = start_of(sample, encoding)
    kana = len(_KANA.findall(text))
    return "\ufffd" not in text and kana > 2 and kana * 3 > sum(not c.isascii() for c in text)


def _plausible(sample: bytes) -> list[str]:
    """A short sample misleads statistics, so its shape narrows the choice first."""
    runs = _HIGH_RUN.findall(sample)
    high = b"".join(runs)
    # Latin text has its accents and signs mostly one by one; other scripts come in runs.
    if len(high) < 1.25 * len(runs) and not _SHIFT_JIS_LEAD.search(high):
        return list(_LATIN)
    may_be_cyrillic = sum(byte >= _FIRST_CYRILLIC for byte in high) > 0.7 * len(high)
    return [name for name in LEGACY_NAMES if name != "cp1251" or may_be_cyrillic]
