"""How often `search` puts a right file near the top, against plain BM25 over whole files.

    ./run python benchmarks/search_quality.py QUESTIONS FOLDER

QUESTIONS has a JSON object a line, with `question` and `files`. A path is right if it and one of
`files` end alike, so `src/pkg/a.py` stands for `pkg/a.py`. The baseline reads only the files that
match `--glob`, while `search` reads them all. With `--index` it first builds an index in a
temporary cache, which changes only the time.
"""

import argparse
import json
import math
import re
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from dagrep.tools.cache.call_cache import CallCache
from dagrep.tools.cache.snapshot import Snapshot
from dagrep.tools.cache.store import Store
from dagrep.tools.call.call import Call, Limits
from dagrep.tools.fs.sandbox import Sandbox
from dagrep.tools.search import index
from dagrep.tools.search.search import SEARCH


class WholeFiles:
    """BM25 with identifiers split, and no stemming."""

    def __init__(self, folder: Path, glob: str) -> None:
        self.counts = {
            path.relative_to(folder).as_posix(): Counter(split(path.read_text(errors="replace")))
            for path in sorted(folder.rglob(glob))
        }
        self.lengths = {path: counts.total() for path, counts in self.counts.items()}
        self.usual_length = statistics.mean(self.lengths.values())
        self.files_with = Counter(word for counts in self.counts.values() for word in counts)

    def rank(self, question: str) -> list[str]:
        return sorted(self.counts, key=lambda path: -self.score(path, split(question)))[:10]

    def score(self, path: str, words: list[str]) -> float:
        damping = 1.2 * (0.25 + 0.75 * self.lengths[path] / self.usual_length)
        total = 0.0
        for word in words:
            count, files = self.counts[path][word], self.files_with[word]
            rarity = math.log(1 + (len(self.counts) - files + 0.5) / (files + 0.5))
            total += rarity * count * 2.2 / (count + damping)
        return total


def split(text: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", text)]


def place(paths: list[str], right: list[str]) -> float:
    for number, path in enumerate(paths, 1):
        if any(f"/{path}".endswith(f"/{f}") or f"/{f}".endswith(f"/{path}") for f in right):
            return number
    return math.inf


def report(label: str, places: list[float]) -> None:
    within = "  ".join(f"top {n}: {sum(p <= n for p in places):2}" for n in (1, 3, 5, 10))
    print(f"{label:18} {within}  MRR: {statistics.mean(1 / p for p in places):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("questions", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--glob", default="*.py", help="the files that the baseline reads")
    parser.add_argument("--misses", action="store_true", help="print what search missed")
    parser.add_argument("--index", action="store_true", help="search with an index")
    options = parser.parse_args()
    cases = [json.loads(line) for line in options.questions.read_text().splitlines() if line]
    sandbox, baseline = Sandbox(options.folder), WholeFiles(options.folder, options.glob)

    home = tempfile.TemporaryDirectory()
    store = Store(Path(home.name), 1_000)

    def new_call() -> Call:
        cache = CallCache(store, Snapshot(by_content=False)) if options.index else None
        return Call(sandbox, Limits(), cache)

    if options.index:
        started = time.perf_counter()
        index.update(new_call())
        size = store.stats()["size_bytes"] / 1e6
        print(f"indexed in {time.perf_counter() - started:.1f} s, {size:.0f} MB")
    places, seconds = [], []
    for case in cases:
        arguments = SEARCH.arguments.parse({"query": case["question"]})
        started = time.perf_counter()
        paths = SEARCH.run(arguments, new_call()).column("path")
        seconds.append(time.perf_counter() - started)
        places.append(place(paths, case["files"]))
        if options.misses and places[-1] > 5:
            print(f"{case['question']}\n  wanted {case['files']}\n  got {paths[:5]}")
    print(f"{len(cases)} questions; search took {statistics.median(seconds):.2f} s (median)")
    report("search, by row", places)
    report("BM25, by file", [place(baseline.rank(c["question"]), c["files"]) for c in cases])


if __name__ == "__main__":
    main()
