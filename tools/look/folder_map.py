"""A bounded picture of the root, so that a model's first plan names real things."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.code.languages import language_of
from dagrep.tools.core.humanize import counted, size_text
from dagrep.tools.core.note import UNIGNORED, UNREADABLE
from dagrep.tools.fs.globs import split
from dagrep.tools.fs.listing import Listing
from dagrep.tools.fs.opener import Opener
from dagrep.tools.fs.paths import shown
from dagrep.tools.look.shapes import HEAD_BYTES, glob_for, header_of, is_delimited, numberless
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.walk import Walker

# A count, not a time, so that the same tree always gives the same map.
MAX_ENTRIES = 150_000
_MOST_OPENED = 300
_LEAST_FOLDED = 4
_MIN_TURNS = 40
_TYPES_SHOWN = 8
_NAME_CHARS = 80
_CODE_FILES, _CODE_SHARE, _CODE_BASE_CHARS = 100, 0.2, 1_000


class FolderMap(NamedTuple):
    text: str
    files: tuple[str, ...]  # the paths of those that it names one by one


@dataclass
class _Survey:
    listings: dict[str, Listing] = field(default_factory=dict)
    files_below: Counter[str] = field(default_factory=Counter)
    types: Counter[str] = field(default_factory=Counter)
    partial: bool = False

    @cached_property
    def is_code_base(self) -> bool:
        """Too large to list. Its files are found by what they define, so folders say enough."""
        code = sum(count for suffix, count in self.types.items() if language_of(f"a{suffix}"))
        return code >= max(_CODE_FILES, _CODE_SHARE * self.files_below[""])


def folder_map(call: Call, max_chars: int) -> FolderMap:
    out = Collector(call)
    with Scope(Collector(call), ()) as scope:
        survey = _survey(out, scope.opener)
        if survey.is_code_base:
            max_chars = min(max_chars, _CODE_BASE_CHARS)
        header = _header(survey, out, max_chars // 3)
        tree = _Tree(survey, scope, max_chars - len(header))
        return FolderMap("\n".join([header, *tree.lines("", 0)])[:max_chars], (*tree.files(),))


def _survey(out: Collector, opener: Opener) -> _Survey:
    survey, entries = _Survey(), 0
    for listing in Walker(out, opener).walk(""):
        survey.listings[listing.prefix] = listing
        survey.types.update([name[name.rfind(".") :] for name in listing.files if "." in name[1:]])
        entries += len(listing.files) + len(listing.folders)
        if entries > MAX_ENTRIES:
            break
    survey.partial = entries > MAX_ENTRIES or out.call.stopped()
    for prefix, listing in reversed(survey.listings.items()):  # children before their parents
        survey.files_below[prefix] += len(listing.files)
        if prefix:
            survey.files_below[split(prefix[:-1])[0]] += survey.files_below[prefix]
    return survey


def _header(survey: _Survey, out: Collector, room: int) -> str:
    listings = survey.listings.values()
    folders = sum(len(listing.folders) for listing in listings)
    totals = f"{counted(survey.files_below[''], 'file')}, {counted(folders, 'folder')}"
    lines = [f"Partial map: at least {totals}" if survey.partial else totals]
    left_out = {
        "withheld": sum(len(listing.withheld) for listing in listings),
        "ignored": sum(len(listing.ignored) for listing in listings),
        "unreadable": out.files_with(UNREADABLE),
    }
    if counts := [f"{count:,} {reason}" for reason, count in left_out.items() if count]:
        lines.append(f"Not shown: {', '.join(counts)}")
    if out.files_with(UNIGNORED):
        lines.append("Top-level ignore rules hide everything, so are set aside")
    commonest = sorted(survey.types.items(), key=lambda item: (-item[1], item[0]))[:_TYPES_SHOWN]
    for index, (suffix, count) in enumerate(commonest):
        text = f"{',' if index else ';'} {count:,} {_printable(suffix)}"
        if sum(map(len, lines)) + len(text) > room:
            break
        lines[0] += text
    return "\n".join(lines)


class _Tree:
    """Chooses entries level by level. Within a level the folders take turns, so none crowds out
    the others."""

    def __init__(self, survey: _Survey, scope: Scope, room: int) -> None:
        self._survey = survey
        self._scope = scope
        self._opened = 0
        # By folder: each glob that stands for files of one shape, and their names.
        self._folded: dict[str, dict[str, list[str]]] = {}
        self._room = room
        self._chosen: dict[str, dict[str, str]] = {}  # by folder: each name and its line
        level, depth = [""], 0
        while level and self._fill(level, depth):
            level = [prefix + name for prefix in level for name in self._chosen.get(prefix, ())]
            depth += 1

    def lines(self, prefix: str, depth: int) -> Iterator[str]:
        chosen = self._chosen.get(prefix, {})
        for name in sorted(chosen, key=lambda name: (not name.endswith("/"), name)):
            yield chosen[name]
            yield from self.lines(prefix + name, depth + 1)
        if chosen and self._lists_files(prefix) and (more := self._size(prefix) - len(chosen)):
            yield _more(more, depth)

    def files(self) -> Iterator[str]:
        for prefix, chosen in self._chosen.items():
            names = chosen.keys() & self._survey.listings[prefix].files
            yield from (shown(prefix + name) for name in sorted(names))

    def _fill(self, level: list[str], depth: int) -> bool:
        """Whether there is room left for the next level."""
        queues = {p: self._ranked(p) for p in level if p in self._survey.listings}
        # A folder of thousands of like files should not keep the levels below it out.
        turns = max(_MIN_TURNS, self._room // 40)
        for turn in range(turns):
            queues = {prefix: names for prefix, names in queues.items() if turn < len(names)}
            for prefix, names in queues.items():
                line = "  " * depth + self._describe(prefix, names[turn])
                reserve = len(_more(len(names), depth)) + 1
                cost = len(line) + 1
                cost += reserve * ((turn == 0) - (turn == len(names) - 1))
                if cost > self._room:
                    return False
                self._room -= cost
                self._chosen.setdefault(prefix, {})[names[turn]] = line
        return True

    def _lists_files(self, prefix: str) -> bool:
        return not prefix or not self._survey.is_code_base

    def _size(self, prefix: str) -> int:
        listing = self._survey.listings[prefix]
        spared = sum(len(names) - 1 for names in self._folded[prefix].values())
        return len(listing.files) + len(listing.folders) + len(listing.links) - spared

    def _ranked(self, prefix: str) -> list[str]:
        """What says most comes first: a README, large folders, files, and dot-names last."""
        listing, below = self._survey.listings[prefix], self._survey.files_below
        names, folded = [f"{name}/" for name in listing.folders], dict[str, list[str]]()
        if self._lists_files(prefix):
            folded = self._fold(listing)
            names += [*folded, *set(listing.files).difference(*folded.values()), *listing.links]
        if self._survey.is_code_base:
            names = [name for name in names if not name.startswith(".")]
        self._folded[prefix] = folded
        return sorted(
            names,
            key=lambda name: (
                name.startswith("."),
                bool(prefix) or not name.lower().startswith("readme"),
                -below[prefix + name] - len(folded.get(name, ())),
                name,
            ),
        )

    def _fold(self, listing: Listing) -> dict[str, list[str]]:
        """Files are alike if only the numbers in their names differ, or they have one header."""
        folded: dict[str, list[str]] = {}
        left = sorted(listing.files)
        for likeness in (numberless, lambda name: self._header(listing.prefix + name)):
            groups = defaultdict(list)
            for name in left if len(left) >= _LEAST_FOLDED else ():
                groups[likeness(name)].append(name)
            for names in sorted(groups.values(), key=len, reverse=True)[:_MIN_TURNS]:
                if len(names) >= _LEAST_FOLDED and (glob := glob_for(names, listing.files)):
                    folded[glob] = names
            left = sorted(set(left).difference(*folded.values()))
        return folded

    def _header(self, path: str) -> str:
        """That of a delimited file. Any other is like no other."""
        if is_delimited(path) and self._opened < _MOST_OPENED:
            self._opened += 1
            for file in self._scope.each_open([path], ahead=False):
                start = b"" if file.is_slow else next(file.chunks(), b"")[:HEAD_BYTES]
                return header_of(start.decode(errors="replace")) or path
        return path

    def _describe(self, prefix: str, name: str) -> str:
        path, label = prefix + name, _printable(name)
        if name.endswith("/"):
            if path not in self._survey.listings:
                return label
            more = "+" if self._survey.partial else ""
            return f"{label} {counted(self._survey.files_below[path], 'file')}{more}"
        if name in self._survey.listings[prefix].links:
            return f"{label} (link)"
        if names := self._folded[prefix].get(name):
            ends = f"{_printable(names[0])} … {_printable(names[-1])}"
            return f"{label} {counted(len(names), 'file')}: {ends}"
        try:
            return f"{label} {size_text(self._scope.opener.stat(path).st_size)}"
        except OSError:  # it went away after the walk
            return label


def _more(count: int, depth: int) -> str:
    return f"{'  ' * depth}… {count:,} more"


def _printable(name: str) -> str:
    """A name cannot start a line of its own in the prompt, or steer a terminal."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown(name))
    return text if len(text) <= _NAME_CHARS else f"{text[: _NAME_CHARS - 11]}…{text[-10:]}"
