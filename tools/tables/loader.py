"""From the bytes of files and earlier results to a session's views, and the notes on them."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import orjson

from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.humanize import counted, first_few
from dagrep.tools.core.note import Note, doubt, gap
from dagrep.tools.formats import encodings
from dagrep.tools.formats.records import ALL, Cells, DataFile, Records, from_columns, tables_of
from dagrep.tools.tables.session import Piece, SqlSession, View

_MAX_NOTES = 12
_FEW_FILES = 100  # so many can each be looked at and typed alone
_END_BYTES = 1 << 18  # of a large file, at each end


class _Remark(NamedTuple):
    note: Note
    paths: tuple[str, ...] = ()
    column: str = ""


class Loader:
    def __init__(self, session: SqlSession, data: bytes, *, is_wary: bool = False) -> None:
        """A wary one takes no large file's types from a sample."""
        self._session = session
        self._data = data
        self._offset = 0
        self._is_wary = is_wary
        self._remarks: list[_Remark] = []
        self.large: list[DataFile] = []

    def group(self, entries: list[dict[str, Any]], labelled: bool) -> View:
        """One bad file among several costs a note. If all are bad, the call fails."""
        files = [DataFile(**entry) for entry in entries]
        failures: list[str] = []
        views: list[View] = []
        for _, alike in groupby(self._pieces(files, failures), key=_shape):
            own, pieces = zip(*alike, strict=True)
            try:
                views += self._add(own[0], [*pieces])
            except ToolError as error:
                failures.append(f"{own[0].path!r} cannot be read as data: {error}")
        if failures and not views:
            raise ToolError(failures[0])
        self._remarks += [_Remark(gap("skipped", f"Skipped: {each}")) for each in failures]
        labels = ["path"] * labelled + ["sheet"] * any(file.sheet == ALL for file in files)
        stacked = self._session.stack(views, labels)
        for view in views:
            self._remark_on(view)
        self._remarks += [_Remark(n, (), name) for name, own in stacked.notes.items() for n in own]
        self._compare_units(views)
        return stacked

    def one(self, file: DataFile, records: Records) -> View:
        view = self._session.add([Piece(file.path, records)])
        self._remark_on(view)
        return self._session.stack([view], [])

    def table(self, number: int, size: int, hidden: list[str]) -> View:
        columns = orjson.loads(self._take(size))
        records = from_columns(columns, list(columns.values()), Cells.EXACT)
        view = self._session.add([Piece(number, records)])
        self._remarks += [
            _Remark(n, (), c) for c, own in view.notes.items() for n in own if n.is_doubt
        ]
        stacked = self._session.stack([view], [])
        stacked.hidden += [name for name in hidden if self._session.usage.wants(name)]
        return stacked

    def notes(self) -> list[Note]:
        """One for each cause, with the doubts first if there are too many."""
        causes: dict[object, list[_Remark]] = {}
        seen = Counter[object]()
        for remark in self._remarks:
            note = remark.note
            seen[note.code, remark.paths, remark.column] += 1
            # Notes of one code differ in detail from file to file, and column to column.
            detail: object = seen[note.code, remark.paths, remark.column]
            if note.code in ("unit", "skipped"):
                detail = note.text
            elif note.code in ("stays_text", "mixed_units"):
                detail = remark.column
            causes.setdefault((note.code, note.level, detail), []).append(remark)
        notes = [*map(_worded, causes.values())]
        if len(notes) > _MAX_NOTES:
            notes.sort(key=lambda note: (not note.is_gap, not note.is_doubt))
            rest = notes[_MAX_NOTES:]
            notes[_MAX_NOTES:] = [rest[0].worded(f"There are {counted(len(rest), 'more note')}.")]
        return notes

    def _pieces(
        self, files: list[DataFile], failures: list[str]
    ) -> Iterator[tuple[DataFile, Piece]]:
        like: dict[str, Records] = {}
        for file in files:
            try:
                if file.descriptor is not None:
                    tables = [_ends(file, file.descriptor)]
                else:
                    tables = tables_of(file, self._take(file.size), like.get(file.reader))
            except ToolError as error:
                failures.append(f"{file.path!r} cannot be read as data: {error}")
                continue
            if len(files) > _FEW_FILES and not file.sheet:
                like[file.reader] = tables[0]
            yield from ((file, Piece(file.path, records)) for records in tables)

    def _add(self, file: DataFile, pieces: list[Piece]) -> list[View]:
        session = self._session
        if file.descriptor is not None:
            self.large.append(file)
            options = {"as_text": file.as_text, "is_wary": self._is_wary}
            return [session.add_large(pieces[0], file.descriptor, **options)]
        view = session.add(pieces, as_text=file.as_text)
        if view.is_nearly_typed and 1 < len(pieces) <= _FEW_FILES:  # each may have its own spelling
            return [session.add([piece]) for piece in pieces]
        return [view]

    def _remark_on(self, view: View) -> None:
        usage = self._session.usage
        for source, records, _ in view.pieces:
            # A query that picks rows by their label knows about the odd ones.
            is_picked = all(name.lower() in usage.filtered for name in records.label_columns)
            counts_rows = "count_star" in usage.functions or (
                "count" in usage.functions
                and any(n.lower() in usage.names for n in records.names[:1])
            )
            spoiling = {
                "subtotals": usage.weighs_rows and not is_picked,
                "lone_cells": counts_rows and not usage.filtered,
                "omitted_labels": any(name.lower() in usage.filtered for name in records.names[:1]),
            }
            for note in records.notes:
                if spoiling.get(note.code):
                    note = replace(note, level="doubt")
                self._remarks.append(_Remark(note, (str(source),)))
        paths = tuple(dict.fromkeys(str(piece.source) for piece in view.pieces))
        for name, notes in view.notes.items():
            for note in notes:
                if note.code == "mixed_units" and f"{name} unit".lower() in usage.names:
                    note = replace(note, level="info")
                elif note.code == "placeholder" and usage.weighs_rows:
                    is_handled = name.lower() in usage.filtered or "nullif" in usage.functions
                    note = note if is_handled else replace(note, level="doubt")
                self._remarks.append(_Remark(note, paths, name))

    def _compare_units(self, views: list[View]) -> None:
        units: dict[str, dict[str, None]] = {}
        for view in views:
            for name, notes in view.notes.items():
                units.setdefault(name, {}).update((n.text, None) for n in notes if n.code == "unit")
        for name, texts in units.items():
            if len(texts) > 1:
                note = doubt(
                    "mixed_units", f"mixes units: by file or sheet, it {' or '.join(texts)}"
                )
                self._remarks.append(_Remark(note, (), name))

    def _take(self, size: int) -> bytes:
        self._offset += size
        return self._data[self._offset - size : self._offset]


