"""Each node as a LangChain tool run, nested under the dependency that released it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dagrep.agent.running.job import PREVIEW_ROWS, Job, Outcome
from dagrep.tools.errors import ToolError
from dagrep.tools.rows import value_text

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig


@dataclass
class Span:
    # For whatever the tool calls in turn.
    config: "RunnableConfig"
    outcome: Outcome | None = None


@asynccontextmanager
async def traced(job: Job, config: "RunnableConfig") -> AsyncIterator[Span]:
    callbacks = config.get("callbacks")
    if not getattr(callbacks, "handlers", callbacks):
        yield Span(config)
        return

    from langchain_core.runnables.config import get_async_callback_manager_for_config, patch_config

    node = job.record()
    manager = get_async_callback_manager_for_config(config)
    if (source := (job.parent or job).released_by) and source.trace_id:
        manager.parent_run_id = source.trace_id
    metadata = {"node": node.id, "depends_on": node.depends_on, "round": node.round}
    manager.add_metadata(metadata, inherit=False)
    after = f" ← {', '.join(node.depends_on)}" if node.depends_on else ""
    run = await manager.on_tool_start(
        {"name": node.tool},
        value_text(node.args),
        name=f"{node.id} {node.tool}{after}",
        inputs=node.args,
    )
    job.trace_id = run.run_id
    span = Span(patch_config(config, callbacks=run.get_child()))
    try:
        yield span
    finally:
        if span.outcome and span.outcome.status == "completed":
            result = span.outcome.result
            shown = {"rows": result.rows[:PREVIEW_ROWS], "total": len(result.rows)}
            await run.on_tool_end(vars(result) | shown)
        else:
            await run.on_tool_error(ToolError(span.outcome.error if span.outcome else "cancelled"))
