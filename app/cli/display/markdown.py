"""An answer on a terminal: Markdown that drops no text, and in which only citations are links."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Markdown, TableElement
from rich.syntax import Syntax
from rich.table import Table

from dagrep.agent.record import Citation
from dagrep.text import visible
from dagrep.tools.fs.roots import Roots

_EMPHASIS = ("em_open", "em_close", "strong_open", "strong_close")


def links_to(citations: Sequence[Citation], roots: Roots) -> dict[str, str]:
    """A file URL for each way to write a verified citation: its whole path, or the end of it."""
    meanings = defaultdict(set)
    for citation in citations:
        parts = citation.path.split("/")
        for start in range(len(parts)):
            written = f"{'/'.join(parts[start:])}:{citation.line}"
            meanings[written].add(citation.path if citation.verified else None)
    meanings.update({f"{c.path}:{c.line}": {c.path} for c in citations if c.verified})
    links = {}
    for written, paths in meanings.items():
        if len(paths) == 1 and (path := paths.pop()):
            with suppress(FileNotFoundError):  # the user's own tools may name anything
                links[written] = roots.real(path).as_uri()
    return links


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

    def __init__(self, text: str, links: Mapping[str, str] = {}) -> None:
        super().__init__("", code_theme="ansi_dark")
        self._links = links
        written = "|".join(map(re.escape, sorted(links, key=len, reverse=True))) or "(?!)"
        self._citation = re.compile(rf"(?<![A-Za-z0-9_./-])(?:\./)?({written})(?:[-–]\d+)?(?!\d)")
        # With HTML on, rich would drop the <T> of List<T>.
        parser = MarkdownIt("js-default").disable(["image", "reference"])
        self.parsed = parser.parse(visible(text))
        for block in self.parsed:
            block.children = block.children and list(self._inline(block.children))

    def _inline(self, tokens: Sequence[Token]) -> Iterator[Token]:
        plain = address = ""
        for token in tokens:
            if token.type == "text":
                plain += token.content
            elif token.type in _EMPHASIS and "_" in token.markup:  # as in __init__.py
                plain += token.markup
            elif token.type == "link_open":  # a model's link could hide where it leads
                address = "" if token.markup == "autolink" else f" ({token.attrs['href']})"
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
        for match in self._citation.finditer(text):
            yield token.copy(content=text[position : match.start()])
            yield Token("link_open", "a", 1, attrs={"href": self._links[match[1]]})
            yield token.copy(content=match[0])
            yield Token("link_close", "a", -1)
            position = match.end()
        if text[position:]:
            yield token.copy(content=text[position:])
