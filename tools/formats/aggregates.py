"""Rows that overlap others, such as `World`, `of which: food` or a region above its towns.

They stay in the table, since a query may ask for them by name. A note tells of them.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate, chain, islice, zip_longest
from operator import add, sub

from dagrep.tools.core.note import Note, info
from dagrep.tools.formats import totals
from dagrep.tools.formats.cells import PERIOD, VALUE, Row, habits_of, is_figure, kind_of, shown

NAME = re.compile(
    rf"(?i:{totals.SUBTOTAL}|total ?[,–-] .*|(?:.*\W)?(?:of which|thereof|davon|darunter)\b.*|"
    r"(?:whole )?world|both sexes|european union\b.*|euro ?(?:area|zone)\b.*|"
    r"oecd[ -]+(?:total|members)|(?:opening|closing|beginning|ending) balance\b.*|"
    r"balance (?:brought|carried) forward|(?:anfangs|end)saldo)|"
    r"All[ -](?!other)[a-z]+s|(?:.*,)?(?:EU|EA)-?[12]\d(?:_\d{4})?|.*,TOTAL(?:,.*)?"
)
# Parts of the commonest names, for which even a long file is quickly searched.
HINTS = (b"otal", b"OTAL", b"World", b"f which", b"EU2")
_PERIOD = re.compile(r"(?i)(?:19|20)\d\d(?:()|[ -]?(Q[1-4])|[ -]?(M\d\d|[a-z]{3}))")
_UNPLAIN = re.compile(r"[^-0-9.\t]|\.\d{3}\b|\d{16}")
_NUMERALS = "0123456789.,-/: "
_LABELS, _FIGURES = 6, 6  # columns that are looked at
_MIN_UNNAMED = 50  # smaller figures often add up by chance
_MANY = 150  # rows, which no ordinary one outweighs
_MIN_ODDS = 200  # against a sum by chance, anywhere in the table


def noted(
    rows: Sequence[Row],
    body: Sequence[int],
    odd: Iterable[int],
    notes: list[Note],
    *,
    is_one_of_many: bool = False,
) -> list[int]:
    """The columns that hold the labels of such rows. Of a long table it sees `odd` and the ends.

    Among many files each gets less time, and needs more proof, as one of them meets any chance.
    """
    most, odds = (100, 1_000 * _MIN_ODDS) if is_one_of_many else (1_000, _MIN_ODDS)
    ends = body if len(body) <= 2 * most else [*body[:most], *body[-most:]]
    seen = [rows[index] for index in sorted({*ends, *islice(odd, most)})]
    columns = [*zip_longest(*seen, fillvalue="")]
    figures = [*islice(filter(None, map(_amounts, columns)), _FIGURES)]
    found: dict[int, dict[str, Row]] = {}
    for at, position in (*_named(seen, columns, figures), *_unnamed(seen, figures, odds)):
        own = [cell for cell in seen[at] if is_figure(cell)]
        for figure in sorted(own, key=lambda cell: bool(PERIOD.fullmatch(cell)))[:1]:
            text = seen[at][position]
            found.setdefault(position, {}).setdefault(text, [text, figure])
    if found:
        some = shown((row for each in found.values() for row in each.values()), 120)
        text = f"Rows such as {some} were kept; if they are totals or parts of others, sums double."
        notes.append(info("subtotals", text))
    return [*found]


def _named(
    seen: Sequence[Row], columns: Sequence[Row], figures: list[list[float]]
) -> Iterator[tuple[int, int]]:
    """The row and column of each label that says so. `Total Oil` and `All Saints` need proof."""
    for position, column in enumerate(columns[:_LABELS]):
        cells = set(column)
        if not (labels := [cell for cell in cells if len(cell) < 80 and cell.strip(_NUMERALS)]):
            continue
        telling = {*filter(_may_tell, labels)}
        names = {*filter(NAME.fullmatch, telling), *_longer_periods(cells)}
        if names and names < cells:
            yield from ((at, position) for at, cell in enumerate(column) if cell in names)
        elif not names and (maybe := set(filter(totals.MENTION.search, telling))) and maybe < cells:
            places = [at for at, cell in enumerate(column) if cell in maybe]
            proven = {*totals.adding_up(seen, range(len(seen)), places), *map(_largest, figures)}
            yield from ((at, position) for at in places if at in proven)


@lru_cache(maxsize=4_096)
def _may_tell(label: str) -> bool:
    return bool(NAME.fullmatch(label) or totals.MENTION.search(label))


def _longer_periods(cells: set[str]) -> list[str]:
    """Years among quarters, quarters among months, and a thirteenth month for the whole year."""
    if {"M01", "M12", "M13"} <= cells and "M14" not in cells:
        return ["M13"]
    periods = [*filter(None, map(_PERIOD.fullmatch, cells))]
    shortest = max((each.lastindex or 0 for each in periods), default=0)
    return [each[0] for each in periods if each.lastindex != shortest]


def _unnamed(
    seen: Sequence[Row], figures: list[list[float]], least: int
) -> Iterator[tuple[int, int]]:
    """The row and the label's column of each that adds up all others, or those next to it."""
    found: set[int] = set()
    odds: dict[tuple[int, int], dict[int, float]] = {}
    for values in figures:
        found.update(_wholes(values))
        for place, value, against in _runs(values):
            # Columns that are copies of each other prove no more than one does.
            odds.setdefault(place, {})[int(str(value).rstrip("0"))] = against
    least *= len(seen)
    found.update(at for (at, _), each in odds.items() if math.prod(each.values()) > least)
    for at in sorted(found):
        words = (position for position, cell in enumerate(seen[at]) if kind_of(cell) == "word")
        yield from ((at, position) for position in islice(words, 1))


