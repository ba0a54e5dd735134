"""Word's automatic numbers, which a file does not store: they follow from its lists and styles."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element

from dagrep.tools.formats.office import attribute, integer, value
from dagrep.tools.formats.typography import UNKNOWN, lettered, roman

_CARDINALS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ODD_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth"} | {
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}


def _cardinal(number: int) -> str:
    if not 0 <= number < 100:
        return str(number)
    if number < 20:
        return _CARDINALS.split()[number]
    return _TENS.split()[number // 10 - 2] + (f"-{_cardinal(number % 10)}" if number % 10 else "")


def _ordinal(number: int) -> str:
    start, dash, last = _cardinal(number).rpartition("-")
    return start + dash + _ODD_ORDINALS.get(last, re.sub("y$", "ie", last) + "th")


def _suffixed(number: int) -> str:
    last = 0 if number % 100 in (11, 12, 13) else number % 10
    return f"{number}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(last, 'th') }"


_FORMATS: dict[str, Callable[[int], str]] = {
    "decimal": str,
    "decimalHalfWidth": str,
    "decimalZero": "{:02}".format,
    "lowerLetter": lettered,
    "upperLetter": lambda number: lettered(number).upper(),
    "lowerRoman": roman,
    "upperRoman": lambda number: roman(number).upper(),
    "ordinal": _suffixed,
    "cardinalText": lambda number: _cardinal(number).capitalize(),
    "ordinalText": lambda number: _ordinal(number).capitalize(),
    "none": lambda _: "",
    "bullet": lambda _: "",
}


def written(number: int, format: str) -> str:
    return _FORMATS[format](number) if format in _FORMATS else UNKNOWN


class Styles:
    def __init__(self, root: Element) -> None:
        self._by_id = {attribute(style, "styleId"): style for style in root.findall("style")}

    def lineage(self, id: str | None) -> Iterator[Element]:
        """A style, and those that it is based on."""
        seen = set()
        while id in self._by_id and id not in seen:
            seen.add(id)
            yield self._by_id[id]
            id = value(self._by_id[id], "basedOn")

    def value(self, id: str | None, path: str) -> str | None:
        found = (value(style, path) for style in self.lineage(id))
        return next((each for each in found if each is not None), None)


class Numbering:
    def __init__(self, root: Element, styles: Styles) -> None:
        self._styles = styles
        self._lists = {attribute(each, "numId"): each for each in root.findall("num")}
        self._schemes = {attribute(e, "abstractNumId"): e for e in root.findall("abstractNum")}
        # Lists of one scheme count on from each other, unless one says where it starts.
        self._counts: dict[Element, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[Element, int]] = set()

    def next(self, paragraph: Element) -> str:
        """Its number, and the space after it. Paragraphs must come in their order."""
        style = value(paragraph, "pPr/pStyle")
        id = value(paragraph, "pPr/numPr/numId") or self._styles.value(style, "pPr/numPr/numId")
        own = self._lists.get(id or "")
        if own is None or (scheme := self._scheme(own)) is None:
            return ""
        levels = {
            integer(attribute(level, "ilvl")): level
            for level in scheme.findall("lvl") + own.findall("lvlOverride/lvl")
        }
        depth = integer(value(paragraph, "pPr/numPr/ilvl") or self._depth(style, levels))
        if depth not in levels:
            return ""
        counts = self._count(own, scheme, levels, depth)
        level = levels[depth]
        if value(level, "numFmt") == "bullet":
            return ""
        is_legal = value(level, "isLgl") not in (None, "0", "false")

        def number(place: re.Match[str]) -> str:
            above = int(place[1]) - 1
            format = value(levels.get(above), ".//numFmt") or "decimal"
            is_forced = is_legal and format != "decimalZero"
            return written(counts.get(above, 0), "decimal" if is_forced else format)

        label = re.sub(r"%(\d)", number, value(level, "lvlText") or "")
        return f"{label} " if label and value(level, "suff") != "nothing" else label

    def _scheme(self, own: Element) -> Element | None:
        scheme = self._schemes.get(value(own, "abstractNumId") or "")
        if style := value(scheme, "numStyleLink"):
            linked = self._lists.get(self._styles.value(style, "pPr/numPr/numId") or "")
            return self._schemes.get(value(linked, "abstractNumId") or "")
        return scheme

    def _depth(self, style: str | None, levels: dict[int, Element]) -> str | None:
        """A level may name its style, or a style its level."""
        by_style = {value(level, "pStyle"): str(depth) for depth, level in levels.items()}
        for each in self._styles.lineage(style):
            if depth := by_style.get(attribute(each, "styleId")) or value(each, "pPr/numPr/ilvl"):
                return depth
        return None

    def _count(
        self, own: Element, scheme: Element, levels: dict[int, Element], depth: int
    ) -> dict[int, int]:
        counts = self._counts[scheme]
        restarts = {
            integer(attribute(override, "ilvl")): integer(start)
            for override in own.findall("lvlOverride")
            if (start := value(override, "startOverride"))
        }
        if depth in restarts and (own, depth) not in self._begun:
            counts.pop(depth, None)
        self._begun.add((own, depth))
        if depth in counts:
            counts[depth] += 1
        for above in range(depth + 1):  # a level that was skipped counts as begun
            first = integer(value(levels.get(above), "start"))
            counts.setdefault(above, restarts.get(above, first))
        for below in [each for each in counts if each > depth]:
            if depth < integer(value(levels.get(below), "lvlRestart"), below):
                del counts[below]
        return counts
