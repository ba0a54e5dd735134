"""Whether the words of a quote bear out a number or a date. All text here is in lower case."""

import math
import re
from collections.abc import Iterator
from datetime import date
from enum import IntEnum

_DIGITS = re.compile(r"(\d+(?:[.,']\d+| \d{3}(?!\d))*|[.,]\d+)(?:e([-+]?\d\d?)\b)?")
# What may follow a number, and the powers of ten that it may stand for.
_SCALES = {
    r"%|per ?cent|prozent|pour ?cent|por ?ciento": (-2,),
    r"k\b|thousand|tsd|tausend|千": (3,),
    r"[万萬]": (4,),
    r"lakh": (5,),
    r"m[mn]?\b|mill?[ij][oó]|millon|mio|mln": (6,),
    r"crore": (7,),
    r"[億亿]": (8,),
    r"bn?\b|mill?[ij]ard|mrd|bilh": (9,),
    r"bill?io": (9, 12),
    r"tn?\b|trill?io": (12,),
}
_NUMBER_WORD = re.compile(r"hundred|thousand|illion|half|quarter")

_MONEY = r"(?:[a-z]{0,2}[$€£¥₹]|usd|eur|gbp|chf)"
# After a letter or a digit, a dash joins: INV-40, 10-20, 5%-8%.
_MINUS = re.compile(rf"(?:(?<![\w%)-])|(?<=usd|eur|gbp|chf))-(?:{_MONEY} ?)?$")
_DASH = re.compile(rf"- ?(?:{_MONEY} ?)?$|minus (?:{_MONEY} ?)?$")
_OPENING = re.compile(rf"\( ?(?:{_MONEY} ?)?$")
_CLOSING = re.compile(rf" ?(?:{_MONEY}|%)? ?\)")
_TRAILING_MINUS = re.compile(r"-(?!\S)")
_LEDGER_MARK = re.compile(r" ?[cd]r\b")

_MONTH = re.compile(
    r"(?<![a-zà-ÿ])(?:(jan|january)|(feb|february)|(mar|march)|(apr|april)|(may)|(june?)|(july?)"
    r"|(aug|august)|(sept?|september)|(oct|october)|(nov|november)|(dec|december))(?![a-zà-ÿ])"
)
_IN_DIGITS = re.compile(r"(?<!\d)(\d{1,4}) ?([./年년-]) ?(\d\d?) ?(?:\2|[月월]) ?(\d{1,4})(?!\d)")


class Bearing(IntEnum):
    AGAINST = 0
    # The words allow the value, but it takes a reader to say that they mean it.
    OPEN = 1
    FOR = 2


def on_number(value: float, quote: str, before: str = "", after: str = "") -> Bearing:
    """The text around the quote counts too, since a quote may leave the sign out."""
    if not re.search(r"\d", quote):  # as in "thirty days", in any language
        could_be = (value == int(value) and abs(value) < 100) or _NUMBER_WORD.search(quote)
        return Bearing.OPEN if could_be else Bearing.AGAINST
    return max(
        (
            _on_sign(value, before + quote[: found.start()], found[0], quote[found.end() :] + after)
            for found in _DIGITS.finditer(quote)
            if any(math.isclose(abs(value), n, rel_tol=1e-13) for n in _sizes(found))
        ),
        default=Bearing.AGAINST,
    )


def on_date(day: date, quote: str, text: str = "") -> Bearing:
    """A year that the quote leaves out may stand elsewhere in the `text`."""
    if f"{day:%Y%m%d}" in quote:
        return Bearing.FOR
    written = [*_IN_DIGITS.finditer(quote)]
    if any(_spells(found, day) for found in written):
        return Bearing.FOR
    rest = _IN_DIGITS.sub(" ", quote)
    numbers = [int(digits) for digits in re.findall(r"\d{1,9}", rest)]
    named = {found.lastindex for found in _MONTH.finditer(rest)}
    if day.day not in numbers or (named and day.month not in named):
        return Bearing.AGAINST
    numbers.remove(day.day)
    years = [n for n in numbers if 1000 <= n <= 2999]
    if years and day.year not in years:
        return Bearing.AGAINST
    # A month may be named in a language that is not known here.
    has_month = named or day.month in numbers or (years and re.search(r"[^\W\d]{3}", rest))
    has_year = years or day.year % 100 in numbers or str(day.year) in text
    return Bearing.FOR if has_month and has_year else Bearing.OPEN


def _on_sign(value: float, before: str, digits: str, after: str) -> Bearing:
    before = before[-12:]
    if value and _MINUS.search(before):
        return Bearing.FOR if value < 0 else Bearing.AGAINST
    # Accounts write a loss as (40.00) or 40.00-, but "thirty (30) days" is none.
    as_a_loss = (_OPENING.search(before) and _CLOSING.match(after)) or _TRAILING_MINUS.match(after)
    if value < 0:  # with no mark at all, it may be that of a credit note
        marked = as_a_loss or _DASH.search(before) or _LEDGER_MARK.match(after)
        return Bearing.FOR if marked else Bearing.OPEN
    return Bearing.OPEN if value and as_a_loss and not digits.isdigit() else Bearing.FOR


def _sizes(found: re.Match[str]) -> Iterator[float]:
    after, powers = found.string[found.end() :].lstrip(), [int(found[2] or 0)]
    powers += (power for word, own in _SCALES.items() if re.match(word, after) for power in own)
    # A space groups the digits of one number, or stands between two.
    for written in {found[1], *found[1].split()}:
        yield from (size * 10.0**power for size in _readings(written) for power in powers)


def _readings(written: str) -> Iterator[float]:
    """With a decimal point, and with a decimal comma."""
    for point, others in ((".", ",' "), (",", ".' ")):
        whole, _, fraction = written.partition(point)
        grouped = rf"\d*|\d{{1,3}}(?:[{others}]\d{{2,3}})*[{others}]\d{{3}}"
        if re.fullmatch(grouped, whole) and re.fullmatch(r"\d*", fraction):
            yield float(re.sub(r"\D", "", whole) + f".{fraction}0")


def _spells(found: re.Match[str], day: date) -> bool:
    """Day and month may stand either way round, but not after a year or between full stops."""
    first, second, third = map(int, found.group(1, 3, 4))
    readings = [(first, second, third)]
    if len(found[1]) <= 2:
        readings.append((third, second, first))
        readings += [(third, first, second)] if found[2] != "." or second > 12 else []
    return any((year, day.month, day.day) in readings for year in (day.year, day.year % 100))
