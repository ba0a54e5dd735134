"""diff: the lines that differ between two revisions, files or folders, as tools read them."""

import hashlib
import json
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext, suppress
from itertools import chain, islice, takewhile, zip_longest
from typing import Any, NamedTuple

from pydantic import Field

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.call.tool import Occasion, Tool, Traits
from dagrep.tools.code.sections import MAX_BYTES, sections_in, whole_text
from dagrep.tools.core.arguments import Arguments, words_for
from dagrep.tools.core.bulk import in_bulk
from dagrep.tools.core.errors import NotFoundError, ToolError, WithheldError
from dagrep.tools.core.humanize import size_text
from dagrep.tools.core.note import CUT, UNREADABLE, WITHHELD, doubt, info
from dagrep.tools.core.origin import Anchor, Origin, as_of, located, whole
from dagrep.tools.core.result import Result, Row
from dagrep.tools.formats.text import MAX_LINE_BYTES, TextFile, plain_text
from dagrep.tools.fs.git import Index, Staged
from dagrep.tools.fs.globs import split
from dagrep.tools.fs.paths import shown, tidied
from dagrep.tools.fs.sandbox import Place
from dagrep.tools.history.repository import (
    ID_CHARS,
    QUERIES,
    SUBMODULES,
    Hunks,
    NoRevisionError,
    Pair,
    Repository,
    Revision,
    certificates,
)
from dagrep.tools.history.revision import SUBMODULE, call_at
from dagrep.tools.history.selection import Selection
from dagrep.tools.process.isolation import Elsewhere, ParserError, isolated
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import ROOT_BY_DEFAULT, Paths, Target

COLUMNS = ("path", "line", "change", "text", "section")
_RANGE = re.compile(r"(.*?)\.\.(\.?)(.*)")
_COMPARING = re.compile(r"\b(?:diff|compar|chang|redlin|revis|version|amend)", re.IGNORECASE)

# These have changed too, but give no row to say so.
_RENAMED = doubt("renamed", "Renamed")
_MODE = doubt("mode", "Changed in mode")
_NO_LINES = doubt("no_lines", "Changed, but not in any line of text")
_UNTRACKED = info("untracked", "New files that git does not track yet are left out")


class DiffArguments(Arguments):
    synonyms = Arguments.synonyms | words_for(
        old="from before base a left since rev", new="to after b right until"
    )

    old: Revision = Field("HEAD", description="A revision, file or folder")
    new: Revision | None = Field(None, description="Another; by default the working tree")
    path: Paths = ROOT_BY_DEFAULT


class _Side(NamedTuple):
    scope: Scope
    commit: str | None = None  # None for the disk


class _Version(NamedTuple):
    """One side of one file. An absent one has no text."""

    path: str
    text: str
    commit: str | None
    # The first line and the label of each page, slide or sheet.
    parts: Sequence[tuple[int, str]] = ()
    anchors: Sequence[Anchor] = ()


@in_bulk()
def diff(arguments: DiffArguments, call: Call) -> Result:
    out, old, new = Collector(call, COLUMNS), arguments.old, arguments.new
    places = [_exactly(call, old), _exactly(call, new)]
    if places[0] and places[1]:
        _of_places(out, places[0], places[1], arguments.path)
    elif arguments.path:
        try:
            _of_revisions(out, old, new, arguments.path)
        except NoRevisionError as error:
            if new is None:
                raise ToolError(f"{error}; to compare files, give both old and new") from error
            try:
                with Scope(out, ()) as scope:  # it guesses, and looks inside archives
                    meant = [scope.place(each) for each in (old, new)]
            except NotFoundError as missing:
                raise ToolError(f"{missing}; and {error}") from error
            _of_places(out, meant[0], meant[1], arguments.path)
    return out.result()


def _exactly(call: Call, written: str | None) -> Place | None:
    with suppress(NotFoundError), call.sandbox.opener() as opener:
        return call.sandbox.locate(written, opener) if written else None
    return None


def _of_places(out: Collector, old: Place, new: Place, paths: tuple[Target, ...]) -> None:
    if old.is_folder != new.is_folder:
        raise ToolError("compare a file with a file, or a folder with a folder")
    pairs: list[Pair] = [(old.path, new.path)]
    if old.is_folder:
        olds, news = _names_in(out, old, paths), _names_in(out, new, paths)
        pairs = [(olds.get(name), news.get(name)) for name in sorted(olds | news)]
    with Scope(out, ()) as scope:
        for pair in pairs:
            _compare(out, _Side(scope), _Side(scope), pair)
    if out.files_with(WITHHELD) and not old.is_folder:
        raise WithheldError(f"{shown(old.path)} or {shown(new.path)}")


def _names_in(out: Collector, folder: Place, paths: tuple[Target, ...]) -> dict[str, str]:
    """The path of each chosen file, by its path from the folder."""
    plain = [tidied(each.text).strip("/").removeprefix("./") for each in paths if not each.glob]
    globs = [each.glob for each in paths if each.glob]
    chosen = Selection(["" if each == "." else each for each in plain], globs)
    with Scope(out, (Target(folder.prefix or "."),)) as scope:
        found = {path.removeprefix(folder.prefix): path for path in scope.in_order()[1]}
    return {name: path for name, path in found.items() if name in chosen}