def _wholes(values: list[float]) -> Iterator[int]:
    """At an end of a longer table it need not be exact, as parts are rounded or not listed."""
    total, size = math.fsum(values), len(values)
    if size < 4 or sum(map(bool, values)) < 3:
        return
    slack = 1e-4 if size < 6 else 0.01 if size < 9 else 0.05
    claims = [(0, total, slack), (size - 1, total, slack)]
    if size > 5 and (largest := _largest(values)) >= 0:
        claims.append((largest, total, 1e-4))
    if size > 8:  # a part of a country, under the country
        claims += [(at, total - sum(values[:at]), 0.002) for at in (1, 2)]
    for at, whole, tolerance in claims:
        if abs(value := values[at]) < max(_MIN_UNNAMED, abs(whole) / 3):
            continue
        is_sum = math.isclose(value, whole - value, rel_tol=tolerance, abs_tol=0.011)
        outweighs = size > _MANY and at in (0, size - 1) and value > sum(map(abs, values)) / 2
        if is_sum or outweighs:
            yield at


def _runs(values: list[float]) -> Iterator[tuple[tuple[int, int], int, float]]:
    """Each sum of three or more values next to it: its row and theirs, itself, and the odds."""
    if min(values) < 0 or len(set(values)) < 0.7 * len(values):
        return  # among prices and counts that recur, some always add up
    whole = [round(value * 1000) for value in values]
    sums = [*accumulate(whole, initial=0)]
    edges = {total: at for at, total in enumerate(sums)}
    below, above = map(add, sums[1:], whole), map(sub, sums, whole)
    for at, edge in chain(enumerate(map(edges.get, below)), enumerate(map(edges.get, above))):
        if edge is not None and whole[at]:
            parts = [*filter(None, whole[at + 1 : edge] or whole[edge:at])]
            if len(set(parts)) > 2:
                yield (at, edge), whole[at], whole[at] / len(parts) / math.gcd(*parts)


def _largest(values: list[float]) -> int:
    """Its place, or -1 if there are several."""
    most = max(values)
    return values.index(most) if len(values) > 3 and values.count(most) == 1 else -1


def _amounts(column: Row) -> list[float]:
    """Empty unless it has figures. Other cells count as 0."""
    text = "\t".join(column)
    if not _UNPLAIN.search(text):
        with suppress(ValueError):
            return [float(cell or 0) for cell in column] if any(column) else []
    ends = filter(VALUE.fullmatch, (*column[:3], *column[-3:]))
    if not any(totals.amount(cell, ".") for cell in ends):
        return []
    # Unless a value tells otherwise, a mark before three digits stands between thousands.
    mark = habits_of([column[:50]], "." if "," in text else ",").decimal
    return [totals.amount(cell[:30], mark) or 0 for cell in column]
