"""Which paths a question about history is about. They need not exist today."""

import posixpath
from collections.abc import Sequence

from dagrep.tools.fs.globs import Globs, split


class Selection:
    """Files, folders and globs. The empty path is everything."""

    def __init__(self, paths: Sequence[str], globs: Sequence[str] = ()) -> None:
        self.paths, self.globs = list(paths), list(globs)
        self._paths = set(paths)
        self._wanted = Globs(glob for glob in globs if not glob.startswith("!"))
        self._unwanted = Globs(glob[1:] for glob in globs if glob.startswith("!"))
        if self._unwanted and not (paths or self._wanted):
            self._paths.add("")
        # Nothing outside this file or folder is selected.
        self.base = "" if self._wanted or not paths else posixpath.commonpath(paths)

    def __contains__(self, path: str) -> bool:
        prefix, name = split(path)
        if self._unwanted.covered(prefix, [name]):
            return False
        while path and path not in self._paths:
            path = path.rpartition("/")[0]
        return path in self._paths or bool(self._wanted.covered(prefix, [name]))
