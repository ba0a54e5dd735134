"""Where names are defined in the code within reach. It goes by indentation, which is quick."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from dagrep.tools.code.definitions import dotted, holds
from dagrep.tools.code.indentation import Nesting
from dagrep.tools.code.languages import language_of
from dagrep.tools.fs.globs import split
from dagrep.tools.look.findings import Text
from dagrep.tools.look.question import is_spelled_as_code
from dagrep.tools.look.reach import Reach, is_settings
from dagrep.tools.ripgrep.prefilter import Prefilter
from dagrep.tools.ripgrep.process import Query
from dagrep.tools.search.roles import weigher
from dagrep.tools.search.terms import folded

# For each name.
_MOST_FILES, _MOST_CHARS = 150, 4 << 20
# For each definition.
_TRIED_MENTIONS, _MOST_IMPORTS = 30, 25
_PLAIN_LETTERS = 7
# In many languages, what a definition does is said above it.
_COMMENT_LINES = 30
_DOC_COMMENT = re.compile(r"(?m)^[ \t]*(?:/\*\*(?:(?!\*/)[\s\S])*\*/\n?|//.*(?:\n[ \t]*//.*)*)\Z")
_VARIABLE = r"[ \t]{0,4}(?:(?:export|const|let|var|static|final|pub) )*%s *(?::[^=\n]+)?= "
_MENTION = re.compile(
    r"(?:\b(?P<of>\w+)\.|(?<![\w.]))(?P<word>\w{3,}(?=\()|(?<=-> )[A-Z]\w+|(?<=self\.)\w{3,})"
)
_IMPORTS = re.compile(r"(?m)^[ \t]*(?:from|import|use|#include|\} from|.{0,80}require\()(.*)")
_PACKAGE_FILES = ("__init__", "index", "mod")
DOCSTRING = re.compile(r'(?s):\n\s*r?""".*?"""')
as_source = weigher("")


def is_source(path: str) -> bool:
    return language_of(path) is not None and as_source(path) == 1


@dataclass(frozen=True)
class Definition:
    path: str
    name: str  # dotted
    line: int
    is_variable: bool = False

    @property
    def owner(self) -> str:
        return self.name.rpartition(".")[0]


class Code:
    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        self._nestings: dict[str, Nesting] = {}
        # For the last part of each name: the files that hold it, and whether they are all.
        self._holders: dict[str, tuple[list[Text], bool]] = {}
        self._imports: dict[str, list[Text]] = {}

    def holding(self, word: str) -> tuple[list[Text], bool]:
        """Files of code that may hold the word, source first."""
        if word not in self._holders:
            reach, texts, room = self._reach, [], _MOST_CHARS
            paths = [
                path
                for path in self._paths_with(word)
                if language_of(path) and not is_settings(path)
            ]
            paths.sort(key=lambda path: (-as_source(path), -reach.ranked.get(path, 0), path))
            for path in paths[:_MOST_FILES]:
                if room > 0 and (text := reach.text(path)):
                    texts.append(text)
                    room -= len(text.text)
            self._holders[word] = texts, len(texts) == len(paths) and reach.is_whole
        return self._holders[word]

    def _paths_with(self, word: str) -> list[str]:
        reach, spelling = self._reach, folded(word).encode()
        if reach.is_whole:
            pairs = zip(reach.survey.needles, reach.survey.counts, strict=True)
            within = [counts for needle, counts in pairs if needle.count(spelling)]
            return [
                path
                for path in min(within, key=len, default=())
                if all(path in each for each in within)
            ]
        if not any(word in name for name, sure in reach.question.names.items() if sure):
            return []
        prefilter = Prefilter(reach.scope.out.sibling(), Query(re.escape(word)))
        with closing(prefilter.among(iter(reach.listings))) as paths:
            return list(paths)

    def defined(self, text: Text, word: str) -> Iterator[Definition]:
        if word not in text.text:
            return
        language, last = language_of(text.path), ""
        assert language
        variable = re.compile(_VARIABLE % re.escape(word))
        header = re.compile("|".join(f"(?:{header})" for header in language.headers))
        for number, start in lines_with(text, word):
            found = header.match(text.text[start : start + 1_000].lstrip())
            if found and any(dotted(part).endswith(word) for part in found.groups() if part):
                section = self.nesting(text).section(number) or ""
                if holds(word, section.rpartition(".")[2]) and section != last:
                    yield Definition(text.path, last := section, number)
            elif variable.match(text.text, start) and not self.nesting(text).section(number):
                yield Definition(text.path, word, number, is_variable=True)

    def span(self, found: Definition) -> range:
        text = self.text(found)
        lines, first, last = text.lines, found.line, found.line
        if found.is_variable:
            while last < len(lines) and lines[last].startswith((" ", "\t", ")", "]", "}")):
                last += 1
            while first > 1 and lines[first - 2].lstrip().startswith(("#", "//")):
                first -= 1
            return range(first, last + 1)
        section = self.nesting(text).section
        while first > 1 and lines[first - 2].strip() and section(first - 1) == found.name:
            first -= 1
        above = "\n".join(lines[max(first - 1 - _COMMENT_LINES, 0) : first - 1])
        if comment := _DOC_COMMENT.search(above):
            first -= comment[0].count("\n") + 1
        for number in range(found.line + 1, len(lines) + 1):
            if lines[number - 1].strip():
                if holds(found.name, section(number) or ""):
                    last = number
                elif not lines[number - 1].startswith("#"):
                    break
        return range(first, last + 1)

    def leaned_on(self, caller: Definition, lines: Iterable[int]) -> Iterator[Definition]:
        """What those of its lines call or name as a type, where only one definition fits."""
        own = self.text(caller)
        body = DOCSTRING.sub("", "\n".join(own.lines[number - 1] for number in lines))
        mentions = {found["word"]: found["of"] for found in _MENTION.finditer(body)}
        for word, owner in islice(mentions.items(), _TRIED_MENTIONS):
            is_asked = len(word) > _PLAIN_LETTERS and word in self._reach.question.text
            # Such as `rows.append(`: some other `append` would mislead.
            if owner and not (_is_self(owner) or is_spelled_as_code(word) or is_asked):
                continue
            found = [*self.defined(own, word)]
            if len(found) > 1 and _is_self(owner):
                found = [each for each in found if each.owner == caller.owner]
            if not found:
                texts = self.holding(word)[0] if is_asked else self._imported_by(own)
                sources = (text for text in texts if is_source(text.path))
                found = [each for text in sources for each in self.defined(text, word)]
            found = [each for each in found if not each.is_variable and (owner or not each.owner)]
            if len(found) == 1:
                yield found[0]

    def _imported_by(self, own: Text) -> list[Text]:
        """For each word of its imports, the nearest source file of that name."""
        if own.path not in self._imports:
            lines = " ".join(_IMPORTS.findall(own.text))
            nearest = (
                max(paths, key=lambda path: len(os.path.commonprefix([path, own.path])))  # noqa: RUF071
                for word in dict.fromkeys(re.findall(r"[\w-]+", lines))
                if (paths := [path for path in self._modules.get(word, ()) if is_source(path)])
            )
            others = (path for path in nearest if path != own.path and not is_settings(path))
            texts = map(self._reach.text, islice(others, _MOST_IMPORTS))
            self._imports[own.path] = [text for text in texts if text]
        return self._imports[own.path]

    @cached_property
    def _modules(self) -> dict[str, list[str]]:
        """Paths, by the word that imports them."""
        modules = defaultdict(list)
        for path in self._reach.sizes:
            prefix, name = split(path)
            stem = name.partition(".")[0]
            modules[split(prefix[:-1])[1] if stem in _PACKAGE_FILES else stem].append(path)
        return modules

    def text(self, found: Definition) -> Text:
        text = self._reach.text(found.path)
        assert text
        return text

    def nesting(self, text: Text) -> Nesting:
        if text.path not in self._nestings:
            language = language_of(text.path)
            assert language
            self._nestings[text.path] = Nesting(text.text, language)
        return self._nestings[text.path]


def lines_with(text: Text, word: str) -> Iterator[tuple[int, int]]:
    """The number and the offset of each line that has the whole word."""
    number, counted_to, escaped = 1, 0, re.escape(word)
    for found in re.finditer(rf"{escaped}(?<!\w{escaped})(?!\w).*", text.text):
        number += text.text.count("\n", counted_to, found.start())
        counted_to = found.start()
        yield number, text.text.rfind("\n", 0, counted_to) + 1


def _is_self(owner: str | None) -> bool:
    return owner in ("self", "cls", "this")