def too_irregular(file: DataFile, cause: str) -> str:
    return (
        f"{cause}. Beyond {file.max_bytes >> 20:,} MB only one plain table in UTF-8 is read; "
        "DAGREP_MAX_UNPACKED_MB sets that limit"
    )


def _ends(file: DataFile, descriptor: int) -> Records:
    """The start and end of a large file, as a table."""
    head = os.pread(descriptor, _END_BYTES, 0)
    if not file.is_plain:
        return tables_of(file, b"")[0]
    if not encodings.encoding_of(head).codec.startswith("utf-8"):
        raise ToolError(too_irregular(file, "it has another encoding"))
    size = os.fstat(descriptor).st_size
    tail = os.pread(descriptor, _END_BYTES, max(len(head), size - _END_BYTES))
    head = head.removeprefix(b"\xef\xbb\xbf")
    data = (
        _whole_rows(head, from_start=True) + _whole_rows(tail, from_start=False) if tail else head
    )
    records, *others = tables_of(replace(file, lists_all=True), data)
    odd = [
        n.text for n in records.notes if n.code in ("total", "footer", "aside", "repeated_header")
    ]
    if others or odd or file.cells or not (records.count and records.csv()):
        raise ToolError(too_irregular(file, odd[0][:-1] if odd else "it is not one table"))
    return records


def _whole_rows(data: bytes, *, from_start: bool) -> bytes:
    """Cut at a line end that has an even number of quotes between it and the file's own end."""
    lines = data.split(b"\n")
    lines = lines[:-1] if from_start else lines[1:]
    quotes = sum(line.count(b'"') for line in lines)
    while quotes % 2:
        quotes -= lines.pop(-1 if from_start else 0).count(b'"')
    return b"\n".join(lines) + b"\n" * from_start


def _shape(entry: tuple[DataFile, Piece]) -> object:
    file, (_, records, _) = entry
    if file.descriptor is not None or records.parquet is not None:
        return object()
    return records.names, records.cells, records.habits


def _worded(remarks: list[_Remark]) -> Note:
    first = remarks[0]
    same = [each for each in remarks if (each.note, each.column) == (first.note, first.column)]
    paths = [*dict.fromkeys(path for each in same for path in each.paths)]
    text = f"Column {first.column!r} {first.note.text}." if first.column else first.note.text
    others = [*dict.fromkeys(repr(each.column) for each in remarks if each.column != first.column)]
    more = len({path for each in remarks for path in each.paths}) - len(paths)
    likewise = [first_few(others, 4)] * bool(others) + [counted(more, "other file")] * bool(more)
    if likewise:
        text += f" Likewise {', and '.join(likewise)}."
    return first.note.worded(f"{first_few(paths, 1)}: {text}" if paths else text)
