"""The progress and the table of an evaluation, in a terminal or a log."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count

from rich.cells import cell_len
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from dagrep.cli import streams
from dagrep.cli.display.terminal import console_for
from dagrep.evaluation.results import FIGURES, Result, Summary, written


@contextmanager
def progress_bar(total: int, quiet: bool) -> Iterator[Callable[[Result], None]]:
    """Yields what to call with each result. Without a terminal, that prints a line."""
    if quiet or not streams.err.isatty():
        numbers = count(1)

        def log(result: Result) -> None:
            if not quiet:
                streams.err.print(f"{next(numbers)}/{total} {_verdict(result)}")

        yield log
        return
    last = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), last)
    with Progress(*columns, console=console_for(streams.err), transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda result: bar.update(task, advance=1, description=_verdict(result))


def _verdict(result: Result) -> str:
    word = "error" if result.status == "error" else "correct" if result.correct else "wrong"
    return streams.one_line(f"{result.variant}, question {result.id}: {word}")


def print_table(summaries: Sequence[Summary]) -> None:
    """Never wrapped or cut to the terminal's width, since that would lose figures."""
    has_kinds = any(summary.kind for summary in summaries)
    rows = [["Kind", "Variant", "Questions", *(heading for heading, _ in FIGURES.values())]]
    for summary in summaries:
        names = map(streams.one_line, (summary.kind or "all", summary.variant))
        rows.append([*names, str(summary.questions), *(written(summary, f) for f in FIGURES)])
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        cells = [
            cell + gap if index < 2 else gap + cell
            for index, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        ]
        streams.out.print("  ".join(cells if has_kinds else cells[1:]))
