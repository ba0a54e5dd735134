"""Where a row came from. The tool that read it says so, and the row keeps it from tool to tool."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, Self

# A workbook's lines run through all its sheets, and pass over empty rows. An anchor is a line, and
# the sheet and row that a person finds it in. Until the next anchor, lines and rows go in step.
# Row 0 says that the lines from there on are not known.
Anchor = tuple[int, str, int]


class Origin(NamedTuple):
    source: str  # its name, as rows give it
    first_line: int
    last_line: int
    # The page, slide or sheet of a document.
    part: str | None = None
    # False for a row that tells where the lines start and end, but does not hold them.
    holds_text: bool = True
    # Which table of the source, as it is written after the colon, if the source has several.
    table: str | None = None
    # How many rows it stands for. With `holds_text` false, they lie somewhere among these lines.
    rows: int = 1
    # The commit that the row is or tells of. A source at a revision is named `path@commit`.
    commit: str | None = None
    # For values that were found in a text: each one's column, first line and last line.
    values: tuple[tuple[str, int, int], ...] | None = None
    # In a workbook: those that hold for its lines.
    anchors: tuple[Anchor, ...] | None = None

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> Self:
        """For one that a tool sent or cached, where its tuples became lists."""
        origin = cls(*fields)
        if origin.anchors is None:
            return origin
        return origin._replace(anchors=tuple((a, b, c) for a, b, c in origin.anchors))

    def anchored(self, anchors: Sequence[Anchor]) -> Self:
        """With those of its source's anchors that it needs."""
        if not anchors:
            return self
        start, end = (bisect_right(anchors, line, key=itemgetter(0)) for line in self[1:3])
        return self._replace(anchors=tuple(anchors[max(0, start - 1) : end]))

    def in_sheets(self) -> Iterator[tuple[str, int, int]]:
        """The sheet, first row and last row of each run of its lines."""
        anchors = self.anchors or ()
        ends = [*(line - 1 for line, _, _ in anchors[1:]), self.last_line]
        for (line, sheet, row), end in zip(anchors, ends, strict=False):
            first, last = max(line, self.first_line), min(end, self.last_line)
            if row and first <= last:
                yield sheet, row + first - line, row + last - line

    def shows(self, line: int) -> bool:
        """Whether a reader of the row has seen this line, and so may cite it."""
        if self.holds_text:
            return self.first_line <= line <= self.last_line
        quoted = any(first <= line <= last for _, first, last in self.values or ())
        return line > 0 and (quoted or line in (self.first_line, self.last_line))


def whole(source: str) -> Origin:
    """For a row about a source as a whole, such as its size. It has no lines."""
    return Origin(source, 0, 0, holds_text=False)


def of_commit(commit: str) -> Origin:
    """For a row about a commit, which is a source that has no file."""
    return Origin(f"commit {commit}", 0, 0, None, False, commit=commit)


def as_of(origin: Origin, commit: str) -> Origin:
    """Its source is `path@commit`, so that it is never taken for the file of today."""
    return origin._replace(source=f"{origin.source}@{commit}", commit=commit)


def in_history(source: str) -> tuple[str, str | None]:
    """The reverse of both: the path, or "" for a commit itself, and the commit if there is one."""
    found = re.fullmatch(r"(?s)(?:commit |(.+)@)([0-9a-f]{7,40})", source)
    return (found[1] or "", found[2]) if found else (source, None)


def cited_path(row: Mapping[str, Any]) -> Any:
    """The row's `path`, with the commit if that is not the file of today."""
    path, own = row.get("path"), origin_of(row)
    return own.source if own and own.commit and own.source == f"{path}@{own.commit}" else path


class _Located(dict[str, Any]):
    """Still a plain row to JSON and to SQL, so no value in a file can pose as an origin."""

    __slots__ = ("origin",)
    origin: Origin


def located(row: Mapping[str, Any], origin: Origin | None) -> dict[str, Any]:
    """A copy of the row that has this origin."""
    if origin is None:
        return dict(row)
    copy = _Located(row)
    copy.origin = origin
    return copy


def about(row: Mapping[str, Any]) -> dict[str, Any]:
    """For a tool whose row tells of the source at its `path` as a whole."""
    return located(row, whole(row["path"]))


def origin_of(row: Mapping[str, Any]) -> Origin | None:
    return getattr(row, "origin", None)


def extended(row: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
    """The row with the columns of `more` that it lacks. Its own origin goes first."""
    added = {name: value for name, value in more.items() if name not in row}
    return located({**row, **added}, origin_of(row) or origin_of(more))


def spanning(rows: Sequence[Mapping[str, Any]]) -> Origin | None:
    """One origin for a group of rows, if they all come from one table or source."""
    origins = [origin for origin in map(origin_of, rows) if origin]
    if len(origins) < len(rows) or len({(each.source, each.table) for each in origins}) != 1:
        return None
    return origins[0]._replace(
        first_line=min(each.first_line for each in origins),
        last_line=max(each.last_line for each in origins),
        holds_text=False,
        rows=sum(each.rows for each in origins),
        anchors=_joined(origins) or None,
    )


def _joined(origins: Sequence[Origin]) -> tuple[Anchor, ...]:
    """Their anchors. Between two origins there may be others, which neither of them has."""
    anchors: set[Anchor] = set()
    end = 0
    for _, last, own in sorted(
        (o.first_line, o.last_line, o.anchors) for o in origins if o.anchors
    ):
        if anchors and own[0][0] > end + 1:
            anchors.add((end + 1, "", 0))
        anchors.update(own)
        end = max(end, last)
    return tuple(sorted(anchors))
