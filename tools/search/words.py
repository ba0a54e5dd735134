"""From text to the words that `search` compares."""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer  # type: ignore[import-not-found]

# Scripts that are written without spaces, or whose words carry their particles: Thai, Lao,
# Burmese, Khmer, kana, Chinese characters and Hangul.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
# Python's \w leaves out the vowel signs of Indian scripts.
_WORD = re.compile(rf"\d+|(?:[^\W\d_{_UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])+")
_ASCII_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|\d+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s\b)[a-z])")
_ACCENTS = re.compile("[\u0300-\u036f]")

_stemmers = threading.local()  # a stemmer must not be shared between threads


def folded(text: str) -> str:
    """Without letter case, accents or the wide forms of letters."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare)


def words(text: str) -> list[str]:
    """Folded, with `parseHTTPHeader` and `parse_http_header` both as three words."""
    if text.isascii():
        return " ".join(_ASCII_WORD.findall(text)).lower().split()
    return _WORD.findall(folded(_HUMP.sub(" ", text)))


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    language = "russian" if "\u0400" <= word[0] <= "\u04ff" else "english"
    if not hasattr(_stemmers, language):
        setattr(_stemmers, language, Stemmer.Stemmer(language, 0))
    return str(getattr(_stemmers, language).stemWord(word))
