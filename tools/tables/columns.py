"""A column's type: the first spelling that fits every one of its values, or else text."""

import re
from dataclasses import dataclass, field
from typing import Any

from duckdb import DuckDBPyConnection

from dagrep.tools.core.humanize import quoted
from dagrep.tools.core.note import Note, info
from dagrep.tools.core.values import names_a_version
from dagrep.tools.formats.records import Cells
from dagrep.tools.tables import notations
from dagrep.tools.tables.notations import MISSING, Spelling

_SAMPLE = 200
_MAX_CHARS = 60
_CASTS = {"integer": "BIGINT", "number": "DOUBLE", "boolean": "BOOLEAN"}
_CASTS |= {"date": "DATE", "time": "TIMESTAMP"}
_PLURALS = {"boolean": "true or false", "date": "dates", "time": "dates"}
# Sums of decimals are exact, where those of floats are not. These many digits fit 64 bits.
_MAX_SCALE, _MAX_DECIMAL = 6, 1e12
_BIRTH_NAME = re.compile(r"(?i)birth|born|dob|geb|naiss|nacim")
_DATE_NAME = re.compile(r"(?i)date|datum|(?:^|[ _])day$|_(?:at|on)$")


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@dataclass
class Column:
    """A column of text in a table that has been loaded."""

    session: DuckDBPyConnection
    table: str
    field_name: str
    name: str
    cells: Cells
    decimal: str
    notes: list[Note] = field(default_factory=list)

    def typed(self) -> str:
        """The SQL for its values."""
        v = self.field_name
        first = self._all(f"SELECT {v} FROM {self.table} WHERE {v} IS NOT NULL LIMIT {_SAMPLE}")
        if not first:
            return "NULL"
        sample = [text[:_MAX_CHARS] for (text,) in first if not re.fullmatch(MISSING, text)]
        # The sample only saves time: it rules out spellings, and never confirms one.
        shares = {spelling: _share(spelling, sample) for spelling in self._spellings(sample)}
        fitting = [spelling for spelling, share in shares.items() if share == 1]
        for index, spelling in enumerate(fitting):
            if sql := self._read_as(spelling, fitting[index + 1 :]):
                return sql
        if sample and shares and max(shares.values()) >= 0.5 and self.cells is Cells.WRITTEN:
            self._explain([s for s, share in shares.items() if share == max(shares.values())])
        elif len(found := notations.units(sample)) > 1 and self.cells is Cells.WRITTEN:
            self._note("stays_text", f"stays text, since it mixes {', '.join(found[:5])}")
        # What looks the same should compare the same.
        return f"nfc_normalize(replace({v}, chr(160), ' '))" if self.cells is Cells.WRITTEN else v

    def _spellings(self, sample: list[str]) -> list[Spelling]:
        match self.cells:
            case Cells.NUMBERS:
                return [notations.INTEGER, notations.NATIVE_NUMBER]
            case Cells.BOOLEANS:
                return [notations.BOOLEAN]
            case Cells.EXACT:
                return [notations.ISO_DATE, notations.OWN_TIME]
        if names_a_version(self.name) and not _DATE_NAME.search(self.name):
            return [notations.INTEGER]
        unit = next(iter(notations.units(sample)), "")
        decimal = "" if self.decimal == "." and notations.may_be_thousands(sample) else self.decimal
        return [*notations.numbers(decimal, unit), notations.BOOLEAN, *notations.dates(sample)]

    def _read_as(self, spelling: Spelling, later: list[Spelling]) -> str | None:
        v, text = self.field_name, self._text(spelling)
        detail = {
            "number": "max(CASE WHEN contains(t, 'e') OR contains(t, 'E') THEN 99 "
            "WHEN contains(t, '.') THEN strlen(t) - strpos(t, '.') ELSE 0 END), max(abs(x))",
            "integer": "min(x), max(x)",
            "time": f"bool_or(contains({v}, ':')), NULL",
        }.get(spelling.kind, "NULL, NULL")
        [(good, odd, missing, example, *details)] = self._all(
            f"SELECT count(x), count(*) - count(x), "
            f"count(CASE WHEN x IS NULL THEN CASE WHEN {_fits(v, MISSING)} THEN 1 END END), "
            f"min(CASE WHEN x IS NULL THEN {v} END), {detail} FROM ("
            f"SELECT {v}, t, TRY_CAST(t AS {_CASTS[spelling.kind]}) AS x FROM ("
            f"SELECT {v}, CASE WHEN {_fits(v, spelling.pattern)} THEN {text} END AS t "
            f"FROM {self.table} WHERE {v} IS NOT NULL))"
        )
        if not good or odd > missing or (missing and self.cells is Cells.EXACT):
            return None
        if missing:
            self._note(
                "missing_values",
                f"has null for {missing:,} of its values, such as {quoted(example)}",
            )
            text = f"CASE WHEN NOT {_fits(v, MISSING)} THEN {text} END"
        if spelling.note:
            self._note("unit", spelling.note)
        self._note_rival(spelling, later)
        if spelling.lacks_century:
            self._note_century(spelling)
        return self._cast(spelling, text, *details)

    def _cast(self, spelling: Spelling, text: str, first: Any, second: Any) -> str:
        if spelling.kind == "number" and first == 0:
            return f"CAST({text} AS BIGINT)"
        if spelling.kind == "number" and first <= _MAX_SCALE and second < _MAX_DECIMAL:
            # Parsing is fast only into the narrow type, and products need the wide one.
            return f"CAST(CAST({text} AS DECIMAL(18, {first})) AS DECIMAL(38, {first}))"
        if spelling.kind == "time" and not first:
            return f"CAST({text} AS DATE)"
        is_day_count = spelling.kind == "integer" and 20_000 < first <= second < 60_000
        if is_day_count and _DATE_NAME.search(self.name):
            self._note(
                "day_counts", "may be a spreadsheet's dates: DATE '1899-12-30' + CAST(it AS INT)"
            )
        return f"CAST({text} AS {_CASTS[spelling.kind]})"

    def _note_rival(self, spelling: Spelling, later: list[Spelling]) -> None:
        """Say so if another spelling fits just as well, and gives other values."""
        rivals = [
            s for s in later if s.kind == spelling.kind and s.reading not in ("", spelling.reading)
        ]
        if not (spelling.reading and rivals):
            return
        v, ours, theirs = self.field_name, self._value(spelling), self._value(rivals[0])
        rows = f"FROM {self.table} WHERE NOT {_fits(v, MISSING)}"
        if self._all(f"SELECT 1 {rows} AND {theirs} IS NULL LIMIT 1"):
            return
        for (example,) in self._all(f"SELECT {v} {rows} AND {ours} <> {theirs} LIMIT 1"):
            self._note(
                "notation_guessed",
                f"was read {spelling.reading}, as a guess: "
                f"{quoted(example)} could also be read {rivals[0].reading}",
            )

    def _note_century(self, spelling: Spelling) -> None:
        """Recent years go without saying, unless they are years of birth."""
        year = f"year({self._value(spelling)})"
        doubtful = "IS NOT NULL" if _BIRTH_NAME.search(self.name) else "NOT BETWEEN 2000 AND 2035"
        for example, read in self._all(
            f"SELECT {self.field_name}, {year} FROM {self.table} WHERE {year} {doubtful} LIMIT 1"
        ):
            self._note(
                "century_guessed",
                f"has two-digit years: {quoted(example)} was put in {read}, as a guess",
            )

    def _explain(self, closest: list[Spelling]) -> None:
        """A column that is nearly numbers would sort and compare as text, unnoticed."""
        v = self.field_name
        found = []
        for spelling in closest:
            odd = f"WHERE {self._value(spelling)} IS NULL AND NOT {_fits(v, MISSING)}"
            [(count, example)] = self._all(f"SELECT count(*), max({v}) FROM {self.table} {odd}")
            found.append((count, example, spelling.kind))
        count, example, kind = min(found, key=lambda entry: entry[0])
        is_id = count and notations.IDENTIFIER.fullmatch(example)
        if count and not is_id and not names_a_version(self.name):
            self._note(
                "stays_text",
                f"stays text: {count:,} of its values, such as {quoted(example)}, "
                f"cannot be read as {_PLURALS.get(kind, 'numbers')} like the rest",
            )

    def _text(self, spelling: Spelling) -> str:
        return spelling.sql.replace("{v}", self.field_name)

    def _value(self, spelling: Spelling) -> str:
        cast = f"TRY_CAST({self._text(spelling)} AS {_CASTS[spelling.kind]})"
        return f"CASE WHEN {_fits(self.field_name, spelling.pattern)} THEN {cast} END"

    def _note(self, code: str, text: str) -> None:
        self.notes.append(info(code, f"Column {self.name!r} {text}."))

    def _all(self, sql: str) -> list[tuple[Any, ...]]:
        return self.session.execute(sql).fetchall()


def _share(spelling: Spelling, sample: list[str]) -> float:
    matches = map(re.compile(spelling.pattern).fullmatch, sample)
    return sum(map(bool, matches)) / len(sample) if sample else 1


def _fits(value: str, pattern: str) -> str:
    return f"regexp_full_match({value}, {literal(pattern)})"
