"""How long the first look takes, how large it is, and how often it shows a right file.

    ./run python benchmarks/first_look.py QUESTIONS FOLDER

QUESTIONS is as for search_quality.py. The time includes the walk and the folder map. The first few
questions also run without a cache, and must then give the same look.
"""

import argparse
import json
import math
import resource
import statistics
import tempfile
from pathlib import Path

from search_quality import place

from dagrep.agent.profile import Look, Profile
from dagrep.agent.settings import Settings
from dagrep.agent.tokens import estimate
from dagrep.tools.cache.call_cache import CallCache
from dagrep.tools.cache.snapshot import Snapshot
from dagrep.tools.cache.store import Store
from dagrep.tools.call.call import Call, Limits
from dagrep.tools.fs.sandbox import Sandbox
from dagrep.tools.search import index

UNCACHED = 3


def cpu() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("questions", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    cases = [json.loads(line) for line in options.questions.read_text().splitlines() if line]
    sandbox, profile = Sandbox(options.folder), Profile({}, Settings(), None)

    def new_call(store: Store | None) -> Call:
        return Call(sandbox, Limits(), store and CallCache(store, Snapshot(by_content=False)))

    def timed(question: str, store: Store | None) -> tuple[Look, float]:
        started = cpu()
        return profile.look(new_call(store), question), cpu() - started

    with tempfile.TemporaryDirectory() as home:
        store = Store(Path(home), 1_000)
        index.update(new_call(store))
        looks, warm = zip(*(timed(case["question"], store) for case in cases), strict=True)
    same, cold = zip(*(timed(case["question"], None) for case in cases[:UNCACHED]), strict=True)
    assert same == looks[:UNCACHED], "the cache changed a look"
    right = sum(
        place([origin.source for origin in look.origins], case["files"]) < math.inf
        for look, case in zip(looks, cases, strict=True)
    )
    print(f"a right file for {right} of {len(cases)} questions")
    print(f"{statistics.median(estimate(look.text) for look in looks):.0f} tokens (median)")
    print(f"CPU: {statistics.median(warm):.2f} s warm, {statistics.median(cold):.2f} s uncached")


if __name__ == "__main__":
    main()
