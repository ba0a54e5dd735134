"""From what a model says that it found to values that code has checked against the text."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import accumulate
from typing import Any, NamedTuple
from unicodedata import normalize

from dagrep.agent.execute.extract.bearing import Bearing, on_date, on_number
from dagrep.agent.execute.extract.fields import Field
from dagrep.agent.execute.extract.items import Part
from dagrep.tools.core.humanize import quoted
from dagrep.tools.core.result import value_text

# As the model wrote it: by field, a value, or a value and its quote.
Claim = dict[str, Any]

_LOOKALIKES = str.maketrans("‘’‚“”„‐‑–—−", "'''\"\"\"-----", "\u00ad\u200b*")
# Longer text that the item does not hold is a summary, which nobody takes for a copy.
_WORDS_IN_A_NAME = 6
_AROUND = 12
_NOTHING = ("", "null", "n/a")
# The two characters on each side of an end of a quote, if that end is inside a word or a number.
_INSIDE = re.compile(r".[a-z]\0[a-z]|.\d\0\d|\d[.,]\0\d|.\d\0[.,]\d")


@dataclass
class Finding:
    """One row's worth. A field that is in none of these is absent."""

    values: dict[str, Any] = field(default_factory=dict)
    # The first and the last of the item's lines that each value's quote stands on.
    places: dict[str, tuple[int, int]] = field(default_factory=dict)
    # Why a value that the model gave was not taken.
    unsupported: dict[str, str] = field(default_factory=dict)
    # The quote of each value that was taken on the model's word, since it does not spell it out.
    inferred: dict[str, str] = field(default_factory=dict)


def check(claims: Sequence[Claim], fields: Sequence[Field], part: Part) -> list[Finding]:
    text = _Text(part)
    return [text.finding(claim, fields) for claim in claims]


class _Place(NamedTuple):
    first: int
    last: int
    offset: int


class _Text:
    """A quote must be there word for word, but for case, spacing and the shapes of marks."""

    def __init__(self, part: Part) -> None:
        lines = {index: _plain(part.item.lines[index].text) for index in part.shown}
        self._indexes = [index for index, line in lines.items() if line]
        self._text = " ".join(filter(None, lines.values()))
        self._ends = [*accumulate(len(lines[index]) + 1 for index in self._indexes)]
        self._lines = part.item.lines
        self._places: dict[str, list[_Place]] = {}
        self._taken = defaultdict[str, set[_Place]](set)

    def finding(self, claim: Claim, fields: Sequence[Field]) -> Finding:
        finding, spans = Finding(), {}
        for each in fields:
            said = claim.get(each.name)
            value, quote = said if isinstance(said, list) and len(said) == 2 else (said, None)
            if value_text(value).strip().lower() in _NOTHING and value not in each.labels:
                continue
            try:
                typed = each.typed(value)
                if quote or not each.is_judged:
                    quote = value_text(quote or value)
                    bearing, spans[each.name] = self._bearing_out(each, typed, quote)
                    if bearing is Bearing.OPEN:
                        finding.inferred[each.name] = quote
                finding.values[each.name] = typed
            except ValueError as error:
                finding.unsupported[each.name] = str(error)
        finding.places = self._closest(spans)
        return finding

    def _bearing_out(self, each: Field, value: Any, quote: str) -> tuple[Bearing, list[_Place]]:
        """Of the places of the quote, those that bear the value out best."""
        wanted = _plain(quote)
        if wanted not in self._places:
            self._places[wanted] = self._find(wanted) if wanted else []
        if not self._places[wanted]:
            raise ValueError(f"the quote {quoted(quote)} is not in the text")
        places = self._places[wanted]
        if each.kind == "number":
            bearings = [on_number(value, wanted, *self._around(p, wanted)) for p in places]
        else:
            bearings = [self._anywhere(each, value, wanted)] * len(places)
        if (best := max(bearings)) is Bearing.AGAINST:
            is_sign = each.kind == "number" and value > 0 and on_number(-value, wanted)
            why = ", since a minus stands before it" if is_sign else ""
            raise ValueError(f"the quote {quoted(quote)} does not say {value}{why}")
        return best, [p for p, bearing in zip(places, bearings, strict=True) if bearing is best]

    def _anywhere(self, each: Field, value: Any, quote: str) -> Bearing:
        if each.kind == "date":
            return on_date(date.fromisoformat(value), quote, self._text)
        if each.kind != "text" or len((plain := _plain(value)).split()) > _WORDS_IN_A_NAME:
            return Bearing.FOR
        return Bearing.FOR if plain == quote or (plain and self._find(plain)) else Bearing.OPEN

    def _around(self, place: _Place, quote: str) -> tuple[str, str]:
        start, end = place.offset, place.offset + len(quote)
        return self._text[max(0, start - _AROUND) : start], self._text[end : end + _AROUND]

    def _find(self, wanted: str) -> list[_Place]:
        places, start = [], self._text.find(wanted)
        while start >= 0:
            end = start + len(wanted)
            if not (self._is_inside(start) or self._is_inside(end)):
                places.append(_Place(self._line(start), self._line(end - 1), start))
            start = self._text.find(wanted, start + 1)
        return [place for place in places if self._lines[place.first].number] or places

    def _closest(self, found: dict[str, list[_Place]]) -> dict[str, tuple[int, int]]:
        """A quote may stand in several places. The rarest that is still free shows which."""
        free = ([p for p in own if p not in self._taken[name]] for name, own in found.items())
        anchor = min(filter(None, free), key=len, default=[_Place(0, 0, 0)])[0].first
        chosen = {n: min(own, key=lambda p: abs(p.first - anchor)) for n, own in found.items()}
        for name, place in chosen.items():
            self._taken[name].add(place)
        return {name: (place.first, place.last) for name, place in chosen.items()}

    def _line(self, offset: int) -> int:
        return self._indexes[bisect_right(self._ends, offset)]

    def _is_inside(self, offset: int) -> bool:
        before, after = self._text[max(0, offset - 2) : offset], self._text[offset : offset + 2]
        return bool(_INSIDE.match(f"{before:>2}\0{after}"))


def _plain(text: str) -> str:
    return " ".join(normalize("NFKC", text).translate(_LOOKALIKES).casefold().split())
