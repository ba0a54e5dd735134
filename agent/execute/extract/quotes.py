"""From what a model says that it found to values that code has checked against the text."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple
from unicodedata import normalize

from dagrep.agent.execute.extract.fields import Field
from dagrep.agent.execute.extract.items import Part
from dagrep.tools.core.humanize import quoted
from dagrep.tools.core.result import value_text

# As the model wrote it: by field, a value, or a value and its quote.
Claim = dict[str, Any]

_LOOKALIKES = str.maketrans("‘’‚“”„‐‑–—−", "'''\"\"\"-----", "\u00ad\u200b*")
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
                    spans[each.name] = self._bearing_out(each, typed, value_text(quote or value))
                finding.values[each.name] = typed
            except ValueError as error:
                finding.unsupported[each.name] = str(error)
        finding.places = self._closest(spans)
        return finding

    def _bearing_out(self, each: Field, value: Any, quote: str) -> list[_Place]:
        wanted = _plain(quote)
        if wanted not in self._places:
            self._places[wanted] = self._find(wanted) if wanted else []
        if not self._places[wanted]:
            raise ValueError(f"the quote {quoted(quote)} is not in the text")
        if not each.agrees(value, quote):
            raise ValueError(f"the quote {quoted(quote)} does not say {value}")
        return self._places[wanted]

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
