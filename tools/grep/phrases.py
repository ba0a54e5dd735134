"""What a pattern matches in the text as a person reads it, and not as its lines are saved.

That is a phrase that wraps inside a paragraph, and the visible words of a web page. Their
paragraphs are copied to one line each, with a mark for each line end, and searched a second time.
Only the gaps between a pattern's words match that mark.
"""

import os
import re
import tempfile
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import IO, NamedTuple

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.note import NOT_SEARCHED
from dagrep.tools.core.patterns import without_names
from dagrep.tools.formats.paragraphs import Paragraph, by_markup, by_wraps
from dagrep.tools.formats.recoding import read_at
from dagrep.tools.formats.registry import MARKUP, PDF, WEB_PAGE, function
from dagrep.tools.formats.text import TextFile, decode
from dagrep.tools.ripgrep.any_encoding import FOREIGN, tokens_of, widened
from dagrep.tools.ripgrep.prefilter import Reading
from dagrep.tools.ripgrep.process import Query, Ripgrep

BETWEEN_GROUPS = "\x1f\x1e\x1f"
_WRAP = "\x1d"
_AROUND_BYTES = 200

_GAP = re.compile(r" |\\[s ]|\\x20|\[(?: |\\[st])*(?: |\\s)(?: |\\[st])*\]")
_CLASS = re.compile(r"\.|\[.+|\\[wWsSdDpP].*", re.DOTALL)
_WORD = re.compile(r"[A-Za-z0-9_]+")

# What may stand between the letters of a word in a web page, and for any other character.
_TAG = r'<[^>]*>|<(?:[^>"]|"[^"]*")*>'
_IN_A_WORD = rf"(?-u:{_TAG}|&#?\w+;|\xc2\xad|\xe2\x80\x8b)"
_NO_LETTER = rf"(?:(?-u:{_TAG}|&#?\w+;?|\s)|{FOREIGN})"
_ANYTHING = "(?s-u:.*)"
_MOST_TOKENS = 1_000


class Hit(NamedTuple):
    line: int
    last_line: int
    groups: list[str]
    excerpt: str


class Phrase(NamedTuple):
    query: Query  # for the copy
    has_gaps: bool
    readings: tuple[Reading, ...]  # how the prefilter finds the files that it may match in
    # For one plain word, what a page must have in order to hide it from a search of the source.
    hidden: re.Pattern[bytes] | None


@lru_cache(maxsize=32)
def phrase_of(query: Query) -> Phrase | None:
    """None for a pattern that is about lines, as one with `^` or `$` is."""
    tokens = tokens_of(query.regex)
    if not tokens or any(token["start"] or token["end"] for token in tokens):
        return None
    atoms = [token for token in tokens if not token.lastgroup]
    gaps = {token.start() for token in atoms[1:-1] if _GAP.fullmatch(token[0])}

    def in_the_copy(token: re.Match[str]) -> str:
        if token.start() in gaps:
            return f"(?:{token[0]}|{_WRAP})"
        if token.lastgroup or not _CLASS.fullmatch(token[0]):
            return token[0]
        return f"[^{_WRAP}]" if token[0] == "." else f"[{token[0]}&&[^{_WRAP}]]"

    def in_markup(token: re.Match[str]) -> str:
        return rf"(?:{token[0]}|[ \t\r\n>]+)" if token.start() in gaps else token[0]

    case = "i" * ("--ignore-case" in query.flags)
    in_a_page = "".join(map(_in_a_page, tokens)) if len(tokens) < _MOST_TOKENS else "<"
    loose = {WEB_PAGE: in_a_page}
    if gaps:
        loose[MARKUP] = widened(Query("".join(map(in_markup, tokens)))).regex
    readings = (Reading(f, f"(?{case}:(?:{without_names(regex)}))") for f, regex in loose.items())
    own = Query("".join(map(in_the_copy, tokens)), query.flags)
    return Phrase(own, bool(gaps), tuple(readings), _hidden(query.regex))


def _in_a_page(token: re.Match[str]) -> str:
    text = token[0]
    if token.lastgroup:
        return "(?:)" if token["edge"] else text
    if _WORD.fullmatch(text):
        return rf"(?:(?:{text}|(?-u:&#\w+;)){_IN_A_WORD}*)"
    if _CLASS.fullmatch(text) and not _GAP.fullmatch(text):
        return _ANYTHING
    shifted = "" if text.isascii() else "|[0-9+=()n-]"  # as in ⁵
    return f"(?:(?:{text}|{_NO_LETTER}{shifted}){_NO_LETTER}*)"


def _hidden(regex: str) -> re.Pattern[bytes] | None:
    if not _WORD.fullmatch(regex):
        return None
    between = r"(?:<[^<>]*>|&shy;|&#\w+;|\xc2\xad|\xe2\x80\x8b)++"
    split = [f"{regex[:cut]}{between}{regex[cut]}" for cut in range(1, len(regex))]
    return re.compile("|".join([*split, r"&#x[4-7]\w;|&#(?:[6-9]|1[0-2])\d;"]).encode(), re.I)


