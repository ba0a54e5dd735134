"""What a question names that is really there: paths, file types, and the values in tables.

These become a weak model's only choices, so that it cannot misspell or invent one.
"""

import re
from collections import Counter
from dataclasses import dataclass
from posixpath import basename, splitext

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.result import Row, value_text
from dagrep.tools.formats.registry import names_tables
from dagrep.tools.fs.paths import shown
from dagrep.tools.scope.walk import Walker
from dagrep.tools.search.terms import Matcher, folded, terms_of
from dagrep.tools.tables.describe import describe
from dagrep.tools.tables.sql import TABLE, TableArguments

_MOST_WORDS = 60
_MOST_PATHS = 4
_MOST_SUFFIXES = 40
_MOST_OPENED = 40
_MOST_TABLES = 12
_MOST_OFFERED_TABLES = 2
_SMALL_TABLE_BYTES = 1 << 20
_PHRASE_WORDS = 4
_WORD = re.compile(r"[@#.]?[\w*]+(?:(?:[./-]|::)[\w*]+)*")
_NAME = re.compile(r"\w+(?:(?:[.-]|::)\w+)*")
_QUOTED = re.compile(r"(?<!\w)[\"'`“‘](\S[^\n]{0,200}?)[\"'`”’](?!\w)")
_CODE = re.compile(r"_|[a-z][A-Z]|^[A-Z]{2}[A-Z\d]*$|[A-Z]{2}[a-z]{2}|^[@#]|[^\W\d](\.|::)\w")
_NUMBER = re.compile(r"(?<![\w.,-])\d+(?:,\d{3})*(?:\.\d+)?(?![\w-])")


@dataclass(frozen=True)
class Table:
    path: str
    numeric: list[str]
    # By column: those of its values that stand in the question.
    values: dict[str, list[str]]
    # How much of the question its name, columns and values account for.
    score: int

    def __str__(self) -> str:
        named = [f"{column} = {values[0]}" for column, values in self.values.items()]
        return ", ".join([self.path, *named])


@dataclass(frozen=True)
class Mentions:
    files: list[str]
    # "." is among them, unless the question spells out a path.
    folders: list[str]
    # Where to count or list files: a file's bare name is then a glob for the whole folder.
    starts: list[str]
    # The types of the files in those folders, and the file names in the question.
    globs: list[str]
    # What is quoted, or else spelled as code is.
    marked: list[str]
    # What might be defined somewhere.
    names: list[str]
    # Every short run of words.
    phrases: list[str]
    numbers: list[str]
    tables: list[Table]

    @property
    def paths(self) -> list[str]:
        return self.files + self.folders


def mentions(call: Call, question: str) -> Mentions:
    all_files, all_folders = _tree(call)
    words, quoted = _WORD.findall(question)[:_MOST_WORDS], _QUOTED.findall(question)
    spelled = [word for word in (*quoted, *words) if "/" in word or "." in word]
    files, folders = _named(spelled, all_files), _named(spelled, all_folders)
    paths = [word for word in spelled if _named([word], files + folders)]
    if not paths:
        folders = [".", *_named(words, [path for path in all_folders if path.count("/") < 2])]
        # A mistyped path should fail with the nearest real one, not stand for the whole folder.
        folders += [word for word in spelled if "/" in word and word not in quoted]
        shouted = [word for word in words if word.isupper()]  # as README is
        files = [path for path in all_files if splitext(path)[0] in shouted]
    inside = tuple("" if folder == "." else f"{folder}/" for folder in folders)
    within = [path for path in all_files if path in files or path.startswith(inside)]
    suffixes = Counter(filter(None, (splitext(path)[1] for path in within)))
    names = [word for word in words if "*" in word or word in map(basename, files)]
    rest = question
    for path in paths:
        rest = rest.replace(path, "")
    words = [word for word in words if word not in paths]
    quoted = [text for text in quoted if text not in paths]
    code = [word for word in words if _CODE.search(word)]
    return Mentions(
        files=files,
        folders=folders,
        starts=folders or (["."] if names else []),
        globs=["*", *names, *(f"*{suffix}" for suffix, _ in suffixes.most_common(_MOST_SUFFIXES))],
        names=[text for text in quoted or code or words if _NAME.fullmatch(text)],
        marked=quoted or code,
        phrases=_phrases(words, question),
        numbers=[number.replace(",", "") for number in _NUMBER.findall(rest)][:_MOST_PATHS],
        tables=_tables(call, within, rest, files),
    )


