"""An answer on a terminal: Markdown that drops no text, and in which only citations are links."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import ClassVar
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Markdown, TableElement
from rich.syntax import Syntax
from rich.table import Table

from dagrep.agent.record import RunRecord
from dagrep.text import visible
from dagrep.tools.core.origin import in_history
from dagrep.tools.fs.roots import Roots

_EMPHASIS = ("em_open", "em_close", "strong_open", "strong_close")
# Around a citation while the Markdown is parsed: the number of its address, and its end.
_MARKS = re.compile("\ue000([0-9]+)\ue001|\ue002")

Link = tuple[str, str, str]


def links_to(record: RunRecord, roots: Roots) -> list[Link]:
    """For each verified citation: what stands before it, its text, and its file's URL."""
    written = [("", f"{each.path}:{each.line}", each) for each in record.citations]
    links = []
    for after, text, cited in [*written, *((s.after, s.text, s) for s in record.spellings)]:
        with suppress(FileNotFoundError):  # the user's own tools may name anything
            is_file = cited.verified and not in_history(cited.path)[1]
            links.append((after, text, roots.real(cited.path).as_uri() if is_file else ""))
    return sorted(links, key=lambda link: -len(link[1]))


def _marked(text: str, links: Sequence[Link]) -> str:
    def mark(match: re.Match[str]) -> str:
        number = (match.lastindex or 1) - 1
        return f"\ue000{number}\ue001{match[0]}\ue002" if links[number][2] else match[0]

    each = "|".join(f"(?<={re.escape(after)})({re.escape(text)})" for after, text, _ in links)
    return re.sub(rf"(?<![A-Za-z0-9_./-])(?:{each or '(?!)'})(?!\d)", mark, _MARKS.sub("", text))


class _FoldedTable(TableElement):
    """rich would end a long path with an ellipsis."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                for column in table.columns:
                    column.overflow = "fold"
                table.show_edge = False  # the edges are blank lines, on top of the usual ones
            yield table


class _BareCode(CodeBlock):
    """rich would add a blank line above and below, and a margin that is copied with the code."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip()
        yield Syntax(code, self.lexer_name, theme=self.theme, word_wrap=True)


class Answer(Markdown):
    elements: ClassVar = Markdown.elements | {
        "table_open": _FoldedTable,
        "fence": _BareCode,
        "code_block": _BareCode,
    }

    def __init__(self, text: str, links: Sequence[Link] = ()) -> None:
        super().__init__("", code_theme="ansi_dark")
        self._links = links
        # With HTML on, rich would drop the <T> of List<T>.
        parser = MarkdownIt("js-default").disable(["image", "reference"])
        self.parsed = parser.parse(_marked(visible(text), links))
        for block in self.parsed:
            block.content = _MARKS.sub("", block.content)
            block.children = block.children and list(self._inline(block.children))

    def _inline(self, tokens: Sequence[Token]) -> Iterator[Token]:
        plain = address = ""
        for token in tokens:
            if token.type == "text":
                plain += token.content
            elif token.type in _EMPHASIS and "_" in token.markup:  # as in __init__.py
                plain += token.markup
            elif token.type == "link_open":  # a model's link could hide where it leads
                target = unquote(str(token.attrs["href"]))
                address = "" if token.markup == "autolink" else f" ({target})"
            elif token.type == "link_close":
                plain += address
            else:
                yield from self._linked(Token("text", "", 0, content=plain))
                plain = ""
                if token.type == "code_inline":
                    yield from self._linked(token)
                else:  # a list of paths, one to a line, must stay so
                    yield token.copy(type="hardbreak") if token.type == "softbreak" else token
        yield from self._linked(Token("text", "", 0, content=plain))

    def _linked(self, token: Token) -> Iterator[Token]:
        text, position = visible(token.content), 0  # again, for entities such as &#13;
        for match in _MARKS.finditer(text):
            yield token.copy(content=text[position : match.start()])
            if match[1] is None:
                yield Token("link_close", "a", -1)
            else:
                yield Token("link_open", "a", 1, attrs={"href": self._links[int(match[1])][2]})
            position = match.end()
        if text[position:]:
            yield token.copy(content=text[position:])
