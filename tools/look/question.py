"""What a question spells out: its words, names from code, files, or the folder as a whole."""

import re
from functools import cached_property

from dagrep.tools.code.definitions import dotted
from dagrep.tools.fs.globs import split
from dagrep.tools.search.terms import (
    MAX_TERMS,
    UNSPACED_RUN,
    Matcher,
    Term,
    folded,
    is_filler,
    stem,
    terms_of,
    words,
)

_MOST_CHARS = 2_000
_MOST_NAMES, _MOST_FILES = 6, 4
_NAME = re.compile(r"[A-Za-z_]\w*(?:(?:\.|::)[A-Za-z_]\w*)*")
_AS_CODE = re.compile(r"_|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|\w\w(?:\.|::)\w\w")
_KIND = r"(?:class(?:method)?|method|function|fixture|decorator|struct|macro|interface|enum)"
_KIND_AFTER = re.compile(rf"(?:'s)? {_KIND}(?![a-z])| (?:is )?defined\b| do\W*$| live\b")
_KIND_BEFORE = re.compile(rf"\b(?:{_KIND}|(?i:who|what) calls) $|['\"]$")
_SENTENCE_START = re.compile(r"(?:^|[.?!:\n-])\W*$")
QUOTED = re.compile(r"(?<!\w)[\"'`“‘](\S[^\n]{0,80}?)[\"'`”’](?!\w)")
_PROPER = re.compile(r"\b[A-ZÀ-Þ][\w-]+(?: [A-ZÀ-Þ][\w-]+)*")
_OWN_WORDS = 3
_BACK = re.compile(r"(?i)^(?:and|what about|now)\b|\b(?:it|its|them|those|these|same|instead)\b")
_USES = re.compile(
    r"(?i)\b(?:who|what|where|which|how many)\b(?: \S+){0,5}? "
    r"(?:call|use|referenc|invok|inherit|raise)"
    r"|\b(?:callers|usages?|uses of|subclass)"
)
_FILE = re.compile(r"[\w./+@#-]*\w")
# The answer is then a count or a list over the tree, which no passage holds.
_TALLY = re.compile(
    r"(?i)\b(?:how many|number of|count|list|which|largest|biggest|longest)\b(?: \S+){0,3}? "
    r"(?:files|folders|directories|lines|modules)\b"
)


def _stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, text.split()))


_ASKING = _stems(
    "many much please tell show give list answer question explain describe all each may must "
    "hello hi hey thanks thank ok"
)
# These, and small numbers, say what to work out more often than they name something.
_COMPUTING = _stems("total sum add up average mean count least most highest lowest")
_YEAR_DIGITS = 4
_THE_FOLDER = _stems(
    "project repo repository folder directory code codebase base library package app application "
    "tool program software overview summary summarize summarise purpose structure organized "
    "organised architecture here"
)
_ITS_FACTS = _stems(
    "licence license licensed dependency depend version install require requirement build author "
    "maintainer started"
)
_VAGUE = _stems(
    "main contain use work get need support run test python node language written kind sentence "
    "brief short one two few under minimum file third party set up "
    "current number oldest newest latest runtime looking am"
)


def is_spelled_as_code(name: str) -> bool:
    return bool(_AS_CODE.search(name))


def computes(term: Term) -> bool:
    return term.stem in _COMPUTING or (term.needle.isdigit() and len(term.needle) < _YEAR_DIGITS)


