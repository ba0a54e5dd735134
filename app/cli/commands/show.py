"""`dagrep show`: a plan or the last run, drawn. Nothing runs, and no model is needed."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from dagrep.cli import options, signals, streams
from dagrep.cli.commands import Command, new_app
from dagrep.cli.exits import Exit, UsageError

if TYPE_CHECKING:
    from dagrep.export.vertices import Subject

app = new_app()

_EXTENSIONS = {
    ".txt": "text",
    ".mmd": "mermaid",
    ".mermaid": "mermaid",
    ".svg": "svg",
    ".html": "html",
    ".htm": "html",
}

Names = Annotated[list[str] | None, typer.Argument(metavar="[PLAN] [PATH...]", hidden=True)]
FormatOption = Annotated[
    Literal["text", "mermaid", "svg", "html"] | None,
    typer.Option("--format", metavar="FORMAT", help="text (the default), mermaid, svg or html."),
]
Output = Annotated[
    str | None,
    typer.Option("-o", "--output", metavar="FILE", help="Write here. .txt, .mmd, .svg or .html."),
]


@app.command(cls=Command)
def show(
    names: Names = None,
    format: FormatOption = None,
    output: Output = None,
    tools: options.Tools = None,
) -> Exit:
    """Draw the file PLAN (- for stdin), or else the last run about each folder PATH.

    PATH is by default this folder. The extension of FILE implies the format.
    """
    file = None if output in (None, "-") else Path(os.path.expanduser(output or ""))
    chosen = format or _implied(file)
    names = names or []
    if names and not os.path.isdir(os.path.expanduser(names[0])):
        _protect(names[0], file)
        subject = _plan(names[0], options.Options(paths=names[1:], tools=tools))
    else:
        subject = signals.run(_last_run(names))

    from dagrep.export.drawing import WRITERS

    drawing = WRITERS[chosen](subject)
    if file is None:
        streams.out.print(drawing)
        return Exit.ANSWERED
    try:
        file.write_text(f"{drawing}\n", encoding="utf-8", newline="\n")
    except OSError as error:
        raise UsageError(
            f"Cannot write {output!r}: {error.strerror}. Name another file."
        ) from error
    return Exit.ANSWERED


def _implied(file: Path | None) -> str:
    if file and file.suffix.lower() not in _EXTENSIONS:
        raise UsageError(
            f"The name {file.name!r} implies no format. "
            "End it in .txt, .mmd, .svg or .html, or give --format."
        )
    return _EXTENSIONS[file.suffix.lower()] if file else "text"


def _protect(plan: str, file: Path | None) -> None:
    plan = os.path.expanduser(plan)
    if file and os.path.exists(file) and os.path.exists(plan) and file.samefile(plan):
        raise UsageError("The drawing would overwrite the plan. Name another file after -o.")


def _plan(name: str, chosen: options.Options) -> "Subject":
    from dagrep.agent.loop.run import check_plan
    from dagrep.cli.engine import open_engine
    from dagrep.cli.plan_file import read_plan
    from dagrep.export.vertices import Subject

    if name != "-" and not os.path.exists(os.path.expanduser(name)):
        raise UsageError(f"There is no plan or folder {name!r}. Check the path.")
    engine = open_engine(chosen, reads_pipe=False)
    plan = read_plan(name, engine.settings.max_plan_bytes)
    return Subject.of_plan("Plan" if name == "-" else Path(name).name, check_plan(engine, plan))


async def _last_run(paths: list[str]) -> "Subject":
    from dagrep.cli.engine import open_engine
    from dagrep.conversations import Conversations
    from dagrep.export.vertices import Subject

    engine = open_engine(options.Options(paths=paths), reads_pipe=False)
    roots = engine.open().roots
    async with Conversations.open(engine.settings.home) as store:
        found, unanswered = await store.last_run(roots.subject)
    if found is None:
        raise UsageError(f"No run about {roots} has ended. Ask a question, or name a plan file.")
    subject = Subject(*found)
    if unanswered:
        streams.complain("The latest question has no answer yet, so this is the run before it.")
    if omitted := subject.record.omitted_nodes:
        streams.complain(f"{omitted:,} of its nodes did not fit in the stored record.")
    return subject
