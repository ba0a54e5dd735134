"""log, blame and diff against git: whether they agree, and their time.

    ./run python benchmarks/history.py [REPOSITORY]

Times are on a generated history. Agreement is on REPOSITORY, by default dagrep's own. git and the
tool take turns, and each ratio is the median over those turns. The first turn is reported apart.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from dagrep.tools.call.call import Call, Limits
from dagrep.tools.catalog import TOOLS
from dagrep.tools.core.result import Result
from dagrep.tools.fs.sandbox import Sandbox

PROJECT = Path(__file__).resolve().parents[1]
sys.path.append(str(PROJECT / "tests"))
from support import repos  # type: ignore[import-not-found]  # noqa: E402

CASES: list[tuple[str, dict[str, Any], str]] = [
    ("log", {}, "log"),
    ("log", {"files": True}, "log --numstat"),
    ("log", {"path": "src/deep"}, "log -- src/deep"),
    ("blame", {"path": "main.py"}, "blame main.py"),
    ("diff", {"old": "HEAD~2500", "new": "HEAD"}, "diff HEAD~2500 HEAD"),
    ("diff", {"old": "HEAD~100", "new": "HEAD"}, "diff HEAD~100 HEAD"),
    ("diff", {"old": "HEAD~1", "new": "HEAD"}, "diff HEAD~1 HEAD"),
]


@cache
def sandbox(root: Path) -> Sandbox:
    return Sandbox(root, allow=["*"])  # git withholds nothing


def run(root: Path, tool: str, **written: Any) -> Result:
    return TOOLS[tool].run(TOOLS[tool].arguments.parse(written), Call(sandbox(root), Limits()))


def ms(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return (time.perf_counter() - start) * 1000


def speed(commits: int, turns: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        repos.generate(root, 1, commits, files=40)
        repos.git(root, "repack", "-adfq")  # as a clone is packed
        print(f"Starting the child: {ms(partial(run, root, 'log', limit=1)):.0f} ms")
        for tool, written, words in CASES:
            ours, theirs = (
                partial(run, root, tool, **written),
                partial(repos.git, root, *words.split()),
            )
            first, *pairs = [(ms(ours), ms(theirs)) for _ in range(turns + 1)]
            own, its = map(statistics.median, zip(*pairs, strict=True))
            ratio = statistics.median(a / b for a, b in pairs)
            print(
                f"{words:22}{len(ours().rows):7,} rows {own:5.0f} ms against {its:4.0f} ms"
                f" {ratio:5.1f}x; first {first[0]:.0f} ms"
            )


def agreement(root: Path) -> None:
    def report(label: str, ours: set[Any], theirs: set[Any]) -> None:
        print(
            f"{label}: {len(ours & theirs):,} of git's {len(theirs):,};"
            f" {len(ours - theirs):,} others"
        )
        for each in sorted(ours ^ theirs, key=str)[:6]:
            print("   ", "ours" if each in ours else "git ", str(each)[:150])

    report("log", {*enumerate(repos.values(run(root, "log")))}, {*enumerate(repos.git_log(root))})
    files = repos.values(run(root, "log", files=True), "commit", "path", "added", "removed")
    report("log with files", set(files), repos.git_numstat(root))
    listed = repos.git(root, "ls-files", "*.py", "*.md").splitlines()
    links = {path for path in listed if (root / path).is_symlink()}  # git sees their targets' names
    paths = [path for path in listed if path not in links][::3]
    theirs = {(path, *each) for path in paths for each in enumerate(repos.git_blame(root, path), 1)}
    report(
        "blame", set(repos.values(run(root, "blame", path=paths), "path", "line", "commit")), theirs
    )
    for old in ("HEAD~1", "HEAD~10", "HEAD~60"):
        found = run(root, "diff", old=old, new="HEAD", path=["*.py", "*.md"])
        theirs = repos.git_diff(root, old, "HEAD", "--", "*.py", "*.md")
        theirs = {row for row in theirs if row[0] not in links}
        report(f"diff {old}", set(repos.values(found, "path", "line", "change", "text")), theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("repository", type=Path, nargs="?", default=PROJECT)
    parser.add_argument("--only", choices=["speed", "agreement"])
    parser.add_argument("--commits", type=int, default=5_000)
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.only != "speed":
        agreement(arguments.repository)
    if arguments.only != "agreement":
        speed(arguments.commits, arguments.turns)


if __name__ == "__main__":
    main()
