"""The tables that best match a question, each with what it takes to write a query on it."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from dagrep.tools.core.humanize import counted
from dagrep.tools.core.origin import Origin
from dagrep.tools.formats.registry import TEXT, Format, format_by_tables, function, named_format
from dagrep.tools.fs.globs import split
from dagrep.tools.fs.paths import shown
from dagrep.tools.look.findings import Finding, Findings, printable, size
from dagrep.tools.look.masking import MASK, is_private, masked, may_be_private, names_a_secret
from dagrep.tools.look.reach import Reach, is_nested
from dagrep.tools.look.shapes import HEAD_BYTES, glob_for, header_of, is_delimited, numberless
from dagrep.tools.search.survey import saturated
from dagrep.tools.search.terms import folded, is_filler, words
from dagrep.tools.tables.describe import Description, describe

_MOST_FILES = 300
# Text files and documents seldom hold tables, so only the best matches are tried.
_MOST_TEXTS, _MOST_DOCUMENTS = 20, 2
_SNIFFED_BYTES = 1 << 13
_LEADING, _SMALL_FOLDER = 3, 30
_TITLE_CHARS = 400
# Of a term in the path, in the first lines, as a whole cell of those, and anywhere.
_WEIGHTS = (1.5, 0.7, 2.0, 0.7)
# A term counts for less with each chosen table that has it, so that all the question is covered.
_REPEAT = 0.8
_CELL_BREAK = re.compile(r'[,;:|\t\n"]')
# Up to this many are all shown once one matches: a join or a synonym may need any of them.
_FEW_SHAPES = 12
_MOST_SHAPES, _LEAST_SHARE = 8, 0.25
_IN_DETAIL, _DETAIL_SHARE = 4, 0.5
_WHOLE_BYTES, _TINY_BYTES = 1_300, 250
_MOST_TABLES, _MOST_COLUMNS, _MOST_NAMES = 4, 60, 12
_VALUE_CHARS, _NAME_CHARS, _VALUES_CHARS, _NOTE_CHARS = 60, 120, 330, 200
_MATCHING_LINES = 3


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
        documents = [path for path in leading[:_MOST_DOCUMENTS] if _has_grids(path)]
        heads = self.paths | {path: self._names_in(path) for path in documents}
        heads = {path: head for path, head in heads.items() if head or path in self.paths}
        is_rival = any(path in leading or not reach.is_read(path) for path in heads)
        if not (self._is_main or named or is_rival):
            return []
        shapes = self._scored(
            {path: head for path, head in heads.items() if path not in reach.named}
        )
        good = [shape for shape in shapes if self._matches_well(shape, heads)]
        if not good and not named:
            return []
        if not self._is_main and len(reach.sizes) > _SMALL_FOLDER:
            return named + good[:_LEADING]
        if len(shapes) > _FEW_SHAPES:
            shapes = [s for s in shapes[:_MOST_SHAPES] if s.score > shapes[0].score * _LEAST_SHARE]
        return named + shapes

    def show(self, findings: Findings, shapes: list[Shape], most: int) -> None:
        """As many as fit in brief, and then the best of them in detail."""
        chosen: list[tuple[Shape, list[Finding]]] = []
        for shape in chain.from_iterable(map(self._confirmed, shapes)):
            brief = self._findings(shape, in_detail=False)
            if brief and _size(brief) <= most:
                chosen.append((shape, brief))
                most -= _size(brief)
        best = max((shape.score for shape, _ in chosen if shape.score < math.inf), default=0)
        for index, (shape, found) in enumerate(chosen):
            if index < _IN_DETAIL and shape.score >= best * _DETAIL_SHARE:
                detailed = self._findings(shape, in_detail=True)
                if (more := _size(detailed) - _size(found)) <= most:
                    found, most = detailed, most - more
            for finding in found:
                findings.add(finding)

    # Choosing

    def _find(self) -> None:
        reach = self._reach
        likely = {path: f for path, f in reach.formats.items() if f and (f.tables or f is TEXT)}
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
                {i: each[path] for i, each in enumerate(reach.survey.counts) if path in each},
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
                    rarity = math.log(1 + len(groups) / shapes_with[index])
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

    # Showing

    def _findings(self, shape: Shape, *, in_detail: bool) -> list[Finding]:
        path, found = shape.paths[0], []
        tables = self._describe(path)
        is_open = not any(may_be_private(name) for table in tables for name in table.columns)
        is_small = self._reach.sizes.get(path, 0) <= (_WHOLE_BYTES if in_detail else _TINY_BYTES)
        whole = self._whole(path) if is_small and is_open and len(shape.paths) == 1 else None
        counts = self._reach.question.matcher.counts
        others = sorted(tables[1:], key=lambda t: -len(counts(f"{t.name} {t.title} {t.columns}")))
        chosen = [*tables[:1], *others][: _MOST_TABLES if in_detail else 2]
        for table in chosen:
            suffix = f":{table.name}" if table.name and len(tables) > 1 else ""
            label, heading = self._heading(shape, table, suffix)
            lines, origins = [heading, _columns(table)], []
            if not whole:
                rows = table.rows if is_small else table.rows[: 2 if in_detail else 1]
                numbers = [*table.lines, *[0] * len(rows)]
                for row, number in zip(rows, numbers, strict=False):
                    lines.append(f"{number or 'row'}: {_row(table.columns, row)}")
                    origins.append(
                        Origin(shown(path), number, number, table.part, table=table.name)
                    )
                lines += _few_values(table, rows, _VALUES_CHARS // (1 if in_detail else 2))
            doubts = [note.text for note in table.notes if note.is_doubt and is_open]
            lines += [f"Note: {printable(masked(text), _NOTE_CHARS)}" for text in doubts[:1]]
            ends = table.first_line or 0, table.last_line or 0
            origins.append(
                Origin(shown(path), *ends, table.part, False, table.name, table.count or 0)
            )
            found.append(Finding("table", label + suffix, "\n".join(lines), tuple(origins)))
        if found:
            more, origins = whole or self._matching_lines(path, found, is_open)
            if names := [_name(table.name or "") for table in tables if table not in chosen]:
                more = [*more, f"Its other tables: {_some(names)}"]
            last = found.pop()
            text = "\n".join([last.text, *more])
            found.append(Finding("table", last.label, text, (*last.origins, *origins)))
        return found

    def _heading(self, shape: Shape, table: Description, suffix: str) -> tuple[str, str]:
        """What stands for the shape's files, and a line about their table."""
        path = label = shape.paths[0]
        title = f" {_value(masked(table.title), _NAME_CHARS)}" if table.title else ""
        rows = "rows not counted" if table.count is None else counted(table.count, "row")
        lines = (
            f", lines {table.first_line}-{table.last_line}"
            if table.count and table.last_line
            else ""
        )
        about = f"{title}: {rows}{lines}"
        heading = f"'{path}{suffix}'{about}"
        if len(shape.paths) > 1:
            (prefix, own), names = split(path), sorted(split(each)[1] for each in shape.paths)
            among = next(each.files for each in self._reach.listings if each.prefix == prefix)
            if glob := glob_for(names, among):
                label, (before, _, after) = prefix + glob, glob.partition("*")
                stars = _some([name.removeprefix(before).removesuffix(after) for name in names])
                heading = f"'{label}{suffix}': {len(names):,} files alike, * is {stars}."
                heading += f" Of them, '{own}'{about}"
            else:
                heading += f". Alike, in its folder: {_some([n for n in names if n != own])}"
        return shown(label), f"## {printable(shown(heading), 1_500)}"

    def _whole(self, path: str) -> tuple[list[str], list[Origin]] | None:
        text = self._reach.text(path)
        if not text or not text.is_whole:
            return None
        numbered = [(n, text.line(n)) for n in range(1, len(text.lines) + 1)]
        lines = [f"{number}:{line}" for number, line in numbered if line.strip(",;\t")]
        return ["The whole file:", *lines], [text.origin(1, len(text.lines))]

    def _matching_lines(
        self, path: str, found: list[Finding], is_open: bool
    ) -> tuple[list[str], list[Origin]]:
        """Where the file spells what the question names, if its first rows do not."""
        reach, format = self._reach, named_format(path)
        text = reach.text(path) if reach.is_read(path) and not is_nested(path) else None
        # A line of `name: value` can be masked by itself, unlike a row under a header.
        if not text or not (is_open or (format is TEXT and "," not in text.lines[0])):
            return [], []
        told = " ".join(finding.text for finding in found).lower()
        lines, origins = [], []
        for value in reach.question.values:
            pattern = re.compile(rf"(?<!\w){re.escape(value)}(?!\w)", re.IGNORECASE)
            if value.lower() not in told and value.lower() in text.lowered:
                hits = [hit.start() for hit in islice(pattern.finditer(text.text), 1)]
                for number in (text.text.count("\n", 0, hit) + 1 for hit in hits):
                    line = text.line(number).strip()
                    if is_open or re.match(r"[^,;\t]+: ", line):
                        lines.append(f"{number}:{printable(line, _NOTE_CHARS)}")
                        origins.append(text.origin(number, number))
                        told += f" {line.lower()}"
        del lines[_MATCHING_LINES:], origins[_MATCHING_LINES:]
        return ["First lines with the question's values:", *lines] if lines else [], origins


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
    return shapes


