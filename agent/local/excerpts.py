"""The few lines of a first look that bear most on the question. A small model reads slowly."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from dagrep.tools.look.findings import Finding, size
from dagrep.tools.look.question import Question
from dagrep.tools.search.roles import weigher
from dagrep.tools.search.terms import Matcher, stem, terms_of

_WINDOW_CHARS = 420
_BEFORE, _AFTER, _NEAR = 2, 3, 2
# What a word of the question is worth in the lines around a line, and in their heading.
_NEARBY, _IN_THE_HEADING = 0.5, 0.4
# Beside the best line, another is worth reading from this share of its score.
_LEAST_SHARE = 0.35
_LATER_FINDING, _SAME_FINDING, _IN_THE_FORM, _IN_A_DEFINITION = 0.93, 0.8, 1.4, 1.5
_NUMBERED = re.compile(r"(\d+):(.*)")
_USE = re.compile(r".*?:\d+(?: in (.*?))?: (.*)")
# Rules, fences, badges, the targets of links, and tables of contents.
_FURNITURE = re.compile(r"\W*$|\s*(?:```|~~~|\.\. code|\[?!\[|\[[^]]+\]: http|[-*] \[[^]]+\]\(#)")
_LINK = re.compile(r"\[([^][]*)\](?:\(\S{40,}?\)|\[\])")
_DESCRIPTION = re.compile(r"""(?i)\s{0,4}["']?(?:name|description)["']? ?[:=] ?["']?\w""")
_NAME = re.compile(r"""\s{0,4}"?name"? ?[:=] ?["']([\w@/.-]+)""")
_KEY = re.compile(r"""\s{0,4}"?([\w-]+)"? ?[:=] ?["'\d[{]""")
_WHERE = re.compile(r"(?i)^(?:where|(?:in )?wh\w+ (?:file|module)|find the def)")
# What a question asks for, and how a line looks that may give it: a figure, or a command.
_FORMS = [
    (re.compile(asks), re.compile(form))
    for asks, form in {
        r"(?i)\b(?:how (?:long|many|much|old)|max|min|number|version|port|limit|when)": r"\d",
        r"(?i)\bhow (?:do|can|to)\b": r"^\s*\$ |\b(?:pip|npm|yarn|cargo|pytest|tox|jest)\b",
    }.items()
]
_IDLE = "anything something don doesn use get long now class function method defined"
# How files say what people ask.
_ALSO_WRITTEN = {
    stem(word): others
    for words, others in {
        "depend dependency": "dependencies requires requirements",
        "need require": "requires engines",
        "licence license licensed": "license licence",
        "author wrote made created maintainer maintains": "author maintainers copyright",
        "test": "pytest tox",
        "dev": "development",
        "max": "maximum limit",
    }.items()
    for word in words.split()
}


class Line(NamedTuple):
    path: str
    number: int  # 0 for words about the file, such as its title
    text: str
    section: str = ""


def lines_of(finding: Finding) -> list[Line]:
    heading, *body = finding.text.split("\n")
    if finding.kind == "uses":
        uses = zip(finding.origins, map(_USE.fullmatch, body), strict=False)
        return [Line(at.source, at.first_line, use[2], use[1] or "") for at, use in uses if use]
    about = heading.removeprefix(f"## {finding.label}")
    section = re.sub(r", lines \d+-\d+| \((?:in part|whole file)\)", "", about).strip()
    return [
        Line(finding.label, int(found[1]), _shortened(found[2]), section)
        for found in map(_NUMBERED.fullmatch, body)
        if found and not _FURNITURE.match(found[2])
    ]


def written(lines: Iterable[Line]) -> str:
    """As the model reads them: without line numbers, which it would take for figures."""
    return "\n".join(
        "\n".join([f"[{': '.join(filter(None, place))}]", *map(_bare, run)])
        for place, run in groupby(lines, lambda line: (line.path, line.section))
    )


