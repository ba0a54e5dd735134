"""Checks each `path:line` of an answer against the lines that the run really read."""

import re
from collections import defaultdict
from functools import cached_property

from dagrep.agent.execute.dag import Dag
from dagrep.agent.record import Citation
from dagrep.tools.core.origin import Origin, origin_of
from dagrep.tools.core.result import Row

_TOKEN = re.compile(r"[^\s`'\"(\[<|*,;=]+$")
_EXTENSION = re.compile(r"\.([A-Za-z]\w{0,9})$")
_PATH = re.compile(r"(?:[\w.-]+/)+[A-Z][\w-]*")  # src/Makefile, but not the image library/redis:7
# host:port has the same shape as path:line.
_HOST_ENDINGS = {"ai", "app", "cloud", "co", "com", "corp", "de", "dev", "edu", "example", "gov"}
_HOST_ENDINGS |= {"internal", "io", "lan", "local", "localhost", "net", "org", "svc", "test", "uk"}


class Checker:
    def __init__(self, dag: Dag) -> None:
        self._dag = dag

    def check(self, before: str, first: int, last: int) -> Citation | None:
        """The citation whose `:first-last` follows the text `before`, if that is one."""
        before = before.rstrip("`")
        token = _TOKEN.search(before)
        is_address = token and ("://" in token[0] or before.endswith("](", 0, token.start()))
        if not token or is_address:
            return None
        written = token[0].replace("\\", "/").removeprefix("./")
        candidates = self._read_paths(before.replace("\\", "/"), written)
        for path in candidates:
            if self._was_read(path, first) and self._was_read(path, last):
                return Citation(path=path, line=first, verified=True)
        extension = _EXTENSION.search(written)
        is_file = (
            extension[1].lower() not in _HOST_ENDINGS if extension else _PATH.fullmatch(written)
        )
        if candidates or is_file:
            return Citation(path=next(iter(candidates), written), line=first, verified=False)
        return None

    def place_of(self, row: Row) -> Citation | None:
        """The row's `path` and `line`, if they name a line that was read: else they are values."""
        path, line, own = row.get("path"), row.get("line"), origin_of(row)
        if not isinstance(path, str) or not isinstance(line, int):
            return None
        is_read = (own and own.source == path and own.shows(line)) or self._was_read(path, line)
        return Citation(path=path, line=line, verified=True) if is_read else None

    def _was_read(self, path: str, line: int) -> bool:
        origins = self._origins.get(path, ())
        return Origin(path, line, line) in origins or any(o.shows(line) for o in origins)

    def _read_paths(self, before: str, written: str) -> list[str]:
        """The files that the text may mean: by a whole path, which may hold spaces, or its end."""
        names = {before[start:] for start in range(max(0, len(before) - 260), len(before))}
        paths = [path for name in names for path in self._by_name.get(name, ())]
        whole = [
            path
            for path in paths
            if re.search(rf"(?<![A-Za-z0-9_./-])(\.?/)?{re.escape(path)}$", before)
        ]
        if whole:
            return [max(whole, key=len)]
        return sorted(path for path in paths if path.endswith(f"/{written}"))

    @cached_property
    def _origins(self) -> dict[str, set[Origin]]:
        """Of every row of the run, by source."""
        found: dict[str, set[Origin]] = defaultdict(set)
        for job in self._dag.planned():
            for origin in filter(None, map(origin_of, job.result.rows)):
                found[origin.source].add(origin)
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self._origins:
            paths[path.rpartition("/")[2]].append(path)
        return paths
