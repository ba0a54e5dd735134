"""A column's type: the first spelling that fits every one of its values, or else text."""

import re
from dataclasses import dataclass, field
from typing import Any

from duckdb import DuckDBPyConnection

from dagrep.tools.core.humanize import quoted
from dagrep.tools.core.note import Note, doubt, info
from dagrep.tools.core.values import names_a_version
from dagrep.tools.formats.cells import MISSING, NO_NUMBER, Habits
from dagrep.tools.formats.records import Cells
from dagrep.tools.tables import notations
from dagrep.tools.tables.notations import Spelling
from dagrep.tools.tables.tree import literal

SURPRISE = "a value is unlike the sample"
_SPACES = literal(" \t\n\u00a0")
_SAMPLE = 200
_MAX_CHARS = 60
_CASTS = {"integer": "BIGINT", "number": "DOUBLE", "boolean": "BOOLEAN"}
_CASTS |= {"date": "DATE", "time": "TIMESTAMP"}
_PLURALS = {"boolean": "true or false", "date": "dates", "time": "dates"}
# Sums of decimals are exact, where those of floats are not. These many digits fit 64 bits.
_MAX_SCALE, _MAX_DECIMAL = 6, 1e12
_PLACEHOLDER = re.compile(r"-9{2,}(?:\.9+|\.0)?")
_BIRTH_NAME = re.compile(r"(?i)birth|born|dob|geb|naiss|nacim")
_DATE_NAME = re.compile(r"(?i)date|datum|(?:^|[ _])day$|_(?:at|on)$")


