"""Finds the citations of an answer, and checks each against the lines that the run really read."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from dagrep.agent.record import Spelling
from dagrep.tools.code.languages import is_prose, language_of
from dagrep.tools.core.origin import Origin, in_history, of_commit
from dagrep.tools.formats.registry import named_format
from dagrep.tools.fs.paths import as_typed
from dagrep.tools.look.reach import is_settings

UNVERIFIED = " (unverified)"
# How many characters after a citation can still change what it is.
LOOKAHEAD = 8
LONGEST_NAME = 300

_RANGE = r"L?(?P<first>\d{1,9})(?:[-–]L?(?P<last>\d{1,9}))?"
_LINES = rf"{_RANGE}(?::(?P<column>\d+))?(?!\d)"
# Values from files are searched only for `path:line`, since the rest could be their own words.
_PLAIN = re.compile(rf"(?P<sign>:){_LINES}")
_IN_PROSE = re.compile(
    rf"(?P<sign>:|#(?=L)|(?:,? \(?|: ?)?\b[Ll]ines? |,? \(?(?=L\d)){_LINES}"
    r"(?: (?:of|in) (?P<name>`[^`]+`|[\w./-]*\w\.[A-Za-z]\w*))?"
)
_FURTHER = re.compile(rf"(?P<sign>,? and |, ?){_RANGE}(?![\w%/-]|[.:]\d|,\d\d\d\b)")
_COMMIT = re.compile(
    r"(?P<word>\b[Cc]ommit `?)?(?<![\w@/.#-])(?P<id>[0-9a-f]{7,40})(?![\w/-]|[.:]\w)"
)
# Inside brackets, `:12` stands for that line of the file that was named last.
_SHORT = re.compile(r"(?<=[( ]):([1-9]\d{0,8})(?=[-–),; ])")
SHORT_SO_FAR = re.compile(r"(?<=[( ]):\d*$")
# Not that of a call, as in take(:2), or of a port, or of a query's parameters.
_OPEN_BRACKET = re.compile(
    r"(?i)(?<![\w\]])(?<!\bport )(?<!\bports )(?<!\bvalues )\((?:[^()]*\d(?:[,;]| and) )?$"
)
_WORD = re.compile(r"(?<![\w./@-])[\w./@-]*\w(?P<line>(?=:\d))?")
_BARE_FILE = re.compile(r"[A-Z]\w+file|README|LICEN[CS]E|CHANGELOG|\.(?:env|\w+rc|\w*ignore)")
_REMEMBERED = 4_000  # characters
_SHORTEST_ID = 7
_CLOSERS = re.compile(r"(?:`|\*\*)*$")
_TOKEN = re.compile(r"[^\s`'\"(\[<|*,;=]+$")
_NAME_START = re.compile(r"(?<![A-Za-z0-9_./-])\S")
_TARGET = re.compile(r"\]\(<?[^()]*$")
_EXTENSION = re.compile(r"\.([A-Za-z]\w{0,9})$")
_PATH = re.compile(r"(?:[\w.-]+/)+[A-Z][\w-]*")  # src/Makefile, but not the image library/redis:7
# host:port has the same shape as path:line.
_HOST_ENDINGS = {"ai", "app", "cloud", "co", "com", "corp", "de", "dev", "edu", "example", "gov"}
_HOST_ENDINGS |= {"internal", "io", "lan", "local", "localhost", "net", "org", "svc", "test", "uk"}


class Found(NamedTuple):
    spelling: Spelling
    # In the line: where it starts, and where the mark of an unverified one belongs.
    start: int
    end: int


class _Name(NamedTuple):
    length: int
    path: str
    # False unless the name means just one of the sources that were read or listed.
    known: bool


class Checker:
    def __init__(self, origins: Iterable[Origin]) -> None:
        """The origins are gone through only once there is something to check."""
        self._given = origins
        # Paths from rows that do not tell whether they are about today's file.
        self.of_any_version: set[str] = set()

    @cached_property
    def _all(self) -> list[Origin]:
        return list(self._given)

    @cached_property
    def _commits(self) -> dict[str, str]:
        """By their first digits."""
        return {each.commit[:_SHORTEST_ID]: each.commit for each in self._all if each.commit}

    @cached_property
    def _origins(self) -> dict[str, set[Origin]]:
        by_source = defaultdict(set)
        for origin in self._all:
            if origin.first_line:
                by_source[origin.source].add(origin)
        return by_source

    @cached_property
    def _names(self) -> dict[str, list[tuple[str, str]]]:
        """By the last part of each way to name a source, read or only listed: that way, and it."""
        names = defaultdict(list)
        for source in {each.source for each in self._all}:
            path, commit = in_history(source)
            tables = {each.table for each in self._origins.get(source, ()) if each.table}
            ways = (
                [f"{path}@{commit[:n]}" for n in range(_SHORTEST_ID, len(commit))] if commit else []
            )
            for name in map(as_typed, [source, *ways, *(f"{source}:{table}" for table in tables)]):
                names[name.rpartition("/")[2]].append((name, source))
        return names

    def showing(self, path: str, line: int) -> Origin | None:
        """An origin that shows the line, if it was read."""
        origins = self._origins.get(path, ())
        if (single := Origin(path, line, line)) in origins:
            return single
        return next((origin for origin in origins if origin.shows(line)), None)

    def has_older(self, path: str, line: int) -> bool:
        """Whether that line was read at some revision."""
        return any(self.showing(f"{path}@{commit}", line) for commit in self._commits.values())

    def origins(self, cited: Spelling) -> list[Origin]:
        """What a verified citation stands for: of a range, only the lines that were read."""
        if cited.path not in self._origins:
            return [of_commit(in_history(cited.path)[1] or "")]
        first, last = cited.line, max(cited.line, cited.last_line)
        seen = self.showing(cited.path, first)
        assert seen
        if (seen.first_line, seen.last_line) == (first, last):
            return [seen]
        found = []
        for each in [seen] if last <= seen.last_line else self._origins[cited.path]:
            start, end = max(first, each.first_line), min(last, each.last_line)
            if (start, end) == (each.first_line, each.last_line):
                found.append(each)
            elif start <= end:
                part = Origin(cited.path, start, end, table=each.table, rows=end - start + 1)
                found.append(part.anchored(each.anchors or ()))
        return sorted(found, key=lambda origin: origin.first_line)

    def find(self, line: str, start: int, *, prose: bool) -> Iterator[list[Found]]:
        """The citations from `start` on. Those that share a name (`a.md:4, 9`) are one list."""
        found = [*self._places(line, start, prose), *self._commits_in(line, start, prose)]
        return iter(sorted(found, key=lambda group: group[0].start))

    def in_full(self, before: str, line: str, start: int) -> str:
        """The line with each `(:12)` from `start` on given its path, if that line was read."""
        while short := _SHORT.search(line, start):
            head, start = line[: short.start()], short.end()
            in_brackets = _OPEN_BRACKET.search(head, max(0, len(head) - _REMEMBERED))
            if in_brackets and head.count("`") % 2 == 0:
                path = self._named_last_in((before[-_REMEMBERED:] + head)[-_REMEMBERED:])
                if path and self.showing(path, int(short[1])):
                    line, start = head + path + line[len(head) :], start + len(path)
        return line

    def _named_last_in(self, text: str) -> str | None:
        """None if the last file that it may name is not just one of those that were read."""
        for word in reversed([*_WORD.finditer(text)]):
            if word["line"] is not None or self._may_be_a_file(word[0]):
                if word["line"] is None and word[0].isalpha() and word[0].islower():
                    return None  # a script named `build`, or just that word
                name = self._name(text[: word.end()][-LONGEST_NAME:], in_code=False)
                return name.path if name and name.known else None
        return None

    def _may_be_a_file(self, word: str) -> bool:
        """Read or not. With no line after it, a word such as `cart.add` needs a known suffix."""
        name = word.rpartition("/")[2]
        if name in self._names or _BARE_FILE.fullmatch(name):
            return True
        if word.startswith(("self.", "this.")):
            return False
        return any(
            "/" in word or suffix in self._suffixes or _is_known_suffix(suffix)
            for suffix in name.split(".")[1:]
            if suffix[:1].isalpha()
        )

    @cached_property
    def _suffixes(self) -> set[str]:
        return {name.rpartition(".")[2] for name in self._names if "." in name}

    def _commits_in(self, line: str, start: int, prose: bool) -> Iterator[list[Found]]:
        """Other digits are left alone, unless they are called a commit or look just like one."""
        for match in _COMMIT.finditer(line, start):
            if not self._commits:
                return
            id = match["id"]
            known = self._commits.get(id[:_SHORTEST_ID], "")
            read = bool(known) and (known.startswith(id) or id.startswith(known))
            is_alike = len(id) == len(next(iter(self._commits.values()))) and not id.isdigit()
            if read or (prose and (match["word"] or is_alike)):
                path = of_commit(known if read else id).source
                spelling = Spelling(path=path, line=1, last_line=1, verified=read, text=id)
                end = match.end() + line.startswith("`", match.end())
                yield [Found(spelling, match.start("id"), end)]

    def _places(self, line: str, start: int, prose: bool) -> Iterator[list[Found]]:
        for match in (_IN_PROSE if prose else _PLAIN).finditer(line, start):
            found = list(self._named_first(match, prose))
            if found := found or list(self._named_last(match) if prose else ()):
                yield found

    def _named_first(self, match: re.Match[str], prose: bool) -> Iterator[Found]:
        line, stop = match.string, max(map(match.end, ("first", "last", "column")))
        first, last = int(match["first"]), int(match["last"] or match["first"])
        before = line[max(0, match.start() - LONGEST_NAME) : match.start()]
        bare = _CLOSERS.sub("", before)
        in_target = bool(_TARGET.search(bare))
        name = self._name(bare, in_code=prose and line.count("`", 0, match.start()) % 2 == 1)
        if name is None or (in_target and not prose):
            return
        tables = (origin.table for origin in self._origins.get(name.path, ()))
        if match["column"] and match["first"] in tables:
            first = last = int(match["column"])  # the 2 of a.csv:2:15 is its second table
        closers = before[len(bare) :]
        start = match.start() - len(closers) - name.length
        start -= len(closers) if line.endswith(closers[::-1], 0, start) else 0
        stop += "(" in match["sign"] and line.startswith(")", stop)
        spelling = self._checked(name, first, last, line[start:stop])
        closing = re.match(r">?\)|" if in_target else "`?", line[stop:])
        yield Found(spelling, start, stop + (closing.end() if closing else 0))
        if prose:
            yield from self._further(name, spelling, line, stop)

    def _further(self, name: _Name, before: Spelling, line: str, position: int) -> Iterator[Found]:
        while (item := _FURTHER.match(line, position)) and int(item["first"]) > before.last_line:
            first, position = int(item["first"]), item.end()
            written = line[item.end("sign") : position]
            spelling = self._checked(name, first, int(item["last"] or first), written)
            is_sure = spelling.verified and "and" not in item["sign"]
            if not is_sure and re.match(r" \w", line[position:]):
                return  # a.md:4, 12 times
            mark = "" if before.verified else UNVERIFIED
            spelling.after = f"{before.after}{before.text}{mark}{item['sign']}"
            yield Found(spelling, item.end("sign"), position + line.startswith("`", position))
            before = spelling

    def _named_last(self, match: re.Match[str]) -> Iterator[Found]:
        """As in `line 4 of a.md`."""
        written = (match["name"] or "").strip("`")
        name = self._name(written, in_code=False)
        if name is None or name.length < len(written) or "line" not in match["sign"].lower():
            return
        start, first = match.start() + match["sign"].lower().index("l"), int(match["first"])
        text = match.string[start : match.end()]
        spelling = self._checked(name, first, int(match["last"] or first), text)
        yield Found(spelling, start, match.end())

    def _checked(self, name: _Name, first: int, last: int, text: str) -> Spelling:
        read = name.known and all(self.showing(name.path, line) for line in {first, last})
        read = read and not (name.path in self.of_any_version and self.has_older(name.path, first))
        return Spelling(path=name.path, line=first, verified=read, last_line=last, text=text)

    def _name(self, before: str, in_code: bool) -> _Name | None:
        """The source that the text ends with: the longest name that fits, spaces and all."""
        token = _TOKEN.search(before)
        if not token or "://" in token[0]:
            return None
        # A code span that holds nothing but words is one name, whatever its last word would mean.
        span = re.search(r"(?<=`)\w[\w ,./-]*$", before) if in_code else None
        starts = [span.start()] if span else [m.start() for m in _NAME_START.finditer(before)]
        for written in (before[start:] for start in starts):
            if len(meanings := self._meanings(written)) == 1:
                return _Name(len(written), meanings.pop(), known=True)
            if meanings:
                return _Name(len(written), written, known=False)
        written = (span or token)[0]
        path = written.replace("\\", "/").removeprefix("./")
        extension = _EXTENSION.search(in_history(path)[0])
        is_file = extension[1].lower() not in _HOST_ENDINGS if extension else _PATH.fullmatch(path)
        return _Name(len(written), path, known=False) if is_file else None

    def _meanings(self, written: str) -> set[str]:
        """The source of just this name, or else those whose paths end with it, the read first."""
        unescaped = re.sub(r"\\(?=[_*\[\]])", "", written)
        for reading in dict.fromkeys((written.replace("\\", "/"), unescaped, unquote(written))):
            wanted = as_typed(reading).removeprefix("./").removeprefix("/")
            namesakes = self._names.get(wanted.rpartition("/")[2], [])
            exact = {source for name, source in namesakes if name == wanted}
            longer = {source for name, source in namesakes if name.endswith(f"/{wanted}")}
            if found := exact or (longer & self._origins.keys()) or longer:
                return found
        return set()


def _is_known_suffix(suffix: str) -> bool:
    return any(kind(f"a.{suffix}") for kind in (language_of, is_prose, named_format, is_settings))
