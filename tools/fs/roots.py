"""The folders that tools may read. Several look like the subfolders of one that holds only them."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dagrep.tools.core.errors import ToolError

Folder = str | os.PathLike[str]


class Roots:
    def __init__(self, given: Folder | Sequence[Folder]) -> None:
        written = [given] if isinstance(given, str | os.PathLike) else list(given)
        self._spellings: dict[Path, list[str]] = {}
        for folder in written:
            self._spellings.setdefault(_readable(folder), []).append(Path(folder).as_posix())
        self.folders = tuple(self._spellings)
        _require_apart(self.folders)
        self.several = len(self.folders) > 1
        # By the name under which each is seen. A single root has none.
        self.named = _named(self.folders) if self.several else {"": self.folders[0]}
        # How an absolute path in each may start, and the prefix in rows: one may be behind a link.
        self.starts = {
            Path(os.path.abspath(os.path.expanduser(start))).as_posix().rstrip("/") + "/": prefix
            for name, folder in self.named.items()
            for prefix in [name and f"{name}/"]
            for start in (str(folder), *self._spellings[folder])
        }

    def __str__(self) -> str:
        return ", ".join(map(str, self.folders))

    def aliases(self) -> dict[str, str]:
        """Every way to start a path with a root, and the prefix that it means."""
        return self.starts | {
            f"{start}/": name and f"{name}/"
            for name, folder in self.named.items()
            for start in (folder.name, *self._spellings[folder])
        }

    def real(self, path: str) -> Path:
        """Where a path as rows give it is on the disk. Raises FileNotFoundError between roots."""
        name, _, rest = path.partition("/") if self.several else ("", "", path)
        if name not in self.named:
            raise FileNotFoundError(path)
        return self.named[name] / rest.lstrip("/")

    def beneath(self, absolute: str) -> str | None:
        """The reverse of `real`, or None for a path outside."""
        text = absolute.replace(os.sep, "/").rstrip("/") + "/"
        for start, prefix in self.starts.items():
            if os.path.normcase(text[: len(start)]) == os.path.normcase(start):
                return (prefix + text[len(start) :]).removesuffix("/")
        return None

    @contextmanager
    def as_one_folder(self) -> Iterator[Path]:
        """A working folder in which a child process finds each path as rows give it."""
        if not self.several:
            yield self.folders[0]
            return
        with tempfile.TemporaryDirectory(prefix="dagrep-") as top:
            for name, folder in self.named.items():
                if sys.platform == "win32":  # where a symbolic link takes privileges
                    from _winapi import CreateJunction

                    CreateJunction(str(folder), os.path.join(top, name))
                else:
                    os.symlink(folder, os.path.join(top, name))
            yield Path(top)


def _named(folders: Sequence[Path]) -> dict[str, Path]:
    """Namesakes are told apart by their parents, as `old-src` and `new-src`, in any order."""
    named: dict[str, Path] = {}
    for folder in sorted(folders):
        others = [other.parts for other in folders if other != folder]
        depth = 1
        while any(parts[-depth:] == folder.parts[-depth:] for parts in others):
            depth += 1
        name = "-".join(part.strip("/\\:") for part in folder.parts[-depth:]).lstrip("-")
        while name in named:
            name += "_"
        named[name] = folder
    return named


def _require_apart(folders: Sequence[Path]) -> None:
    if not folders:
        raise ToolError("no folder was given")
    for inner in folders:
        for outer in folders:
            if inner != outer and inner.is_relative_to(outer):
                raise ToolError(f"{str(inner)!r} is inside {str(outer)!r}; name only one of them")


def _readable(written: Folder) -> Path:
    name = repr(str(written))
    try:
        folder = Path(os.path.realpath(os.path.expanduser(written)))
        os.scandir(folder).close()
    except FileNotFoundError as error:
        raise ToolError(f"the folder {name} does not exist; check the path") from error
    except NotADirectoryError as error:
        raise ToolError(f"{name} is not a folder; name the folder that holds it") from error
    except OSError as error:
        raise ToolError(f"the folder {name} cannot be read: {error.strerror}") from error
    return folder
