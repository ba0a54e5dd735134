"""Nodes as tool calls and tool messages, which Studio and other chat pages know how to draw."""

from collections.abc import Container, Iterator

from langchain_core.messages import AIMessage, AnyMessage, ToolMessage
from langchain_core.messages.tool import tool_call

from dagrep.agent.execute.job import Job
from dagrep.agent.execute.rendering import fitting, with_a_start
from dagrep.agent.loop.turn import Turn

# They stay in the thread for good.
_TOKENS_OF_A_ROUND = 4_000
_TOKENS_OF_A_NODE = 500


def unreported(turn: Turn, known: Container[str | None]) -> Iterator[AnyMessage]:
    """For each round whose message is not `known` yet: its calls, and then each one's result."""
    dag = turn.run.dag
    for round in range(1, dag.round + 1):
        # Short, since a parent graph may pass these on to a provider that limits a call's id.
        id = f"{turn.state.id[:16]}-{round}"
        jobs = {f"{id}-{n}": job for n, job in enumerate(dag.planned(round))}
        if id in known or not jobs:
            continue
        calls = [tool_call(name=job.tool, args=job.args, id=key) for key, job in jobs.items()]
        yield AIMessage("", id=id, tool_calls=calls)
        budget = min(_TOKENS_OF_A_NODE, _TOKENS_OF_A_ROUND // len(jobs))
        for key, job in jobs.items():
            status = "error" if job.status == "failed" else "success"
            text = _result(job, budget)
            yield ToolMessage(text, id=key, tool_call_id=key, name=job.tool, status=status)


def _result(job: Job, budget: int) -> str:
    """It starts with the node's id, by which the arguments of other calls refer to it."""
    node = job.record()
    if node.status != "completed":
        return f"{node.id} {node.status}: {node.error}"
    rows = job.result.rows
    shown = fitting(rows, budget)
    count = f"{'' if node.complete else 'at least '}{len(rows):,} row{'s' * (len(rows) != 1)}"
    cut = f", of which the first {len(shown):,} follow" if len(shown) < len(rows) else ""
    lines = [f"{node.id}: {count}{cut}", with_a_start(rows, shown, budget), *node.notes]
    return "\n".join(filter(None, lines))
