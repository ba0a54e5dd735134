"""Checks each `path:line` of an answer against the lines that the run really read."""

import re
from collections import defaultdict
from functools import cached_property

from dagrep.agent.execute.dag import Dag
from dagrep.agent.record import Citation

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
            if {first, last} <= self._lines[path]:
                return Citation(path=path, line=first, verified=True)
        extension = _EXTENSION.search(written)
        is_file = (
            extension[1].lower() not in _HOST_ENDINGS if extension else _PATH.fullmatch(written)
        )
        if candidates or is_file:
            return Citation(path=next(iter(candidates), written), line=first, verified=False)
        return None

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
    def _lines(self) -> dict[str, set[int]]:
        lines: dict[str, set[int]] = defaultdict(set)
        for job in self._dag.planned():
            if not {"path", "line"} <= set(job.result.columns):
                continue
            for row in job.result.rows:
                path, line = row.get("path"), row.get("line")
                if not isinstance(path, str) or not isinstance(line, int):
                    continue
                lines[path].add(line)
                text, first = (
                    (row["snippet"], row.get("start_line"))
                    if "snippet" in row
                    else (row.get("text"), line)
                )
                if isinstance(text, str) and isinstance(first, int) and "\n" in text:
                    lines[path].update(range(first, first + text.count("\n") + 1))
                if isinstance(end := row.get("end_line"), int):
                    lines[path].add(end)
        return lines

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self._lines:
            paths[path.rpartition("/")[2]].append(path)
        return paths