class Question:
    def __init__(self, text: str) -> None:
        self.text = text[:_MOST_CHARS]
        terms = [term for term in terms_of(self.text) if term.stem not in _ASKING]
        # As in "What is this?" and "What is 2+2?".
        is_bare = all(is_filler(w) or (w.isdigit() and len(w) < 4) for w in words(self.text))
        self.words = [] if is_bare and not UNSPACED_RUN.search(self.text) else terms[:MAX_TERMS]
        # A name also counts as it is spelled, which tells the files that may define it.
        spelled = [Term(folded(part)) for name in self.names for part in name.split(".")]
        self.terms = [*dict.fromkeys([*self.words, *(t for t in spelled if len(t.needle) > 2)])]
        self.matcher = Matcher(self.terms)

    @cached_property
    def names(self) -> dict[str, bool]:
        """What may be defined in code, and whether it is spelled as only code is."""
        text, names = self.text, {}
        for found in _NAME.finditer(text):
            name, before, after = found[0], text[: found.start()][-20:], text[found.end() :][:20]
            if before.endswith(("/", "-")) or after.startswith(("/", "-")):
                continue
            if _AS_CODE.search(name) or after.startswith(("(", "`")):
                names[dotted(name)] = True
            elif len(name) > 2 and not is_filler(name):
                is_proper = name[0].isupper() and not _SENTENCE_START.search(before)
                if is_proper or _KIND_AFTER.match(after) or _KIND_BEFORE.search(before):
                    names.setdefault(name, False)
        return dict(sorted(names.items(), key=lambda item: not item[1])[:_MOST_NAMES])

    @cached_property
    def values(self) -> list[str]:
        """What may be a value in a table: anything quoted, and names with their capitals."""
        quoted = QUOTED.findall(self.text)
        proper = _PROPER.finditer(QUOTED.sub("x", self.text))
        named = [
            each[0] for each in proper if not _SENTENCE_START.search(each.string[: each.start()])
        ]
        return [*dict.fromkeys(quoted + named)][: 2 * _MOST_NAMES]

    @property
    def leans_back(self) -> bool:
        """Whether it needs the question before it, as "And in 2023?" does."""
        is_brief = len(self.words) < _OWN_WORDS or _BACK.search(self.text)
        return bool(is_brief) and not any(self.names.values())

    @property
    def asks_for_uses(self) -> bool:
        return bool(_USES.search(self.text))

    @property
    def enough_words(self) -> int:
        """How many of its words a text must have to match it well."""
        count = sum(not computes(term) for term in self.words) or len(self.words)
        return count if count < 3 else 2 if count < 5 else 3

    @property
    def is_tally(self) -> bool:
        return bool(_TALLY.search(self.text))

    @property
    def asks_for_a_fact(self) -> bool:
        """One that any project has, such as its licence."""
        return any(term.stem in _ITS_FACTS for term in self.words)

    def subject(self, folder_name: str) -> set[str | None]:
        """The stems of those words that say more than "this project" and its usual facts."""
        own = {term.stem for term in terms_of(folder_name)}
        return {term.stem for term in self.words} - _THE_FOLDER - _ITS_FACTS - _VAGUE - own

    def is_about_the_folder(self, folder_name: str) -> bool:
        own = {term.stem for term in terms_of(folder_name)}
        stems, stray = {term.stem for term in self.words}, self.subject(folder_name)
        if self.is_tally or any(self.names.values()):
            return False
        if stems & _ITS_FACTS:
            return len(stray) <= 1
        return not stray and bool(stems & (_THE_FOLDER | own) or re.search(r"\bthis\b", self.text))

    def files_among(self, paths: list[str]) -> list[str]:
        """The paths that it spells out, whole or by their end. A common name stands for none."""
        asked = folded(self.text)
        tokens = {*_FILE.findall(self.text)}
        written = {folded(word).removeprefix("./") for word in tokens}
        # Without a suffix, only the capitals tell `the README` and `Makefile` from plain words.
        bare = {word.lower() for word in tokens if word.isupper() or word[1:].endswith("file")}
        found: dict[str, list[str]] = {}
        for path in paths:
            name = folded(split(path)[1])
            if ("." in name and name in asked) or name in bare:
                spelled = [w for w in written if f"/{folded(path)}".endswith(f"/{w}")]
                if spelled or " " in name:
                    found.setdefault(max(spelled, key=len, default=name), []).append(path)
            elif "/" not in path and name.partition(".")[0] in bare:
                found.setdefault(name, []).append(path)
        named = []
        for word, fitting in found.items():
            exact = [path for path in fitting if folded(path) == word]
            if not any(other.endswith(f"/{word}") for other in found):
                named += exact or (fitting if len(fitting) <= 2 else [])
        return named[:_MOST_FILES]
