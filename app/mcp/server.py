"""`dagrep mcp`: the tools `ask` and `run_plan`, for somebody else's agent."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from importlib.metadata import version
from itertools import count
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from dagrep.agent.engine import Engine
from dagrep.agent.errors import DagrepError
from dagrep.agent.events import Event, Listener
from dagrep.agent.execute.actions import limits_of, of_no_use, offered
from dagrep.agent.loop.run import run_plan as run_whole_plan
from dagrep.agent.model.choice import configured_model
from dagrep.agent.plan.parser import parse_plan
from dagrep.agent.record import RunRecord
from dagrep.graphs.injection import outside_a_graph
from dagrep.mcp.replies import Answer, PlanResult
from dagrep.tools.call.call import Call
from dagrep.tools.look.occasion import occasion

_ASK = """\
Answer a question about the files in {folders}: code, documents and data. dagrep's own model \
searches, reads and calculates, and the answer cites path:line. Each question must stand alone."""

_NO_MODEL = "dagrep has no model of its own here (set DAGREP_MODEL), so use run_plan instead."

# How to write a plan comes first, since some hosts cut a long description.
_RUN_PLAN = """\
Search, read and query the files in {folders}: code, PDF and Office documents, spreadsheets and \
other data. Write the whole investigation as one plan, a call a line. The calls run in parallel, \
read-only, and pass rows to each other. You get the rows of the nodes that no other node uses.

n1 = grep(pattern="TODO", glob="*.py")
n2 = count(input=#n1, by="path")
n3 = sql(query="SELECT region, sum(amount) FROM 'sales.csv' GROUP BY 1")
n4 = head(path=#item.path, lines=5) FOR_EACH #n2

Name every argument. A path is a relative file, folder, glob, list or reference. #n1 is that \
node's rows, #n1.path one column and #n1.rows their number, also inside strings. After a call, \
FOR_EACH #n1 runs it for each row as #item, and WHEN #n1 or UNLESS #n1 only if n1 has rows, or \
has none. No ids last from one plan to the next. Long results are cut, so let the tools count and \
filter. ls and outline show what is there. Read the notes, and cite path:line.

Tools (? marks an optional argument):
{tools}"""


def build_server(engine: Engine) -> MCPServer[Any]:
    has_model = configured_model(engine.settings) is not None
    signatures = _signatures(engine, has_model)

    async def ask(question: str, context: Context[Any, Any]) -> Annotated[CallToolResult, Answer]:
        if not has_model:
            return _failed(_NO_MODEL)
        try:
            record = await _with_progress(context, lambda tell: _ask(engine, question, tell))
        except DagrepError as error:
            return _failed(str(error))
        if record.status == "error":
            return _failed(record.answer)
        answer = Answer.of(record)
        return _reply(answer.text(), answer.model_dump())

    async def run_plan(
        plan: Annotated[str, Field(description='Lines such as n1 = ls(path=".")')],
        context: Context[Any, Any],
    ) -> Annotated[CallToolResult, PlanResult]:
        try:
            parsed, inject = parse_plan(plan), outside_a_graph()
            record = await _with_progress(
                context, lambda tell: run_whole_plan(engine, parsed, tell, inject)
            )
        except DagrepError as error:
            return _failed(f'{error}\nWrite lines such as n1 = ls(path="."), with:\n{signatures}')
        result = PlanResult.of(record, engine.settings.evidence_tokens)
        if any(node.status == "failed" and node.started_ms is None for node in record.nodes):
            result.tools = signatures  # a call was written wrongly
        fields = result.model_dump(mode="json", exclude_defaults=True)
        text = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
        return _reply(text, fields, failed=all(node.status != "completed" for node in record.nodes))

    server: MCPServer[Any] = MCPServer("dagrep", version=version("dagrep"), log_level="WARNING")
    folders, reads = engine.open().roots, ToolAnnotations(read_only_hint=True)
    about_ask = _ASK.format(folders=folders) if has_model else _NO_MODEL
    about_plans = _RUN_PLAN.format(folders=folders, tools=signatures)
    server.add_tool(ask, description=about_ask, annotations=reads)
    server.add_tool(run_plan, description=about_plans, annotations=reads)
    return server


def _signatures(engine: Engine, has_model: bool) -> str:
    """Of the tools that this folder has a use for."""
    seen = occasion(Call(engine.open(), limits_of(engine.settings)), question="")
    actions = offered(engine.actions, of_no_use(engine.actions, seen)).values()
    usable = (each for each in actions if has_model or not each.traits.calls_model)
    return "\n".join(each.signature for each in usable if not each.traits.draws)


async def _ask(engine: Engine, question: str, tell: Listener) -> RunRecord:
    from dagrep.graphs.driver import stream_events
    from dagrep.graphs.wiring import build_graph

    graph = build_graph(engine, checkpointer=False)
    async with aclosing(stream_events(graph, {"messages": [("user", question)]}, {}, None)) as run:
        async for event in run:
            tell(event)
    return RunRecord.model_validate(event)


async def _with_progress(
    context: Context[Any, Any], work: Callable[[Listener], Awaitable[RunRecord]]
) -> RunRecord:
    """Events come from code that cannot wait for the client, so they queue."""
    events: asyncio.Queue[Event] = asyncio.Queue()

    async def report() -> None:
        for number in count(1):
            while not (message := _progress(await events.get())):
                events.task_done()
            try:
                await context.report_progress(number, message=message)
            finally:
                events.task_done()

    reporting = asyncio.create_task(report())
    try:
        record = await work(events.put_nowait)
        reported = asyncio.create_task(events.join())
        await asyncio.wait([reporting, reported], return_when=asyncio.FIRST_COMPLETED)
        reported.cancel()
        return record
    finally:
        reporting.cancel()


def _progress(event: Event) -> str | None:
    match event:
        case {"type": "iteration_start", "role": role}:
            return "Reading the results" if role == "joiner" else "Planning"
        case {"type": "tool_call", "item": None}:
            return f"{event['id']}: {event['tool']}"
        case {"type": "tool_result", "item": None}:
            total = event["total"]
            ending = event["status"] if total is None else f"{total:,} row{'s' * (total != 1)}"
            return f"{event['id']}: {event['tool']}, {ending}"
        case {"type": "progress", "done": done, "total": total}:
            return f"{event['id']}: {done:,} of {total:,} items"
        case {"type": "retry"}:
            return f"Retrying: {event['reason']}"
    return None


def _reply(text: str, fields: dict[str, Any] | None, failed: bool = False) -> CallToolResult:
    return CallToolResult(
        content=[TextContent(text=text)], structured_content=fields, is_error=failed
    )


def _failed(reason: str) -> CallToolResult:
    return _reply(reason, None, failed=True)
