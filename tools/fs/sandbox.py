"""The folder that tools may read, and the rules for it."""

import copy
import os
import posixpath
import stat
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from dagrep.tools.core.errors import NotFoundError, ToolError, WithheldError
from dagrep.tools.fs.globs import escape
from dagrep.tools.fs.opener import Opener
from dagrep.tools.fs.paths import readings, unquoted
from dagrep.tools.fs.roots import Folder, Roots
from dagrep.tools.fs.secrets import SecretsRule


@dataclass(frozen=True)
class Place:
    """Something inside the root that is not withheld."""

    path: str  # from the root, with links resolved; empty for the root itself
    is_folder: bool
    is_special: bool = False  # a FIFO, a socket or a device

    @property
    def prefix(self) -> str:
        return f"{self.path}/" if self.path else ""


class Sandbox:
    """Immutable, and it remembers nothing about the tree, so threads can share one for long."""

    def __init__(
        self,
        root: Folder | Sequence[Folder],
        *,
        deny: Iterable[str] = (),
        allow: Iterable[str] = (),
        private: Iterable[str | Path] = (),
        include_ignored: bool = False,
        ripgrep: Path | None = None,
    ) -> None:
        self.roots = Roots(root)
        self.include_ignored = include_ignored
        self.ripgrep = ripgrep
        folders = [os.path.realpath(os.path.expanduser(folder)) for folder in private]
        for own in self.roots.paths:
            if any(map(own.is_relative_to, folders)):
                raise ToolError(f"{str(own)!r} is dagrep's own data; choose another folder")
        rules = (
            [reading for glob in deny for reading in self._glob_readings(glob)],
            [reading for glob in allow for reading in self._glob_readings(glob)],
            [path for folder in folders if (path := self.roots.beneath(folder))],
        )
        self.secrets = SecretsRule(*rules)
        for name, file in self.roots.files.items():
            # It is seen by its name alone, but a rule may be about the folder that holds it.
            ends = ("/".join(file.parts[start:]) for start in range(1, len(file.parts)))
            if any(map(self.secrets.withholds, ends)):
                if len(self.roots.paths) == 1:
                    raise WithheldError(name)
                rules[0].append(f"/{escape(name)}")
                self.secrets = SecretsRule(*rules)
        self.rules = rules
        # False for a revision, whose files no other program can find by their paths.
        self.is_on_disk = True
        # All that decides what a tool sees, beside the files themselves.
        self.identity: tuple[object, ...] = (
            str(self.roots),
            include_ignored,
            *(sorted(set(r)) for r in rules),
        )

    def with_files(self, files: Mapping[str, Path | bytes]) -> "Sandbox":
        """A sandbox that also has these at its top, by name: piped data or attachments."""
        more = copy.copy(self)
        more.roots = self.roots.with_files(files)
        more.identity = (*self.identity, sorted(more.roots.files))
        return more

    def opener(self) -> Opener:
        return Opener(self.roots)

    def locate(self, written: str, opener: Opener) -> Place:
        """The first reading of `written` that exists. Links inside the root are resolved."""
        escapes = False
        for reading in readings(written, "" if self.roots.several else self.roots.folders[0].name):
            try:
                place = self._place(reading, opener)
            except PermissionError as error:
                raise ToolError(f"{written!r} cannot be read: permission denied") from error
            except (OSError, ValueError):  # ValueError: a NUL or a lone surrogate in the name
                continue
            if place is not None:
                return place
            # A leading slash may stand for the root, so the other readings still get their turn.
            escapes = True
        if escapes:
            raise ToolError(f"{written!r} is not found inside the root; nothing outside is read")
        raise NotFoundError(f"{written!r} not found")

    def _glob_readings(self, written: str) -> list[str]:
        """A rule that silently matched nothing would leak, so every way to write one counts."""
        text = os.path.expanduser(unquoted(written))
        # A backslash may part folders, or escape a bracket.
        return [
            reading for glob in {text, text.replace("\\", "/")} for reading in self._rooted(glob)
        ]

    def _rooted(self, glob: str) -> list[str]:
        bare = glob.removeprefix("./")
        found = [glob]
        for start, prefix in self.roots.aliases().items():
            if bare.startswith(start):
                found.append(f"/{escape(prefix)}{bare[len(start) :]}")
        if self.roots.several:  # as it would be written for any one of them
            found += [f"/{escape(name)}/{bare.lstrip('/')}" for name in self.roots.named]
        return found if glob else []

    def _place(self, reading: str, opener: Opener) -> Place | None:
        """None for a path that leads out of the root. Raises OSError if nothing is there."""
        roots = self.roots
        if roots.several and posixpath.normpath(reading) == ".":
            return Place("", is_folder=True)
        full = reading if os.path.isabs(reading) else str(roots.real(reading.removeprefix("./")))
        drives = {own.drive.lower() for own in (*roots.folders, *roots.files.values())}
        if os.path.splitdrive(full)[0].lower() not in drives:
            return None  # even resolving a path on a network share would contact its host
        # This only chooses a path. The opener follows no link, so a later swap leads nowhere.
        path = roots.beneath(os.path.realpath(full))
        if path is None:
            return None
        mode = opener.stat(path).st_mode
        if stat.S_ISLNK(mode):
            raise FileNotFoundError(path)  # a loop of links
        place = Place(path, stat.S_ISDIR(mode), not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)))
        for name in {path, roots.beneath(os.path.normpath(full)) or path}:
            if self.secrets.withholds(name, folder=place.is_folder):
                raise WithheldError(reading)
        return place
