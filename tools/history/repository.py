"""The repository that a call's paths are in, and the way to ask it."""

import atexit
import json
import os
import posixpath
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import NAMES_IN_A_NOTE, Collector
from dagrep.tools.core.errors import NotFoundError, ToolError, WithheldError
from dagrep.tools.core.humanize import first_few
from dagrep.tools.core.note import WITHHELD, doubt, gap, info
from dagrep.tools.fs import git
from dagrep.tools.fs.globs import has_magic
from dagrep.tools.fs.paths import shown, tidied
from dagrep.tools.fs.sandbox import Sandbox
from dagrep.tools.process import landlock
from dagrep.tools.process.isolation import Elsewhere, ParserError, isolated
from dagrep.tools.scope.targets import Target
from dagrep.tools.scope.walk import Walker

# Enough to tell apart the commits of the largest projects.
ID_CHARS = 10
QUERIES = "dagrep.tools.history.queries"
SUBMODULES = gap("submodule", "Left out, as each has a history of its own (name it as path)")

_MOST_SUBFOLDERS = 200
_NOTES = {
    note.code: note
    for note in (
        WITHHELD,
        gap("shallow", "This is a shallow clone, so older history is missing."),
        gap("partial_clone", "This partial clone lacks some versions of"),
        doubt("moved_in", "History from before a move out of an unreadable place is not shown for"),
        doubt("untracked", "Never committed, so without history"),
    )
}

# JSON makes a number of a tag such as 2024, or of an id that has no letter.
Revision = Annotated[str, BeforeValidator(lambda v: str(v) if type(v) is int else v)]


# A file's name on each side, or None where it is absent.
Pair = tuple[str | None, str | None]
# Where each run of changed lines starts, and its length: on the old side, then on the new.
Hunks = list[list[int]]


class NoRevisionError(ToolError):
    """There is no repository, or it has no such revision."""


class Repository:
    def __init__(self, call: Call, targets: Sequence[Target]) -> None:
        """Raises ToolError unless all the targets are in one repository that can be read."""
        self.call = call
        sandbox = call.sandbox
        names = [
            _folder_of_glob(each) if _is_glob(sandbox, each) else name_of(sandbox, each.text)
            for each in targets
        ]
        tops = {_top(call, name) for name in names or [""]}
        if len(tops) > 1:
            raise ToolError("these paths are in different repositories; make a node for each")
        top, root, prefix = tops.pop()
        if not (checkout := git.checkout_at(top)):
            raise ToolError("its .git leads to a repository that does not name it as a worktree")
        if checkout.is_sha256:
            raise ToolError("repositories with SHA-256 ids cannot be read")
        if checkout.borrows:
            raise ToolError("it borrows objects from another repository, which is not read")
        self.checkout = checkout
        # The repository's path `inside + x` is `mount + x` in rows.
        is_above = root.is_relative_to(top)
        self.inside = git.prefix_in(checkout, root) if is_above else ""
        self.mount = prefix if is_above else f"{prefix}{top.relative_to(root).as_posix()}/"
        self._is_nested = not is_above
        if sandbox.secrets.withholds(f"{self.mount}.git", folder=True):
            raise WithheldError(f"{self.mount}.git")
        folders = [str(each) for each in (top, checkout.own, checkout.shared)]
        opened = (
            _without_config(checkout).name
            if checkout.includes_files and landlock.version()
            else folders[1]
        )
        self._where = json.dumps([folders, opened, self.inside, self.mount, sandbox.rules])
        self._at_hand: dict[tuple[str | None, str | None], bytes] = {}
        self._readable = [*folders[1:], opened, *certificates()]

    def selected(self, targets: Sequence[Target]) -> dict[str, list[str]]:
        """The arguments of a Selection."""
        sandbox, paths, globs = self.call.sandbox, [], []
        for target in targets:
            if target.glob and _is_glob(sandbox, target):
                globs.append(target.glob)
            else:
                paths.append(max(name_of(sandbox, target.text), self.mount[:-1], key=len))
        return {"paths": paths, "globs": globs}

    def resolve(self, *revisions: str, merge_base: bool = False) -> list[str]:
        """The id of each commit, or "" for the nothing before a first one. Raises ToolError."""
        names = [revision.strip().strip("`") for revision in revisions]
        ids = list(self._items(None, "resolve", b"", revisions=names, merge_base=merge_base))
        shallow = self.checkout.shallow
        for name, id in zip(names, ids, strict=True):
            if id is None and name == "HEAD":
                raise NoRevisionError("this repository has no commit yet")
            if id is None:
                hint = "; this is a shallow clone, which may lack it" if shallow else ""
                raise NoRevisionError(f"{name!r} is no commit, branch or tag{hint}")
        return ids

    def ask(
        self, out: Collector, query: str, data: bytes = b"", /, **options: Any
    ) -> Iterator[Any]:
        """The items of a method of `queries.History`, until the call is stopped."""
        self.introduce(out)
        try:
            yield from self._items(out, query, data, **options)
        except ToolError:
            if not self.call.stopped():
                raise

    def introduce(self, out: Collector) -> None:
        """Say so if revisions are not those of the root, as in a submodule."""
        if self._is_nested:
            out.note(info("nested", f"This is the history of the repository in {self.mount!r}."))

    def listing(self, commit: str, name: str) -> dict[str, int]:
        return dict(self._items(None, "listing", b"", commit=commit, name=name))

    def blob(self, commit: str, name: str) -> bytes:
        """Raises WithheldError or OSError."""
        if at_hand := self._at_hand.get((commit, name)):
            return at_hand
        try:
            found = list(self._pieces("blobs", b"", commit=commit, name=name))
        except ParserError as error:
            raise OSError(0, str(error)) from error
        if not found:
            raise WithheldError(shown(name))
        return found[0]

    def in_turn(
        self, commits: list[str | None], pairs: list[Pair]
    ) -> Generator[tuple[Pair, tuple[bytes, bytes], Hunks], None, None]:
        """Each pair, its blobs as `queries.versions` gives them, and their hunks.

        The child works ahead meanwhile.
        """
        stream = self._pieces("versions", json.dumps(pairs).encode(), commits=commits)
        try:
            with closing(stream):
                # The stream comes first, so that it is read to its end and the child is kept.
                for piece, pair in zip(stream, pairs, strict=False):
                    head, _, both = piece.partition(b"\n")
                    cut, hunks = json.loads(head)
                    old, new = both[:cut], both[cut:]
                    self._at_hand = {(commits[0], pair[0]): old, (commits[1], pair[1]): new}
                    yield pair, (old, new), hunks
        except ParserError as error:
            if not self.call.stopped():
                raise ToolError(f"the repository cannot be read: {error}") from error

    def _items(
        self, out: Collector | None, query: str, data: bytes, **options: Any
    ) -> Iterator[Any]:
        try:
            with closing(self._pieces("answer", data, query=query, **options)) as pieces:
                for piece in map(json.loads, pieces):
                    if isinstance(piece, list):
                        yield from piece
                    elif out:
                        _note(out, piece)
        except ParserError as error:
            reason = str(error).replace(str(self.checkout.shared), ".git")
            raise ToolError(f"the repository cannot be read: {reason}") from error

    def _pieces(self, function: str, data: bytes, **options: Any) -> Generator[bytes, None, None]:
        there = Elsewhere(QUERIES, function, self._readable)
        return isolated(self.call, there, data, where=self._where, **options)


