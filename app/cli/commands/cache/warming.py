"""`dagrep cache warm`, with its progress bar."""

import asyncio
import os
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from rich.progress import MofNCompleteColumn, Progress

from dagrep.agent.engine import Engine
from dagrep.agent.execute.actions import limits_of, stoppable
from dagrep.cli.display.console import console_for
from dagrep.cli.exits import Exit
from dagrep.cli.streams import complain, err, out
from dagrep.tools.call.call import Call
from dagrep.tools.core.humanize import counted
from dagrep.tools.files.reading import WC
from dagrep.tools.look import warming
from dagrep.tools.search import index

T = TypeVar("T")

_COUNTING_SECONDS = 3_600


async def fill(engine: Engine) -> Exit:
    cache, limits = engine.new_cache(), limits_of(engine.settings)
    cores = asyncio.Semaphore(os.cpu_count() or 1)

    async def do(work: Callable[[Call], T], seconds: float = _COUNTING_SECONDS) -> T:
        async with cores:
            return await stoppable(work, Call(engine.open(), limits, cache), seconds)

    def show_pages(done: int, total: int) -> None:
        if total:
            progress.update(pages, completed=done, total=total, visible=done < total)

    def read(paths: list[str], call: Call) -> None:
        call.watchers.append(show_pages)
        warming.prepare(call, *paths, scans=True)

    async def prepare(paths: list[str]) -> None:
        await do(partial(read, paths), limits.tool_timeout)
        progress.advance(bar, len(paths))

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = console_for(err)
    with Progress(*columns, console=console, transient=True, disable=not err.isatty()) as progress:
        documents = await do(partial(warming.documents, thorough=True))
        bar = progress.add_task("Reading documents", total=len(documents))
        pages = progress.add_task("Recognising pages", visible=False)
        await asyncio.gather(*map(prepare, warming.by_archive(documents)))
        progress.add_task("Indexing for search", total=None)
        await do(index.update)
        progress.add_task("Counting lines", total=None)
        counts = await do(lambda call: WC.run(WC.arguments.parse({"path": "."}), call))
    await asyncio.to_thread(engine.store.flush)
    for note in [] if counts.complete else counts.note_texts:
        complain(note)
    files = counted(len(counts.rows), "file")
    out.print(f"Went through {files}, {counted(len(documents), 'document')} among them.")
    return Exit.ANSWERED if counts.complete else Exit.LIMIT
