"""A query for files as they were saved, which finds all whose decoded text could match.

ripgrep reads bytes as UTF-8. In a legacy encoding, or with a decomposed accent, a character is
other bytes than the pattern expects. So each part of a pattern that could match a character
outside ASCII is made to accept any such bytes too. The rest stays, and keeps the search fast.
"""

import re
from dataclasses import dataclass

from dagrep.tools.ripgrep.process import Query

_HIGH_BYTE = r"(?-u:[\x80-\xff])"
# A letter and its accent; or a CJK character, whose later bytes may look like ASCII.
FOREIGN = r"(?-u:[<->A-Za-z]?(?:[\x80-\xff][0-~]?)+)"
_BYTE_ORDER_MARK = r"(?-u:\xef\xbb\xbf)"
_ISO_2022_JP = r"\x1b\$B"
# Beyond this length a widened pattern is slower than taking every file that is not ASCII.
_MAX_CHARS = 2_000

_ESCAPE = r"\\(?:[pPxuU]\{[^}]*\}|[pP].|x\w\w|u\w{4}|U\w{8}|.)"
_MEMBER = rf"(?:{_ESCAPE}|[^\[\]\\])"
_TOKEN = re.compile(
    r"(?P<edge>\\b(?:\{[a-z-]+\})?|\\[B<>])"
    r"|(?P<start>\^|\\A)"
    r"|(?P<end>\$|\\z)"
    r"|(?P<syntax>\(\?P?<[^>]*>|\(\?[a-zA-Z-]*[:)]|\{[\d, ]*\}|[()|*+?])"
    rf"|{_ESCAPE}|\[\^?\]?(?:{_MEMBER}|\[\^?\]?{_MEMBER}*+\])*+\]|.",
    re.DOTALL,
)
_BEYOND_ASCII = re.compile(r"^\.$|\[:?\^|\\[wWsSdDpPuU]|\\x[^0-7]|[^\x00-\x7f]")
_MAYBE_AN_EDGE = re.compile(r"(?:\\[bB<>]|[?*}|])[():]*\Z")
_VERBOSE = re.compile(r"\(\?[a-zA-Z]*x")


@dataclass(frozen=True)
class WideQuery(Query):
    is_exact: bool = False  # it needed no widening


def widened(query: Query) -> WideQuery:
    if isinstance(query, WideQuery):
        return query
    flags = tuple(flag for flag in query.flags if flag != "--word-regexp")
    regex = query.regex
    if flags != query.flags:
        regex = rf"\b{{start-half}}(?:{regex})\b{{end-half}}"
    wide = _widen(regex)
    if not regex.isascii():
        wide = f"(?:{wide})|{_ISO_2022_JP}"
    return WideQuery(wide, flags, is_exact=wide == query.regex)


def tokens_of(regex: str) -> list[re.Match[str]] | None:
    """Those that match a character have no `lastgroup`. None for a pattern that is too hard."""
    tokens = list(_TOKEN.finditer(regex))
    # Comments, and classes nested more deeply than _TOKEN follows, would be misread.
    return None if _VERBOSE.search(regex) or any(token[0] == "[" for token in tokens) else tokens


def _widen(regex: str) -> str:
    tokens = tokens_of(regex)
    loose = {t[0] for t in tokens or () if not t.lastgroup and _BEYOND_ASCII.search(t[0])}
    if tokens is None or (loose and len(regex) > _MAX_CHARS):
        return f"(?:{regex})|{_HIGH_BYTE}"

    def wide(token: re.Match[str]) -> str:
        if token["start"]:
            return f"(?:{token[0]}{_BYTE_ORDER_MARK}?)"
        if token["edge"]:
            # Beside a loose part, the one character that is there cannot serve them both.
            # Nor can it serve two edges with perhaps nothing between them.
            is_shared = loose or _MAYBE_AN_EDGE.search(regex, 0, token.start())
            return "(?:)" if is_shared else f"(?:(?-u:{token[0]})|{FOREIGN})"
        return f"(?:{token[0]}|{FOREIGN})" if token[0] in loose else token[0]

    return "".join(map(wide, tokens))