def _tree(call: Call) -> tuple[list[str], list[str]]:
    """The files and the folders, the nearest to the root first."""
    files: list[str] = []
    folders: list[str] = []
    with call.sandbox.opener() as opener:
        for listing in Walker(Collector(call), opener).walk(""):
            files += (shown(listing.prefix + name) for name in sorted(listing.files))
            folders += (shown(listing.prefix + name) for name in sorted(listing.folders))
    return files, folders


def _named(words: list[str], paths: list[str]) -> list[str]:
    """The paths that are one of the words, or else end in it."""
    found: list[str] = []
    for word in words:
        ending = f"/{word}".casefold()
        ends_so = [path for path in paths if f"/{path}".casefold().endswith(ending)]
        found += [word] if word in ends_so else ends_so[:_MOST_PATHS]
    return list(dict.fromkeys(found))


def _phrases(words: list[str], question: str) -> list[str]:
    runs = (
        " ".join(words[start : start + length])
        for start in range(len(words))
        for length in range(1, _PHRASE_WORDS + 1)
    )
    return [run for run in dict.fromkeys(runs) if run in question]


def _tables(call: Call, paths: list[str], question: str, named: list[str]) -> list[Table]:
    """The data files that account for most of the question."""
    matcher = Matcher(terms_of(question) or terms_of("table"))
    data = [path for path in paths if names_tables(path) and "/." not in f"/{path}"]
    data.sort(key=lambda path: (path not in named, not matcher.counts(basename(path))))
    tables: list[Table] = []
    for path in data[:_MOST_OPENED]:
        if (
            len(tables) < _MOST_TABLES
            and not call.stopped()
            and (rows := _records(call, path, matcher))
        ):
            tables.append(_table(path, rows, question, matcher, path in named))
    best = max([1, *(table.score for table in tables)])
    return [table for table in tables if table.score == best][:_MOST_OFFERED_TABLES]


def _records(call: Call, path: str, matcher: Matcher) -> list[Row]:
    """A large file is read only if the question has a word of its name or its columns."""
    try:
        if not (found := describe(call, path)):
            return []
        with call.sandbox.opener() as opener:
            small = opener.stat(path).st_size <= _SMALL_TABLE_BYTES
        if small or matcher.counts(" ".join([path, *found[0].columns])):
            return TABLE.run(TableArguments.parse({"path": path}), call).rows
        return []
    except (ToolError, OSError):  # it can still be searched as text
        return []


def _table(path: str, rows: list[Row], question: str, matcher: Matcher, named: bool) -> Table:
    numeric, values, asked = [], {}, folded(question)
    for column in rows[0]:
        cells = {row[column] for row in rows} - {None, ""}
        if all(type(cell) in (int, float) for cell in cells):
            numeric.append(column)
        elif found := [text for text in map(value_text, cells) if _stands_in(text, asked)]:
            values[column] = sorted(t for t in found if not any(t in o != t for o in found))
    by_name = named or bool(matcher.counts(splitext(basename(path))[0]))
    score = 2 * (by_name + len(values)) + len(matcher.counts(" ".join(rows[0])))
    return Table(path, numeric, values, score)


def _stands_in(value: str, question: str) -> bool:
    text = folded(value)
    may = len(text) > 1 and text in question
    return may and bool(re.search(rf"(?<!\w){re.escape(text)}s?(?!\w)", question))