def _has_grids(path: str) -> bool:
    return bool((format := named_format(path)) and format.grids)


def _holds_records(format: Format, start: str) -> bool:
    found = format_by_tables(start) if format is TEXT else format
    return bool(start and found and (not found.lists or function(found.lists)(start)))


def _size(findings: list[Finding]) -> int:
    return sum(size(finding.text) + 2 for finding in findings)


def _columns(table: Description) -> str:
    typed = zip(table.columns[:_MOST_COLUMNS], table.types, strict=False)
    more = len(table.columns) - _MOST_COLUMNS
    columns = ", ".join(f"{_name(name)} {kind}".removesuffix(" text") for name, kind in typed)
    return f"Columns: {columns}" + f", and {more:,} more" * (more > 0)


def _row(columns: list[str], row: list[Any]) -> str:
    cells = islice(zip(columns, row, [None, *row], strict=False), _MOST_COLUMNS // 2)
    return ", ".join(
        MASK if is_private(name, value) or names_a_secret(before) else _value(value)
        for name, value, before in cells
    )


def _few_values(table: Description, rows: list[list[Any]], most: int) -> Iterator[str]:
    """All the values of each column that has few, unless the rows show them."""
    if any(map(names_a_secret, chain(*table.rows, *table.values.values()))):
        return
    for column, values in table.values.items():
        place = table.columns.index(column)
        if table.types[place] != "text" or all(v in [row[place] for row in rows] for v in values):
            continue
        line = f"{_name(column)} is one of {', '.join(map(_value, values))}"
        if len(line) <= most and not any(is_private(column, value) for value in values):
            most -= len(line) // 2
            yield line


def _some(names: list[str]) -> str:
    return ", ".join(names if len(names) <= _MOST_NAMES else [*names[:3], "…", names[-1]])


def _name(name: str) -> str:
    return name if name.isidentifier() and len(name) <= _NAME_CHARS else _value(name, _NAME_CHARS)


def _value(value: Any, most: int = _VALUE_CHARS) -> str:
    if isinstance(value, str) and len(value) > most:
        value = f"{value[: most - 1]}…"
    return printable(json.dumps(value, ensure_ascii=False), 4 * most)
