"""The words of a text, the terms of a query, and how many of those a piece of text has."""

import os
import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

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

MAX_TERMS = 48
_NEEDLE_LETTERS = 6
# For a word that only resembles the term, as `config` does "configuration".
_PARTIAL_CREDIT = 0.4
_IDENTIFIER = re.compile(r"\w*(?:[^\W_]_+[^\W_]|[a-z][A-Z])\w*")
_FILLER = frozenset(
    """a about an and any are as at be been being between but by can could did do does for from had
    has have how i if in into is it its me my no not of on or our s should so such t than that the
    their them then there these they this those to us was we were what when where whether which
    while who whom whose why will with within would you your""".split()  # noqa: SIM905
)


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


class Term(NamedTuple):
    # What every form of the term contains, so that finding candidates needs no splitting.
    needle: str
    # None for what counts wherever it stands: an identifier, or characters of an unspaced script.
    stem: str | None = None


def is_filler(word: str) -> bool:
    return word.lower() in _FILLER


def terms_of(query: str) -> list[Term]:
    plain = words(query)
    runs = UNSPACED_RUN.findall(folded(query))
    telling = [word for word in plain if word not in _FILLER]
    terms = [Term(folded(name)) for name in _IDENTIFIER.findall(query)]
    terms += [_word_term(word) for word in (telling if telling or runs else plain)]
    terms += [Term(run[i : i + 2]) for run in runs for i in range(max(1, len(run) - 1))]
    return list({term.stem or term: term for term in terms}.values())


def _word_term(word: str) -> Term:
    root = stem(word)
    # The stem "queri" stands for "query" too, and "make" for "making".
    shared = os.path.commonprefix([word, root]) or word  # noqa: RUF071
    if len(shared) > 3 and shared[-1] in "iye":
        shared = shared[:-1]
    return Term(shared[:_NEEDLE_LETTERS], root)


class Matcher:
    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = terms
        self.any_needle = re.compile("|".join(re.escape(term.needle) for term in terms))
        self._literals = [(i, term.needle) for i, term in enumerate(terms) if term.stem is None]
        self._credits: dict[str, list[tuple[int, float]]] = {}

    def counts(self, text: str) -> dict[int, float]:
        """How often each term occurs, by its place in `terms`."""
        found: dict[int, float] = {}
        for word, count in Counter(words(text)).items():
            for index, credit in self._credit(word):
                found[index] = found.get(index, 0) + credit * count
        lowered = folded(text) if self._literals else ""
        for index, needle in self._literals:
            if count := lowered.count(needle):
                found[index] = count
        return found

    def _credit(self, word: str) -> list[tuple[int, float]]:
        if not self.any_needle.search(word):
            return []
        if word not in self._credits:
            if len(self._credits) > 50_000:
                self._credits.clear()
            credits = ((i, _likeness(word, term)) for i, term in enumerate(self.terms))
            self._credits[word] = [(index, credit) for index, credit in credits if credit]
        return self._credits[word]


def _likeness(word: str, term: Term) -> float:
    if term.stem is None or term.needle not in word:
        return 0
    if stem(word) == term.stem:
        return 1
    if word.isdigit():
        return 0
    # Compounds such as `getfixturevalue`, shortenings, and the endings of other languages.
    within = len(term.stem) >= 4 and term.stem in word
    return _PARTIAL_CREDIT if within or (term.stem.startswith(word) and len(word) >= 4) else 0