class Excerpts:
    def __init__(self, question: Question, findings: Sequence[Finding], own_name: str) -> None:
        """`own_name` is the folder's, which says nothing about where in it to look."""
        self._question, self._findings = question, findings
        self._lines = [*_without_repeats(map(lines_of, findings))]
        names = {name.rpartition(".")[2] for name in question.names}
        # The definitions of what the question names, by their place among the findings.
        self._defined = {
            group: name
            for group, (finding, lines) in enumerate(zip(findings, self._lines, strict=True))
            if finding.kind == "definition" and lines
            if (name := lines[0].section.rpartition(".")[2]) in names
        }
        named = (name for name in question.names if name.endswith((*self._defined.values(),)))
        settled = "" if question.asks_for_uses else " ".join(named)
        idle = terms_of(f"{_IDLE} {own_name} {settled}")
        self._words = [
            Matcher([term, *terms_of(_ALSO_WRITTEN.get(term.stem or "", ""))])
            for term in question.words
            if all((term.stem or term) != (other.stem or other) for other in idle)
        ]
        self._held = {line: self._words_in(line.text) for lines in self._lines for line in lines}
        spread = Counter(word for held in self._held.values() for word in held)
        self._rarity = {word: 2 + math.log(len(self._held) / n) for word, n in spread.items()}

    def best(self, room: int) -> list[Line]:
        chosen: dict[Line, int] = {}
        for group, at in self._centres():
            lines = self._lines[group]
            for index in () if lines[at] in chosen else _window(lines, at):
                if size(written(_in_order(more := chosen | {lines[index]: group}))) > room:
                    if index == at and len(chosen) > _AFTER:
                        return _in_order(chosen)
                    break
                chosen = more
        return _in_order(chosen)

    def coverage(self, lines: Sequence[Line]) -> int:
        """The most words of the question that one run of these lines has."""
        runs = groupby(lines, lambda line: (line.path, line.section))
        return max((len(self._words_in(written(run))) for _, run in runs), default=0)

    def match(self, lines: Sequence[Line]) -> bool:
        """Whether one run of these lines has half of the question's words."""
        return 2 * self.coverage(lines) >= len(self._words)

    def words_among(self, text: str) -> int:
        return len(self._words_in(text))

    def _centres(self) -> Iterator[tuple[int, int]]:
        """The lines to read around, best first, each as its finding and its place in that."""
        question = self._question
        for group, name in self._defined.items():
            numbered = enumerate(self._lines[group])
            yield group, next((at for at, line in numbered if _declares(line, name)), 0)
        if self._defined and _WHERE.search(question.text) and not question.asks_for_uses:
            return
        yield from ((group, 0) for group in self._defined)
        weight, scores = weigher(""), {}
        for group, lines in enumerate(self._lines):
            if (
                self._findings[group].kind == "uses"
                and self._defined
                and not question.asks_for_uses
            ):
                continue
            own = {at: self._score(lines, at) * weight(line.path) for at, line in enumerate(lines)}
            standing = _LATER_FINDING**group * (_IN_A_DEFINITION if group in self._defined else 1)
            for place, at in enumerate(sorted(own, key=own.__getitem__, reverse=True)):
                scores[group, at] = own[at] * standing * _SAME_FINDING ** min(place, 3)
        least = _LEAST_SHARE * max(scores.values(), default=0)
        yield from (at for at in sorted(scores, key=lambda at: -scores[at]) if scores[at] > least)
        # What was asked for by name is read on, as far as there is room.
        for group, finding in enumerate(self._findings):
            if group in self._defined or question.files_among([finding.label]):
                yield from ((group, at) for at in range(len(self._lines[group])))

    def _score(self, lines: list[Line], at: int) -> float:
        line = lines[at]
        worth = dict.fromkeys(self._words_in(f"{line.path} {line.section}"), _IN_THE_HEADING)
        for other in lines[max(at - _NEAR, 0) : at + _NEAR + 1]:
            if abs(other.number - line.number) <= 2 * _NEAR:
                worth |= dict.fromkeys(self._held[other], _NEARBY)
        worth |= dict.fromkeys(self._held[line], 1)
        score = sum(share * self._rarity.get(word, 1) for word, share in worth.items())
        has_the_form = any(
            asks.search(self._question.text) and form.search(line.text) for asks, form in _FORMS
        )
        if (key := _KEY.match(line.text)) and self._words_in(key[1]):
            score *= _IN_THE_FORM
        return score * (_IN_THE_FORM if has_the_form else 1)

    def _words_in(self, text: str) -> set[int]:
        return {
            index
            for index, word in enumerate(self._words)
            if max(word.counts(text).values(), default=0) >= 1
        }


def introduction(findings: Sequence[Finding], room: int) -> list[Line]:
    """How a project describes itself: in its manifest, and at the start of its README."""
    lines = [line for finding in findings for line in lines_of(finding)]
    chosen = [line for line in lines if _DESCRIPTION.match(line.text)][:2]
    for line in (line for line in lines if line.path.lower().startswith("readme")):
        if size(written([*chosen, line])) > room:
            break
        chosen.append(line)
    return chosen


def project_names(findings: Sequence[Finding]) -> list[str]:
    found = (_NAME.match(line.text) for finding in findings for line in lines_of(finding))
    return [name[1] for name in found if name][:1]


def _without_repeats(groups: Iterable[list[Line]]) -> Iterator[list[Line]]:
    seen: set[tuple[str, int]] = set()
    for lines in groups:
        yield [line for line in lines if line[:2] not in seen]
        seen.update(line[:2] for line in lines)


def _window(lines: list[Line], at: int) -> Iterator[int]:
    """The line, the start of its sentence, and what follows it: a list or a paragraph."""
    yield at
    left = _WINDOW_CHARS - len(lines[at].text)
    for index in range(at - 1, max(at - _BEFORE, 0) - 1, -1):
        goes_on = lines[index].text.rstrip()[-1].isalpha() or lines[index].text.endswith(",")
        if not goes_on or lines[index].number != lines[index + 1].number - 1:
            break
        left -= len(lines[index].text.strip())
        yield index
    for index in range(at + 1, len(lines)):
        is_inside = _indent(lines[index]) > _indent(lines[at])
        left -= len(lines[index].text.strip())
        is_apart = not 0 < lines[index].number - lines[index - 1].number <= 2 * _NEAR
        if left < 0 or is_apart or (index > at + _AFTER and not is_inside):
            return
        yield index


def _in_order(chosen: dict[Line, int]) -> list[Line]:
    groups = [*dict.fromkeys(chosen.values())]
    return sorted(chosen, key=lambda line: (groups.index(chosen[line]), line.path, line.number))


def _declares(line: Line, name: str) -> bool:
    return name in line.text and not line.text.lstrip().startswith(("*", "/", "#", "@"))


def _bare(line: Line) -> str:
    return _LINK.sub(r"\1", line.text).strip()


def _indent(line: Line) -> int:
    return len(line.text) - len(line.text.lstrip())


def _shortened(text: str) -> str:
    return text if len(text) <= _WINDOW_CHARS else f"{text[: _WINDOW_CHARS - 1]}…"