@dataclass
class Column:
    """A column of text in a table that has been loaded."""

    session: DuckDBPyConnection
    table: str
    field_name: str
    name: str
    cells: Cells
    habits: Habits
    is_ranked: bool = False  # the query compares or orders it
    is_sample: bool = False  # the table is the ends of a large file, whose cells are not trimmed
    # Each text follows the column's name.
    notes: list[Note] = field(default_factory=list)
    is_nearly_typed: bool = False
    # Whether a value in the rest of the file could settle what the sample left open.
    is_open: bool = False

    def typed(self) -> str:
        """The SQL for its values. Chosen on a sample, it raises SURPRISE for one that differs."""
        v = self.field_name
        if self.cells is Cells.DURATIONS:
            return f"CAST({v} AS INTERVAL)"
        first = self._all(f"SELECT {v} FROM {self.table} WHERE {v} IS NOT NULL LIMIT {_SAMPLE}")
        samples = {
            marks.pattern: [text[:_MAX_CHARS] for (text,) in first if not marks.fullmatch(text)]
            for marks in map(re.compile, (MISSING, NO_NUMBER))
        }
        sample = samples[NO_NUMBER]
        self.is_open = not sample
        if not first:
            return "NULL"
        # The sample only saves time: it rules out spellings, and never confirms one.
        shares = {
            each: _share(each.pattern, samples[each.missing]) for each in self._spellings(sample)
        }
        fitting = [spelling for spelling, share in shares.items() if share == 1]
        for index, spelling in enumerate(fitting):
            if sql := self._read_as(spelling, fitting[index + 1 :]):
                return sql
        if sample and not names_a_version(self.name):
            self._explain(shares, sample)
        if self.cells is not Cells.WRITTEN:
            return v
        # What looks the same should compare the same.
        tidied = f"nfc_normalize(replace({trimmed(v) if self.is_sample else v}, chr(160), ' '))"
        if not self.is_sample:
            return tidied
        ends = " OR ".join(f"suffix({v}, '{space}')" for space in " \t\n")
        is_tidy = f"{v} >= '!' AND strlen({v}) = length({v}) AND NOT ({ends})"
        return f"CASE WHEN {is_tidy} THEN {v} ELSE {tidied} END"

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
        decimal, shows_decimal, day_first = self.habits
        if decimal == "." and not shows_decimal and notations.may_be_thousands(sample):
            decimal = ""
        numbers = notations.numbers(decimal, unit, notations.may_have_flags(self.name, sample))
        return [*numbers, notations.BOOLEAN, *notations.dates(sample, day_first)]

    def _read_as(self, spelling: Spelling, later: list[Spelling]) -> str | None:
        v, text = self.field_name, self._text(spelling)
        detail = {
            "number": "max(CASE WHEN contains(t, 'e') OR contains(t, 'E') THEN 99 "
            "WHEN contains(t, '.') THEN strlen(t) - strpos(t, '.') ELSE 0 END), max(abs(x))",
            "integer": "NULL, max(x)",
            "time": f"bool_or(contains({v}, ':')), NULL",
        }.get(spelling.kind, "NULL, NULL")
        is_missing = fits(v, spelling.missing)
        [(good, odd, missing, example, least, *details)] = self._all(
            f"SELECT count(x), count(*) - count(x), "
            f"count(CASE WHEN x IS NULL THEN CASE WHEN {is_missing} THEN 1 END END), "
            f"min(CASE WHEN x IS NULL THEN {v} END), min(x), {detail} FROM ("
            f"SELECT {v}, t, TRY_CAST(t AS {_CASTS[spelling.kind]}) AS x FROM ("
            f"SELECT {v}, CASE WHEN {fits(v, spelling.pattern)} THEN {text} END AS t "
            f"FROM {self.table} WHERE {v} IS NOT NULL))"
        )
        if not good or odd > missing or (missing and self.cells is Cells.EXACT):
            return None
        if missing:
            some = "values" if self.is_sample else f"{missing:,} of its values,"
            self._note("missing_values", f"has null for {some} such as {quoted(example)}")
            text = f"CASE WHEN NOT {is_missing} THEN {text} END"
        if spelling.note:
            self._note("unit", spelling.note)
        if spelling.has_marks:
            cause = "has footnote marks or flags, such as * or p, which were left out"
            self._note("footnote_marks", cause)
        self._note_rival(spelling, later)
        if spelling.lacks_century:
            self._note_century(spelling)
        if spelling.kind in ("integer", "number"):
            self._note_placeholder(spelling, least)
        sql = self._cast(spelling, text, least, *details)
        if not self.is_sample:
            return sql
        checks = [fits(v, spelling.pattern)]
        if spelling.kind == "number" and "DOUBLE" not in sql:  # it must not be rounded
            digits = rf"-?(?:0|[1-9][0-9]{{0,11}})?(?:\.[0-9]{{0,{details[0]}}})?"
            checks = [*checks * (spelling is not notations.NUMBER), fits(text, digits)]
        elif spelling.kind == "time" and not details[0]:
            checks.append(f"NOT contains({v}, ':')")
        is_null = f"{v} IS NULL" + f" OR {is_missing}" * bool(missing)
        return (
            f"CASE WHEN {' AND '.join(checks)} THEN {sql} WHEN {is_null} THEN NULL "
            f"ELSE error({literal(SURPRISE)}) END"
        )

    def _cast(self, spelling: Spelling, text: str, least: Any, first: Any, second: Any) -> str:
        if spelling.kind == "number" and first == 0:
            return f"CAST({text} AS BIGINT)"
        if spelling.kind == "number" and first <= _MAX_SCALE and second < _MAX_DECIMAL:
            # Parsing is fast only into the narrow type, and products need the wide one.
            return f"CAST(CAST({text} AS DECIMAL(18, {first})) AS DECIMAL(38, {first}))"
        if spelling.kind == "number" and first <= _MAX_SCALE and not self.is_sample:
            return f"CAST({text} AS DECIMAL(38, {first}))"
        if spelling.kind == "time" and not first:
            return f"CAST({text} AS DATE)"
        is_day_count = spelling.kind == "integer" and 20_000 < least <= second < 60_000
        if is_day_count and _DATE_NAME.search(self.name):
            self._note(
                "day_counts",
                "may be a spreadsheet's dates: DATE '1899-12-30' + CAST(it AS INT)",
                is_doubt=True,
            )
        return f"CAST({text} AS {_CASTS[spelling.kind]})"

    def _note_rival(self, spelling: Spelling, later: list[Spelling]) -> None:
        """Say so if another spelling fits just as well, and the file does not settle it."""
        rivals = [
            s for s in later if s.kind == spelling.kind and s.reading not in ("", spelling.reading)
        ]
        is_number, habits = spelling.kind == "number", self.habits
        is_settled = habits.shows_decimal if is_number else habits.day_first is not None
        if is_settled or not (spelling.reading and rivals):
            return None
        v, ours, theirs = self.field_name, self._value(spelling), self._value(rivals[0])
        rows = f"FROM {self.table} WHERE NOT {fits(v, spelling.missing)}"
        if self._all(f"SELECT 1 {rows} AND {theirs} IS NULL LIMIT 1"):
            return None
        for example, read in self._all(f"SELECT {v}, {ours} {rows} AND {ours} <> {theirs} LIMIT 1"):
            if is_number and "," in example and "point" in spelling.reading:
                text = f"has commas, read as thousands separators: {example} is {read:.15g}"
                return self._note("notation_guessed", text)
            # Nobody writes the month first between dots.
            self.is_open = is_number or "." not in example
            self._note(
                "notation_guessed",
                f"was read {spelling.reading}, as a guess: "
                f"{quoted(example)} could also be read {rivals[0].reading}",
                is_doubt=self.is_open,
            )
        return None

    def _note_placeholder(self, spelling: Spelling, least: float) -> None:
        """Measurements often have -999 for a missing value, far below the real ones."""
        if _PLACEHOLDER.fullmatch(str(least)):
            x = self._value(spelling)
            [(other,)] = self._all(f"SELECT min({x}) FROM {self.table} WHERE {x} > {least}")
            if other is not None and other > least / 2:
                self._note("placeholder", f"has {least:g}, which may stand for a missing value")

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
                # Only near the turn of the hundred years is the other century as likely.
                is_doubt=bool(_BIRTH_NAME.search(self.name) and read > 2000) or 2035 < read < 2050,
            )

    def _explain(self, shares: dict[Spelling, float], sample: list[str]) -> None:
        """A column that is nearly numbers would sort and compare as text, unnoticed."""
        v, best, cause = self.field_name, max(shares.values()), ""
        loose = _share(notations.LOOSE_NUMBER, sample)
        if best >= 0.5 and self.cells is Cells.WRITTEN:
            found = []
            for spelling in (each for each, share in shares.items() if share == best):
                odd = f"WHERE {self._value(spelling)} IS NULL AND NOT {fits(v, spelling.missing)}"
                [(count, example)] = self._all(f"SELECT count(*), max({v}) FROM {self.table} {odd}")
                found.append((count, example, spelling.kind))
            count, example, kind = min(found, key=lambda entry: entry[0])
            if not count or notations.IDENTIFIER.fullmatch(example):
                return
            some = "values" if self.is_sample else f"{count:,} of its values,"
            like = _PLURALS.get(kind, "numbers")
            cause = f"{some} such as {quoted(example)}, cannot be read as {like} like the rest"
        elif len(units := notations.units(sample)) > 1 and self.cells is Cells.WRITTEN:
            cause = f"it mixes {', '.join(units[:5])}"
        elif loose >= 0.5 and not any(map(notations.IDENTIFIER.fullmatch, sample)):
            cause = f"it has values such as {quoted(max(sample, key=len))}"
        if cause and (self.is_ranked or self.cells is Cells.WRITTEN):
            self.is_nearly_typed = True
            order = ", so it is ordered letter by letter" * self.is_ranked
            hint = "; number(x) reads what it can" * (loose >= 0.5)
            self._note("stays_text", f"stays text{order}: {cause}{hint}", is_doubt=self.is_ranked)

    def _text(self, spelling: Spelling) -> str:
        return spelling.sql.replace("{v}", self.field_name)

    def _value(self, spelling: Spelling) -> str:
        cast = f"TRY_CAST({self._text(spelling)} AS {_CASTS[spelling.kind]})"
        return f"CASE WHEN {fits(self.field_name, spelling.pattern)} THEN {cast} END"

    def _note(self, code: str, text: str, *, is_doubt: bool = False) -> None:
        self.notes.append((doubt if is_doubt else info)(code, text))

    def _all(self, sql: str) -> list[tuple[Any, ...]]:
        return self.session.execute(sql).fetchall()


def trimmed(cell: str) -> str:
    # trim() is slow, and few cells need it.
    ends = (f"{end}({cell}, '{space}')" for end in ("prefix", "suffix") for space in " \t\n\u00a0")
    cut = f"nullif(trim({cell}, {_SPACES}), '')"
    return f"CASE WHEN {' OR '.join(ends)} THEN {cut} WHEN {cell} <> '' THEN {cell} END"


def _share(pattern: str, sample: list[str]) -> float:
    matches = map(re.compile(pattern).fullmatch, sample)
    return sum(map(bool, matches)) / len(sample) if sample else 1


def fits(value: str, pattern: str) -> str:
    return f"regexp_full_match({value}, {literal(pattern)})"
