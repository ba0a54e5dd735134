"""What a cell's number format adds to its number: a unit, a percent sign or leading zeros."""

import re
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from dagrep.tools.formats.grid import Shown

# Formats that a workbook need not spell out, by their number.
BUILT_IN = {"9": "0%", "10": "0.00%", "5": "$#,##0", "6": "$#,##0", "42": "$#,##0"}
BUILT_IN |= dict.fromkeys(["7", "8", "44"], "$#,##0.00")

_DIGIT_MASK = re.compile(r"0[0 -]*0")
# Quoted or escaped text, a currency, padding or a colour, the digits, or any other character.
_TOKEN = re.compile(
    r'"([^"]*)"|\\(.)|\[\$([^-\]]*)[^\]]*\]|[_*].|\[[^\]]*\]|(?P<digits>[#?0][#?0,.]*)|(?P<bare>.)'
)


class _Style(NamedTuple):
    before: str
    digits: str  # such as #,##0.00
    after: str
    is_percent: bool

    @property
    def unit(self) -> str:
        return (self.before + self.after).strip(" ()+-")


def says_more(code: str) -> bool:
    return bool(_mask(code) or _style(code))


def dressed(value: Any, code: str) -> Any:
    """Text if the format makes it an id such as 00123, and else the number with how it is shown."""
    if type(value) not in (int, float) or not abs(value) < 1e18:
        return value
    if mask := _mask(code):
        return _masked(str(int(value)), mask) if value == abs(int(value)) else value
    if not (style := _style(code)):
        return value
    number = Decimal(f"{value:.15g}") * (100 if style.is_percent else 1)
    whole, _, decimals = style.digits.rstrip(",").partition(".")
    # Each comma after the digits divides by a thousand, as in 0.0,,"M".
    scale = 1000 ** (len(style.digits) - len(style.digits.rstrip(",")))
    rounded = (number / scale).quantize(Decimal(10) ** -min(len(decimals), 9), ROUND_HALF_UP)
    size = format(abs(rounded), ",f" if "," in whole else "f")
    text = f"{'-' * (rounded < 0)}{style.before}{size}{style.after}".strip()
    if rounded != number:
        text += f" ({value:.15g})"
    return Shown(value, text, style.unit if scale == 1 else style.before.strip())


@lru_cache
def _mask(code: str) -> str:
    bare = re.sub(r'[\\"]|;.*', "", code)
    return bare if _DIGIT_MASK.fullmatch(bare) else ""


def _masked(number: str, mask: str) -> str:
    width = mask.count("0")
    digits = iter(number.zfill(width)[-width:])
    return number[:-width] + "".join(next(digits) if c == "0" else c for c in mask)


@lru_cache
def _style(code: str) -> _Style | None:
    """That of positive numbers, if it has one run of digits and a unit."""
    texts, digits, is_percent = [""], [], False
    for token in _TOKEN.finditer(code):
        if token["bare"] == ";":
            break
        if token["digits"]:
            digits.append(token["digits"])
            texts.append("")
        else:
            is_percent |= token["bare"] == "%"
            texts[-1] += token[1] or token[2] or token[3] or token["bare"] or ""
    if len(digits) != 1 or re.search(r"[hms]\]?[:.]|:s", code):
        return None
    style = _Style(texts[0].lstrip(" +"), digits[0], texts[1].rstrip(), is_percent)
    return style if style.unit else None
