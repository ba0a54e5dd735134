"""The folders and files that tools may read.

Several look like the contents of one folder that holds only them. A file that is given besides,
such as piped data, is seen at the top.
"""

import copy
import os
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

from dagrep.tools.core.errors import ToolError

Folder = str | os.PathLike[str]


class Roots:
    _first: "Roots | None" = None

    def __init__(self, given: Folder | Sequence[Folder]) -> None:
        written = [given] if isinstance(given, str | os.PathLike) else list(given)
        self._spellings: dict[Path, list[str]] = {}
        for folder in written:
            self._spellings.setdefault(_readable(folder), []).append(Path(folder).as_posix())
        self.paths = tuple(self._spellings)
        _require_apart(self.paths)
        self.folders = tuple(filter(Path.is_dir, self.paths))
        self.several = len(self.folders) != 1 or len(self.paths) > 1
        # Each by the name under which it is seen. A single folder has none.
        named = _named(self.paths) if self.several else {"": self.folders[0]}
        self.named = {name: path for name, path in named.items() if path in self.folders}
        self.files = {name: path for name, path in named.items() if path not in self.folders}
        # How an absolute path in each may start, and the prefix in rows: one may be behind a link.
        self.starts = {
            Path(os.path.abspath(os.path.expanduser(start))).as_posix().rstrip("/") + "/": prefix
            for name, folder in self.named.items()
            for prefix in [name and f"{name}/"]
            for start in (str(folder), *self._spellings[folder])
        }

    def __str__(self) -> str:
        return ", ".join(map(str, self.paths or self.files))

    @property
    def subject(self) -> tuple[Path, ...]:
        """What conversations are kept under. Piped data alone belongs to the working folder."""
        return self.paths or (Path.cwd().resolve(),)

    def with_files(self, files: Mapping[str, Path | bytes]) -> "Roots":
        """These roots and more files. A name that is taken gets a number, as in `a-2.csv`."""
        more = copy.copy(self)
        more.files = dict(self.files)
        more._first = self  # whose temporary files must last as long
        for wanted, content in files.items():
            name = more._free(wanted)
            more.files[name] = content if isinstance(content, Path) else more._kept(content)
        return more

    def aliases(self) -> dict[str, str]:
        """Every way to start a path with a root, and the prefix that it means."""
        return self.starts | {
            f"{start}/": name and f"{name}/"
            for name, folder in self.named.items()
            for start in (folder.name, *self._spellings[folder])
        }

    def real(self, path: str) -> Path:
        """Where a path as rows give it is on the disk. Raises FileNotFoundError between roots."""
        if path in self.files:
            return self.files[path]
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
        return next((name for name, file in self.files.items() if str(file) == absolute), None)

    @contextmanager
    def as_one_folder(self) -> Iterator[Path]:
        """A working folder in which a child process finds each folder as rows give it."""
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

    def _free(self, wanted: str) -> str:
        name = wanted.replace("\\", "/").rpartition("/")[2].replace("\0", "").strip()
        stem, dot, suffixes = (name if name.strip(".") else "file").partition(".")
        names = (f"{stem}{f'-{n}' * (n > 1)}{dot}{suffixes}" for n in count(1))
        return next(name for name in names if not self._is_taken(name))

    def _is_taken(self, name: str) -> bool:
        on_disk = not self.several and os.path.lexists(self.folders[0] / name)
        return on_disk or name in self.files or name in self.named

    def _kept(self, content: bytes) -> Path:
        folder = os.path.realpath(tempfile.mkdtemp(prefix="dagrep-"))
        weakref.finalize(self, _remove, folder)
        (file := Path(folder, "given")).write_bytes(content)
        return file


def _remove(folder: str) -> None:
    """The last reference may go on a server's event loop, which must not wait for the disk."""
    import asyncio

    remove = partial(shutil.rmtree, folder, ignore_errors=True)
    try:
        asyncio.get_running_loop()
        threading.Thread(target=remove, daemon=False).start()
    except RuntimeError:
        remove()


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
    for inner in folders:
        for outer in folders:
            if inner != outer and inner.is_relative_to(outer):
                raise ToolError(f"{str(inner)!r} is inside {str(outer)!r}; name only one of them")


def _readable(written: Folder) -> Path:
    name = repr(str(written))
    try:
        folder = Path(os.path.realpath(os.path.expanduser(written)))
        if folder.is_file():
            folder.open("rb").close()
        else:
            os.scandir(folder).close()
    except FileNotFoundError as error:
        if not os.path.exists(written):
            raise ToolError(f"the folder {name} does not exist; check the path") from error
        raise ToolError(f"{name} is a pipe; give - in its place, and pipe the data in") from error
    except NotADirectoryError as error:
        raise ToolError(f"{name} is not a folder or a regular file") from error
    except OSError as error:
        raise ToolError(f"{name} cannot be read: {error.strerror}") from error
    return folder