def _of_revisions(out: Collector, old: str, new: str | None, paths: tuple[Target, ...]) -> None:
    repository = Repository(out.call, paths)
    merge_base = False
    if new is None and (span := _RANGE.fullmatch(old)):
        old, merge_base, new = span[1] or "HEAD", bool(span[2]), span[3] or "HEAD"
    ids = repository.resolve(*filter(None, (old, new)), merge_base=merge_base)
    commits: list[str | None] = [*ids, None][:2]
    selected = repository.selected(paths)
    pairs = _pairs(out, repository.ask(out, "changes", old=ids[0], new=commits[1], **selected))
    with ExitStack() as stack:
        sides = []
        for commit in commits:
            at = nullcontext(out.call) if commit is None else call_at(repository, commit)
            scope = stack.enter_context(Scope(Collector(stack.enter_context(at)), ()))
            sides.append(_Side(scope, commit and commit[:ID_CHARS]))
        if commits[1] is None:
            pairs = _with_unstaged(out, repository, Selection(**selected), pairs)
        pairs.sort(key=lambda pair: pair[1] or pair[0] or "")
        ahead = stack.enter_context(closing(repository.in_turn(commits, pairs)))
        for pair, blobs, hunks in takewhile(lambda _: not out.done(), ahead):
            if pair[0] and pair[1] and pair[0] != pair[1]:
                out.note_file(_RENAMED, pair[1], f"was {shown(pair[0])}")
            if plain := _as_committed(out, sides, pair, blobs):
                _add_rows(out, *plain, hunks if all(pair) else _hunks(out.call, *plain))
            else:
                _compare(out, sides[0], sides[1], pair)
        for side in sides:
            out.take_notes(side.scope.out)
    if not (pairs or out.done()):
        _doubt_paths(out, repository, ids, selected["paths"])


def _doubt_paths(out: Collector, repository: Repository, ids: list[str], names: list[str]) -> None:
    """A misspelt path must not pass for one that has not changed."""
    for name in filter(None, names):
        prefix, own = split(name)
        if f"{name}/" != repository.mount and not any(
            own in repository.listing(id, prefix) for id in ids
        ):
            out.note_file(doubt("no_match", "Not in the repository at either revision"), name)


def _pairs(out: Collector, changes: Iterator[Any]) -> list[Pair]:
    pairs = []
    for old_name, old, new_name, new in changes:
        modes = [entry[0] for entry in (old, new) if entry]
        if SUBMODULE in modes:
            out.note_file(SUBMODULES, new_name)
        elif not all(map(stat.S_ISREG, modes)):
            out.note_file(_NO_LINES, new_name, "a link")
        else:
            if len(set(modes)) > 1:
                out.note_file(
                    _MODE, new_name, f"now {'' if modes[1] & 0o100 else 'not '}executable"
                )
            pairs.append((old and old_name, new and new_name))
    return pairs


def _with_unstaged(
    out: Collector, repository: Repository, selection: Selection, staged: list[Pair]
) -> list[Pair]:
    """From what differs in the index to what does on the disk. git is never shown the disk."""
    index, secrets = repository.checkout.index(), out.call.sandbox.secrets
    if not index.files:
        raise ToolError("nothing is checked out here; give new, such as HEAD")
    tracked = {
        repository.mount + path[len(repository.inside) :]: entry
        for path, entry in index.files.items()
        if path.startswith(repository.inside)
    }
    olds = {new: old for old, new in staged if new}
    pairs: list[Pair] = [pair for pair in staged if not pair[1]]
    with Scope(Collector(out.call), (Target(repository.mount or "."),)) as scope:
        for name, entry in tracked.items():
            if out.done() or entry.mode == SUBMODULE or name not in selection:
                continue
            try:
                is_changed = name in olds or not _is_as_staged(scope, name, entry, index)
                mode = scope.opener.stat(name).st_mode
            except (FileNotFoundError, NotADirectoryError):
                is_changed, mode = not entry.is_skipped, 0
            except OSError:  # reading it will give the reason
                is_changed, mode = True, stat.S_IFREG
            if not is_changed:
                continue
            if withheld := secrets.withheld_as(name):
                out.note_file(WITHHELD, withheld)
            elif stat.S_ISLNK(entry.mode) or stat.S_ISLNK(mode):
                out.note_file(_NO_LINES, name, "a link")
            else:
                pairs.append((olds.get(name, name), name if stat.S_ISREG(mode) else None))
        submodules = tuple(f"{name}/" for name, each in tracked.items() if each.mode == SUBMODULE)
        for name in scope.in_order()[1]:
            is_given = name in out.call.sandbox.roots.files or name.startswith(submodules)
            if name not in tracked and not is_given and name in selection:
                out.note_file(_UNTRACKED, name)
    return [pair for pair in pairs if any(pair)]


