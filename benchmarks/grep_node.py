"""The grep and find tools against bare ripgrep, on a large tree.

    ./run python benchmarks/grep_node.py TREE

The contenders take turns, so a busy machine slows them alike. Each ratio is the median over those
turns. CPU time includes child processes.
"""

import argparse
import os
import re
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

from deepagents.backends import FilesystemBackend

from dagrep.tools.cache.call_cache import CallCache
from dagrep.tools.cache.snapshot import Snapshot
from dagrep.tools.cache.store import Store
from dagrep.tools.call.call import Call, Limits
from dagrep.tools.catalog import TOOLS
from dagrep.tools.core.result import Result
from dagrep.tools.fs.sandbox import Sandbox
from dagrep.tools.look.folder_map import folder_map
from dagrep.tools.process import landlock
from dagrep.tools.ripgrep.process import program

Job = Callable[[], int]  # returns how many rows or lines it found


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(job: Job) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), cpu_seconds()
    job()
    return time.perf_counter() - wall, cpu_seconds() - cpu


def compare(label: str, ours: Job, bare: Job, turns: int) -> None:
    print(f"{label}: {ours():,} rows against {bare():,}")  # also warms the page cache
    times = [(timed(ours), timed(bare)) for _ in range(turns)]
    for index, clock in enumerate(("wall", "CPU")):
        pairs = [(a[index], b[index]) for a, b in times]
        tool, ripgrep = (statistics.median(side) * 1000 for side in zip(*pairs, strict=True))
        ratio = statistics.median(a / b for a, b in pairs)
        print(f"  {clock:4} {tool:6.0f} ms against {ripgrep:6.0f} ms  {ratio:5.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tree", type=Path)
    parser.add_argument("--rare", default="kvm_vcpu_halt", help="a pattern with few matches")
    parser.add_argument("--common", default="EXPORT_SYMBOL", help="a pattern with many")
    parser.add_argument("--turns", type=int, default=11)
    parser.add_argument("--only", default="", help="a regular expression for the cases' labels")
    options = parser.parse_args()
    sandbox = Sandbox(options.tree)

    def run(name: str, memory: CallCache | None = None, **written: object) -> Result:
        call = Call(sandbox, Limits(), memory)
        return TOOLS[name].run(TOOLS[name].arguments.parse(written), call)

    def tool(name: str, memory: CallCache | None = None, **written: object) -> Job:
        return lambda: len(run(name, memory, **written).rows)

    def unwalled() -> int:
        with patch.object(landlock, "version", lambda: 0):
            return len(run("grep", pattern=options.rare).rows)

    run("grep", pattern=options.rare)  # a cold disk would make the cache take it for slow
    # In a question, the folder map has listed the tree by the time that a node starts.
    home = tempfile.TemporaryDirectory()
    listed = CallCache(Store(Path(home.name), 1), Snapshot(by_content=False))
    folder_map(Call(sandbox, Limits(), listed), 5_000)

    # The top .gitignore of Debian's kernel tree hides everything. The tools set such a file aside
    # and obey the deeper ones. To do the same work, ripgrep is given the top-level names.
    top = sorted(set(os.listdir(sandbox.roots.folders[0])) - {".git"})
    hides_all = any(note.code == "unignored" for note in run("ls").notes)
    rules = ["--no-require-git", "--no-ignore-parent", "--no-ignore-global", "--hidden"]

    def ripgrep(*arguments: str) -> Job:
        paths = top if hides_all else ["--glob=!.git", "."]
        command = [program(sandbox), "--no-config", *rules, *arguments, *paths]
        return lambda: subprocess.run(
            command, cwd=sandbox.roots.folders[0], capture_output=True
        ).stdout.count(b"\n")

    print(f"{sandbox.roots.folders[0]}, {os.cpu_count()} cores, {options.turns} turns")
    rare, common, files = options.rare, options.common, ripgrep("--files")
    # Without rg on the PATH, the grep of deepagents would fall back to Python.
    os.environ["PATH"] += os.pathsep + str(program(sandbox).parent)
    theirs = FilesystemBackend(options.tree, virtual_mode=True)
    cases = [
        ("grep, few matches", tool("grep", pattern=rare), ripgrep("-n", rare)),
        ("the same, in a question", tool("grep", listed, pattern=rare), ripgrep("-n", rare)),
        ("the same, without Landlock", unwalled, ripgrep("-n", rare)),
        ("grep for a word outside ASCII", tool("grep", pattern="发票"), ripgrep("-n", "发票")),
        ("grep in *.c", tool("grep", pattern=rare, glob="*.c"), ripgrep("-n", "-g*.c", rare)),
        ("grep, many matches", tool("grep", pattern=common), ripgrep("-n", common)),
        ("find *.rs, against --files", tool("find", name_pattern="*.rs"), files),
        ("the same, in a question", tool("find", listed, name_pattern="*.rs"), files),
        ("deepagents' grep", lambda: len(theirs.grep(rare, "/").matches), ripgrep("-n", rare)),
        ("deepagents' glob for *.rs", lambda: len(theirs.glob("*.rs", "/").matches), files),
        ("find every file, with size and date", tool("find", type="file"), files),
        (
            "folder map",
            lambda: folder_map(Call(sandbox, Limits()), 5_000).text.count("\n") + 1,
            files,
        ),
    ]
    for label, ours, bare in cases:
        if re.search(options.only, label):
            compare(label, ours, bare, options.turns)
    assert listed.store.stats()["hits"] == 0  # or it was no search that was timed
    home.cleanup()


if __name__ == "__main__":
    main()
