"""What `extract` reads: files or rows as lines that know their place, whole or in parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from dagrep.agent.execute.actions import ActionContext, stoppable, timed_out
from dagrep.agent.tokens import estimate
from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import BINARY, UNOPENED, Note, doubt, gap
from dagrep.tools.core.origin import Anchor, located, origin_of, whole
from dagrep.tools.core.result import Row, is_line, value_text
from dagrep.tools.formats.registry import WEB_PAGE
from dagrep.tools.formats.text import TextFile
from dagrep.tools.fs.paths import shown
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import Target

# A longer line counts as several, so that any text can be split between lines.
_LINE_CHARS = 600
# What a part is shown of the text around it, and of the item's start, where headings stand.
_MARGIN_LINES, _OPENING_LINES = 6, 12
_PLACES = ("line", "start_line", "end_line", "snippet")
_TWICE = doubt("twice", "A mail and each attachment are items of their own, and may count twice")


class Line(NamedTuple):
    text: str
    # In the item's source. None for its name, or a value of a row that has no line of its own.
    number: int | None = None


@dataclass(eq=False)
class Item:
    row: Row
    lines: list[Line]
    # The first line and the label of each page, slide or sheet.
    sections: list[tuple[int, str]] = field(default_factory=list)
    anchors: list[Anchor] = field(default_factory=list)
    # Why it has no text.
    problem: str | None = None


@dataclass(frozen=True, eq=False)
class Part:
    """The lines of an item that one request is about. A short item is one part."""

    item: Item
    own: Sequence[int]

    @property
    def shown(self) -> list[int]:
        """Its own lines, and those that help to read them."""
        if not isinstance(self.own, range) or len(self.own) == len(self.item.lines):
            return [*self.own]
        before = range(self.own.start - 1, -1, -1)[:_MARGIN_LINES]
        after = range(self.own.stop, len(self.item.lines))[:_MARGIN_LINES]
        opening = range(self.own.start)[:_OPENING_LINES]
        room = self._tokens(self.own) // 4 + 50
        return sorted(
            {*self.own, *(i for run in (opening, before, after) for i in self._fit(run, room))}
        )

    @property
    def text(self) -> str:
        lines, shown = self.item.lines, self.shown
        jumps = zip(shown, [-1, *shown], strict=False)
        text = "\n".join("[…]\n" * (i > last + 1) + lines[i].text for i, last in jumps)
        return text + "\n[…]" * (shown[-1] + 1 < len(lines))

    def halves(self) -> list["Part"]:
        middle = len(self.own) // 2
        return [Part(self.item, own) for own in (self.own[:middle], self.own[middle:])]

    def _tokens(self, indexes: Sequence[int]) -> int:
        return sum(estimate(self.item.lines[index].text) for index in indexes)

    def _fit(self, indexes: range, room: int) -> range:
        while len(indexes) > 1 and self._tokens(indexes) > room:
            indexes = indexes[:-1]
        return indexes


def parts_of(item: Item, tokens: int) -> Iterator[Part]:
    """Each has lines of its own of about `tokens` at most, and no line is left out."""
    start, used = 0, 0
    for index, line in enumerate(item.lines):
        used += (cost := estimate(line.text))
        if used > tokens and index > start:
            yield Part(item, range(start, index))
            start, used = index, cost
    if item.lines:
        yield Part(item, range(start, len(item.lines)))


def around(item: Item, indexes: Sequence[int]) -> Part:
    """The item's start, and the passages around these lines."""
    near = {i + step for i in indexes for step in range(-2, 3)} | {*range(_OPENING_LINES)}
    return Part(item, sorted(index for index in near if 0 <= index < len(item.lines)))


def of_row(row: Row) -> Item:
    """The model is not shown where a line stands, so one that has moved is still cached."""
    origin, lines = origin_of(row), list[Line]()
    in_a_file = origin is not None and is_line(row)
    for name, value in row.items():
        if value not in (None, "") and not (in_a_file and name in _PLACES):
            first = row["line"] if in_a_file and name == "text" else None
            lines += _lines(f"{name}: {value_text(value)}", first if type(first) is int else None)
    if origin and in_a_file and row.get("snippet"):
        lines += [Line("The lines around it:"), *_lines(row["snippet"], origin.first_line)]
    return Item(row, lines)


