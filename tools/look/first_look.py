"""The first look: what a question most likely needs of the folder, found before any plan."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.code.languages import language_of
from dagrep.tools.core.errors import ToolError
from dagrep.tools.look.code import is_source
from dagrep.tools.look.findings import Finding, Findings, legible
from dagrep.tools.look.names import Names
from dagrep.tools.look.question import Question, computes
from dagrep.tools.look.reach import Reach, is_nested
from dagrep.tools.look.tables import Tables
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import Target
from dagrep.tools.search.passages import Passage, Scorer
from dagrep.tools.search.search import ranked_passages

_SMALL_FILE = 1_500
_PASSAGE_FILES, _PASSAGES_OF_A_FILE = 6, 3
_MOST_PASSAGES, _BESIDE_OTHER_FINDINGS, _BESIDE_NAMES = 5, 2, 1
_SHORT_QUESTION, _RARE_FILES = 2, 2  # words; files that have a word
# Beside the best, a passage or its file is worth showing from this share of its score.
_NEARLY = 0.6
_README = re.compile(r"(?i)readme(?:\.\w+)?")
_MANIFEST = re.compile(
    r"(?i)pyproject\.toml|setup\.(?:py|cfg)|package\.json|cargo\.toml|go\.mod|pom\.xml|gemfile"
    r"|build\.gradle(?:\.kts)?|composer\.json|mix\.exs|description|requirements\.txt|.*\.csproj"
)
_LICENCE = re.compile(r"(?i)(?:licen[cs]e|copying)(?:\.(?:md|txt|rst))?")
_DECORATION = re.compile(
    r"\s*(?:\[?!\[|\.\. (?:\|.*\| )?(?:image|figure)::|:\w+: |</?\w[^>]*>\s*$)"
)


def first_look(call: Call, question: str, room: int, earlier: str = "") -> list[Finding]:
    """Their texts take at most `room` characters. A call that is stopped finds nothing."""
    if not room:
        return []
    findings, asked = Findings(room), Question(question)
    if earlier and asked.leans_back:
        asked = Question(f"{question}\n{earlier}")
    folder_name = " ".join(path.name for path in call.sandbox.roots.paths)
    is_general = asked.is_about_the_folder(folder_name)
    if not asked.terms and not is_general:
        return []
    # A node that needs what failed here will meet the same error, and report it.
    with suppress(ToolError), Scope(Collector(call), (Target("."),)) as scope:
        reach = Reach(scope, asked)
        if is_general and not reach.named:
            _show_introduction(reach, findings)
        if not findings.all or asked.subject(folder_name):
            _show_matches(reach, findings)
    return [] if call.stopped() else findings.all


def _show_matches(reach: Reach, findings: Findings) -> None:
    if not reach.question.terms:
        return
    reach.rank()
    names, tables, room = Names(reach), Tables(reach), findings.room
    named = [path for path in reach.named if path not in tables.paths]
    names.show(findings, room * 3 // 4 if reach.named else room * 7 // 8)
    for index, path in enumerate(named):
        _show_file(reach, findings, path, findings.room * 2 // 3 // (len(named) - index))
    chosen = tables.matching() if not names or len(named) < len(reach.named) else []
    is_settled = reach.question.is_tally or named
    passages = [] if is_settled else _best_passages(reach, tables.paths, of_source=bool(names))
    passages = [(path, each) for path, each in passages if each.line not in findings.seen[path]]
    if findings.all or chosen:
        del passages[_BESIDE_NAMES if names else _BESIDE_OTHER_FINDINGS :]
    kept = min(sum(_size(passage) for _, passage in passages), room // 4)
    tables.show(findings, chosen, findings.room - kept)
    if not (findings.all or passages or is_settled):
        passages = _nearest_passage(reach, tables.paths)
    for path, passage in passages:
        _show_passage(reach, findings, path, passage, room // 3)


def _show_introduction(reach: Reach, findings: Findings) -> None:
    """The README and the manifest of each root."""
    depth = int(reach.scope.out.call.sandbox.roots.several)
    top = [path for path in reach.paths if path.count("/") <= depth]
    room = findings.room
    for kind, share in ((_LICENCE, 200), (_README, room * 2 // 5), (_MANIFEST, room // 3)):
        paths = [path for path in top if kind.fullmatch(path.rpartition("/")[2])]
        for text in filter(None, map(reach.text, paths[:3])):
            lines = enumerate(text.lines, 1)
            wanted = [n for n, line in lines if kind is not _README or not _DECORATION.match(line)]
            findings.add_lines("file", text, "", wanted, share)


def _show_file(reach: Reach, findings: Findings, path: str, most: int) -> None:
    """Whole if it fits, and else its start and the passages that match best."""
    if not (text := reach.text(path)):
        return
    wanted = [*range(1, len(text.lines) + 1)]
    if len(text.text) + 5 * len(wanted) > most:
        if reach.question.is_tally:
            return
        found = ranked_passages(reach.scope, {path: 0.0}, reach.survey, 1, _MOST_PASSAGES)
        best = [n for *_, passage in found for n in _numbers(passage) if n <= len(wanted)]
        wanted = [*wanted[:5], *best] if best else wanted
    findings.add_lines("file", text, "", wanted, most)


def _best_passages(
    reach: Reach, tables: Collection[str], *, of_source: bool
) -> list[tuple[str, Passage]]:
    """With `of_source`, only from code that is no test."""
    ranked = (each for each in reach.ranked.items() if not of_source or is_source(each[0]))
    best = dict(islice(ranked, _PASSAGE_FILES))
    least = _NEARLY * max(best.values(), default=0)
    files = {
        path: score
        for path, score in best.items()
        if score >= least and _has_passages(reach, tables, path)
    }
    found = ranked_passages(reach.scope, files, reach.survey, len(files), _PASSAGES_OF_A_FILE)
    good = [(score, path, each) for score, path, _, each in found if _matches(reach, path, each)]
    good.sort(key=lambda hit: -hit[0])
    return [(path, each) for score, path, each in good if score >= _NEARLY * good[0][0]][
        :_MOST_PASSAGES
    ]


def _nearest_passage(reach: Reach, tables: Collection[str]) -> list[tuple[str, Passage]]:
    """A short question may share just its subject with the answer: "What may a hotel cost?"."""
    if len(words := reach.question.words) > _SHORT_QUESTION:
        return []
    holders = (reach.survey.counts[i] for i, term in enumerate(words) if not computes(term))
    rare = {path for paths in holders if len(paths) <= _RARE_FILES for path in paths}
    files = {
        path: score
        for path, score in reach.ranked.items()
        if path in rare and _has_passages(reach, tables, path)
    }
    return [
        (path, each) for _, path, _, each in ranked_passages(reach.scope, files, reach.survey, 1, 1)
    ]


def _has_passages(reach: Reach, tables: Collection[str], path: str) -> bool:
    return path not in tables and not is_nested(path) and reach.is_read(path)


def _matches(reach: Reach, path: str, passage: Passage) -> bool:
    words, text = reach.question.words, "\n".join(legible(path, line) for line in passage.lines)
    counts = reach.question.matcher.counts(f"{path} {passage.section or ''} {text}")
    found = sum(min(count, 1) for index, count in counts.items() if index < len(words))
    return found >= reach.question.enough_words


def _show_passage(reach: Reach, findings: Findings, path: str, passage: Passage, most: int) -> None:
    text, survey = reach.text(path), reach.survey
    if not text or _numbers(passage)[-1] > len(text.lines):
        return
    if len(text.text) <= min(_SMALL_FILE, findings.room // 2) and text.is_whole:
        findings.add_lines("file", text, "", range(1, len(text.lines) + 1), findings.room)
    elif findings.room > most // 4:
        core = _numbers(Scorer(survey.matcher, survey.rarities()).excerpt(passage))
        wanted = _outwards(core, _numbers(passage))
        is_code = language_of(path) is not None
        findings.add_lines("passage", text, passage.section or "", wanted, most // (2 - is_code))


def _outwards(core: range, whole: range) -> Iterator[int]:
    yield from core
    yield from sorted(whole, key=lambda n: max(2 * (core.start - n), n - core[-1]))


def _numbers(passage: Passage) -> range:
    return range(passage.line, passage.line + len(passage.lines))


def _size(passage: Passage) -> int:
    return sum(len(line) + 5 for line in passage.lines) + 100
