"""Rich Text Format.

anydoc reads its paragraphs, numbers, tables and footnotes. The source is first rewritten for what
anydoc would drop or misread: raised text, symbols, deletions, headers, comments and objects.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from dagrep.tools.formats.anydoc_blocks import parts_in
from dagrep.tools.formats.document_tables import grids_in
from dagrep.tools.formats.drawings import EMBEDDED
from dagrep.tools.formats.parts import ONLY_PICTURES, Part, UnreadableError
from dagrep.tools.formats.typography import drawn, is_symbol_font, lowered, raised

_TOKEN = re.compile(
    r"\\(?P<word>[a-zA-Z]+)(?P<number>-?\d{1,10})? ?|\\'(?P<byte>[0-9a-fA-F]{2})"
    r"|(?P<text>[^\\{}\r\n]+|\\[\\{}])|\\.|.",
    re.DOTALL,
)
_FONT = re.compile(r"\\f(\d+)((?:\{\\\*[^{}]*\}|[^;{}])*)")
_MARKUP = re.compile(r"\{[^{}]*\}|\\[a-z]+-?\d* ?")
_SYMBOL_FIELD = re.compile(r'\s*SYMBOL\s+(\d{1,5})\b(?:.*?\\f\s*"([^"]*)")?')
_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+"([^"]*)"')

_ASIDES = {"annotation": "comments"} | {
    kind + pages: kind for kind in ("header", "footer") for pages in ("", "l", "r", "f")
}
_HIDDEN = "hidden text"
# Groups that hold no running text, besides those that start with \*.
_SETTINGS = ("fonttbl", "colortbl", "stylesheet", "info", "pict", "listtext", "pntext", "mmath")
# Unicode keeps these three for a program's own use.
_UP, _DOWN, _LEVEL = "\ufdd0\ufdd1\ufdd2"
_SHIFTS = {"super": _UP, "up": _UP, "sub": _DOWN, "dn": _DOWN, "nosupersub": ""}
_SHIFTED = re.compile(f"([{_UP}{_DOWN}])((?:[^{_LEVEL}]|{_LEVEL}\\1)*){_LEVEL}")


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    if not data.startswith(b"{\\rtf"):
        raise UnreadableError("damaged")
    source = _Source(data.decode("latin-1"))
    for label, pieces in source.sections.items():
        text = "".join([source.opening, *pieces, "}"] if label else pieces)
        for part in parts_in(text.encode("latin-1"), "rtf", _shifted):
            if part.text or part.problem or part.remark:
                if label and part.problem == ONLY_PICTURES:  # a letterhead
                    continue
                yield part._replace(label=label) if label else part
    if source.is_cut:
        raise UnreadableError("cut short")


grids = partial(grids_in, read)


def _shifted(text: str) -> str:
    def shift(found: re.Match[str]) -> str:
        return (raised if found[1] == _UP else lowered)(found[2].replace(_LEVEL + found[1], ""))

    return _SHIFTED.sub(shift, text)


def _escaped(text: str) -> str:
    codes = struct.iter_unpack("<h", text.encode("utf-16-le", "surrogatepass"))
    return "{\\uc1" + "".join(f"\\u{code}?" for (code,) in codes) + "}"


@dataclass(slots=True)
class _Group:
    """What holds until the closing brace."""

    section: str | None = None
    is_text: bool = True
    is_instruction: bool = False  # of a field
    is_copy: bool = False  # for programs that cannot show the real thing
    is_deleted: bool = False
    is_hidden: bool = False
    shift: str = ""
    font: int | None = None
    fallback: int = 1  # how many characters follow each \u, for programs that lack Unicode


class _Source:
    def __init__(self, source: str) -> None:
        self.sections: dict[str | None, list[str]] = defaultdict(list)
        self.opening = "{\\rtf1"  # what a section needs to be a document of its own
        self._groups = [_Group()]
        self._fonts: dict[int | None, str] = {}
        self._font_table: tuple[int, int] | None = None  # its start and depth, while it is open
        self._instruction = ""
        self._to_skip = 0
        at = 0
        while token := _TOKEN.match(source, at):
            at = token.end()
            if token["word"] == "bin":
                at += max(int(token["number"] or 0), 0)
                self._keep(source[token.start() : at])
            else:
                self._take(token)
            if len(self._groups) == 1:
                break
        self.is_cut = len(self._groups) > 1

    def _take(self, token: re.Match[str]) -> None:
        group = self._groups[-1]
        if token["text"] or token["byte"]:
            text = chr(int(token["byte"], 16)) if token["byte"] else token[0].removeprefix("\\")
            skipped = min(self._to_skip, len(text))
            self._to_skip -= skipped
            if text[skipped:]:
                self._text(text[skipped:], token[0][skipped:])
        elif token["word"] == "u" and token["number"]:
            character = chr(int(token["number"]) & 0xFFFF)
            self._text(character, f"\\uc0\\u{token['number']} ")
            self._to_skip = group.fallback
        elif token["word"]:
            self._word(token)
        elif token[0] == "{":
            self._to_skip = 0
            self._keep("{")
            self._groups.append(replace(group))
        elif token[0] == "}":
            self._close(token)
        else:
            group.is_text &= token[0] != "\\*"
            self._keep(token[0])

    def _close(self, token: re.Match[str]) -> None:
        self._to_skip = 0
        if self._font_table and self._font_table[1] == len(self._groups):
            table, self._font_table = token.string[self._font_table[0] : token.end()], None
            self.opening += "{" + table
            for number, entry in _FONT.findall(table):
                self._fonts[int(number)] = _MARKUP.sub("", entry).strip()
        closed = self._groups.pop()
        if closed.section != self._groups[-1].section:
            self.sections[closed.section].append("\\par}")
        self._keep("}")

    def _word(self, token: re.Match[str]) -> None:
        group, word = self._groups[-1], token["word"]
        number = int(token["number"] or 1)
        if word in _ASIDES or word in ("footnote", "shptxt"):
            group.is_text, group.shift, group.is_hidden = True, "", False
        if word in _ASIDES and not group.is_copy and not group.section:
            self._keep("\\*\\moved ")
            group.section = _ASIDES[word]
            self._keep("{\\pard ")
            return
        if word in _SHIFTS:
            group.shift = _SHIFTS[word] if number else ""
        elif word in _SETTINGS:
            group.is_text = False
        match word:
            case "ansicpg" | "deff":
                self.opening += token[0]
            case "fonttbl":
                self._font_table = token.start(), len(self._groups)
            case "f":
                group.font = number
            case "uc":
                group.fallback = max(number, 0)
            case "v":
                group.is_hidden = bool(number)
            case "deleted":
                group.is_deleted = bool(number)
            case "plain":
                group.shift, group.font, group.is_hidden, group.is_deleted = "", None, False, False
            case "fldinst":
                group.is_instruction, self._instruction = True, ""
            case "shprslt":
                group.is_copy = True
            case "object":
                self._keep(_escaped(EMBEDDED))
                group.is_copy = True
        self._keep(token[0])
        if word == "fldrslt":
            self._field()

    def _field(self) -> None:
        if symbol := _SYMBOL_FIELD.match(self._instruction):
            self._keep(_escaped(drawn(chr(int(symbol[1])), symbol[2] or "")))
            self._groups[-1].is_deleted = True  # in case the result has it too
        elif link := _LINK_FIELD.match(self._instruction):
            self.sections["links"].append(f"{_escaped(link[1])}\\par ")
        self._instruction = ""

    def _text(self, text: str, written: str) -> None:
        group = self._groups[-1]
        if group.is_instruction:
            self._instruction += text
        if not group.is_text:
            self._keep(written)
        elif not group.is_deleted and not group.is_copy:
            pieces = self.sections[group.section]
            is_unicode = written.startswith("\\u") and text < "\uf000"
            if is_symbol_font(font := self._fonts.get(group.font, "")) and not is_unicode:
                written = _escaped(drawn(text, font))
            if group.is_hidden:
                start = "" if pieces[-1] == "" else f"\\par\\f{group.font or 0} "
                self.sections[_HIDDEN].append(start + written)
                pieces.append("")  # shows whether the next hidden text follows at once
            elif group.shift and pieces[-1] == _escaped(_LEVEL):
                pieces.insert(-1, written)  # it may be the second byte of a character
            elif group.shift:
                pieces += [_escaped(group.shift), written, _escaped(_LEVEL)]
            else:
                pieces.append(written)

    def _keep(self, written: str) -> None:
        if not self._groups[-1].is_copy:
            self.sections[self._groups[-1].section].append(written)
