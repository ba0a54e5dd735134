"""The engine's own cost: streaming, one question, starting up, and ten times the work.

Usage: python benchmarks/engine.py
"""

import asyncio
import compileall
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool

from dagrep import FilesystemAgent

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.mock_providers import MockProviders
from support.plans import node

SECONDS_A_NODE = 0.1
CLIENTS = ("openai", "anthropic", "gemini", "ollama")
# Your own keys and addresses are kept from the command, so that it can only reach the mock.
PROVIDERS = ("OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "OLLAMA_", "LANGSMITH_", "LANGCHAIN_")
# What any LangGraph agent imports before it can call OpenAI.
BARE_IMPORTS = (
    "import gc, os; gc.disable(); "
    "import langchain_openai, langgraph.graph, openai.resources.chat, httpcore2; os._exit(0)"
)


class Scripted(GenericFakeChatModel):
    """A reply is a list of pieces, one every `pace` seconds."""

    pace: float = 0.0

    async def _astream(self, *args, **kwargs):
        start = time.perf_counter()
        for number, piece in enumerate(next(self.messages), 1):
            if self.pace:
                await asyncio.sleep(start + number * self.pace - time.perf_counter())
            yield ChatGenerationChunk(message=AIMessageChunk(content=piece))


@tool
async def work(seconds: float) -> int:
    """Take this long."""
    await asyncio.sleep(seconds)
    return 1


def streaming(root):
    dice = random.Random(1)
    seconds = [dice.choice([0.05, 0.1, 0.2, 0.8]) for _ in range(16)]
    needs = [dice.sample(range(n), min(n, dice.randrange(3))) for n in range(16)]
    ends, depths = [], []
    for n in range(16):
        ends.append(max([(n + 1) * SECONDS_A_NODE, *(ends[m] for m in needs[n])]) + seconds[n])
        depths.append(max((depths[m] + 1 for m in needs[n]), default=0))
    print(f"16 uneven tasks, one written every 0.1 s; the critical path is {max(ends):.2f} s")

    def took(needs, streamed):
        nodes = [
            node(f"n{n}", "work", [f"n{m}" for m in needs[n]], seconds=seconds[n])
            for n in range(16)
        ]
        pieces = nodes if streamed else [" "] * 15 + ["".join(nodes).lstrip()]
        model = Scripted(messages=iter([pieces, ["Done."]]), pace=SECONDS_A_NODE)
        record = FilesystemAgent(root, model, [work], max_parallel=16, cache=False).chat("?")
        assert [each.status for each in record.nodes] == ["completed"] * 16
        last = max(each.started_ms + each.duration_ms for each in record.nodes)
        return (last - record.calls[0].started_ms) / 1000

    layers = [[m for m in range(16) if depths[m] < depths[n]] for n in range(16)]
    in_a_row = [[n - 1] if n else [] for n in range(16)]
    took(needs, True)
    for name, shape, streamed in [
        ("streamed", needs, True),
        ("layer by layer, once written", layers, False),
        ("one by one, once written", in_a_row, False),
    ]:
        median = statistics.median(took(shape, streamed) for _ in range(3))
        print(f"  {name:30}{median / max(ends):.3f}×")


def own_time(root):
    for cache in (True, False):
        replies = [[node("node1", "cat", path="app.ini")], ["It is 8080 (app.ini:1)."]] * 50
        agent = FilesystemAgent(root, Scripted(messages=iter(replies)), cache=cache)
        times = []
        for number in range(50):
            start = time.perf_counter()
            assert agent.chat(f"Question {number}").usage.model_calls == 2
            times.append((time.perf_counter() - start) * 1000)
        print(f"a two-call question, cache={cache}: {statistics.median(times):.0f} ms")


def first_request(root):
    for package in ("app", "agent", "graphs", "tools"):  # as an installer does
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    times = {name: [] for name in (*CLIENTS, "bare")}
    others = {key: value for key, value in os.environ.items() if not key.startswith(PROVIDERS)}
    with MockProviders() as mock:
        mock.respond = lambda _: times[client].append(time.perf_counter() - start) or "Hello."
        for _ in range(7):
            for client in CLIENTS:
                command = [sys.executable, "-m", "dagrep", "-m", client, "-q", "Hello?", root]
                start = time.perf_counter()
                env = others | mock.variables(client)
                subprocess.run(command, env=env, check=True, capture_output=True)
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", BARE_IMPORTS], check=True)
            times["bare"].append(time.perf_counter() - start)
    print("from starting the command to its first request")
    for name, each in times.items():
        label = "importing only LangGraph and the OpenAI client" if name == "bare" else name
        print(f"  {label}: {statistics.median(each):.2f} s ({min(each):.2f} to {max(each):.2f})")


def with_files(folder, count):
    for number in range(count):
        (folder / str(number // 100)).mkdir(exist_ok=True)
        (folder / f"{number // 100}/{number}.txt").write_text("hay\nneedle\n")
    return node("a", "grep", pattern="needle") + node("b", "wc", path=".")


def with_rows(folder, count):
    (folder / "log.txt").write_text("".join(f"event {n % 97}\n" for n in range(count)))
    return node("a", "cat", path="log.txt") + node("b", "count", ["a"], by="text")


def with_nodes(folder, count):
    (folder / "a.txt").write_text("one line\n")
    sorts = (node(f"n{n}", "sort", [f"n{n // 2}"], by="lines", limit=n) for n in range(1, count))
    return node("n0", "wc", path="a.txt") + "".join(sorts)


def growth(scratch):
    for make, small in [(with_files, 2_000), (with_rows, 50_000), (with_nodes, 1_000)]:
        costs = []
        for count in (small, small * 10):
            plan = make(folder := Path(tempfile.mkdtemp(dir=scratch)), count)
            agent = FilesystemAgent(folder, cache=False, max_nodes=10**5, max_plan_bytes=10**7)
            times = []
            for _ in range(3):
                start = time.perf_counter()
                assert all(each.complete for each in agent.run_plan(plan).nodes)
                times.append(time.perf_counter() - start)
            tracemalloc.start()
            agent.run_plan(plan)
            costs.append((statistics.median(times), tracemalloc.get_traced_memory()[1]))
            tracemalloc.stop()
        slower, larger = (more / less for less, more in zip(*costs, strict=True))
        what = make.__name__.removeprefix("with_")
        print(f"ten times {small:,} {what}: {slower:.1f}× the time, {larger:.1f}× the memory")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DAGREP_HOME"] = f"{scratch}/home"
        (root := Path(scratch, "shop")).mkdir()
        (root / "app.ini").write_text("port = 8080\n")
        streaming(root)
        own_time(root)
        first_request(root)
        growth(scratch)
