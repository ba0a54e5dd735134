"""The names that a question spells out: their definitions, what those call, and their uses."""

import re
from collections.abc import Iterator
from itertools import islice

from dagrep.tools.code.definitions import holds
from dagrep.tools.core.humanize import counted
from dagrep.tools.fs.paths import shown
from dagrep.tools.look.code import DOCSTRING, Code, Definition, as_source, is_source, lines_with
from dagrep.tools.look.findings import Finding, Findings, Text, printable, size
from dagrep.tools.look.question import is_spelled_as_code
from dagrep.tools.look.reach import Reach
from dagrep.tools.search.passages import Scorer, cut
from dagrep.tools.search.terms import is_filler, stem, words

_MOST_DEFINITIONS, _MOST_USES, _MOST_CALLED = 2, 20, 6
# On more lines than this, a plain word is mostly something else.
_COMMON_LINES = 25
_DOCSTRING_LINES = 4
_USE_CHARS = 140
_LEAST_SHARE = 500
# What a definition is worth just for being called, beside its share of the question.
_CALLED, _CALLED_BY_A_SHORT_ONE, _SHORT_LINES = 0.05, 0.18, 30
# Each further call away counts for this much.
_FURTHER, _LEAST_SCORE, _MATCHED_LINES = 0.7, 0.18, 80
_DESCRIBED = 0.3
_IMPORT = re.compile(r"\s*(?:(?:from|import|use|using|#include)\b|[\"']?\w+[\"']?,$)")


