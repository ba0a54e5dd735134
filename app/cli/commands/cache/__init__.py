"""`dagrep cache`: seeing, filling and emptying the cache."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dagrep.cli import options, signals
from dagrep.cli.commands import Command, new_app
from dagrep.cli.exits import Exit, UsageError
from dagrep.cli.streams import complain, out
from dagrep.text import one_line

if TYPE_CHECKING:
    from dagrep.tools.cache.store import Store

app = new_app()

_COLUMNS = ("hits", "partial_hits", "misses", "saved_ms", "entries", "size_bytes")


@app.callback()
def cache() -> None:
    """See, fill or empty the cache."""


@app.command(cls=Command)
def stats(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> Exit:
    """Hits, misses, time saved and size."""
    store = _store()
    totals = store.stats()
    _require_sound(store)
    if as_json:
        out.json(totals)
        return Exit.ANSWERED
    rows: list[tuple[str, ...]] = [
        ("", "hits", "partly", "misses", "time saved", "entries", "size")
    ]
    rows += [_cells(name, counts) for name, counts in (totals["kinds"] | {"all": totals}).items()]
    for name, *cells in rows:
        out.print(f"{name:8}" + "".join(f"{cell:>12}" for cell in cells))
    return Exit.ANSWERED


@app.command(cls=Command)
def show(path: Annotated[str, typer.Argument(metavar="PATH", hidden=True)]) -> Exit:
    """Draw what depends on the file PATH."""
    from dagrep.cli.commands.cache.dependents import dependents, draw

    file, store = Path(os.path.realpath(os.path.expanduser(path))), _store()
    if file.is_dir():
        raise UsageError(f"{path!r} is a folder. Name one file.")
    tree = dependents(store, file)
    _require_sound(store)
    if not tree and not file.exists():
        raise UsageError(f"The file {path!r} does not exist. Check the path.")
    for line in [path, *draw(tree)] if tree else [f"Nothing in the cache depends on {path}."]:
        out.print(line[: len(line) - len(line.lstrip(" │"))] + one_line(line.lstrip(" │")))
    return Exit.ANSWERED


@app.command(cls=Command)
def warm(
    paths: options.Paths = None,
    deny: options.Deny = None,
    allow: options.Allow = None,
    include_ignored: options.IncludeIgnored = False,
) -> Exit:
    """Index each folder PATH, and read its documents, ahead of time."""
    from dagrep.cli.commands.cache.warming import fill
    from dagrep.cli.engine import open_engine

    chosen = options.Options.among(locals())
    engine = open_engine(chosen)
    if not engine.settings.cache:
        raise UsageError("The cache is off. Unset DAGREP_CACHE.")
    code = signals.run(fill(engine))
    _require_sound(engine.store)
    return code


@app.command(cls=Command)
def clear() -> Exit:
    """Remove every entry, and reset the counts."""
    store = _store()
    store.clear()
    _require_sound(store)
    out.print("The cache is empty.")
    return Exit.ANSWERED


def _store() -> "Store":
    from dagrep.agent.settings import Settings
    from dagrep.tools.cache.store import Store

    settings = Settings.load()
    return Store(settings.home.expanduser(), settings.cache_mb)


def _require_sound(store: "Store") -> None:
    """A damaged cache has been replaced by now, so that is only worth a mention."""
    warning = store.database.take_warning()
    if warning and store.database.resting:
        raise UsageError(warning)
    if warning:
        complain(warning)


def _cells(name: str, counts: dict[str, Any]) -> tuple[str, ...]:
    hits, partly, misses, saved_ms, entries, size = (counts[column] for column in _COLUMNS)
    numbers = (f"{number:,}" for number in (hits, partly, misses))
    return name, *numbers, f"{saved_ms / 1000:,.1f} s", f"{entries:,}", f"{size / 1e6:,.1f} MB"
