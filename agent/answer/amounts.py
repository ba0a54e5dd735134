"""Which numbers get thousands separators. A year or an id must not, so it takes a sign to."""

import re
from typing import Any

from dagrep.agent.execute.job import Job
from dagrep.tools.core.result import value_text

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#")
_LABELS = re.compile(
    r"(?:id|key|code|zip|fips|pin|port|phone|number|num|no|nr|ref|line|year|yr|fy|date|time|"
    r"timestamp|version|status|address|sku|serial|account|invoice|ticket|center|centre)(?:e?s)?"
)
_AMOUNTS = re.compile(
    r"n|#|count|cnt|sum|total|avg|average|mean|median|amount|amt|price|cost|fee|revenue|income|"
    r"profit|loss|spend|spent|paid|salary|balance|budget|population|quantity|qty|volume|size|"
    r"weight|diff|difference|net|gross|usd|eur|gbp|(?:sale|report|unit|row|word|byte|employee)s|"
    r"(?:dollar|euro|ton|earning|expense|amount|price|cost|fee|total)s|losses|people"
)
_YEARS = range(1_800, 2_101)
_PLAIN_DIGITS = re.compile(r"(-?\d{4,})(\.\d+)?")
_ADDED_UP = r"\b(?:sum|count|avg|median)\s*\((?:[^()]|\([^()]*\))*\)(?:[^,(]|, ?\d+\))*?"


def is_amount(job: Job, column: str) -> bool:
    words = [word.lower() for word in _WORD.findall(column)]
    if (
        column == "lines"
        or words[:2] == ["number", "of"]
        or re.match(r"(?i)(sum|count)\w*\(", column)
    ):
        return True
    values = job.result.column(column)[:200]
    is_numbering = len(words) > 1 and words[-1] == "#"  # `Invoice #`, but not `# of reports`
    if is_numbering or (words and _LABELS.fullmatch(words[-1])):
        return False
    if all(value in _YEARS for value in values if type(value) in (int, float)):  # `Year paid`
        return False
    if any(map(_AMOUNTS.fullmatch, words)):
        return True
    if re.search(
        rf"(?i){_ADDED_UP}\s\W?{re.escape(column)}\W{{0,2}}(?:,|\s*FROM\b)", _written(job)
    ):
        return True
    return any(type(v) is float and not v.is_integer() for v in values)


def grouped(value: Any) -> Any:
    """A number as text, with its separators and every digit. Anything else as it is."""
    digits = type(value) in (int, float) and _PLAIN_DIGITS.fullmatch(value_text(value))
    return f"{int(digits[1]):,}{digits[2] or ''}" if digits else value


def _written(job: Job) -> str:
    """Its arguments, in which a query says what it adds up under which name."""
    return " ".join(map(str, job.args.values()))
