"""Throughput and memory of dagrep on Aegra, with one instance and with two. Linux only.

Usage: scripts/install-aegra && python benchmarks/cluster.py
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.mock_openai import MockOpenAI, Stream
from support.plans import node
from support.servers import cluster, cluster_lacks, new_thread, question, record

AT_ONCE, QUESTIONS, FILES = 50, 200, 200
MODEL_SECONDS = 1.0


def respond(request):
    """A plan of three nodes that only this question's file satisfies."""
    n = request["messages"][-1]["content"]
    plan = (
        node("node1", "grep", pattern=f"^owner = team{n}$", mode="files")
        + node("node2", "grep", path="#node1", pattern=r"^port = (?P<port>\d+)")
        + node("node3", "wc", path="#node1")
    )
    return Stream([MODEL_SECONDS, plan + "ANSWER: #node2.port, #node3.lines"])


def megabytes(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = dict(line.split(":", 1) for line in lines)
    return int(status[field].split()[0]) / 1024


def cpu_seconds(pid):
    """Its own, and that of the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


async def ask_all(instances, count):
    """Seconds for each of `count` questions, each in a new thread, AT_ONCE at a time."""
    slots = asyncio.Semaphore(AT_ONCE)

    async def ask(client, n):
        async with slots:
            start = time.perf_counter()
            state = await client.runs.wait(
                await new_thread(client), "dagrep", input=question(str(n))
            )
            assert record(state)["answer"].startswith(f"{8000 + n}, 2\n")
            return time.perf_counter() - start

    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(each.client()) for each in instances]
        return await asyncio.gather(
            *(ask(clients[n % len(clients)], n % FILES) for n in range(count))
        )


def measure(folder, model, size):
    (folder / "data").mkdir()
    for n in range(FILES):
        (folder / f"data/{n}.ini").write_text(f"port = {8000 + n}\nowner = team{n}\n")
    with cluster(folder, instances=size, DAGREP_ROOT="data", **model.env) as servers:
        instances = [server for name, server in servers.items() if name.startswith("aegra")]
        asyncio.run(ask_all(instances, 12))  # the first question imports the model's client
        warm = max(megabytes(each.pid, "VmRSS") for each in instances)
        cpu, start = sum(cpu_seconds(each.pid) for each in instances), time.perf_counter()
        times = asyncio.run(ask_all(instances, QUESTIONS))
        elapsed = time.perf_counter() - start
        cpu = sum(cpu_seconds(each.pid) for each in instances) - cpu
        peak = max(megabytes(each.pid, "VmHWM") for each in instances)
    print(
        f"| {size} | {QUESTIONS / elapsed:.1f} | {statistics.median(times):.1f} "
        f"| {statistics.quantiles(times, n=20)[-1]:.1f} | {cpu * 1000 / QUESTIONS:.0f} "
        f"| {warm:.0f} | {peak:.0f} |"
    )


if __name__ == "__main__":
    if lacking := cluster_lacks():
        sys.exit(lacking)
    print("| Instances | Questions/s | Median s | 95% s | CPU ms a question | Warm MB | Peak MB |")
    with MockOpenAI() as model:
        model.respond = respond
        for size in (1, 2):
            with tempfile.TemporaryDirectory() as folder:
                measure(Path(folder), model, size)