def _is_as_staged(scope: Scope, name: str, entry: Staged, index: Index) -> bool:
    status = scope.opener.stat(name)
    is_as_seen = (status.st_size, status.st_mtime_ns) == (entry.size, entry.mtime_ns)
    # An edit in the moment in which the index was written would leave the time as it was.
    if is_as_seen and entry.mtime_ns < index.mtime_ns:
        return True
    if status.st_size > MAX_BYTES:
        return False
    if stat.S_ISLNK(status.st_mode):
        data = os.fsencode(os.readlink(scope.out.call.sandbox.roots.real(name)))
    else:
        with scope.source(name).open() as file:
            data = file.read()
    versions = {data, data.replace(b"\r\n", b"\n")}
    return entry.id in (hashlib.sha1(b"blob %d\0%b" % (len(v), v)).hexdigest() for v in versions)


def _as_committed(
    out: Collector, sides: list[_Side], pair: Pair, blobs: tuple[bytes, bytes]
) -> tuple[_Version, _Version] | None:
    """Most changed files are plain text, and opening one takes longer than comparing it."""
    versions = []
    for side, name, blob in zip(sides, pair, blobs, strict=True):
        text = plain_text(out.call.sandbox.secrets, name, blob) if name and blob else None
        if name and text is None:
            return None
        versions.append(_Version(name or "", text or "", side.commit))
    return versions[0], versions[1]


def _compare(out: Collector, old: _Side, new: _Side, pair: Pair) -> None:
    """If either side cannot be read, neither is shown: the rest would look added or removed."""
    if out.done():
        return
    with ExitStack() as stack:
        files: list[TextFile | None] = []
        for side, name in zip((old, new), pair, strict=True):
            file = side.scope.open(name) if name else None
            if name and not file:
                return
            files.append(file and stack.enter_context(file))
        if files[0] and files[1] and _are_twins(files[0], files[1], out):
            return
        present = list(filter(None, files))
        texts = [whole_text(file) if file and file.is_text else "" for file in files]
        if texts[0] is None or texts[1] is None:
            reason = f"over {size_text(MAX_BYTES)} of text is too much to compare"
            out.note_file(UNREADABLE, present[-1].path, reason)
            return
        was, now = (
            _Version(
                file.path, text.replace("\r\n", "\n"), side.commit, file.sections, file.anchors
            )
            if file and text
            else _Version("", "", None)
            for side, file, text in zip((old, new), files, texts, strict=True)
        )
        is_text = all(file.is_text for file in present)
        if found := _hunks(out.call, was, now) if is_text and not out.done() else []:
            _add_rows(out, was, now, found)
        else:
            out.note_file(_NO_LINES, present[-1].path)


def _are_twins(one: TextFile, other: TextFile, out: Collector) -> bool:
    pieces = takewhile(lambda _: not out.done(), zip_longest(one.unpacked(), other.unpacked()))
    return one.size == other.size and all(mine == its for mine, its in pieces)


def _hunks(call: Call, old: _Version, new: _Version) -> Hunks:
    texts = old.text, new.text
    if not all(texts):
        lengths = [text.count("\n") + (text[-1:] not in ("", "\n")) for text in texts]
        return [[0, lengths[0], 0, lengths[1]]] if any(lengths) else []
    both = [text.encode() for text in texts]
    there = Elsewhere(QUERIES, "compare", certificates())
    try:
        (reply,) = isolated(call, there, b"".join(both), cut=len(both[0]))
    except ParserError:
        if call.stopped():
            return []
        raise
    return list(json.loads(reply))


def _add_rows(out: Collector, old: _Version, new: _Version, hunks: Hunks) -> None:
    removed = _rows(out, old, "removed", [hunk[:2] for hunk in hunks])
    added = _rows(out, new, "added", [hunk[2:] for hunk in hunks])
    for _, old_length, _, length in hunks:
        out.extend(chain(islice(removed, old_length), islice(added, length)))
        if out.done():
            return


def _rows(out: Collector, version: _Version, change: str, runs: list[list[int]]) -> Iterator[Row]:
    """One for each line of these runs, which are a start and a length."""
    path, commit, lines = shown(version.path), version.commit, version.text.split("\n")
    source = as_of(whole(path), commit).source if commit else path
    section = sections_in(version.path, version.text, version.parts)
    for start, length in runs:
        for number, text in enumerate(lines[start : start + length], start + 1):
            if len(text) > MAX_LINE_BYTES:
                text = f"{text[:MAX_LINE_BYTES]}…"
                out.note_file(CUT, version.path)
            label = section(number)
            row = {"path": path, "line": number, "change": change, "text": text, "section": label}
            part = label if version.parts else None
            origin = Origin(source, number, number, part, commit=commit)
            yield located(row, origin.anchored(version.anchors))


def _has_use(occasion: Occasion) -> bool:
    """Without history, the question must compare, and the folder hold two files of a kind."""
    has_two = any(count > 1 for count in occasion.suffixes.values())
    return occasion.has_history or (has_two and bool(_COMPARING.search(occasion.question)))


DIFF = Tool(
    "diff",
    "Two revisions (no new: working tree), files or folders "
    "-> path, line, change (added or removed), text, section",
    DiffArguments,
    diff,
    lambda *_: COLUMNS,
    Traits(offered=_has_use),
)
