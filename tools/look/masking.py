"""Hiding sensitive values, since the first look goes to the model without anyone asking for it."""

import re
from typing import Any

MASK = "[masked]"

_SECRET_NAME = (
    r"pass(?:w(?:or)?d|wort|phrase|code)|secret(?!ar)|token(?!s|i[sz])|credential|"
    r"(?:api|access|private|signing|encryption|auth|licen[cs]e).?key|(?<![a-z])(?:pwd|pass)(?![a-z])"
)
_PERSONAL_NAME = (
    r"iban|routing|passport|social.?sec|sort.?code|konto|"
    r"(?:card|account|acct|cc|tax|licen[cs]e|insurance)[\W_]*(?:n[or]\b|num|#)|"
    r"(?:credit|debit).?card|bank.?acc|(?:tax|national).?id|"
    r"(?<![a-z])(?:pin|pan|ssn|cv[cv]2?)(?![a-z])"
)
_PRIVATE_NAME = re.compile(f"(?i){_SECRET_NAME}|{_PERSONAL_NAME}")
_PRIVATE_SHAPE = re.compile(
    r"(?<![\d.])(?:\d{12,}+(?<!0{6})|\d{4}[ -]\d{4,6}[ -]\d{4,5}(?:[ -]\d{3,4})?)"  # a card
    r"|\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?\d{1,3})?"  # an IBAN
    r"|\b\d{3}-\d\d-\d{4}\b"  # a social security number
    r"|(?<=://)[^/@\s:]*:[^/@\s]+(?=@)|(?<=://)[\w-]{20,}(?=@)"  # a login in an address
    r"|(?:(?<=Bearer )|(?<=Basic ))(?=[a-zA-Z]*\d)[\w.+/=-]{12,}"
    r"|\b(?:[srp]k[-_]|gh[pousr]_|github_pat_|glpat-|hf_|xox[a-z]-|AIza|A[KS]IA|eyJ|pypi-|npm_)"
    r"(?=[a-z_-]*[A-Z\d])[\w.-]{16,}"  # the tokens of well-known services
    r"|(?<=hooks\.slack\.com/)\S+"
    r"|(?<![\w+/])(?=[\w+/]*\d)(?=[\w+/]*[A-Z]{2})(?=[\w+/]*[a-z])[A-Za-z\d+/]{40,}"  # a key
)
# Under such a name, only a long run of digits is private: `card-0001` is a key to join on.
_MAY_BE_PRIVATE = re.compile(r"(?i)card|account|acct")
_LONG_NUMBER = re.compile(r"\d{6}")

_QUOTED = r"""(?:"[^"\n]+"|'[^'\n]+')"""
_KEY = rf"(?i)((?:{_SECRET_NAME}|{_PERSONAL_NAME})[\w-]{{0,30}}[\"'*\]]*"
# In code only a literal is a value. `token = next(tokens)` is what the question is about.
_IN_CODE = re.compile(rf"{_KEY}(?:\s*:\s*\w+)?\s*(?:[:=]=?|=>|,(?<=[\"'],))\s*[bru]?){_QUOTED}")
_IN_TEXT = re.compile(
    rf"{_KEY}(?:\s*[:=][\s*]*+|>|\s+(?:is\s+)?(?=[\"'`]|\S*\d\S|\S+\d)))"
    rf"(?:{_QUOTED}|(?<!is )(?:\w+ ){{1,4}}\w+$|[^\s<|]+)"  # a passphrase has a few words
)
# A cell that names a secret, in a table of keys and values.
_SECRET_CELL = re.compile(rf"(?i)(?:{_SECRET_NAME})(?:.?key)?\W*$")
_AFTER_SECRET_CELL = re.compile(
    rf"(?i)((?:{_SECRET_NAME})(?:.?key)?[\"'*`]*(?: *[|\t] *|[,;](?! )| value=))[^|\t]*[^|\t ]"
)
_CELL_BREAK = re.compile(r"(\s*[|\t]\s*)")


def may_be_private(column: str) -> bool:
    return bool(_PRIVATE_NAME.search(column) or _MAY_BE_PRIVATE.search(column))


def names_a_secret(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_SECRET_CELL.search(cell))


def is_private(column: str, value: Any) -> bool:
    text = str(value)
    is_number = _MAY_BE_PRIVATE.search(column) and _LONG_NUMBER.search(text)
    return bool(is_number or _PRIVATE_NAME.search(column) or masked(text) != text)


def masked(line: str, *, is_code: bool = False) -> str:
    line = (_IN_CODE if is_code else _IN_TEXT).sub(rf"\1{MASK}", line)
    if not is_code:
        line = _AFTER_SECRET_CELL.sub(rf"\1{MASK}", line)
    return _PRIVATE_SHAPE.sub(MASK, line)


def masked_row(header: str, row: str) -> str:
    """A row of a table inside a text, without the cells under a sensitive name."""
    names, cells = _CELL_BREAK.split(header), _CELL_BREAK.split(row)
    if len(names) == len(cells) > 1 and any(map(str.isalnum, row)):
        for index in range(0, len(cells), 2):
            cells[index] = MASK if _PRIVATE_NAME.search(names[index]) else cells[index]
    return "".join(cells)
