import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.tools import StructuredTool

from dagrep.agent.engine import Engine
from dagrep.agent.loop.run import Run, run_plan
from dagrep.agent.plan.nodes import Node
from dagrep.agent.plan.parser import parse_plan


def start(root, work, **settings):
    """A run whose one extra tool, `step`, awaits `work(name)`."""

    async def step(name: str):
        return await work(name)

    tool = StructuredTool.from_function(coroutine=step, description="A step.")
    engine = Engine(root, tools=[tool], breaker_failures=10**6, **settings)
    run = Run(engine, engine.open(), engine.settings)
    run.scheduler.open_round()
    return run


def step(name, *needs):
    return Node(name, "step", {"name": name}, needs)


@st.composite
def dags(draw):
    needs = {}
    for number in range(draw(st.integers(1, 14))):
        needs[f"n{number}"] = (
            draw(st.sets(st.sampled_from(sorted(needs)), max_size=3)) if needs else set()
        )
    failing = draw(st.sets(st.sampled_from(sorted(needs)), max_size=3))
    pauses = {name: draw(st.integers(0, 30)) for name in needs}
    return needs, draw(st.permutations(sorted(needs))), failing, pauses


@given(dags(), st.integers(1, 4))
def test_every_node_ends_once_and_never_starts_early(tmp_path, dag, slots):
    needs, order, failing, pauses = dag
    succeeded, running, early, crowd, events = set(), set(), [], [0], []

    async def work(name):
        early.extend(needs[name] - succeeded)
        running.add(name)
        crowd.append(len(running))
        for _ in range(pauses[name]):
            await asyncio.sleep(0)
        running.remove(name)
        if name in failing:
            raise RuntimeError("broken")
        succeeded.add(name)

    async def main():
        run = start(tmp_path, work, max_parallel=slots)
        run.journal.listen(events.append)
        for name in order:
            run.scheduler.add(step(name, *sorted(needs[name])))
            for _ in range(pauses[name]):
                await asyncio.sleep(0)
        run.scheduler.close_round()
        await run.scheduler.drain()

    asyncio.run(main())
    expected = {}
    for name, sources in needs.items():
        blocked = any(expected[source] != "completed" for source in sources)
        expected[name] = "skipped" if blocked else "failed" if name in failing else "completed"
    ends = [(event["id"], event["status"]) for event in events if event["type"] == "tool_result"]
    assert sorted(ends) == sorted(expected.items())
    assert early == []
    assert max(crowd) <= slots


async def test_there_is_no_barrier_between_layers(tmp_path):
    third_ran = asyncio.Event()

    async def work(name):
        await third_ran.wait() if name == "slow" else name == "third" and third_ran.set()

    run = start(tmp_path, work, tool_timeout=10)
    for node in (step("slow"), step("first"), step("second", "first"), step("third", "second")):
        run.scheduler.add(node)
    run.scheduler.close_round()
    await run.scheduler.drain()
    assert {job.status for job in run.dag.planned()} == {"completed"}


async def test_cancel_stops_what_runs_and_starts_nothing_more(tmp_path):
    started, log = asyncio.Event(), []

    async def work(name):
        log.append(name)
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            log.append("stopped")

    run = start(tmp_path, work, max_parallel=1)
    run.scheduler.add(step("first"))
    run.scheduler.add(step("queued"))
    await started.wait()
    await run.cancel()
    await run.scheduler.drain()
    assert log == ["first", "stopped"]


async def test_jobs_that_wait_for_a_slot_start_in_plan_order(tmp_path):
    order = []

    async def work(name):
        order.append(name)

    run = start(tmp_path, work, max_parallel=1)
    for node in (step("alone"), step("chain"), step("link", "chain")):
        run.scheduler.add(node)
    await run.scheduler.drain()
    assert order == ["alone", "chain", "link"]


@pytest.mark.parametrize("at", ["tool_call", "tool_result"])
async def test_a_listener_that_raises_ends_the_run(project, at):
    def listener(event):
        if event["type"] == at:
            raise BrokenPipeError

    plan = parse_plan("NODE: a\nTOOL: ls\n\nNODE: b\nTOOL: count\nDEPENDS_ON: [a]")
    with pytest.raises(BrokenPipeError):
        await run_plan(Engine(project), plan, listener)


async def test_a_for_each_over_its_limit_says_so_once(project):
    plan = parse_plan("n1 = find()\nn2 = wc(path=#item.path) FOR_EACH #n1")
    record = await run_plan(Engine(project, max_items=1), plan)
    _, total, item = record.nodes
    assert [note.startswith("ran only the first of") for note in total.notes] == [True]
    assert (total.complete, item.notes) == (False, [])
