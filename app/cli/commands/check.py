"""`dagrep check`: whether the chosen model works, and what to fix if it does not."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from dagrep.agent.errors import DagrepError
from dagrep.cli import options, signals, streams
from dagrep.cli.commands import Command, new_app
from dagrep.cli.exits import Exit

if TYPE_CHECKING:
    from dagrep.agent.engine import Engine
    from dagrep.agent.events import Event
    from dagrep.agent.loop.trial import Trial
    from dagrep.agent.model.model import Model

app = new_app()

# Below this, the instructions leave little room for results.
_SMALL_WINDOW = 8_000


@app.command(cls=Command)
def check(model: options.Model = None) -> Exit:
    """Ask the model for one small plan, and say what works and what to fix.

    The plan is about a made-up file: none of yours is read or sent.
    """
    from dagrep.agent.loop.trial import FILES
    from dagrep.agent.model.choice import configured_model
    from dagrep.agent.settings import Settings
    from dagrep.cli.engine import open_engine

    _say("sandbox", _sandbox())
    if not (model or configured_model(Settings.load())):
        _say("model", "none is set up, so a question would use the embedded one")
        _say("fix", "Run: export OPENAI_API_KEY=... (or ANTHROPIC_API_KEY, or GEMINI_API_KEY).")
        _say("fix", "Or name a model with -m. `-m local` downloads and checks the embedded one.")
        return Exit.LIMIT
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        engine = open_engine(options.Options(paths=[folder], model=model, no_cache=True))
        return signals.run(_check(engine))


async def _check(engine: "Engine") -> Exit:
    from dagrep.agent.loop.trial import try_planning
    from dagrep.cli.engine import load_model
    from dagrep.text import duration

    try:
        load_model(engine)
        model = await engine.models.get()
        _say("model", model.name)
        _say("window", f"{model.window:,} tokens" if model.window else "unknown")
        trial = await try_planning(engine, _show_wait)
        _say("streams", "yes" if trial.streamed else "not this reply, which came in one piece")
        planned = f"yes, in {duration(trial.call.duration_ms or 0)}"
        _say("plans", f"no: {trial.problem}" if trial.problem else planned)
        if engine.settings.fast_model:
            _say("fast model", f"{(await engine.fast_models.get()).name}, not called")
    except DagrepError as error:
        _say("fix", str(error))
        return Exit.ERROR
    for fix in [*_fixes(model, trial)] or ["nothing"]:
        _say("fix", fix)
    return Exit.LIMIT if trial.problem else Exit.ANSWERED


def _fixes(model: "Model", trial: "Trial") -> Iterator[str]:
    yield from trial.warnings
    if trial.problem:
        other = ", or try --mode iterative" if model.calls_tools else ""
        yield f"Choose a stronger model with -m{other}."
    if model.window is None and model.cuts_prompts:
        yield "Set DAGREP_CONTEXT_TOKENS to the server's window: some servers cut longer prompts."
    if model.window and model.window < _SMALL_WINDOW and not model.embedded:
        yield "Give the model a window of 16,000 tokens or more, or it sees few results."


def _sandbox() -> str:
    from dagrep.tools.process import landlock

    walls = "read-only, inside the folder, without its secrets"
    if version := landlock.version():
        return f"{walls}; Landlock {version} confines child processes too"
    return f"{walls}; this system has no Landlock to confine child processes too"


def _show_wait(event: "Event") -> None:
    if event["type"] == "waiting":
        streams.err.print(f"waiting for the model, {event['waited_ms'] / 1000:.0f} s so far")


def _say(label: str, text: str) -> None:
    from dagrep.text import one_line

    streams.out.print(f"{label:12}{one_line(text)}")
