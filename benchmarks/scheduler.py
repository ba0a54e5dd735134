"""What dagrep itself costs for each node of a large plan.

Usage: python benchmarks/scheduler.py
"""

import asyncio
import random
import statistics
import tempfile
import time
from pathlib import Path

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

from dagrep import FilesystemAgent

CASES = [("chain", 1000), ("fan", 1000), ("random", 1000), ("random", 10_000), ("reads", 1000)]


class WholeReplies(GenericFakeChatModel):
    async def _astream(self, *args, **kwargs):
        yield ChatGenerationChunk(message=AIMessageChunk(content=next(self.messages)))


def plan(shape, size):
    """Nodes that do next to nothing: each reads one line, or sorts the one row of another."""
    if shape == "reads":
        reads = (
            f'NODE: n{n}\nTOOL: head\nARGS: {{"path": "a.txt", "lines": {n + 1}}}'
            for n in range(size)
        )
        return "\n\n".join(reads) + "\n\nANSWER: #n0.text"
    parent = {
        "chain": lambda n: n - 1,
        "fan": lambda n: 0,
        "random": random.Random(1).randrange,
    }[shape]
    nodes = ['NODE: n0\nTOOL: wc\nARGS: {"path": "a.txt"}'] + [
        f'NODE: n{n}\nTOOL: sort\nARGS: {{"input": "#n{parent(n)}", "by": "lines", "limit": {n}}}'
        for n in range(1, size)
    ]
    return "\n\n".join(nodes) + f"\n\nANSWER: #n{size - 1}.lines"


async def per_node_ms(work, size):
    times = []
    for _ in range(5):
        start = time.perf_counter()
        record = await work()
        times.append((time.perf_counter() - start) * 1000 / size)
        assert sum(node.status == "completed" for node in record.nodes) == size
    return statistics.median(times)


async def main(root):
    print("ms a node, with parsing, validation, the tool call and the events (median of 5)")
    print(f"{'shape':8}{'nodes':>7}{'run_plan':>10}{'graph':>8}")
    for shape, size in CASES:
        text = plan(shape, size)
        model = WholeReplies(messages=iter([text] * 5))
        agent = FilesystemAgent(root, model, max_nodes=size, max_plan_bytes=10**7, cache=False)
        alone = await per_node_ms(lambda a=agent, t=text: a.arun_plan(t), size)
        in_graph = await per_node_ms(lambda a=agent: a.achat("?"), size)
        print(f"{shape:8}{size:7}{alone:10.2f}{in_graph:8.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.txt").write_text("one line\n")
        asyncio.run(main(folder))
