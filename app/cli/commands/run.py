"""`dagrep run PLAN`: a plan that is already written. It never imports langgraph."""

from typing import TYPE_CHECKING, Annotated

import typer

from dagrep.cli import exits, options, piped, signals, streams
from dagrep.cli.commands import Command, new_app
from dagrep.cli.exits import Exit

if TYPE_CHECKING:
    from dagrep.agent.engine import Engine
    from dagrep.agent.plan.nodes import Plan
    from dagrep.cli.display.view import View

app = new_app()

PlanFile = Annotated[str, typer.Argument(metavar="PLAN", hidden=True)]

ExpectEmpty = Annotated[
    list[str] | None,
    typer.Option(
        "--expect-empty",
        metavar="ID",
        help="Exit 1 unless this node surely has no rows. Repeatable.",
    ),
]


@app.command(cls=Command)
def run(
    plan_file: PlanFile,
    paths: options.Paths = None,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
    output: options.Output = None,
    expect_empty: ExpectEmpty = None,
    plan_only: options.PlanOnly = False,
    deny: options.Deny = None,
    allow: options.Allow = None,
    include_ignored: options.IncludeIgnored = False,
    no_cache: options.NoCache = False,
    tools: options.Tools = None,
    mcp: options.Mcp = None,
    model: options.Model = None,
    instructions: options.Instructions = None,
) -> Exit:
    """Run the file PLAN (- for stdin) on each folder PATH (by default, this one).

    Prints its ANSWER, or else every row of its final nodes. Only `llm` and `extract` need a model.
    """
    from dagrep.agent.settings import Settings
    from dagrep.cli.display import choose_view
    from dagrep.cli.display.printers import DataPrinter, RowsPrinter
    from dagrep.cli.engine import open_engine
    from dagrep.cli.outputs import STDOUT, Outputs
    from dagrep.cli.plan_file import read_plan
    from dagrep.tools.core.errors import unknown

    if plan_file == "-" and "-" in (paths or ()):
        raise exits.UsageError("The plan and the data cannot both be piped. Put one in a file.")
    plan = read_plan(plan_file, Settings.load().max_plan_bytes)
    chosen = options.Options.among(locals())
    ids, expected = [node.id for node in plan.nodes], [id.lstrip("#") for id in expect_empty or ()]
    for id in set(expected) - set(ids):
        raise exits.UsageError(f"--expect-empty: {unknown('node', id, ids)}")
    outputs = Outputs(output, expect_empty=expected)
    outputs.check(as_json=as_json, plan_only=plan_only, reads=[plan_file, *(paths or ())])
    engine = open_engine(chosen)
    if plan_only:
        return _check(engine, plan, as_json)
    view = choose_view(
        DataPrinter() if output == STDOUT else RowsPrinter(plan), quiet=quiet, as_json=as_json
    )
    with piped.watched(not chosen.is_piped):
        code = signals.run(_run(engine, plan, view))
    return outputs.finish(code, view.memory, engine.open().roots, quiet)


async def _run(engine: "Engine", plan: "Plan", view: "View") -> Exit:
    from dagrep.agent.loop.run import run_plan
    from dagrep.cli.engine import load_model
    from dagrep.graphs.injection import outside_a_graph

    need_model = {name for name, action in engine.actions.items() if action.traits.calls_model}
    if any(node.tool.lower() in need_model for node in plan.nodes):
        load_model(engine)
    return await view.watch(run_plan(engine, plan, view.show, outside_a_graph(), view.memory))


def _check(engine: "Engine", plan: "Plan", as_json: bool) -> Exit:
    from dagrep.agent.events import event
    from dagrep.agent.loop.run import check_plan
    from dagrep.agent.plan.shape import draw_text
    from dagrep.agent.record import RunRecord

    nodes = check_plan(engine, plan)
    record = RunRecord(
        status="limit" if any(node.error for node in nodes) else "answered",
        answer=draw_text(nodes),
        latency_ms=0,
        nodes=nodes,
    )
    if as_json:
        streams.out.json(event("done", **record.model_dump()))
    else:
        streams.out.print(record.answer)
    return exits.for_status(record.status)
