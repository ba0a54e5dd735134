"""What the cache saves, what it costs, and whether it is ever wrong.

Usage: python benchmarks/cache.py TREE [--steps N]

TREE is a large source tree, such as Linux's. A file is added to it, edited and removed. With
--steps 0, only speed is measured.
"""

import argparse
import random
import shutil
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from dagrep import FilesystemAgent
from dagrep.tools.cache.store import Store

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.churn import Churn, clock
from support.documents import pdf
from support.mock_openai import MockOpenAI
from support.plans import node

# With no plain text in it, ripgrep cannot skip ahead.
HARD_REGEX = r"\w{5}\s+\w{5}\s+\w{5}\s+\w{5}\s+\w{5}\s+\w{5}"
TURNS = 5


def timed(agent, plan):
    time.sleep(0.05)  # a file that has only just changed is never trusted
    start = time.perf_counter()
    [result] = agent.run_plan(plan).nodes
    assert result.complete, result.notes
    return time.perf_counter() - start, result.rows


def compare(name, root, plan, edit, home):
    cached = FilesystemAgent(root, home=home, tool_timeout=600)
    uncached = FilesystemAgent(root, cache=False, tool_timeout=600)
    times = []
    for turn in range(TURNS):
        Store(home, 1).clear()
        edit(f"before {turn}")
        first, _ = timed(cached, plan)
        edit(f"alpha bravo delta hotel india julia\n{turn}\n")
        again, rows = timed(cached, plan)
        plain, right = timed(uncached, plan)
        assert rows == right
        times.append((plain, first, again))
    plain, first, again = map(statistics.median, zip(*times, strict=True))
    print(f"{name:22}{plain:9.2f} s{first / plain:11.2f}×{plain / again:15.1f}× faster")


def speed(tree, scratch):
    print(f"{'':22}{'uncached':>11}{'first run':>12}{'after one edit':>23}")
    added = tree / "dagrep-benchmark.txt"
    try:
        for name, plan in [
            ("line counts", node("n", "wc", path=".")),
            ("hard regex", node("n", "grep", pattern=HARD_REGEX)),
            ("plain word", node("n", "grep", pattern="PM_RESUME")),
        ]:
            compare(name, tree, plan, added.write_text, scratch / "home")
    finally:
        added.unlink(missing_ok=True)

    (papers := scratch / "papers").mkdir()
    dice = random.Random(1)
    words = ["budget", "review", "supplier", "contract", "delivery", "staff", "market", "plan"]
    for number in range(200):
        pages = [
            "\n".join(" ".join(dice.choices(words, k=12)) for _ in range(45)) for _ in range(10)
        ]
        (papers / f"{number}.pdf").write_bytes(pdf(pages))

    def edit(text):
        (papers / "0.pdf").write_bytes(pdf([text]))

    compare(
        "200 PDFs of 10 pages", papers, node("n", "grep", pattern="bravo"), edit, scratch / "home"
    )


def hit_rates(scratch):
    """Thirty questions about ten packages, asked at random, with an edit before one in three."""
    for clearing in (False, True):
        root, home, dice = scratch / "series", scratch / f"home-{clearing}", random.Random(1)
        shutil.rmtree(root, ignore_errors=True)
        files = [root / f"pkg{n // 20}" / f"m{n}.py" for n in range(200)]
        for file in files:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("import os\n\ndef main():\n    pass  # TODO\n")
        plans = {
            f"{name} pkg{n}": node("node1", tool, path=f"pkg{n}", **args)
            for n in range(10)
            for name, tool, args in [
                ("TODOs in", "grep", {"pattern": "TODO"}),
                ("Sizes in", "wc", {}),
                ("Imports of", "grep", {"pattern": "^import"}),
            ]
        }
        hits = uses = calls = 0
        with MockOpenAI() as mock:
            mock.respond = partial(reply, plans)
            agent = FilesystemAgent(root, model_of(mock), home=home)
            for _ in range(300):
                if dice.random() < 1 / 3:
                    with dice.choice(files).open("a") as file:
                        file.write(dice.choice(["x = 1\n", "x = 1\n", "# TODO\n", "import re\n"]))
                    if clearing:
                        Store(home, 1).clear()
                time.sleep(0.025)
                before = agent.get_cache_stats()
                calls += agent.chat(dice.choice(list(plans))).usage.model_calls
                after = agent.get_cache_stats()
                hits += after["hits"] - before["hits"]
                uses += sum(after[k] - before[k] for k in ("hits", "partial_hits", "misses"))
            repeated = [agent.chat("Sizes in pkg0").usage.model_calls for _ in range(2)][-1]
        policy = "clearing at each edit" if clearing else "tracking dependencies"
        print(f"{policy}: {hits / uses:.0%} hits, {calls} model calls; {repeated} for a repeat")


def reply(plans, request):
    """The question is the last line of its message, under what the first look found."""
    return plans.get(request["messages"][-1]["content"].rpartition("\n")[2], "So.")


def model_of(mock):
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model="mock", base_url=mock.url, api_key="-")


def soundness(scratch, steps):
    for name in ("real", "coarse"):
        (top := scratch / name).mkdir()
        if name == "real":
            tally = Churn(top, seed=1).run(steps // 2)
        else:
            with clock(2 * 10**9) as coarse:
                tally = Churn(top, seed=2).run(steps // 2, coarse)
        print(f"{name} clock: {tally.total():,} queries, {tally['hits']:,} of them hits, all equal")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, nargs="?")
    parser.add_argument("--steps", type=int, default=10_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.tree:
            speed(options.tree, Path(folder))
        if options.steps:
            hit_rates(Path(folder))
            soundness(Path(folder), options.steps)
