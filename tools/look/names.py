"""The names that a question spells out: their definitions, what those call, and their uses."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

from dagrep.tools.code.definitions import dotted, holds
from dagrep.tools.code.indentation import Nesting
from dagrep.tools.code.languages import language_of
from dagrep.tools.core.humanize import counted
from dagrep.tools.fs.paths import shown
from dagrep.tools.look.findings import Finding, Findings, Text, printable, size
from dagrep.tools.look.question import is_spelled_as_code
from dagrep.tools.look.reach import Reach, is_settings
from dagrep.tools.ripgrep.prefilter import Prefilter
from dagrep.tools.ripgrep.process import Query
from dagrep.tools.search.passages import Scorer, cut
from dagrep.tools.search.roles import weigher
from dagrep.tools.search.terms import folded, words

# For each name.
_MOST_FILES, _MOST_CHARS = 150, 4 << 20
_MOST_DEFINITIONS, _MOST_USES, _MOST_CALLED = 2, 20, 4
_TRIED_CALLS, _TRIED_ELSEWHERE = 30, 2
# On more lines than this, a plain word is mostly something else.
_COMMON_LINES = 25
_PLAIN_LETTERS = 7
_DOCSTRING_LINES = 4
_USE_CHARS = 140
_LEAST_SHARE = 500
_VARIABLE = r"[ \t]{0,4}(?:(?:export|const|let|var|static|final|pub) )*%s *(?::[^=\n]+)?= "
_CALL = re.compile(r"\b(\w{4,})\(")
_DOCSTRING = re.compile(r'(?s):\n\s*r?""".*?"""')
_IMPORT = re.compile(r"\s*(?:(?:from|import|use|using|#include)\b|[\"']?\w+[\"']?,$)")
_as_source = weigher("")


def is_source(path: str) -> bool:
    return language_of(path) is not None and _as_source(path) == 1


@dataclass(frozen=True)
class _Definition:
    path: str
    name: str  # dotted
    line: int
    is_variable: bool = False


class Names:
    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        self._nestings: dict[str, Nesting] = {}
        # For the last part of each name: the files that hold it, and whether they are all.
        self._holders: dict[str, tuple[list[Text], bool]] = {}
        self._found: dict[str, list[_Definition]] = {}
        for name, is_code in reach.question.names.items():
            self._look_for(name, is_code)

    def __bool__(self) -> bool:
        return any(self._found.values())

    def show(self, findings: Findings, most: int) -> None:
        end = findings.room - most
        for_uses = most // (2 if self._reach.question.asks_for_uses else 8)
        chosen = [each for found in self._found.values() for each in self._likeliest(found)]
        # Short ones go first, and leave what they do not need to the long ones.
        spans = {each: self._span(each) for each in dict.fromkeys(chosen)}
        for index, each in enumerate(sorted(spans, key=lambda each: len(spans[each]))):
            share = (findings.room - end - min(for_uses, most // 4)) // (len(spans) - index)
            self._show_definition(findings, each, spans[each], max(share, _LEAST_SHARE))
        for name, found in self._found.items():
            self._show_uses(findings, name, found, max(for_uses // len(self._found), 400))
        for called in islice(self._called(findings, spans), _MOST_CALLED):
            if (share := min(findings.room - end, most // 4)) < _LEAST_SHARE:
                break
            self._show_definition(findings, called, self._span(called), share)

    # Finding

    def _look_for(self, name: str, is_code: bool) -> None:
        owner, _, last = name.rpartition(".")
        if any(path.endswith(name) for path in self._reach.named):
            return
        found = [each for text in self._holding(last)[0] for each in self._defined(text, last)]
        if owned := [each for each in found if owner and _is_owned(each, owner)]:
            found = owned
        elif owner and not (found and is_spelled_as_code(last)):
            # Such as `os.sep`, or an attribute: some other `sep` would mislead.
            self._look_for(owner.rpartition(".")[2], is_code=False)
            if not is_spelled_as_code(last):
                return
        if not is_code:  # tests define every plain word
            found = [each for each in found if self._reach.survey.weight(each.path) == 1]
            found = [each for each in found if not each.is_variable or name.isupper()]
        if is_code or found:
            self._found.setdefault(name, found)

    def _holding(self, word: str) -> tuple[list[Text], bool]:
        """Files of code that may hold the word, source first."""
        if word not in self._holders:
            reach, texts, room = self._reach, [], _MOST_CHARS
            paths = [
                path
                for path in self._paths_with(word)
                if language_of(path) and not is_settings(path)
            ]
            paths.sort(key=lambda path: (-_as_source(path), -reach.ranked.get(path, 0), path))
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

    def _defined(self, text: Text, word: str) -> Iterator[_Definition]:
        language, last = language_of(text.path), ""
        assert language
        variable = re.compile(_VARIABLE % re.escape(word))
        header = re.compile("|".join(f"(?:{header})" for header in language.headers))
        for number, start in _lines_with(text, word):
            found = header.match(text.text[start : start + 1_000].lstrip())
            if found and any(dotted(part).endswith(word) for part in found.groups() if part):
                section = self._nesting(text).section(number) or ""
                if holds(word, section.rpartition(".")[2]) and section != last:
                    yield _Definition(text.path, last := section, number)
            elif variable.match(text.text, start) and not self._nesting(text).section(number):
                yield _Definition(text.path, word, number, is_variable=True)

    def _likeliest(self, found: list[_Definition]) -> list[_Definition]:
        """Those whose class or file the question names too, or else that match it best."""
        reach = self._reach

        def rank(each: _Definition) -> tuple[bool, bool, float, bool]:
            owner = each.name.rpartition(".")[0]
            is_owned = any(holds(name, owner) for name in reach.question.names)
            return each.path in reach.named, is_owned, _as_source(each.path), not each.is_variable

        top = max(map(rank, found), default=None)
        best = [each for each in found if rank(each) == top]
        best.sort(key=lambda each: -reach.ranked.get(each.path, 0))
        return best[: _MOST_DEFINITIONS if len(best) <= _MOST_DEFINITIONS else 1]

    def _span(self, found: _Definition) -> range:
        text = self._text(found)
        lines, first, last = text.lines, found.line, found.line
        if found.is_variable:
            while last < len(lines) and lines[last].startswith((" ", "\t", ")", "]", "}")):
                last += 1
            while first > 1 and lines[first - 2].lstrip().startswith(("#", "//")):
                first -= 1
            return range(first, last + 1)
        section = self._nesting(text).section
        while first > 1 and lines[first - 2].strip() and section(first - 1) == found.name:
            first -= 1
        for number in range(found.line + 1, len(lines) + 1):
            if lines[number - 1].strip():
                if holds(found.name, section(number) or ""):
                    last = number
                elif not lines[number - 1].startswith("#"):
                    break
        return range(first, last + 1)

    def _called(self, findings: Findings, spans: dict[_Definition, range]) -> Iterator[_Definition]:
        """What the shown lines call: in their own file, or else named with the question's words."""
        calls: dict[str, Text] = {}
        for caller, span in spans.items():
            text, seen = self._text(caller), findings.seen[caller.path]
            body = "\n".join(text.lines[number - 1] for number in span if number in seen)
            calls |= dict.fromkeys(_CALL.findall(body), text)
        counts, tries = self._reach.question.matcher.counts, _TRIED_ELSEWHERE
        for word in sorted(calls, key=lambda word: -len(counts(word)))[:_TRIED_CALLS]:
            found = [*self._defined(calls[word], word)]
            is_asked = len(counts(word)) >= len(words(word)) and len(word) > _PLAIN_LETTERS
            if not found and is_asked and (tries := tries - 1) >= 0:
                texts = [text for text in self._holding(word)[0] if is_source(text.path)]
                found = [each for text in texts for each in self._defined(text, word)]
            if len(found) == 1 and found[0].line not in findings.seen[found[0].path]:
                yield found[0]

    # Showing

    def _show_definition(
        self, findings: Findings, found: _Definition, span: range, most: int
    ) -> None:
        text = self._text(found)
        about = f"{found.name}, lines {span[0]}-{span[-1]}"
        wanted = list(span)
        if sum(len(text.lines[number - 1]) + 6 for number in span) > most:
            wanted = [*self._telling(text, span, most)]
        findings.add_lines("definition", text, about, wanted, most, is_cut=len(wanted) < len(span))

    def _telling(self, text: Text, span: range, most: int) -> Iterator[int]:
        """Of a long function, its code. Of a class, the members that match best, and all names."""
        survey, section = self._reach.survey, self._nesting(text).section
        members = list(cut(text.lines[span.start - 1 : span[-1]], span.start, section))
        body = "\n".join(text.lines[span.start - 1 : span[-1]])
        wordy = set[int]()
        for found in _DOCSTRING.finditer(body):
            first = span.start + body.count("\n", 0, found.start())
            wordy.update(range(first + _DOCSTRING_LINES, first + found[0].count("\n")))
        if len({member.section for member in members}) < 3:
            yield from (number for number in span if number not in wordy)
            return
        yield from span[:6]
        # All of them are inside the name that was asked for, so that says nothing.
        own = (
            member._replace(section=(member.section or "").rpartition(".")[2])
            for member in members[1:]
        )
        best = Scorer(survey.matcher, survey.rarities()).best(own, len(members), is_code=True)
        for _, member in best:
            numbers = [
                n for n in range(member.line, member.line + len(member.lines)) if n not in wordy
            ]
            if (cost := sum(len(text.lines[n - 1]) + 6 for n in numbers)) <= most * 0.7:
                yield from numbers
                most -= int(cost / 0.7)
        for member in members:
            name = (member.section or "").rpartition(".")[2]
            lines = enumerate(member.lines, member.line)
            yield from islice((number for number, line in lines if f" {name}(" in line), 1)

    def _show_uses(
        self, findings: Findings, name: str, found: list[_Definition], most: int
    ) -> None:
        word = name.rpartition(".")[2]
        texts, is_all = self._holding(word)
        uses = [(text, number) for text in texts for number, _ in _lines_with(text, word)]
        is_vague = len(uses) > _COMMON_LINES and not is_spelled_as_code(word.strip("_"))
        if not self._reach.question.asks_for_uses and (is_vague or len(uses) == 1):
            return
        defined = {(each.path, each.line) for each in found}
        files = counted(len({text.path for text, _ in uses}), "file")
        heading = f"## {word} is on {'' if is_all else 'at least '}{counted(len(uses), 'line')}"
        lines, origins = [f"{heading} of code, in {files}. Some others:"], []
        new = [(text, n) for text, n in uses if n not in findings.seen[text.path]]
        turns: dict[str, int] = {}

        def rank(use: tuple[Text, int]) -> tuple[float, bool, bool, int]:
            text, number = use
            is_import = bool(_IMPORT.match(text.lines[number - 1]))
            turns[text.path] = turn = turns.get(text.path, 0) + (not is_import)
            return -_as_source(text.path), is_import, (text.path, number) not in defined, turn

        in_source = sum(is_source(text.path) for text, _ in new)
        count = len(new) if len(new) <= _MOST_USES // 2 else min(in_source + 3, _MOST_USES)
        for text, number in sorted(new, key=rank)[:count]:
            section = self._nesting(text).section(number)
            place = printable(
                f"{shown(text.path)}:{number}{f' in {section}' if section else ''}", 400
            )
            line = f"{place}: {printable(text.line(number).strip(), _USE_CHARS)}"
            if (most := most - size(line)) < 0:
                break
            lines.append(line)
            origins.append(text.origin(number, number))
        if len(origins) == len(new):
            lines[0] = lines[0].replace(" Some others:", " The rest:" if new else " All are above.")
        if origins or (uses and not new):
            findings.add(Finding("uses", word, "\n".join(lines), tuple(origins)))

    def _text(self, found: _Definition) -> Text:
        text = self._reach.text(found.path)
        assert text
        return text

    def _nesting(self, text: Text) -> Nesting:
        if text.path not in self._nestings:
            language = language_of(text.path)
            assert language
            self._nestings[text.path] = Nesting(text.text, language)
        return self._nestings[text.path]


def _lines_with(text: Text, word: str) -> Iterator[tuple[int, int]]:
    """The number and the offset of each line that has the whole word."""
    number, counted_to, escaped = 1, 0, re.escape(word)
    for found in re.finditer(rf"{escaped}(?<!\w{escaped})(?!\w).*", text.text):
        number += text.text.count("\n", counted_to, found.start())
        counted_to = found.start()
        yield number, text.text.rfind("\n", 0, counted_to) + 1


def _is_owned(found: _Definition, owner: str) -> bool:
    """People write a class, an instance of it or a module before the dot."""
    place = f"{found.path.rpartition('.')[0]}/{found.name.rpartition('.')[0]}".replace("/", ".")
    return owner.rpartition(".")[2].lower() in place.lower().split(".")
