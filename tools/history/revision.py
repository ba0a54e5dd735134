"""The folder as it was at a commit. It is a sandbox like any other, so any tool can read it."""

import os
import posixpath
import stat
import sys
import tempfile
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cache
from typing import Any, cast

from pydantic import Field, create_model

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.call.tool import Fusion, Tool
from dagrep.tools.core.arguments import words_for
from dagrep.tools.core.errors import NotFoundError, WithheldError
from dagrep.tools.core.origin import as_of, in_history, located, origin_of
from dagrep.tools.core.result import Result
from dagrep.tools.fs.globs import split
from dagrep.tools.fs.opener import Listed, Opener
from dagrep.tools.fs.sandbox import Place, Sandbox
from dagrep.tools.history.repository import ID_CHARS, SUBMODULES, Repository, Revision
from dagrep.tools.process.landlock import in_memory_file
from dagrep.tools.scope.targets import Target

SUBMODULE = 0o160000
# A tool may hold hundreds of copies open.
_IN_MEMORY_BYTES = 1 << 18


class _Past(Sandbox):
    """It lasts for one call. All that was committed is there, whatever is ignored."""

    def __init__(self, repository: Repository, commit: str, copies: str) -> None:
        today = repository.call.sandbox
        vars(self).update(vars(today))
        self.include_ignored, self.is_on_disk = True, False
        self.repository, self.commit, self.copies = repository, commit, copies
        self.modes = cache(self._modes)
        # Those in the folders that were listed.
        self.submodules: set[str] = set()

    def opener(self) -> Opener:
        return _PastOpener(self)

    def _modes(self, prefix: str) -> dict[str, int]:
        mount = self.repository.mount
        if prefix.startswith(mount):
            return self.repository.listing(self.commit, prefix)
        way = mount.removeprefix(prefix).partition("/")[0]
        return {way: stat.S_IFDIR} if mount.startswith(prefix) else {}

    def _place(self, reading: str, opener: Opener) -> Place | None:
        path = (
            self.roots.beneath(reading) if os.path.isabs(reading) else posixpath.normpath(reading)
        )
        if path is None or path.partition("/")[0] == "..":
            return None
        path = "" if path == "." else path
        mode = opener.stat(path).st_mode
        place = Place(path, stat.S_ISDIR(mode), not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)))
        if self.secrets.withholds(path, folder=place.is_folder):
            raise WithheldError(reading)
        return place


class _PastOpener(Opener):
    def __init__(self, past: _Past) -> None:
        super().__init__(past.roots)
        self._past = past

    def stat(self, path: str) -> os.stat_result:
        """It has only the mode."""
        prefix, name = split(path)
        if (mode := self._past.modes(prefix).get(name) if path else stat.S_IFDIR) is None:
            raise FileNotFoundError(path)
        return os.stat_result((mode, *[0] * 9))

    def stat_each(self, prefix: str, names: list[str]) -> list[os.stat_result | None]:
        return [None] * len(names)

    def location(self, path: str) -> str:
        return os.path.join(self._past.copies, f"{hash(path):x}")

    def open(self, path: str) -> int:
        data = self._past.repository.blob(self._past.commit, path)
        descriptor = self._new_file(path, len(data))
        with open(descriptor, "wb", closefd=False) as copy:
            copy.write(data)
            copy.seek(0)
        return descriptor

    def _new_file(self, path: str, size: int) -> int:
        # Making a file on the disk takes longer than reading a small one.
        if sys.platform == "linux" and size <= _IN_MEMORY_BYTES and os.path.exists("/dev/fd"):
            with suppress(OSError):
                return in_memory_file()
        # On Windows the copy goes when it is closed. Elsewhere its name is not needed.
        flags = sum(getattr(os, name, 0) for name in ("O_BINARY", "O_TEMPORARY"))
        descriptor = os.open(self.location(path), flags | os.O_RDWR | os.O_CREAT, 0o600)
        if os.path.exists(f"/dev/fd/{descriptor}"):
            with suppress(FileNotFoundError):
                os.unlink(self.location(path))
        return descriptor

    def scan(self, prefix: str) -> AbstractContextManager[Iterator[os.DirEntry[str]]]:
        modes = self._past.modes(prefix).items()
        self._past.submodules.update(prefix + name for name, mode in modes if mode == SUBMODULE)
        entries = [Listed(name, mode) for name, mode in modes if mode != SUBMODULE]
        return nullcontext(iter(cast(list[os.DirEntry[str]], entries)))


@contextmanager
def call_at(repository: Repository, commit: str) -> Iterator[Call]:
    """A call that sees the commit's files, and stops with the repository's own."""
    today = repository.call
    with tempfile.TemporaryDirectory(prefix="dagrep-") as copies:
        # No cache: its entries are about the files on the disk.
        call = Call(_Past(repository, commit, copies), today.limits)
        with today.stopping(call.stop):
            yield call


def cited(sandbox: Sandbox, written: str) -> tuple[str, str | None]:
    """The path and the commit that a citation names, unless a file has that very name."""
    if (found := in_history(written))[1]:
        try:
            with sandbox.opener() as opener:
                sandbox.locate(written, opener)
        except NotFoundError:
            return found
    return written, None


def with_rev(tool: Tool[Any]) -> Tool[Any]:
    """The tool, with the argument `rev`."""
    arguments = create_model(
        tool.arguments.__name__,
        __base__=tool.arguments,
        rev=(Revision | None, Field(None, description="Read as of this commit, branch or tag")),
    )
    cast(Any, arguments).synonyms = tool.arguments.synonyms | words_for(
        rev="revision ref commit branch tag"
    )

    def run(given: Any, call: Call) -> Result:
        if len(given.path) == 1 and (named := cited(call.sandbox, given.path[0].text))[1]:
            given = given.model_copy(
                update={"path": (Target(named[0]),), "rev": given.rev or named[1]}
            )
        return _run_at(tool, given, call) if given.rev else tool.run(given, call)

    def fusion_key(given: Any) -> Hashable | None:
        return None if given.rev or not fusion else fusion.key(given)

    fusion = tool.traits.fusion
    traits = replace(
        tool.traits,
        fusion=fusion and Fusion(fusion_key, fusion.run),
        offered_arguments={"rev": lambda occasion: occasion.has_history},
    )
    return replace(tool, arguments=arguments, run=run, traits=traits)


def _run_at(tool: Tool[Any], given: Any, call: Call) -> Result:
    repository = Repository(call, given.path)
    [commit] = repository.resolve(given.rev)
    with call_at(repository, commit) as past:
        try:
            result = tool.run(given, past)
        except NotFoundError as error:
            raise NotFoundError(f"at {given.rev}, {error}") from error
    more, commit = Collector(call), commit[:ID_CHARS]
    repository.introduce(more)
    for name in cast(_Past, past.sandbox).submodules:
        more.note_file(SUBMODULES, name)
    rows = [located(row, (own := origin_of(row)) and as_of(own, commit)) for row in result.rows]
    basis = [as_of(origin, commit) for origin in result.basis]
    return replace(result, rows=rows, basis=basis).noting(*more.result().notes)
