"""A bounded picture of the root, so that a model's first plan names real things."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.humanize import counted, size_text
from dagrep.tools.core.note import UNIGNORED, UNREADABLE
from dagrep.tools.fs.globs import split
from dagrep.tools.fs.listing import Listing
from dagrep.tools.fs.opener import Opener
from dagrep.tools.fs.paths import shown
from dagrep.tools.look.preview import Preview, may_be_data, preview
from dagrep.tools.scope.walk import Walker

# A count, not a time, so that the same tree always gives the same map.
MAX_ENTRIES = 150_000
MAX_OPENED = 60
MAX_PREVIEWS = 20
_MIN_COLUMN_CHARS, _MAX_COLUMN_CHARS = 70, 400
_NAMES_CHARS = 2_000
_MIN_TURNS = 40
_TYPES_SHOWN = 8
_NAME_CHARS = 80
_WITH_SAMPLE = re.compile(r"^ *(.+?) [\d.]+ [kMGT]?B: (.*)", re.MULTILINE)


@dataclass
class _Survey:
    listings: dict[str, Listing] = field(default_factory=dict)
    files_below: Counter[str] = field(default_factory=Counter)
    types: Counter[str] = field(default_factory=Counter)
    partial: bool = False


def folder_map(call: Call, max_chars: int) -> str:
    out = Collector(call)
    with call.sandbox.opener() as opener:
        survey = _survey(out, opener)
        header = _header(survey, out, max_chars // 3)
        room = max_chars - len(header)
        columns = _columns(call, _Tree(survey, opener, room, {}).files(), room * 2 // 3)
        # Every call pays for the map. Columns earn their room; more names of files seldom do.
        needed = sum(len(path) + len(text) for path, text in columns.items())
        tree = _Tree(survey, opener, min(room, _NAMES_CHARS + needed), columns)
        return "\n".join([header, *tree.lines("", 0)])[:max_chars]


def samples_in(text: str) -> dict[str, str]:
    """What a map says of the records in each data file, by the file's name."""
    samples: dict[str, str] = defaultdict(str)
    for name, sample in _WITH_SAMPLE.findall(text):
        samples[name] += sample
    return dict(samples)


def _columns(call: Call, paths: list[str], room: int) -> dict[str, str]:
    """What to say of the records in these files, the nearest to the root first."""
    paths = [path for path in paths if may_be_data(path) and "/." not in f"/{path}"]
    previews: dict[str, Preview] = {}
    for path in paths[:MAX_OPENED]:
        if len(previews) < min(MAX_PREVIEWS, room // _MIN_COLUMN_CHARS) and not call.stopped():
            previews |= {path: found} if (found := preview(call, path)) else {}
    first_with: dict[tuple[str, ...], str] = {}
    lines: dict[str, str] = {}
    for index, (path, found) in enumerate(previews.items()):
        share = min(_MAX_COLUMN_CHARS, room // (len(previews) - index))
        twin = first_with.setdefault((*found.sheets, "", *found.columns), path)
        lines[path] = found.text(share) if twin == path else f"columns as in {_printable(twin)}"
        room -= len(lines[path])
    return lines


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

    def __init__(self, survey: _Survey, opener: Opener, room: int, columns: dict[str, str]) -> None:
        self._columns = columns
        self._survey = survey
        self._opener = opener
        self._room = room
        self._chosen: dict[str, dict[str, str]] = {}  # by folder: each name and its line
        level, depth = [""], 0
        while level and self._fill(level, depth):
            level = [prefix + name for prefix in level for name in self._chosen.get(prefix, ())]
            depth += 1

    def files(self) -> list[str]:
        """Those that were chosen, level by level."""
        listings = self._survey.listings
        return [
            prefix + name
            for prefix, names in self._chosen.items()
            for name in names
            if not name.endswith("/") and name not in listings[prefix].links
        ]

    def lines(self, prefix: str, depth: int) -> Iterator[str]:
        chosen = self._chosen.get(prefix, {})
        for name in sorted(chosen, key=lambda name: (not name.endswith("/"), name)):
            yield chosen[name]
            yield from self.lines(prefix + name, depth + 1)
        if chosen and (more := self._size(prefix) - len(chosen)):
            yield _more(more, depth)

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

    def _size(self, prefix: str) -> int:
        listing = self._survey.listings[prefix]
        return len(listing.files) + len(listing.folders) + len(listing.links)

    def _ranked(self, prefix: str) -> list[str]:
        """What says most comes first: a README, large folders, files, and dot-names last."""
        listing, below = self._survey.listings[prefix], self._survey.files_below
        names = [f"{name}/" for name in listing.folders] + listing.files + listing.links
        return sorted(
            names,
            key=lambda name: (
                name.startswith("."),
                bool(prefix) or not name.lower().startswith("readme"),
                -below[prefix + name],
                name,
            ),
        )

    def _describe(self, prefix: str, name: str) -> str:
        path, label = prefix + name, _printable(name)
        if name.endswith("/"):
            if path not in self._survey.listings:
                return label
            more = "+" if self._survey.partial else ""
            return f"{label} {counted(self._survey.files_below[path], 'file')}{more}"
        if name in self._survey.listings[prefix].links:
            return f"{label} (link)"
        columns = f": {self._columns[path]}" if path in self._columns else ""
        try:
            return f"{label} {size_text(self._opener.stat(path).st_size)}{columns}"
        except OSError:  # it went away after the walk
            return label


def _more(count: int, depth: int) -> str:
    return f"{'  ' * depth}… {count:,} more"


def _printable(name: str) -> str:
    """A name cannot start a line of its own in the prompt, or steer a terminal."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown(name))
    return text if len(text) <= _NAME_CHARS else f"{text[: _NAME_CHARS - 11]}…{text[-10:]}"