class Names:
    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        self._code = Code(reach)
        self._found: dict[str, list[Definition]] = {}
        for name, is_code in reach.question.names.items():
            self._look_for(name, is_code)

    def __bool__(self) -> bool:
        return any(self._found.values())

    def show(self, findings: Findings, most: int) -> None:
        end = findings.room - most
        for_uses = most // (2 if self._reach.question.asks_for_uses else 8)
        chosen = [each for found in self._found.values() for each in self._likeliest(found)]
        # Short ones go first, and leave what they do not need to the long ones.
        spans = {each: self._code.span(each) for each in dict.fromkeys(chosen)}
        for index, each in enumerate(sorted(spans, key=lambda each: len(spans[each]))):
            share = (findings.room - end - min(for_uses, most // 4)) // (len(spans) - index)
            share = max(share, _LEAST_SHARE)
            self._show_definition(findings, each, spans[each], share, min(share, most // 2))
        for name, found in self._found.items():
            self._show_uses(findings, name, found, max(for_uses // len(self._found), 400))
        self._follow(findings, list(spans), end, most // 3)

    def _follow(self, findings: Findings, named: list[Definition], end: int, most: int) -> None:
        """Show what those lean on, and what that does, the best match first."""
        waiting: dict[Definition, tuple[float, float]] = {}  # its score, and its nearness

        def offer(caller: Definition, nearness: float) -> None:
            span, seen = self._code.span(caller), findings.seen[caller.path]
            # A short function says little by itself: the work is done by what it calls.
            is_short = len(span) <= _SHORT_LINES and is_source(caller.path)
            worth = _CALLED_BY_A_SHORT_ONE if is_short else _CALLED
            for each in self._code.leaned_on(caller, sorted(seen.intersection(span))):
                score = nearness * (worth + self._match(each))
                if score >= _LEAST_SCORE and each.line not in findings.seen[each.path]:
                    waiting[each] = max(waiting.get(each, (0, 0)), (score, nearness))

        for each in named:
            offer(each, 1)
        for _ in range(_MOST_CALLED):
            if not waiting or (share := min(findings.room - end, most)) < _LEAST_SHARE:
                return
            best = max(waiting, key=waiting.__getitem__)
            self._show_definition(findings, best, self._code.span(best), share, whole_up_to=0)
            offer(best, waiting.pop(best)[1] * _FURTHER)

    # Finding

    def _look_for(self, name: str, is_code: bool) -> None:
        owner, _, last = name.rpartition(".")
        if any(path.endswith(name) for path in self._reach.named):
            return
        found = [
            each for text in self._code.holding(last)[0] for each in self._code.defined(text, last)
        ]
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

    def _likeliest(self, found: list[Definition]) -> list[Definition]:
        """Those whose class or file the question names too, or else that match it best."""
        reach = self._reach

        def rank(each: Definition) -> tuple[bool, bool, float, bool]:
            is_owned = any(holds(name, each.owner) for name in reach.question.names)
            return each.path in reach.named, is_owned, as_source(each.path), not each.is_variable

        top = max(map(rank, found), default=None)
        best = [each for each in found if rank(each) == top]
        best.sort(key=lambda each: -reach.ranked.get(each.path, 0))
        return best[: _MOST_DEFINITIONS if len(best) <= _MOST_DEFINITIONS else 1]

    def _match(self, found: Definition) -> float:
        """The share of the question's words in its name and in its text, by their rarity."""
        span, question = self._code.span(found), self._reach.question
        lines = self._code.text(found).lines[span.start - 1 : span[-1]][:_MATCHED_LINES]
        rarities = self._reach.survey.rarities()[: len(question.words)]
        named = found.name.rpartition(".")[2]
        name, body = (
            sum(rarities[i] for i in question.matcher.counts(text) if i < len(rarities))
            for text in (named, "\n".join(lines))
        )
        share = (name + body / (1 + len(lines) / _MATCHED_LINES)) / (sum(rarities) or 1)
        # As `ExitCode` is by "the exit code", however long the question.
        stems = {stem(word) for word in words(named) if not is_filler(word)}
        is_described = len(stems) > 1 and stems <= {term.stem for term in question.words}
        return share + _DESCRIBED * is_described

    # Showing

    def _show_definition(
        self, findings: Findings, found: Definition, span: range, most: int, whole_up_to: int
    ) -> None:
        text = self._code.text(found)
        about = f"{found.name}, lines {span[0]}-{span[-1]}"
        wanted = list(span)
        if sum(len(text.lines[number - 1]) + 6 for number in span) > whole_up_to:
            wanted = [*self._telling(text, span, most)]
        findings.add_lines("definition", text, about, wanted, most, is_cut=len(wanted) < len(span))

    def _telling(self, text: Text, span: range, most: int) -> Iterator[int]:
        """Of a long function, its code. Of a class, the members that match best, and all names."""
        survey, section = self._reach.survey, self._code.nesting(text).section
        members = list(cut(text.lines[span.start - 1 : span[-1]], span.start, section))
        body = "\n".join(text.lines[span.start - 1 : span[-1]])
        wordy = set[int]()
        for found in DOCSTRING.finditer(body):
            first = span.start + body.count("\n", 0, found.start())
            wordy.update(range(first + _DOCSTRING_LINES, first + found[0].count("\n")))
        code = [number for number in span if number not in wordy]
        fits = sum(len(text.lines[number - 1]) + 6 for number in code) <= most
        if fits or len({member.section for member in members}) < 3:
            yield from code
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
        for member in members:  # with what room is left, those that are a line of code
            if sum(1 for line in member.lines if line.strip()) == 2:
                yield member.line + 1

    def _show_uses(self, findings: Findings, name: str, found: list[Definition], most: int) -> None:
        word = name.rpartition(".")[2]
        texts, is_all = self._code.holding(word)
        uses = [(text, number) for text in texts for number, _ in lines_with(text, word)]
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
            return -as_source(text.path), is_import, (text.path, number) not in defined, turn

        in_source = sum(is_source(text.path) for text, _ in new)
        count = len(new) if len(new) <= _MOST_USES // 2 else min(in_source + 3, _MOST_USES)
        for text, number in sorted(new, key=rank)[:count]:
            section = self._code.nesting(text).section(number)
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


def _is_owned(found: Definition, owner: str) -> bool:
    """People write a class, an instance of it or a module before the dot."""
    place = f"{found.path.rpartition('.')[0]}/{found.owner}".replace("/", ".")
    return owner.rpartition(".")[2].lower() in place.lower().split(".")
