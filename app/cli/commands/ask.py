"""`dagrep QUESTION`: one question, and its answer."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from dagrep.cli import options, piped, signals, streams
from dagrep.cli.commands import COMMANDS, Command, new_app
from dagrep.cli.exits import Exit, UsageError

if TYPE_CHECKING:
    from dagrep.agent.engine import Engine
    from dagrep.cli.display.view import View

app = new_app()

# The \b line keeps the formatter from wrapping the paragraph.
_EPILOG = "\b\nCommands, each with its own --help:\n" + "\n".join(
    f"  {name:6}{summary}" for name, summary in COMMANDS.items()
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        streams.out.print(f"dagrep {version('dagrep')}")
        raise typer.Exit


Question = Annotated[str | None, typer.Argument(metavar="QUESTION", hidden=True)]
Resume = Annotated[
    bool, typer.Option("--resume", help="Finish an interrupted question, as -c alone does.")
]
Schema = Annotated[
    str | None, typer.Option("--schema", metavar="FILE", help="Answer as JSON of this schema.")
]
SavePlan = Annotated[
    str | None,
    typer.Option("--save-plan", metavar="FILE", help="Keep the answer's plan, for `dagrep run`."),
]
Version = Annotated[
    bool,
    typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
]


@app.command(cls=Command, epilog=_EPILOG)
def ask(
    question: Question = None,
    paths: options.Paths = None,
    model: options.Model = None,
    instructions: options.Instructions = None,
    continuing: options.Continue = False,
    resume: Resume = False,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
    output: options.Output = None,
    schema: Schema = None,
    save_plan: SavePlan = None,
    mode: options.Mode = None,
    plan_only: options.PlanOnly = False,
    review_plan: options.ReviewPlan = False,
    max_rounds: options.MaxRounds = None,
    deny: options.Deny = None,
    allow: options.Allow = None,
    include_ignored: options.IncludeIgnored = False,
    no_cache: options.NoCache = False,
    tools: options.Tools = None,
    write_tools: options.WriteTools = None,
    mcp: options.Mcp = None,
    version: Version = False,
) -> Exit:
    """Answer a QUESTION, in quotes, about each folder or file PATH (default: here; - is stdin)."""
    if question and not paths and _is_folder(question, surely=resume):
        paths = [question]
        question = None
    question = _checked(question, resume, may_resume=(resume or continuing) and not plan_only)

    from dagrep.cli.display import choose_view
    from dagrep.cli.display.printers import AnswerPrinter, DataPrinter, DraftPrinter
    from dagrep.cli.engine import head_start, open_engine
    from dagrep.cli.outputs import STDOUT, Outputs

    chosen = options.Options.among(locals())
    outputs = Outputs(output, save_plan, schema)
    wanted = outputs.check(as_json=as_json, plan_only=plan_only, reads=paths or ())
    # An unfinished question goes on with the data that it was asked about.
    engine = open_engine(chosen, reads_pipe=question is not None)
    printer = DraftPrinter(quiet) if plan_only else AnswerPrinter(engine.open().roots)
    engine.wanted = wanted
    view = choose_view(
        DataPrinter() if schema or output == STDOUT else printer, quiet=quiet, as_json=as_json
    )
    with piped.watched(not chosen.is_piped), head_start(engine, None if continuing else question):
        if question and plan_only:
            return signals.run(_draft(engine, chosen, question, continuing, view))
        code = signals.run(_answer(engine, chosen, question, continuing or resume, view))
    return outputs.finish(code, view.memory, engine.open().roots, quiet)


def _is_folder(word: str, surely: bool) -> bool:
    """Whether a lone argument is the PATH, as in `dagrep -c .`. A plain word is a question."""
    if word == piped.DASH:
        return True
    return (surely or word in (".", "..") or os.sep in word) and os.path.exists(word)


def _checked(question: str | None, resume: bool, may_resume: bool) -> str | None:
    if question is None and may_resume:
        return None
    if not question or not question.strip():
        raise UsageError('There is no question. Ask one: dagrep "Where is main defined?" PATH')
    if resume:
        raise UsageError(f"--resume takes only a folder, not {question!r}. To follow up, use -c.")
    # Bytes that are not UTF-8 arrive as surrogates, which no request or database takes.
    return question.encode(errors="replace").decode()


async def _answer(
    engine: "Engine", chosen: options.Options, question: str | None, continuing: bool, view: "View"
) -> Exit:
    with signals.blocking():
        from dagrep.cli.session import Session

    async with Session.open(engine, chosen, continuing) as session:
        if question is None:
            return await session.resume(view)
        if continuing and session.conversation is None:
            streams.complain(
                f"There is no conversation about {session.roots} yet. This starts one."
            )
        return await session.ask(question, view)


async def _draft(
    engine: "Engine", chosen: options.Options, question: str, continuing: bool, view: "View"
) -> Exit:
    from dagrep.cli.session import draft

    history = []
    if continuing:
        from dagrep.cli.session import Session

        async with Session.open(engine, chosen, continuing) as session:
            history = await session.history()
    return await draft(engine, history, question, view)