async def of_files(
    targets: tuple[Target, ...], context: ActionContext
) -> tuple[list[Item], list[Note]]:
    """The time limit holds for each file, and not for all of them together."""
    settings, notes = context.settings, Collector(context.new_call())
    items: list[Item] = []
    room = settings.max_result_mb << 20

    def names(call: Call) -> list[str]:
        with Scope(out := Collector(call), targets, inside=True) as scope:
            paths = scope.in_order()[1]
        if call.stopped():
            raise ToolError(f"listing the files {timed_out(settings)}")
        notes.take_notes(out)
        return paths

    def read(call: Call) -> int:
        """As many of the paths as there is time for. Returns how many that were."""
        nonlocal room
        done = 0
        with Scope(out := Collector(call), targets) as scope:
            for file in scope.each_open(paths):
                text = _text(file, room)
                if call.stopped():
                    break
                done, room = paths.index(file.path, done) + 1, room - len(text)
                if text.strip() or (file.is_text and not file.is_slow):
                    lines = _seen(text) if file.format is WEB_PAGE else _lines(text, 1)
                    name = Line(f"File: {shown(file.path)}")
                    items.append(Item(_row(file.path), [name, *lines], file.sections, file.anchors))
        notes.take_notes(out)
        return done if call.stopped() else len(paths)

    paths = listed = await stoppable(names, context.new_call(), settings.tool_timeout)
    require_few(len(paths), context)
    while paths:
        done = await stoppable(read, context.new_call(), settings.tool_timeout)
        if not done:
            notes.note_file(gap("timeout", f"Reading {timed_out(settings)}"), paths[0])
        paths = paths[done or 1 :]
    for path in {path for member in listed for path in _holders(member)}.intersection(listed):
        notes.note_file(_TWICE, path)
    # A file that may hold text, and gave none, keeps its row.
    unread = {
        path: n.text for n, path, _ in notes.file_notes() if n.is_gap or n in (BINARY, UNOPENED)
    }
    by_path = {
        shown(p): Item(_row(p), [], problem=why[0].lower() + why[1:]) for p, why in unread.items()
    }
    by_path |= {item.row["path"]: item for item in items}
    return [by_path[name] for name in map(shown, listed) if name in by_path], notes.result().notes


def require_few(count: int, context: ActionContext) -> None:
    if count > (limit := context.settings.max_extract_items):
        raise ToolError(
            f"there are {count:,} items, and the limit is {limit:,} (DAGREP_MAX_EXTRACT_ITEMS)"
        )


def _holders(path: str) -> Iterator[str]:
    return (path[:index] for index, character in enumerate(path) if character == "/")


def _row(path: str) -> Row:
    return located({"path": shown(path)}, whole(shown(path)))


def _text(file: TextFile, room: int) -> str:
    """Not by `lines`, which cuts long ones."""
    data = bytearray()
    for chunk in file.chunks():
        data += chunk
        if len(data) > room:
            raise ToolError("the files hold more text than DAGREP_MAX_RESULT_MB; name fewer")
    return data.decode("utf-8-sig", "replace")


def _seen(html: str) -> Iterator[Line]:
    """A web page's visible words, on the lines of its source."""
    from dagrep.tools.formats.html import paragraphs

    for paragraph in paragraphs([html]):
        for number, pieces in groupby(paragraph, itemgetter(0)):
            yield from _lines(" ".join(text for _, text in pieces), number)


def _lines(text: str, first: int | None) -> Iterator[Line]:
    for offset, line in enumerate(text.split("\n")):
        line, start = line.rstrip(), 0
        while start < len(line):
            end = start + _LINE_CHARS
            if end < len(line) and (space := line.rfind(" ", start + _LINE_CHARS // 2, end)) > 0:
                end = space
            yield Line(line[start:end], first and first + offset)
            start = end
