"""`dagrep eval`: modes and models side by side, on a file of questions."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dagrep.cli import options, signals
from dagrep.cli.commands import Command, new_app
from dagrep.cli.exits import Exit
from dagrep.cli.streams import complain

app = new_app()

Questions = Annotated[str, Argument(metavar="QUESTIONS", hidden=True)]
Models = Annotated[
    list[str] | None, Option("-m", "--model", metavar="MODEL", help="A model to try. Repeatable.")
]
Modes = Annotated[
    list[str] | None, Option("--mode", metavar="MODE", help="plan or iterative. Repeatable.")
]
PlanFormats = Annotated[
    list[str] | None, Option("--plan-format", metavar="FORMAT", help="node or compact. Repeatable.")
]
Out = Annotated[
    str | None, Option("--out", metavar="FOLDER", help="Where results.json and chart.svg go.")
]
Json = Annotated[bool, Option("--json", help="Print the results as JSON, not as a table.")]
Quiet = Annotated[bool, Option("-q", "--quiet", help="Show no progress.")]
Restart = Annotated[bool, Option("--restart", help="Drop the answers of an unfinished run.")]
Cache = Annotated[bool, Option("--cache", help="Use the cache, which replays plans and answers.")]
LangSmith = Annotated[bool, Option("--langsmith", help="Log the results as experiments.")]


@app.command(cls=Command)
def evaluate(
    questions: Questions,
    paths: options.Paths = None,
    models: Models = None,
    modes: Modes = None,
    plan_formats: PlanFormats = None,
    out: Out = None,
    as_json: Json = False,
    quiet: Quiet = False,
    restart: Restart = False,
    cache: Cache = False,
    langsmith: LangSmith = False,
    max_rounds: options.MaxRounds = None,
    deny: options.Deny = None,
    allow: options.Allow = None,
    include_ignored: options.IncludeIgnored = False,
    tools: options.Tools = None,
) -> Exit:
    """Ask the QUESTIONS of a JSON Lines or CSV file about each folder PATH, and grade the
    answers. After an interruption, the same command goes on where it stopped."""
    from dagrep.evaluation.questions import read_questions

    file = Path(questions).expanduser()
    asked = read_questions(file, complain)

    from dagrep.cli.commands.eval.report import EvalOptions, Evaluation, open_variants

    folder = Path(out).expanduser() if out else None
    shared = EvalOptions.among(locals() | {"no_cache": not cache})
    variants = open_variants(shared.without(file, folder), models, modes, plan_formats)
    evaluation = Evaluation(file, asked, variants, folder, as_json, quiet, restart, langsmith)
    return signals.run(evaluation.run())
