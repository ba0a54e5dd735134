"""Random edits and queries on a real folder, with and without the cache."""

import os
import random
import shutil
import time
from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

from dagrep.tools.cache import snapshot
from dagrep.tools.cache.call_cache import CallCache
from dagrep.tools.cache.store import Store
from dagrep.tools.call.call import Call, Limits
from dagrep.tools.catalog import TOOLS
from dagrep.tools.core.errors import ToolError
from dagrep.tools.fs import source
from dagrep.tools.fs.sandbox import Sandbox
from support.documents import docx

QUERIES = [
    ("grep", {"pattern": "cat"}),
    ("grep", {"pattern": "dog", "mode": "count", "glob": "*.txt"}),
    ("grep", {"pattern": r"n=(?P<n>\d+)", "path": "a"}),
    ("grep", {"pattern": "caf.", "context": 1}),
    ("grep", {"pattern": "owl", "mode": "files"}),
    ("wc", {"path": "."}),
    ("wc", {"path": ["b", "*.py"]}),
    ("search", {"query": "owl and dog"}),
    ("outline", {"path": "*.py"}),
    ("cat", {"path": "*.docx"}),
]
FOLDERS = ["", "a/", "b/", "a/c/"]
NAMES = ["x.txt", "y.txt", "m.py", "d.docx", ".env", "z.log"]
# All of one length, so that an edit keeps the size.
LINES = ["cat n=007", "dog n=100", "owl n=200", "def cat():", "caf\xe9 n=12"]


@contextmanager
def clock(tick_ns):
    """The file system stamps, and dagrep reads, one clock that moves only when it is told to.

    Each real ctime maps to the tick in which it was first seen, as a coarse clock would have it.
    """
    now, seen = [10**18], {}

    def stamp(stat):
        tick = seen.setdefault((stat.st_ino, stat.st_ctime_ns), now[0] - now[0] % tick_ns)
        return stat.st_size, stat.st_ino, 0, tick

    def advance(ns):
        now[0] += ns

    with (
        patch.object(snapshot, "stamp", stamp),
        patch.object(source, "stamp", stamp),
        patch.object(snapshot, "time_ns", lambda: now[0]),
    ):
        yield stamp, advance


class Churn:
    def __init__(self, top, seed, by_content=False):
        self.root, self.store = top / "root", Store(top / "home", 100)
        self.root.mkdir()
        self.random, self.by_content, self.deny = random.Random(seed), by_content, []
        self.tally = Counter()

    def run(self, steps, coarse=None):
        for _ in range(steps):
            changes = [self.write] * 5 + [self.rename, self.delete, self.rules, self.crowd]
            if self.random.random() < 0.3:
                self.random.choice(changes)()
                for file in self.files() if coarse else ():
                    coarse[0](file.stat())
            else:
                self.query()
            if coarse:
                coarse[1](self.random.choice([0, 0, 3 * 10**8, 3 * 10**9]))
            elif self.random.random() < 0.2:
                time.sleep(0.021)
        return self.tally

    def files(self):
        return sorted(p for p in self.root.rglob("*") if p.is_file() and p.parent.name != "many")

    def place(self):
        path = self.root / (self.random.choice(FOLDERS) + self.random.choice(NAMES))
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write(self):
        path = self.random.choice([self.place(), *self.files()[:8]])
        before = path.stat() if path.exists() else None
        lines = [line.ljust(10) for line in self.random.choices(LINES, k=3)]
        encoding = self.random.choice(["latin-1"] * 4 + ["utf-8", "utf-16"])
        content = docx(lines) if path.suffix == ".docx" else "\n".join(lines).encode(encoding)
        path.write_bytes(self.random.choice([content] * 12 + [b"\0\1\2cat\0\0\7", b""]))
        if before:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def rename(self):
        a, b = self.root / "a", self.root / "b"
        if a.exists() and b.exists() and self.random.random() < 0.3:
            a.rename(self.root / "t"), b.rename(a), (self.root / "t").rename(b)
        elif files := self.files():
            self.random.choice(files).replace(self.place())

    def delete(self):
        if files := self.files():
            self.random.choice(files).unlink()

    def rules(self):
        if self.random.random() < 0.7:
            self.place().with_name(".gitignore").write_text(
                self.random.choice(["*.log", "x.*", ""])
            )
        else:
            self.deny = self.random.choice([[], ["b/**"]])

    def crowd(self):
        """A search of many files takes another path through the code."""
        if (many := self.root / "many").exists():
            shutil.rmtree(many)
        else:
            many.mkdir()
            for number in range(65):
                (many / f"{number}.md").write_text("hay\n")

    def query(self):
        tool, written = self.random.choice(QUERIES)
        memory = CallCache(self.store, snapshot.Snapshot(by_content=self.by_content))
        cached = self.result(tool, written, memory)
        assert cached == self.result(tool, written, None), (tool, written)
        self.tally["hits" if memory.spared_all else "others"] += 1

    def result(self, tool, written, memory):
        call = Call(Sandbox(self.root, deny=self.deny), Limits(), memory)
        try:
            result = TOOLS[tool].run(TOOLS[tool].arguments.parse(written), call)
        except ToolError as error:
            return str(error)
        return result.rows, result.columns, result.notes, result.complete
