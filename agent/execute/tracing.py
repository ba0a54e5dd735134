"""A plan as LangChain runs: one for each round, and each node under the one that released it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from dagrep.agent.execute.dag import Dag
from dagrep.agent.execute.job import PREVIEW_ROWS, Job, Outcome
from dagrep.agent.journal import Journal
from dagrep.agent.plan.shape import draw_mermaid
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.result import value_text

if TYPE_CHECKING:
    from langchain_core.callbacks import (
        AsyncCallbackManager,
        AsyncCallbackManagerForChainRun,
        AsyncCallbackManagerForToolRun,
    )
    from langchain_core.runnables import RunnableConfig


class Tracer:
    """Does nothing, and imports nothing, unless the run has a callback handler."""

    def __init__(self, dag: Dag, journal: Journal) -> None:
        self._dag, self._journal = dag, journal
        # Open runs. They are tasks, since several jobs may need the same parent at once.
        self._rounds: dict[int, asyncio.Task[AsyncCallbackManagerForChainRun]] = {}
        self._nodes: dict[Job, asyncio.Task[AsyncCallbackManagerForToolRun]] = {}

    async def start(self, job: Job) -> "RunnableConfig":
        """Open the job's run. Returns the config for whatever its tool calls in turn."""
        config = self._journal.config
        if not self._is_on():
            return config
        return {**config, "callbacks": (await self._node_run(job)).get_child()}

    async def end(self, job: Job, outcome: Outcome | None) -> None:
        if job not in self._nodes:
            return
        run = await self._nodes.pop(job)
        if outcome is None or outcome.status == "failed":
            await run.on_tool_error(ToolError(outcome.error if outcome else "cancelled"))
        elif outcome.status == "skipped":
            await run.on_tool_end({"skipped": outcome.error})
        else:
            result = outcome.result
            rows = [*map(dict, result.rows[:PREVIEW_ROWS])]
            shown = {"rows": rows, "total": len(result.rows), "notes": result.note_texts}
            await run.on_tool_end(vars(result) | shown)

    @asynccontextmanager
    async def step(self, name: str, **inputs: Any) -> AsyncIterator[dict[str, Any]]:
        """A run for work that is no node. Its outputs are what the caller puts in the dict."""
        outputs: dict[str, Any] = {}
        run = self._is_on() and await self._manager().on_chain_start(None, inputs, name=name)
        try:
            yield outputs
        except BaseException as error:
            if run:
                await run.on_chain_error(error)
            raise
        if run:
            await run.on_chain_end(outputs)

    async def end_rounds(self) -> None:
        """Once nothing runs: add the nodes that never started, and draw each open round."""
        for round in list(self._rounds):
            for job in self._dag.planned(round):
                if job.outcome and job.started_ms is None and not job.trace_id:
                    await self._node_run(job)
                await self.end(job, job.outcome)
            drawing = draw_mermaid([job.record() for job in self._dag.planned(round)])
            await (await self._rounds.pop(round)).on_chain_end({"mermaid": drawing})

    async def _node_run(self, job: Job) -> "AsyncCallbackManagerForToolRun":
        if job not in self._nodes:
            self._nodes[job] = asyncio.create_task(self._open_node(job))
        return await asyncio.shield(self._nodes[job])

    async def _open_node(self, job: Job) -> "AsyncCallbackManagerForToolRun":
        source, needs = job.released_by, list(job.inputs)
        manager = self._manager(node=job.id, depends_on=needs, round=job.round)
        if job.parent:
            manager.parent_run_id = (await self._node_run(job.parent)).run_id
        elif source and source.trace_id and source.round == job.round:
            manager.parent_run_id = source.trace_id
        else:
            manager.parent_run_id = (await self._round_run(job.round)).run_id
        name = f"{job.id} {job.tool}" + (f" ← {', '.join(needs)}" if needs else "")
        run = await manager.on_tool_start(
            {"name": job.tool}, value_text(job.args), name=name, inputs=job.args
        )
        job.trace_id = run.run_id
        return run

    async def _round_run(self, round: int) -> "AsyncCallbackManagerForChainRun":
        if round not in self._rounds:
            opening = self._manager(round=round).on_chain_start(None, {}, name=f"round {round}")
            self._rounds[round] = asyncio.create_task(opening)
        return await self._rounds[round]

    def _is_on(self) -> bool:
        callbacks = self._journal.config.get("callbacks")
        return bool(getattr(callbacks, "handlers", callbacks))

    def _manager(self, **metadata: Any) -> "AsyncCallbackManager":
        from langchain_core.runnables.config import get_async_callback_manager_for_config

        manager = get_async_callback_manager_for_config(self._journal.config)
        manager.add_metadata(metadata, inherit=False)
        return manager
