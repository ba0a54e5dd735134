"""Each compiler pass saves work, and leaves the results as they were."""

import asyncio
import random
from typing import get_args

import pytest

from dagrep import FilesystemAgent, create_graph
from dagrep.agent.engine import Engine
from dagrep.agent.loop.run import Run
from dagrep.agent.plan.parser import parse_plan
from dagrep.agent.settings import Pass
from support.plans import node

WORDS = ["alpha", "Beta", "gamma", "delta", "omega"]


@pytest.fixture
def tree(tmp_path):
    rng = random.Random(1)
    for number in range(80):
        file = tmp_path / "tree" / f"d{number % 4}" / f"f{number}.{rng.choice(['py', 'md'])}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"{rng.choice(WORDS)} {n}\n" for n in range(rng.randrange(60))))
    return tmp_path / "tree"


async def jobs_of(root, *plans, **settings):
    engine = Engine(root, evidence_tokens=100, cache=False, **settings)
    run = Run(engine, engine.open(), engine.settings)
    for plan in plans:
        run.scheduler.open_round()
        run.scheduler.add_plan(parse_plan(plan))
        run.scheduler.close_round()
        await run.scheduler.drain()
    return {job.id: job for job in run.dag.jobs.values()}


def results(jobs):
    return {
        id: (
            job.status,
            job.error,
            job.result.complete,
            job.result.notes,
            job.result.rows,
        )
        for id, job in jobs.items()
    }


async def same_with_and_without(name, root, *plans, **settings):
    optimized = await jobs_of(root, *plans, passes=[name], **settings)
    assert results(optimized) == results(await jobs_of(root, *plans, passes=[], **settings))
    return optimized


async def test_merge(tree):
    plan = "".join(
        node(f"w{n}", "wc", path="d1") + node(f"c{n}", "count", [f"w{n}"], sum="lines")
        for n in (1, 2)
    )
    jobs = await same_with_and_without("merge", tree, plan + node("other", "wc", path="d2"))
    assert [id for id, job in jobs.items() if job.foregone] == ["w2", "c2"]


async def test_prune(tree):
    plan = (
        node("none", "find", name_pattern="*.rs")
        + node("known", "grep", path="#none", pattern="a")
        + node("slow", "grep", pattern="a")
        + node("never", "count", input="#slow", when="#none")
    )
    jobs = await same_with_and_without("prune", tree, plan)
    assert jobs["known"].foregone
    assert jobs["never"].status == "skipped"


async def test_fuse(tree):
    plan = (
        node("a", "grep", pattern="alpha 1$")
        + node("b", "grep", pattern="beta", ignore_case=True, mode="count")
        + node("c", "grep", pattern=r"gamma (?P<n>\d+)", context=1)
        + node("broken", "grep", pattern="a{9999999}{9999}")
        + node("elsewhere", "grep", pattern="alpha", path="d1")
    )
    jobs = await same_with_and_without("fuse", tree, plan, max_parallel=1)
    assert [id for id, job in jobs.items() if job.shared] == ["a", "b", "c", "broken"]
    assert len({job.shared for job in jobs.values()}) == 2


async def test_a_fused_grep_outlives_the_one_that_led_it(tree):
    engine = Engine(tree)
    run = Run(engine, engine.open(), engine.settings)
    run.scheduler.open_round()
    run.scheduler.add_plan(
        parse_plan(node("a", "grep", pattern="alpha") + node("b", "grep", pattern="Beta"))
    )
    first, second = run.dag.planned()
    for _ in range(3):
        await asyncio.sleep(0)
    assert first.shared is second.shared is not None
    run.scheduler.withdraw(first)
    await run.scheduler.drain()
    assert second.result.complete
    assert second.result.rows


def test_the_names_of_retired_passes_are_still_accepted(tree):
    agent = FilesystemAgent(tree, passes=["merge", "push_down", "prioritize"])
    plan = node("a", "grep", pattern="a") + node("n", "count", input="#a")
    rows = agent.run_plan(plan).nodes[0].rows
    assert rows
    assert all(row["text"] for row in rows)


def test_the_model_is_told_the_same_with_all_passes_and_with_none(tree, mock):
    plan = {
        "nodes": [
            {"id": "a", "tool": "grep", "args": {"pattern": "a"}},
            {"id": "n", "tool": "count", "args": {"input": "#a"}},
        ]
    }
    told = []
    for passes in (get_args(Pass), []):
        mock.says(str(plan).replace("'", '"'), "#a")
        graph = create_graph(tree, passes=passes, evidence_tokens=300, cache=False)
        answer = graph.invoke({"messages": [("user", "?")]})["messages"][-1].text
        told.append((mock.told(), answer))
    assert told[0] == told[1]
