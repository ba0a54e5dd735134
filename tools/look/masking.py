"""Hiding sensitive values, since the first look goes to the model without anyone asking for it."""

import re
from collections.abc import Sequence
from itertools import islice, takewhile
from typing import Any

MASK = "[masked]"

_SECRET_NAME = (
    r"pass(?:w(?:or)?d|wort|phrase|code)|secret(?!ar)|token(?!s|i[sz])|credential|"
    r"(?:api|access|private|signing|encryption|auth|master|licen[cs]e).?key|"
    r"kennwort|wachtwoord|mot de passe|contraseña|(?<![a-z])(?:pwd?|pass|senha)(?![a-z])"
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
    r"|(?<=://)[^/@\s:]*:[^/\s]+(?=@)|(?<=://)[\w-]{20,}(?=@)"  # a login in an address
    r"|(?:(?<=Bearer )|(?<=Basic ))(?=[a-zA-Z]*\d)[\w.+/=-]{12,}"
    r"|\b(?:[srp]k[-_]|gh[pousr]_|github_pat_|glpat-|hf_|xox[a-z]-|AIza|A[KS]IA|eyJ|pypi-|npm_)"
    r"(?=[a-z_-]*[A-Z\d])[\w.-]{16,}"  # the tokens of well-known services
    r"|(?<=hooks\.slack\.com/)\S+"
    r"|(?<![\w+/])(?=[\w+/]*\d)(?=[\w+/]*[A-Z]{2})(?=[\w+/]*[a-z])[A-Za-z\d+/]{40,}"  # a key
)
# Under such a name, only a long run of digits is private: `card-0001` is a key to join on.
_MAY_BE_PRIVATE = re.compile(r"(?i)card|account|acct")
_LONG_NUMBER = re.compile(r"\d{6}")

_QUOTED = r"""(?:"{3}.+?"{3}|"(?:[^"\\\n]|\\.)+"|'(?:[^'\\\n]|\\.)+')"""
_KEY = rf"(?:{_SECRET_NAME}|{_PERSONAL_NAME})[\w-]{{0,30}}[\"'*\]]*"
_TYPE = r"(?:\s*:[\w\s\[\].|&?]{1,40}?|\[\w*\]| string)?"
# As in `SecretStr("…")`. Any other call, such as `getenv("…")`, takes a name.
_WRAPPER = r"(?:(?:\w*(?:str|string|secret)|\[\]byte)?\()?"
# In code only a literal is a value. `token = next(tokens)` is what the question is about.
_IN_CODE = re.compile(
    rf"(?i)((?:{_KEY}{_TYPE}\s*(?:[:=]=?|=>|,(?<=[\"'],))\s*{_WRAPPER}|#define \w*{_KEY}\s+"
    rf"|set_?{_KEY}\(|auth\w*\s*=?\s*\({_QUOTED},\s*)[bruf@]?)(?:{_QUOTED}|`[^`$]+`)"
)
_WORDS_IN_CODE = re.compile(rf"{_QUOTED}|`[^`]+`|(?:#|//|/\*|-- ).*")
# A shell's variable or a template's field only stands for a value.
_NO_FIELD = r"(?![\"']?(?:\$(?:[({]|\d\b(?!\$)|(?-i:[A-Z_]+)\b)|\{|%[s(]))"
_MIXED = r"(?=[^\s\d]*\d)(?=\S*[a-z])\S{6}"
# Forms that hold a value wherever they stand: in prose, a script, a comment or a string.
_ANYWHERE = re.compile(
    rf"(?i)({_KEY}=(?![\"'=])|identified by (?=')|\bsshpass -p ?|\bmysql\w* (?:.* )?-p"
    rf"|\bcurl (?:.* )?(?:-u|--user) [\"']?[^\s:]+:|--[\w-]*{_KEY} +(?={_MIXED})|cookie: \w+="
    rf"|(?:{_SECRET_NAME})(?: (?:for |of |\()[\w ')-]{{1,30}}?)?(?::| is| -) +(?={_MIXED}))"
    rf"{_NO_FIELD}(?:{_QUOTED}|[^\s\"'`;&<|]+)"
)
# Most names that end in `key` are harmless, so the value must look random too.
_LONG_KEY = re.compile(r"(?i)(key[\"'\]]*\s*[:=]\s*[\"']?)(?=(?:[a-z_-]*\d){3})[\w-]{20,}")
_IN_TEXT = re.compile(
    rf"(?i)({_KEY}(?:\s*[:=][\s*]*+|>|\s+(?:is\s+)?(?=[\"'`]|\S*\d\S|\S+\d))){_NO_FIELD}"
    rf"(?:{_QUOTED}|(?<!is )(?:\w+ ){{1,4}}\w+(?=[,.;]|$)|[^\s<|]+)"  # a passphrase has a few words
)
# A cell that names a secret, in a table of keys and values.
_SECRET_CELL = re.compile(rf"(?i)(?:{_SECRET_NAME})(?:.?key)?\W*$")
_AFTER_SECRET_CELL = re.compile(
    rf"(?i)((?:{_SECRET_NAME})(?:.?key)?[\"'*`]*(?: *[|\t] *|[,;](?! )| value=|, \"value\": ))"
    r"[^|\t]*[^|\t ]"
)
_CELL_BREAKS = tuple(
    re.compile(f"({each})")
    for each in (r" *[|\t] *", r"[,;](?=\S)", r"(?<=\S)  +(?=\S)", r"</t[dh]>\s*<t[dh]\b[^>]*>")
)
_TABLE_LINES, _NAME_CHARS = 500, 40
_FIGURE = re.compile(r"\W*\d[\d\W]*")
_LABEL_ALONE = re.compile(rf"(?i)(?:{_SECRET_NAME})(?:.?key)?[\"'*]*(?::\**| =) ?[(|>-]*\s*$")
_INSERTED = re.compile(rf"(?i)(\binsert into [^(]*\([^()]*{_KEY}[^()]*\)\s*values\s*)\(['\d].*")