def hits_in(
    out: Collector, call: Call, query: Query, groups: Sequence[str], files: Iterable[TextFile]
) -> dict[TextFile, list[Hit]]:
    """Each match in those paragraphs that read otherwise than their lines do."""
    if not (phrase := phrase_of(query)):
        return {}
    copy = None
    for file in files:
        for paragraph in _paragraphs(file, phrase):
            copy = copy or _Copy(tempfile.TemporaryFile())  # noqa: SIM115
            copy.add(file, paragraph)
    if copy is None:
        return {}
    hits = defaultdict(list)
    with copy.file:
        copy.file.flush()
        found = _search(out, call, phrase.query, copy.file, "--byte-offset")
        template = BETWEEN_GROUPS.join(f"${{{name}}}" for name in groups)
        # With a replacement, ripgrep's offsets are no longer those of the file.
        captured = groups and _search(out, call, phrase.query, copy.file, f"--replace={template}")
        for record, values in zip(found, captured or found, strict=False):
            offset, _, text = record.partition(b":")
            if text.strip() and text.strip(_WRAP.encode()) == text:
                file, hit = copy.hit(int(offset), len(text), decode(values) if groups else "")
                hits[file].append(hit)
    return dict(hits)


def _paragraphs(file: TextFile, phrase: Phrase) -> Iterable[Paragraph]:
    if file.format is WEB_PAGE:
        if phrase.hidden and not any(map(phrase.hidden.search, _blocks(file))):
            return ()
        return list(function(".html:paragraphs")(_lines(file)))
    if not phrase.has_gaps:
        return ()
    if file.format is PDF:  # which gaps on a page part cells is a guess
        printed = by_wraps(_lines(file), file.wraps)
        return map(_untabbed, printed)
    if file.format is MARKUP:
        return (each for each in by_markup(_lines(file)) if len(each) > 1)
    wrapped = by_wraps(_lines(file), file.wraps) if file.wraps else ()
    return (each for each in wrapped if len(each) > 1)


def _untabbed(printed: Paragraph) -> Paragraph:
    """Also without the numbers that a pleading has before its lines."""
    return [
        (
            n,
            re.sub("\t+", " ", re.sub(r"^\d+\t", "", text) if index else text)
            if "\t" in text
            else text,
        )
        for index, (n, text) in enumerate(printed)
    ]


def _blocks(file: TextFile) -> Iterator[bytes]:
    """Whole lines, without the last line end."""
    begun: list[bytes] = []
    for chunk in file.chunks():
        lines, ended, rest = chunk.rpartition(b"\n")
        if ended:
            yield b"".join([*begun, lines])
            begun = []
        begun.append(rest)
    yield b"".join(begun)


def _lines(file: TextFile) -> Iterator[str]:
    return (line for each in _blocks(file) for line in each.decode(errors="replace").split("\n"))


def _search(out: Collector, call: Call, query: Query, copy: IO[bytes], flag: str) -> list[bytes]:
    descriptor = copy.fileno()
    os.lseek(descriptor, 0, os.SEEK_SET)
    name = path if os.path.exists(path := f"/dev/fd/{descriptor}") else str(copy.name)
    arguments = ["--text", "--only-matching", flag, "--", name]
    with Ripgrep(call, query, arguments, [descriptor]) as search:
        records = [record.rstrip(b"\r\n") for _, record in search.records()]
    if search.crashed or search.unread:
        out.note(NOT_SEARCHED)
    return records


class _Copy:
    """The paragraphs of several files, and where each piece of them came from."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self._size = 0
        self._offsets, self._lines = array("Q"), array("Q")
        self._files: list[TextFile] = []

    def add(self, file: TextFile, paragraph: Paragraph) -> None:
        last = 0
        for line, text in paragraph:
            before = " " if line == last else _WRAP if last else "\n"
            data = (before + text.replace(_WRAP, " ")).encode(errors="replace")
            if line != last:
                self._offsets.append(self._size + 1)
                self._lines.append(line)
                self._files.append(file)
            self._size += self.file.write(data)
            last = line

    def hit(self, offset: int, size: int, captured: str) -> tuple[TextFile, Hit]:
        first, last = (bisect_right(self._offsets, at) - 1 for at in (offset, offset + size - 1))
        start = max(self._offsets[first], offset - _AROUND_BYTES)
        around = read_at(self.file.fileno(), start, 3 * _AROUND_BYTES).partition(b"\n")[0]
        excerpt = decode(around).strip("\ufffd").replace(_WRAP, " ")
        groups = captured.replace(_WRAP, " ").split(BETWEEN_GROUPS)
        return self._files[first], Hit(self._lines[first], self._lines[last], groups, excerpt)
