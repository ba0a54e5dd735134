"""The numbers that a model wrote, and whether it can have read each of them somewhere."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from dagrep.agent.execute.job import Job
from dagrep.agent.record import Figure
from dagrep.tools.core.result import is_line, value_text

_DIGITS = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
# Not a piece of a name, a date, a time or a version, nor the number of a list's item.
_FIGURE = re.compile(
    rf"(?<![\w.#])(?<!\d[-:/,])(?<![A-Za-z]-)(?P<digits>(?>{_DIGITS}))(?![-.:/]\d|_)"
    r"(?P<unit>%|[kKMB]\b| (?:thousand|million|billion)\b)?"
)
_ITEM_NUMBER = re.compile(r"(?m)^[\s#*]*\d+[.)](?=\s)")
_LINE_NUMBER = re.compile(r"(?m)^\d+:")
_POWERS = {"%": -2, "k": 3, "K": 3, "M": 6, "B": 9, " thousand": 3, " million": 6, " billion": 9}
# In a line of a CSV file, 1,200 may as well be two numbers.
_ANY_NUMBER = (re.compile(_DIGITS), re.compile(r"\d+(?:\.\d+)?(?:e[-+]\d{1,3})?"))
_LINE_COLUMNS = ("line", "start_line", "end_line")
# No model is shown more of a result.
_MOST_ROWS = 10_000


def figures(words: str, given: str, jobs: Sequence[Job]) -> list[Figure]:
    """`given` is the question and the first look. A figure may be a rounded value."""
    written = {match[0]: match for match in _FIGURE.finditer(_ITEM_NUMBER.sub("", words))}
    if not written:
        return []
    known = _numbers([_LINE_NUMBER.sub("", given), *(t for job in jobs for t in _texts(job))])
    return [Figure(text=text, found=_is_among(match, known)) for text, match in written.items()]


def _texts(job: Job) -> Iterator[str]:
    result = job.result
    yield from (str(len(result.rows)), *result.note_texts)
    for row in result.rows[:_MOST_ROWS]:
        skipped = _LINE_COLUMNS if is_line(row) else ()
        yield from (value_text(value) for name, value in row.items() if name not in skipped)
    yield from result.columns


def _numbers(texts: Iterable[str]) -> list[Decimal]:
    text = "\n".join(texts)
    found = {digits for pattern in _ANY_NUMBER for digits in pattern.findall(text)}
    return sorted(Decimal(digits.replace(",", "")) for digits in found)


def _is_among(figure: re.Match[str], known: Sequence[Decimal]) -> bool:
    value = Decimal(figure["digits"].replace(",", ""))
    slack = Decimal("0.5").scaleb(-len(figure["digits"].partition(".")[2]))
    for power in {0, _POWERS.get(figure["unit"], 0)}:
        nearest = bisect_left(known, (value - slack).scaleb(power))
        if nearest < len(known) and known[nearest] <= (value + slack).scaleb(power):
            return True
    return False
