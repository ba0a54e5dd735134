"""The ways in which people write numbers and dates, each with the SQL that reads it.

The patterns mean the same to Python, which tries them on a sample, and to DuckDB, which checks
every value.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from dagrep.tools.formats.cells import DATED, FLAG, MARK_AFTER, MARK_BEFORE, MISSING, NO_NUMBER
from dagrep.tools.tables.tree import literal

# Digits that are a name: a zip code, a phone number, or more than a number can hold.
IDENTIFIER = re.compile(r"[+0][0-9]+|[0-9]{19,}")

# A two-digit year is in the hundred years from this one.
FIRST_YEAR = 1950

_CURRENCY = r"(?:US|[ACR])?\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR|SEK|NOK|DKK|PLN|kr|zł"
_MEASURE = r"%|[kmµ]?g|[kcm]?m|m?[lL]|m?s|min|h|[kMGT]B|kWh|°[CF]|lbs?|pcs"
_GAP = "[ \u00a0\u202f]?"
_GROUPERS = " \u00a0\u202f\u2009'’"
_DIGITS = f"[-+−(]*[0-9][0-9.,{_GROUPERS}]*?"
_WITH_UNIT = re.compile(
    rf"[-+−(]?({_CURRENCY}){_GAP}{_DIGITS}[-)]?|{_DIGITS}{_GAP}({_CURRENCY}|{_MEASURE})[-)]?"
)
_RAISED = "[⁰¹²³⁴-⁹]{1,2}"
_POWER = f"(?:10|2|.*[A-Za-z]){_RAISED}"  # in 10³ and m² it marks no footnote
_MARKS = f"^{MARK_BEFORE}|(?:{MARK_AFTER}|{FLAG}|{_RAISED})$"
_WHOLE = "(?:0|[1-9][0-9]{0,17})"
_DOTTED_THOUSANDS = re.compile(r"0|-?[1-9][0-9]{0,2}(?:\.[0-9]{3})?")
_EXPONENT = r"-?[0-9]+(?:\.[0-9]+[eE][-+]?|[eE][-+])[0-9]{1,3}"

_DAY = "[0-9]{1,2}"
_YEAR = "[12][0-9]{3}"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_TIME = r"(?:,? [0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?(?: [AaPp][Mm])?)?"
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_ISO_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO_TIME = r"[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,9})?)?"


@dataclass(frozen=True)
class Spelling:
    kind: Literal["integer", "number", "boolean", "date", "time"]
    pattern: str
    # From the text `{v}` to something that casts to the kind.
    sql: str = "{v}"
    # How it reads a value that its rival, the next spelling with a `reading`, reads otherwise.
    reading: str = ""
    note: str = ""
    lacks_century: bool = False
    has_marks: bool = False  # of footnotes, or flags

    @property
    def missing(self) -> str:
        """The pattern for what stands in place of a value."""
        return NO_NUMBER if self.kind in ("integer", "number") else MISSING


INTEGER = Spelling("integer", f"-?{_WHOLE}")
NUMBER = Spelling("number", rf"-?(?:{_WHOLE}(?:\.[0-9]+)?|\.[0-9]+)|{_EXPONENT}")
NATIVE_NUMBER = Spelling("number", r"-?[0-9]{1,18}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
# Much quicker to read than the same with thousands separators and units.
_PLAIN_COMMA = Spelling(
    "number", f"-?{_WHOLE}(?:,[0-9]+)?", "replace({v}, ',', '.')", "with a decimal comma"
)
BOOLEAN = Spelling("boolean", "(?i:true|false)")
ISO_DATE = Spelling("date", _ISO_DAY)
# As dagrep itself writes a time, so that it comes out again unchanged.
OWN_TIME = Spelling("time", _ISO_DAY + "T[0-9]{2}:[0-9]{2}:[0-9]{2}")


def units(sample: Sequence[str]) -> list[str]:
    matches = filter(None, (_WITH_UNIT.fullmatch(re.sub(_MARKS, "", v)) for v in set(sample)))
    return sorted({match[1] or match[2] for match in matches})


def may_be_thousands(sample: Sequence[str]) -> bool:
    """Decimals seldom come as 1.234, 12.500 and 987: always three of them, or else none."""
    is_mixed = len({"." in value for value in sample}) == 2
    return is_mixed and all(map(_DOTTED_THOUSANDS.fullmatch, sample))


def may_have_flags(name: str, sample: Sequence[str]) -> bool:
    """Outside statistics, `12 b` is a house, and a column of `50 p` or `3 d` has a unit."""
    is_mixed = len({value.partition(" ")[2] for value in sample}) > 1
    is_measured = any(re.search(r"[.,]\d|\d{4}|\d p|\(", value) for value in sample)
    return bool(DATED.fullmatch(name)) or (is_measured and (is_mixed or " " not in sample[0]))


def numbers(decimal: str, unit: str, has_flags: bool) -> list[Spelling]:
    """Most likely first. `decimal` is the mark that the rest of the file seems to use."""
    point, comma = _dressed(".", ",", unit), _dressed(",", ".", unit)
    orders = {
        ".": [NUMBER, point, comma],
        ",": [_PLAIN_COMMA, comma, point, NUMBER],
        "": [point, comma, NUMBER],
    }
    marked = (comma, point) if decimal == "," else (point, comma)
    return [INTEGER, *orders[decimal], *(_with_marks(each, has_flags) for each in marked)]


def _with_marks(spelling: Spelling, has_flags: bool) -> Spelling:
    after = "|".join([MARK_AFTER, _RAISED, *[FLAG] * has_flags])
    sql = spelling.sql.replace("{v}", f"regexp_replace({{v}}, {literal(_MARKS)}, '', 'g')")
    return replace(
        spelling,
        pattern=f"(?:{MARK_BEFORE})?(?:{spelling.pattern})(?:{after})?",
        sql=f"CASE WHEN NOT regexp_full_match({{v}}, '{_POWER}') THEN {sql} END",
        has_marks=True,
    )


def _dressed(decimal: str, grouper: str, unit: str) -> Spelling:
    """With thousands separators, a unit, or a minus as typesetters and accountants write it."""
    group, mark = f"[{grouper}{_GROUPERS}]", re.escape(decimal)
    grouped = f"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}}){{1,5}}"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2}){1,5},[0-9]{3}" if grouper == "," else ""
    bare = f"(?:(?:{_WHOLE}|{grouped}{lakhs})(?:{mark}[0-9]+)?|{mark}[0-9]+)"
    sign = re.escape(unit)
    body = f"(?:{sign}{_GAP}[-−]?{bare}|{bare}(?:{_GAP}{sign})?)" if unit else bare
    # A plus before many digits starts a phone number.
    plus = rf"\+(?:0|[1-9][0-9]{{0,5}})(?:{mark}[0-9]+)?(?:{_GAP}{sign})?"
    digits = f"replace(regexp_replace({{v}}, '[^0-9{decimal}]', '', 'g'), ',', '.')"
    return Spelling(
        "number",
        rf"[-−]?{body}|{body}-|\({body}\)|{plus}",
        f"CASE WHEN regexp_matches({{v}}, '[-−(]') THEN '-' ELSE '' END || {digits}",
        reading=f"with a decimal {'point' if decimal == '.' else 'comma'}",
        note=f"is in {unit}" if unit else "",
    )


def dates(sample: Sequence[str], day_first: bool | None) -> list[Spelling]:
    timed = any(":" in value for value in sample)

    def spelled(pattern: str, *days: str, reading: str = "") -> Spelling:
        formats = [day + time for time in _TIMES for day in days]  # the likeliest first
        sql = f"try_strptime(regexp_replace({{v}}, '(?:[-./ ]|, )+', ' ', 'g'), {formats})"
        if lacks_century := days[0].endswith("%y"):
            sql = f"({sql} - to_years(100 * CAST(year({sql}) >= {FIRST_YEAR + 100} AS INT)))"
        return Spelling("time", f"(?:{pattern}){_TIME}", sql, reading, lacks_century=lacks_century)

    def orders(pattern: str, year: str) -> list[Spelling]:
        day = spelled(pattern, f"%d %m {year}", reading="day first")
        month = spelled(pattern, f"%m %d {year}", reading="month first")
        is_usual = not any("/" in value for value in sample)
        return [day, month] if (is_usual if day_first is None else day_first) else [month, day]

    zone = " ?(?:Z|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)"
    # DuckDB wants seconds before a zone, and no space before an offset.
    tidy = r"regexp_replace(regexp_replace({v}, ' ([-+Z])', '\1'), '^(.{16})([^:])', '\1:00\2')"
    in_utc = f"timezone('UTC', TRY_CAST({tidy} AS TIMESTAMPTZ))"
    return [
        *([] if timed else [ISO_DATE]),
        Spelling("time", f"{_ISO_DAY}(?:{_ISO_TIME})?"),
        Spelling("time", _ISO_DAY + _ISO_TIME + zone, in_utc, note="is in UTC"),
        spelled(f"{_YEAR}(?:[-/]{_DAY}[-/]{_DAY}|\\.[0-9]{{2}}\\.[0-9]{{2}})", "%Y %m %d"),
        *orders(f"{_DAY}[-./]{_DAY}[-./]{_YEAR}", "%Y"),
        *orders(f"{_DAY}/{_DAY}/[0-9]{{2}}|[0-9]{{2}}\\.[0-9]{{2}}\\.[0-9]{{2}}", "%y"),
        spelled(
            rf"(?:{_DAY}\.?[- ]{_MONTH}|{_MONTH}\.? {_DAY})\.?,?[- ]{_YEAR}",
            *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
        ),
        spelled(f"{_DAY}-{_MONTH}-[0-9]{{2}}", "%d %b %y"),
    ]


_SCALES = {"k|thousand": 3, "mm?|mn|mio|million": 6, "bn?|mrd|billion": 9, "tn|trillion": 12}
_ANY_DIGITS = (
    f"[0-9]{{1,3}}(?:[.,{_GROUPERS}][0-9]{{2,3}})*(?:[.,][0-9]+)?"
    "|[0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]+)?"
)
# All that `number` reads. Its groups are a currency, the digits and a scale.
LOOSE_NUMBER = (
    rf"(?:{MARK_BEFORE})?(?:[<>≤≥]=?|[~≈])? ?[-+−(]?((?:{_CURRENCY})?){_GAP}[-−(]?({_ANY_DIGITS})"
    rf"{_GAP}((?:(?i:{'|'.join(_SCALES)})\.?)??){_GAP}(?:{_CURRENCY}|{_MEASURE})?\)?-?"
    rf"(?:{MARK_AFTER}|{FLAG})?"
)


def number_macro(decimal: str) -> str:
    """`number(x)`. `decimal` is the mark that decides 1.234 and 1,234."""
    currency, digits, scale = (
        f"regexp_extract(t, {literal(f'^(?:{LOOSE_NUMBER})$')}, {group})" for group in (1, 2, 3)
    )

    def groups_with(mark: str, other: str) -> str:
        """Whether it stands between thousands. Once and alone, it may be the decimal mark."""
        whole = f"[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{2,3}})*[{mark}][0-9]{{3}}"
        is_decimal = f"regexp_full_match(d, '[0-9]+[{decimal}][0-9]+')"
        return f"regexp_full_match(d, '{whole}(?:[{other}][0-9]+)?') AND NOT {is_decimal}"

    plain = (
        f"CASE WHEN {groups_with(',', '.')} THEN replace(d, ',', '') "
        f"WHEN {groups_with('.', ',')} THEN replace(replace(d, '.', ''), ',', '.') "
        "ELSE replace(d, ',', '.') END"
    )
    # 5m is five metres and 5 b has a flag, unless they are money.
    powers = "".join(
        f"WHEN {currency} <> '' AND regexp_matches(t, '[0-9] ?{letters}$') THEN 'e{power}' "
        for letters, power in (("mm?", 6), ("b", 9))
    )
    powers += "WHEN suffix(t, ' b') THEN '' " + " ".join(
        f"WHEN regexp_full_match({scale}, '(?i)(?:{words})[.]?') THEN 'e{power}'"
        for words, power in _SCALES.items()
    )
    sign = "CASE WHEN regexp_matches(t, '^[^0-9]*[-−(]|-$') THEN '-' ELSE '' END"
    size = f"_plain(regexp_replace({digits}, {literal(f'[{_GROUPERS}]')}, '', 'g'))"
    return (
        f"CREATE MACRO _plain(d) AS {plain}; CREATE MACRO _number(t) AS "
        f"TRY_CAST({sign} || {size} || CASE {powers} ELSE '' END AS DOUBLE); "
        "CREATE MACRO number(x) AS CASE WHEN typeof(x) = 'VARCHAR' "
        "THEN _number(trim(CAST(x AS VARCHAR))) ELSE TRY_CAST(CAST(x AS VARCHAR) AS DOUBLE) END"
    )