def may_be_private(column: str) -> bool:
    return bool(_PRIVATE_NAME.search(column) or _MAY_BE_PRIVATE.search(column))


def names_a_secret(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_SECRET_CELL.search(cell))


def is_private(column: str, value: Any) -> bool:
    text = str(value)
    is_number = _MAY_BE_PRIVATE.search(column) and _LONG_NUMBER.search(text)
    return bool(is_number or _PRIVATE_NAME.search(column) or masked(text) != text)


def masked(line: str, *, is_code: bool = False) -> str:
    hidden = rf"\1{MASK}"
    if is_code:
        line = _IN_CODE.sub(hidden, line)
        line = _WORDS_IN_CODE.sub(lambda words: _ANYWHERE.sub(hidden, words[0]), line)
    else:
        for form in (_INSERTED, _IN_TEXT, _ANYWHERE, _AFTER_SECRET_CELL):
            line = form.sub(hidden, line)
    return _PRIVATE_SHAPE.sub(MASK, _LONG_KEY.sub(hidden, line))


def masked_by_above(lines: Sequence[str], index: int, *, is_code: bool) -> str:
    """The line, without what stands under a sensitive label or a table's header."""
    line = lines[index].rstrip()
    value = re.fullmatch(rf"(\s*){_QUOTED},?" if is_code else r"(\s*)[^\s:]+", line)
    if value and index and _LABEL_ALONE.search(lines[index - 1]):
        return value[1] + MASK
    for cell_break in _CELL_BREAKS if not is_code and any(map(str.isalnum, line)) else ():
        if len(cells := cell_break.split(line)) > 1:
            above = (lines[at].rstrip() for at in range(index - 1, -1, -1)[:_TABLE_LINES])
            rows = takewhile(lambda row: len(row) > 1, map(cell_break.split, above))
            header = next((row for row in [*rows][::-1] if len(row) == len(cells)), [])
            if any(map(_FIGURE.fullmatch, header)):  # a row of data, such as `Credit card,120`
                continue
            for place, name in islice(enumerate(header), 0, None, 2):
                if len(name) <= _NAME_CHARS and _PRIVATE_NAME.search(name):
                    cells[place] = MASK
            line = "".join(cells)
    return line
