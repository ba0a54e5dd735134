"""The tables that best match a question."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import chain, islice

from dagrep.tools.formats.registry import (
    TEXT,
    WORKBOOK,
    Format,
    format_by_tables,
    function,
    named_format,
)
from dagrep.tools.fs.globs import Globs, split
from dagrep.tools.look.findings import Finding, Findings, size
from dagrep.tools.look.question import computes
from dagrep.tools.look.reach import Reach
from dagrep.tools.look.shapes import HEAD_BYTES, glob_for, header_of, is_delimited, numberless
from dagrep.tools.look.table_text import TableText
from dagrep.tools.search.survey import saturated
from dagrep.tools.search.terms import folded, is_filler, words
from dagrep.tools.tables.describe import Description, describe, describe_each

_MOST_FILES = 300
# Text files and documents seldom hold tables, so only the best matches are tried.
_MOST_TEXTS, _MOST_DOCUMENTS = 20, 2
_DOCUMENT_WORDS = 2
_SNIFFED_BYTES = 1 << 13
_LEADING, _SMALL_FOLDER = 3, 30
_TITLE_CHARS = 400
# Of a term in the path, in the first lines, as a whole cell of those, and anywhere.
_WEIGHTS = (1.5, 0.7, 2.0, 0.7)
# A term counts for less with each chosen table that has it, so that all the question is covered.
_REPEAT = 0.8
_COMPUTING_WEIGHT = 0.3
_CELL_BREAK = re.compile(r'[,;:|\t\n"]')
# Up to this many are all shown once one matches: a join or a synonym may need any of them.
_FEW_SHAPES = 12
_MOST_SHAPES, _LEAST_SHARE = 10, 0.25
_IN_DETAIL, _DETAIL_SHARE = 4, 0.5


@dataclass
class Shape:
    """Files of one folder that have the same columns, the best match first."""

    paths: list[str]
    score: float = 0.0


class Tables:
    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        self._described: dict[str, list[Description]] = {}
        # For each file that holds tables, its first lines.
        self.paths: dict[str, str] = {}
        # In a tree of code or prose, data is a side show unless it matches as well as they do.
        self._is_main = False
        self._find()

    def matching(self) -> list[Shape]:
        """The best first. None unless a table matches well."""
        reach = self._reach
        named = [Shape([path], math.inf) for path in reach.named if path in self.paths]
        if reach.question.is_tally and not self._is_main:
            return named
        leading = [*islice(reach.ranked, _LEADING)]
        heads = {path: head for path, head in self.paths.items() if path not in reach.named}
        for path in filter(_is_document, leading[:_MOST_DOCUMENTS]):
            if len(reach.question.matcher.counts(names := self._names_in(path))) >= min(
                _DOCUMENT_WORDS, len(reach.question.words)
            ):
                heads[path] = names
        is_rival = any(path in leading or not reach.is_read(path) for path in heads)
        if not (self._is_main or named or is_rival or len(reach.sizes) <= _SMALL_FOLDER):
            return []
        shapes = self._scored(heads)
        good = [shape for shape in shapes[:_MOST_SHAPES] if self._matches_well(shape, heads)]
        if not good and not named:
            return []
        if not self._is_main and len(reach.sizes) > _SMALL_FOLDER:
            return named + good[:_LEADING]
        return named + (shapes if len(shapes) <= _FEW_SHAPES else self._best_of(shapes, heads))

    def show(self, findings: Findings, shapes: list[Shape], most: int) -> None:
        """As many as fit in brief, and then the best of them in detail."""
        chosen: list[tuple[float, TableText, list[Finding]]] = []
        shapes = [*map(self._with_the_untried, shapes)]
        ends = {shape.paths[at] for shape in shapes for at in (0, -1)} - self._described.keys()
        self._described |= describe_each(self._reach.scope.out.call, sorted(ends))
        for shape in chain.from_iterable(map(self._confirmed, shapes)):
            if tables := self._describe(shape.paths[0]):
                text = TableText(self._reach, shape.paths, tables)
                if _size(brief := text.findings(in_detail=False)) <= most:
                    chosen.append((shape.score, text, brief))
                    most -= _size(brief)
        best = max((score for score, *_ in chosen if score < math.inf), default=0)
        for index, (score, text, found) in enumerate(chosen):
            if index < _IN_DETAIL and score >= best * _DETAIL_SHARE:
                detailed = text.findings(in_detail=True)
                if (more := _size(detailed) - _size(found)) <= most:
                    found, most = detailed, most - more
            for finding in found:
                findings.add(finding)

    def _find(self) -> None:
        reach = self._reach
        likely = {
            path: format for path, format in reach.formats.items() if format and _is_data(format)
        }
        is_mostly = 2 * len(likely) >= len(reach.sizes)
        paths = [*reach.named, *islice(reach.ranked, None if is_mostly else _MOST_SHAPES)]
        if is_mostly or len(reach.sizes) <= _SMALL_FOLDER:
            paths += likely
        else:
            paths += [path for path in likely if not reach.is_read(path)][:_FEW_SHAPES]
        texts = tried = 0
        for path in filter(likely.__contains__, dict.fromkeys(paths)):
            format = likely[path]
            if tried == _MOST_FILES or (format is TEXT and (texts := texts + 1) > _MOST_TEXTS):
                continue
            tried += 1
            if not format.is_plain:
                self.paths[path] = ""
                continue
            most = _SNIFFED_BYTES if format is TEXT or format.lists else HEAD_BYTES
            start = reach.start(path, most)[0].decode(errors="replace")
            if _holds_records(format, start):
                self.paths[path] = start[:HEAD_BYTES]
        self._is_main = is_mostly and 2 * len(self.paths) >= tried

    def _best_of(self, shapes: list[Shape], heads: dict[str, str]) -> list[Shape]:
        """The best, and any whose name has a word of the question that they all lack."""
        counts, least = self._reach.question.matcher.counts, shapes[0].score * _LEAST_SHARE
        best = [shape for shape in shapes[:_MOST_SHAPES] if shape.score > least]
        told = (shape.paths[0] + " " + heads[shape.paths[0]][:_TITLE_CHARS] for shape in best)
        covered = set(counts(" ".join(told)))
        for shape in shapes[len(best) :]:
            own = counts(split(shape.paths[0])[1]).keys()
            if own - covered and len(best) < _FEW_SHAPES:
                best.append(shape)
                covered |= own
        return best

    def _with_the_untried(self, shape: Shape) -> Shape:
        """Where there were too many files to open, those named alike are taken to be alike."""
        prefix = split(shape.paths[0])[0]
        if len(shape.paths) == 1 or len(self._reach.paths) <= len(self.paths):
            return shape
        among = next(each.files for each in self._reach.listings if each.prefix == prefix)
        tried = [name for name in among if prefix + name in self.paths]
        glob = glob_for([split(path)[1] for path in shape.paths], tried)
        more = Globs([glob]).among("", set(among).difference(tried)) if glob else ()
        return Shape([*shape.paths, *sorted(prefix + name for name in more)], shape.score)

    def _scored(self, heads: dict[str, str]) -> list[Shape]:
        """By BM25 over shapes, so that a hundred files of one do not make its words common."""
        reach, matcher = self._reach, self._reach.question.matcher
        groups: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        for path, head in heads.items():
            prefix, name = split(path)
            alike = header_of(head) if is_delimited(path) else numberless(name)
            groups[prefix, name.rpartition(".")[2], alike].append(path)
        unread = [paths[0] for paths in groups.values() if not heads[paths[0]]]
        heads |= {path: self._names_in(path) for path in unread[:_FEW_SHAPES]}
        fields = {
            path: (
                matcher.counts(path.rpartition(".")[0]),
                matcher.counts(head[:_TITLE_CHARS]),
                self._in_whole_cells(head[:_TITLE_CHARS]),
                # A long document has every word somewhere.
                {
                    i: each[path]
                    for i, each in enumerate(reach.survey.counts)
                    if path in each and path in self.paths
                },
            )
            for path, head in heads.items()
        }
        # By path, what each term is worth.
        worth: dict[str, dict[int, float]] = {path: defaultdict(float) for path in heads}
        for field, weight in enumerate(_WEIGHTS):
            held = ({i for path in paths for i in fields[path][field]} for paths in groups.values())
            shapes_with = Counter(index for indexes in held for index in indexes)
            for path in heads:
                for index, count in fields[path][field].items():
                    if index >= len(reach.question.words):  # a word again, as it is spelled
                        continue
                    rarity = math.log(1 + len(groups) / shapes_with[index])
                    rarity *= _COMPUTING_WEIGHT if computes(matcher.terms[index]) else 1
                    worth[path][index] += weight * rarity * saturated(min(count, 2))
        return _in_turn([*groups.values()], worth)

    def _in_whole_cells(self, head: str) -> dict[int, float]:
        """The terms of those column names and values that the question has every word of."""
        matcher, found = self._reach.question.matcher, dict[int, float]()
        for cell in dict.fromkeys(_CELL_BREAK.split(head)):
            if matcher.any_needle.search(folded(cell)):
                counts = matcher.counts(cell)
                if len(counts) >= sum(not is_filler(word) for word in words(cell)):
                    found |= counts
        return found

    def _matches_well(self, shape: Shape, heads: dict[str, str]) -> bool:
        reach, path = self._reach, shape.paths[0]
        head = heads[path][:_TITLE_CHARS] or self._names_in(path)
        named = reach.question.matcher.counts(f"{split(path)[1]} {head}").keys()
        held = named | {i for i, counts in enumerate(reach.survey.counts) if path in counts}
        most = reach.question.enough_words
        if self._is_main:
            return bool(named) or len(held) >= most
        return bool(named) and len(held) >= min(2, most)

    def _names_in(self, path: str) -> str:
        return ",".join(
            ",".join([table.name or "", table.title or "", *table.columns])
            for table in self._describe(path)
        )

    def _confirmed(self, shape: Shape) -> list[Shape]:
        """Its files seemed alike. If two of them are not, only the best matches are shown."""
        first, last = self._describe(shape.paths[0]), self._describe(shape.paths[-1])
        if [table.columns for table in first] == [table.columns for table in last]:
            return [shape]
        return [Shape([path], shape.score) for path in shape.paths[:_IN_DETAIL]]

    def _describe(self, path: str) -> list[Description]:
        if path not in self._described:
            self._described[path] = describe(self._reach.scope.out.call, path)
        return self._described[path]


def _in_turn(groups: list[list[str]], worth: dict[str, dict[int, float]]) -> list[Shape]:
    """The best shape, then the one that adds most to it, and so on."""
    factors: dict[int, float] = {}

    def score(path: str) -> float:
        return sum(each * factors.get(index, 1) for index, each in sorted(worth[path].items()))

    left = sorted(sorted(paths, key=lambda path: (-score(path), path)) for paths in groups)
    shapes: list[Shape] = []
    while left and len(shapes) <= _FEW_SHAPES:
        left.remove(best := max(left, key=lambda paths: score(paths[0])))
        shapes.append(Shape(best, score(best[0])))
        most = max(worth[best[0]].values(), default=0)
        for index, each in worth[best[0]].items():
            factors[index] = factors.get(index, 1) * _REPEAT ** (each / most)
    return shapes + [Shape(paths, score(paths[0])) for paths in left]


def _is_data(format: Format) -> bool:
    return format is TEXT or format is WORKBOOK or bool(format.tables and not format.text)


def _is_document(path: str) -> bool:
    """Whether it is prose that may have tables too."""
    format = named_format(path)
    return bool(format and (format.grids or format.tables) and not _is_data(format))


def _holds_records(format: Format, start: str) -> bool:
    found = format_by_tables(start) if format is TEXT else format
    return bool(start and found and (not found.lists or function(found.lists)(start)))


def _size(findings: list[Finding]) -> int:
    return sum(size(finding.text) + 2 for finding in findings)
