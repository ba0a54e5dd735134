"""The files that the first look reads for a question, and how well each matches it.

Every bound is a count or a size, so that the same files and question give the same look.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from operator import attrgetter

from dagrep.tools.formats.registry import Format, named_format, suffix_of, suffixes
from dagrep.tools.formats.text import TextFile
from dagrep.tools.fs.globs import split
from dagrep.tools.fs.listing import Listing
from dagrep.tools.look.findings import Text
from dagrep.tools.look.folder_map import MAX_ENTRIES
from dagrep.tools.look.question import Question
from dagrep.tools.scope.scope import Scope
from dagrep.tools.search.needles import folded_block
from dagrep.tools.search.survey import Survey
from dagrep.tools.search.terms import folded

MOST_FILES, MOST_BYTES = 10_000, 64 << 20
# Of a larger text file, only the start is read.
FILE_BYTES = 1 << 20
_MOST_STARTS, _START_BYTES = 200, 1 << 16
# Parsing takes about a hundred times as long as reading.
MOST_DOCUMENTS, DOCUMENT_BYTES = 60, 2 << 20
_PACKING = 10

_SETTINGS_FOLDER = re.compile(r"(?i)/(?:\.|secrets?/|credentials?/|settings/$)")
_SETTINGS_NAME = re.compile(
    r"(?i)\.|(?:local_?)?settings\.py$|wp-config\.php$|dockerfile|passwords?\.txt$"
    r"|(?:secrets?|credentials?|config|settings)(?:\.txt|\.xml|\.csv)?$"
    r"|.*\.(?:ini|cfg|conf|config|cnf|properties|plist|lock|tf|service|rdp|ovpn)"
    r"(?:\.(?:bak|old|orig|local|example|sample|dist|gz)|~)?$"
)
# Such a file is shown as a table if it holds a list of records, and is else taken for settings.
_NESTED = ("json", "jsonc", "yaml", "yml", "toml", "xml")
_GENERATED = (".min.js", ".min.css", ".map", ".svg", ".po", ".pot")


def is_settings(path: str) -> bool:
    prefix, name = split(path)
    return bool(_SETTINGS_FOLDER.search(f"/{prefix}") or _SETTINGS_NAME.match(name))


def is_nested(path: str) -> bool:
    return suffix_of(path) in _NESTED


class Reach:
    def __init__(self, scope: Scope, question: Question) -> None:
        self.scope, self.question = scope, question
        self.listings = list(self._walk())
        self.paths = [each.prefix + name for each in self.listings for name in sorted(each.files)]
        self.named = question.files_among(self.paths)
        self.survey = Survey(question.matcher, question.text)
        # The score of each file that has a word of the question, best first.
        self.ranked: dict[str, float] = {}
        self._read: dict[str, list[str]] = defaultdict(list)
        # Of the files that may be shown.
        self.sizes: dict[str, int] = {}
        self.formats: dict[str, Format | None] = {}
        # Whether the survey has all the plain text files that it could want.
        self.is_whole = True
        self._texts: dict[str, Text | None] = {}

    def rank(self) -> None:
        starts: list[str] = []
        plain, slow, documents = MOST_BYTES, DOCUMENT_BYTES, MOST_DOCUMENTS
        packed = suffixes(lambda format: format.packer)
        self._measure()
        for path, size in self.sizes.items():
            format, is_packed = self.formats[path], path.lower().endswith(packed)
            if is_packed or (format and not format.is_plain):
                size *= _PACKING if is_packed else 1
                if size > slow or not documents or (format and format.is_binary):
                    continue
                slow, documents = slow - size, documents - 1
            elif size > FILE_BYTES:
                starts.append(path)
                continue
            elif (plain := plain - size) < 0:
                self.is_whole = False
                continue
            prefix, name = split(path)
            self._read[prefix].append(name)
        listings = [Listing(prefix, names, whole=False) for prefix, names in self._read.items()]
        self.survey.cover(self.scope, listings, self.scope.out.call, keep=False)
        for path in starts[:_MOST_STARTS]:
            start = folded_block(self.start(path, _START_BYTES)[0])
            self.survey.add(
                path, [*(each.count(start) for each in self.survey.needles), len(start)]
            )
        self.ranked = self.survey.ranked()

    def is_read(self, path: str) -> bool:
        """Whether all of the file's text was counted."""
        prefix, name = split(path)
        return name in self._read.get(prefix, ())

    def text(self, path: str) -> Text | None:
        """None for a file that has none, is withheld, or would take too long to parse."""
        if path not in self._texts:
            data, is_whole, file = self.start(path, FILE_BYTES)
            text = data.decode(errors="replace").replace("\r\n", "\n")
            self._texts[path] = None
            if file and text.strip():
                self._texts[path] = Text(path, text, is_whole, file.sections, file.anchors)
        return self._texts[path]

    def start(self, path: str, most: int) -> tuple[bytes, bool, TextFile | None]:
        """Whole lines of a file's text, whether they are all of it, and the file, now closed."""
        data, out = b"", self.scope.out
        out.complete = True  # so that it tells of this file alone
        for file in self.scope.each_open([path], ahead=False):
            if file.is_slow and file.size > DOCUMENT_BYTES:
                break
            for chunk in file.chunks():
                if len(data := data + chunk) > most:
                    return data[: data.rfind(b"\n", 0, most) + 1 or most], False, file
            return data, out.complete, file
        return b"", False, None

    def _walk(self) -> Iterator[Listing]:
        entries = 0
        for listing in self.scope.contents(None, None):
            yield listing
            if (entries := entries + len(listing.files) + len(listing.folders)) > MAX_ENTRIES:
                return

    def _measure(self) -> None:
        """Choose the files that may be shown, the likeliest by their paths first."""
        formats = {path: named_format(path) for path in self.named}
        others = dict(self._may_be_shown())
        has_term = self.question.matcher.any_needle.findall
        for path in sorted(others, key=lambda path: -len({*has_term(folded(path))}))[:MOST_FILES]:
            formats[path] = others[path]
        self.is_whole = len(others) <= MOST_FILES
        sizes: dict[str, int] = {}
        for listing in sorted(self.listings, key=attrgetter("prefix")):
            if names := [name for name in listing.files if listing.prefix + name in formats]:
                found = self.scope.opener.stat_each(listing.prefix, names)
                stats = dict(zip(names, found, strict=True))
                sizes |= {listing.prefix + name: s.st_size for name, s in stats.items() if s}
                if cache := self.scope.out.call.cache:
                    cache.snapshot.lend(listing.prefix, stats)
        self.sizes = {path: sizes[path] for path in formats if sizes.get(path)}
        self.formats = {path: formats[path] for path in self.sizes}

    def _may_be_shown(self) -> Iterator[tuple[str, Format | None]]:
        by_ending = lru_cache(named_format)  # a tree has few endings
        for listing in self.listings:
            if not listing.files or _SETTINGS_FOLDER.search(f"/{listing.prefix}"):
                continue
            for name in sorted(listing.files):
                if not name.endswith(_GENERATED) and not _SETTINGS_NAME.match(name):
                    format = by_ending(name[name.find(".") :])
                    if not format or not format.is_binary or format.tables:
                        yield listing.prefix + name, format