def repositories(call: Call) -> list[str]:
    """The roots that git tracks, and the clones at the top, by their paths."""
    roots, secrets = call.sandbox.roots, call.sandbox.secrets
    with call.sandbox.opener() as opener:
        listing = next(Walker(Collector(call), opener).walk(""), None)
    subfolders = sorted(listing.folders if listing else ())[:_MOST_SUBFOLDERS]
    found = {name for name, root in roots.named.items() if git.tracks(root)}
    found |= {name for name in subfolders if os.path.lexists(roots.real(name) / ".git")}
    return sorted(n for n in found if not secrets.withholds(posixpath.join(n, ".git"), folder=True))


def name_of(sandbox: Sandbox, written: str) -> str:
    """A path as rows give it, though there may be no such file any more."""
    with suppress(NotFoundError), sandbox.opener() as opener:
        return sandbox.locate(written, opener).path
    text = posixpath.normpath(tidied(written))
    name = sandbox.roots.beneath(text) or text.lstrip("/")
    if name.partition("/")[0] == "..":
        raise NotFoundError(f"{written!r} is not found inside the root")
    if sandbox.secrets.withholds(name):
        raise WithheldError(written)
    return name


def _is_glob(sandbox: Sandbox, target: Target) -> bool:
    if target.glob is not None:
        with suppress(ToolError), sandbox.opener() as opener:
            return not sandbox.locate(target.text, opener)
    return target.glob is not None


def _folder_of_glob(target: Target) -> str:
    folders = posixpath.normpath(target.glob or ".").lstrip("/").split("/")[:-1]
    plain = next((n for n, name in enumerate(folders) if has_magic(name) or name == ".."), None)
    return "/".join(folders[:plain])


def _top(call: Call, name: str) -> tuple[Path, Path, str]:
    """The top of the repository that holds `name`, the root that does, and its prefix in rows."""
    roots = call.sandbox.roots
    if name in roots.files or not roots.folders:
        raise NoRevisionError("a file that was given alone has no history; ask about its folder")
    own = name.partition("/")[0] if roots.several else ""
    if own in roots.named:
        root, real = roots.named[own], Path(os.path.realpath(roots.real(name)))
        top = git.top_of(real if real.is_relative_to(root) else root)
        if top and (top.is_relative_to(root) or git.tracks(root)):
            return top, root, own and f"{own}/"
    inner = repositories(call)
    if len(inner) == 1 and not name:
        return _top(call, inner[0])
    if inner:
        raise NoRevisionError(f"name one repository as path: {first_few(inner, NAMES_IN_A_NOTE)}")
    raise NoRevisionError("this folder is in no git repository, so it has no history")


@cache
def _without_config(checkout: git.Checkout) -> tempfile.TemporaryDirectory[str]:
    """Links to the rest of it. libgit2 fails on an included file, which the child may not read."""
    folder = tempfile.TemporaryDirectory(prefix="dagrep-")
    atexit.register(folder.cleanup)
    os.symlink(checkout.own / "HEAD", Path(folder.name, "HEAD"))
    for name in ("objects", "refs", "packed-refs", "shallow"):
        os.symlink(checkout.shared / name, Path(folder.name, name))
    return folder


@cache
def certificates() -> list[str]:
    """libgit2 does not start without them, though it is never asked to connect."""
    import ssl

    paths = ssl.get_default_verify_paths()
    return [paths.openssl_cafile, paths.openssl_capath]


def _note(out: Collector, met: dict[str, list[str]]) -> None:
    for code, names in met.items():
        out.note(_NOTES[code])
        for name in names:
            out.note_file(_NOTES[code], name)
