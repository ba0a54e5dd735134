"""A file's tables in words: what it takes to write a query on them."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import Any

from dagrep.tools.core.humanize import counted
from dagrep.tools.core.origin import Origin
from dagrep.tools.fs.globs import split
from dagrep.tools.fs.paths import shown
from dagrep.tools.look.findings import Finding, Text, printable
from dagrep.tools.look.masking import MASK, is_private, masked, may_be_private, names_a_secret
from dagrep.tools.look.reach import Reach, is_nested
from dagrep.tools.look.shapes import glob_for
from dagrep.tools.tables.describe import Description

# Up to these a file comes whole: in detail, and in brief.
_WHOLE_CHARS, _TINY_CHARS = 1_300, 250
_MOST_TABLES, _MOST_COLUMNS, _MOST_NAMES = 4, 60, 12
_VALUE_CHARS, _NAME_CHARS, _VALUES_CHARS, _NOTE_CHARS = 60, 120, 330, 200
_MATCHING_LINES = 3
_KEY_AND_VALUE = re.compile(r"[^,;\t]+: ")

# Lines to show, and where they came from.
_Shown = tuple[list[str], list[Origin]]


class TableText:
    """Of files of one shape, told by the first of them."""

    def __init__(self, reach: Reach, paths: list[str], tables: list[Description]) -> None:
        self._reach, self._paths, self._path, self._tables = reach, paths, paths[0], tables
        # Whether its lines may be shown as they stand, where cells cannot be masked by column.
        self._is_open = not any(may_be_private(name) for each in tables for name in each.columns)

    def findings(self, *, in_detail: bool) -> list[Finding]:
        text, most = self._text, _WHOLE_CHARS if in_detail else _TINY_CHARS
        is_small = text is not None and text.is_whole and len(text.text) <= most
        is_whole = is_small and self._is_open and len(self._paths) == 1
        chosen = self._tables[:_MOST_TABLES] if is_whole else self._likeliest(in_detail)
        rows = 0 if is_whole else None if is_small else 1 + in_detail
        found = [self._finding(table, rows) for table in chosen]
        lines, origins = list[str](), list[Origin]()
        if text and is_whole:
            lines, origins = _whole(text)
        elif text and in_detail and not is_nested(self._path):
            lines, origins = self._matching_lines(text, found)
        if others := [_brief(table) for table in self._tables if table not in chosen]:
            lines.append(f"Its other tables: {_some(others)}")
        last = found.pop()
        more = "\n".join([last.text, *lines])
        return [*found, replace(last, text=more, origins=(*last.origins, *origins))]

    @cached_property
    def _text(self) -> Text | None:
        return self._reach.text(self._path) if self._reach.is_read(self._path) else None

    def _likeliest(self, in_detail: bool) -> list[Description]:
        """The main table, and in detail those that match the question at least as well."""
        counts, (main, *others) = self._reach.question.matcher.counts, self._tables

        def words(table: Description) -> int:
            return len(counts(f"{table.name or ''} {table.title} {' '.join(table.columns)}"))

        rivals = [table for table in others if in_detail and words(table) >= words(main)]
        return [main, *sorted(rivals, key=words, reverse=True)][:_MOST_TABLES]

    def _finding(self, table: Description, most_rows: int | None) -> Finding:
        suffix = f":{table.name}" if table.name else ""
        label, heading = self._heading(table, suffix)
        ends = table.first_line, table.last_line
        all_rows = Origin(shown(self._path), *ends, table.part, False, table.name, table.count or 0)
        lines, origins = [f"## {printable(heading, 1_500)}", _columns(table)], [all_rows]
        rows = table.rows[:most_rows]
        for row, number in zip(rows, [*table.lines, *[0] * len(rows)], strict=False):
            lines.append(f"{number or 'row'}: {_row(table.columns, row)}")
            origins.append(Origin(shown(self._path), number, number, table.part, table=table.name))
        if rows:
            lines += _few_values(table, rows, _VALUES_CHARS * min(len(rows), 2) // 2)
        # With several tables, the usual doubt is about that, which the heading settles.
        if self._is_open and len(self._tables) == 1:
            doubts = [masked(note.text) for note in table.notes if note.is_doubt]
            lines += [f"Note: {printable(text, _NOTE_CHARS)}" for text in doubts[:1]]
        anchored = tuple(origin.anchored(table.anchors) for origin in origins)
        return Finding("table", label + suffix, "\n".join(lines), anchored)

    def _heading(self, table: Description, suffix: str) -> tuple[str, str]:
        """What stands for the files, and a line about their table."""
        about = f" {_value(masked(table.title), _NAME_CHARS)}: " if table.title else ": "
        about += "rows not counted" if table.count is None else counted(table.count, "row")
        if table.count and table.last_line:
            about += f", lines {table.first_line}-{table.last_line}"
        path, (prefix, own) = shown(self._path), split(self._path)
        heading = f"'{path}{suffix}'{about}"
        if len(self._paths) == 1:
            return path, heading
        names = sorted(split(each)[1] for each in self._paths)
        among = next(each.files for each in self._reach.listings if each.prefix == prefix)
        if not (glob := glob_for(names, among)):
            others = _some([shown(name) for name in names if name != own])
            return path, f"{heading}. Alike, in its folder: {others}"
        before, _, after = glob.partition("*")
        stars = _some([name.removeprefix(before).removesuffix(after) for name in names])
        heading = f"'{prefix}{glob}{suffix}': {len(names):,} files alike, * is {stars}."
        return shown(prefix + glob), shown(f"{heading} Of them, '{own}'{about}")

    def _matching_lines(self, text: Text, found: list[Finding]) -> _Shown:
        """Where the file spells what the question names, if its first rows do not."""
        told = " ".join(finding.text for finding in found).lower()
        seen = {origin.first_line for finding in found for origin in finding.origins}
        lines: dict[int, str] = {}
        for value in self._reach.question.values:
            word = re.escape(value.lower())
            hit = value.lower() not in told and re.search(
                rf"{word}(?<!\w{word})(?!\w)", text.lowered
            )
            if hit and (number := text.lowered.count("\n", 0, hit.start()) + 1) not in seen:
                line = text.line(number).strip()
                # A key and its value can be masked by themselves, unlike a row under a header.
                if (self._is_open or _KEY_AND_VALUE.match(line)) and len(lines) < _MATCHING_LINES:
                    lines[number] = f"{number}:{printable(line, _NOTE_CHARS)}"
                    told += f" {line.lower()}"
        heading = ["First lines with the question's values:"] if lines else []
        return [*heading, *lines.values()], [text.origin(number, number) for number in lines]


def _whole(text: Text) -> _Shown:
    numbered = ((number, text.line(number)) for number in range(1, len(text.lines) + 1))
    lines = [f"{number}:{line}" for number, line in numbered if line.strip(",;\t")]
    return ["The whole file:", *lines], [text.origin(1, len(text.lines))]


def _brief(table: Description) -> str:
    title = f" {_value(masked(table.title))}" if table.title else ""
    return f":{printable(table.name or '', _VALUE_CHARS)}{title}"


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
        # A single currency or unit saves the model from grouping by it.
        is_single = len(values) == 1 and len(rows) < (table.count or 0)
        is_shown = all(value in [row[place] for row in rows] for value in values)
        if table.types[place] != "text" or (is_shown and not is_single):
            continue
        listed = ", ".join(map(_value, values))
        line = f"{_name(column)} is {'only' if is_single else 'one of'} {listed}"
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
