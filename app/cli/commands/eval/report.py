"""One run of `dagrep eval`, from its options to the table."""

import hashlib
import json
import os
import re
from asyncio import CancelledError
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count, product
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout
from rich.cells import cell_len
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from dagrep.agent.errors import SetupError
from dagrep.cli import signals, streams
from dagrep.cli.display.console import console_for
from dagrep.cli.engine import load_model, open_engine
from dagrep.cli.exits import Exit
from dagrep.cli.options import Options
from dagrep.evaluation import experiment
from dagrep.evaluation.chart import chart
from dagrep.evaluation.questions import Question
from dagrep.evaluation.results import FIGURES, Summary, Trial, summarize, written
from dagrep.evaluation.runner import KeptRuns, Variant, evaluate
from dagrep.text import one_line
from dagrep.tools.core.humanize import counted

RESULTS, CHART, PROGRESS, LOCK = "results.json", "chart.svg", "progress.txt", "progress.lock"

# A deny rule takes a backslash for a slash, so these cannot be escaped. `?` matches each.
_SPECIAL = re.compile(r"[\\*\[\]{},!]")

Choices = Sequence[str | None] | None


@dataclass(frozen=True)
class EvalOptions(Options):
    plan_format: str | None = None

    def overrides(self) -> dict[str, Any]:
        given = super().overrides() | {"cache": not self.no_cache, "review_plan": False}
        return given | ({"plan_format": self.plan_format} if self.plan_format else {})

    def without(self, questions: Path, out: Path | None) -> Self:
        """With the files that hold the answers withheld, where they lie in an asked folder."""
        files = [questions, *(out / name for name in (RESULTS, CHART, PROGRESS, LOCK) if out)]
        roots = [Path(os.path.realpath(os.path.expanduser(path))) for path in self.paths or ["."]]
        globs = [
            f"{root.as_posix().rstrip('/')}/{_SPECIAL.sub('?', file.relative_to(root).as_posix())}"
            for file in (Path(os.path.realpath(file)) for file in files)
            for root in roots
            if file.is_relative_to(root)
        ]
        return replace(self, deny=(*(self.deny or ()), *globs))


def open_variants(
    shared: EvalOptions, models: Choices, modes: Choices, plan_formats: Choices
) -> list[Variant]:
    """What is not chosen is left to the settings. A name tells only what differs."""
    variants: dict[str, Variant] = {}
    for model, mode, form in product(models or [None], modes or [None], plan_formats or [None]):
        engine = open_engine(replace(shared, model=model, mode=mode, plan_format=form))
        settings = engine.settings
        words = [settings.model if len(set(models or ())) > 1 else None, settings.mode]
        # The iterative mode writes no plans, so it runs once for all formats.
        words.append(settings.plan_format if form and settings.mode == "plan" else None)
        name = " ".join(filter(None, words))
        for other in variants.values():
            if other.engine.settings.model == settings.model:
                engine.models = other.engine.models  # an embedded model is loaded only once
        variants.setdefault(name, Variant(name, engine))
    return list(variants.values())


@dataclass
class Evaluation:
    file: Path
    questions: Sequence[Question]
    variants: Sequence[Variant]
    out: Path | None
    as_json: bool
    quiet: bool
    restart: bool
    langsmith: bool

    async def run(self) -> Exit:
        if self.langsmith:
            experiment.require_langsmith()
        for variant in self.variants:
            load_model(variant.engine)
        folder = self.out or self._own_folder()
        try:
            if not self.out:  # dagrep's own folder is private to its user
                folder.parents[1].mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / LOCK, timeout=0):
                return await self._run_in(folder)
        except Timeout as error:
            raise SetupError(f"Another evaluation is using {folder}. Choose --out.") from error
        except OSError as error:
            raise SetupError(
                f"Cannot write to {folder}: {error.strerror}. Choose --out."
            ) from error

    def _own_folder(self) -> Path:
        engine = self.variants[0].engine
        home = engine.settings.home.expanduser()
        subject = ascii([self.file.absolute(), *engine.open().roots.paths])
        return home / "evaluations" / hashlib.sha256(subject.encode()).hexdigest()[:12]

    async def _run_in(self, folder: Path) -> Exit:
        runs = KeptRuns(folder / PROGRESS)
        if self.restart:
            runs.forget()
        results = await self._ask_all(runs)
        self._report(results, folder)
        if errors := [result for result in results if result.status == "error"]:
            streams.complain(
                f"{counted(len(errors), 'run')} ended in an error, which counts as wrong. "
                f"The same command tries only those again. The first: {errors[0].answer}"
            )
            return Exit.LIMIT
        if self.langsmith:
            with signals.blocking():
                names = experiment.log_experiments(self.file.stem, self.questions, results)
            streams.err.print(one_line(f"In LangSmith: {', '.join(names)}"))
        runs.forget()  # so that the next run measures afresh
        return Exit.ANSWERED

    async def _ask_all(self, runs: KeptRuns) -> list[Trial]:
        results: list[Trial] = []
        total, kept = len(self.questions) * len(self.variants), 0
        try:
            with _progress_bar(total, self.quiet) as advance:
                async for result, was_kept in evaluate(self.questions, self.variants, runs):
                    results.append(result)
                    kept += was_kept
                    advance(result)
        except CancelledError:
            streams.complain(f"Stopped after {len(results)} of {total}. The same command goes on.")
            raise
        if kept:
            streams.complain(
                f"{kept} of {total} answers are from an unfinished run. --restart asks them again."
            )
        return results

    def _report(self, results: Sequence[Trial], folder: Path) -> None:
        summaries = summarize(results)
        data = {
            "variants": {
                variant.name: variant.engine.settings.model_dump(
                    include={"model", "mode", "plan_format", "cache"}
                )
                for variant in self.variants
            },
            "summaries": [summary.model_dump() for summary in summaries],
            "results": [result.model_dump() for result in results],
        }
        if self.as_json:
            streams.out.json(data)
        else:
            _print_table(summaries)
        title = f"{self.file.name}: {counted(len(self.questions), 'question')}, means for one"
        (folder / RESULTS).write_text(json.dumps(data, indent=1) + "\n")
        (folder / CHART).write_text(chart(summaries, title), encoding="utf-8")
        if not self.quiet:
            streams.err.print(one_line(f"{RESULTS} and {CHART} are in {folder}"))


@contextmanager
def _progress_bar(total: int, quiet: bool) -> Iterator[Callable[[Trial], None]]:
    """Yields what to call with each result. Without a terminal, that prints a line."""
    if quiet or not streams.err.isatty():
        numbers = count(1)

        def log(result: Trial) -> None:
            if not quiet:
                streams.err.print(f"{next(numbers)}/{total} {_verdict(result)}")

        yield log
        return
    last = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), last)
    with Progress(*columns, console=console_for(streams.err), transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda result: bar.update(task, advance=1, description=_verdict(result))


def _verdict(result: Trial) -> str:
    word = "error" if result.status == "error" else "correct" if result.correct else "wrong"
    return one_line(f"{result.variant}, question {result.id}: {word}")


def _print_table(summaries: Sequence[Summary]) -> None:
    """Never wrapped or cut to the terminal's width, since that would lose figures."""
    has_kinds = any(summary.kind for summary in summaries)
    rows = [["Kind", "Variant", "Questions", *(heading for heading, _ in FIGURES.values())]]
    for summary in summaries:
        names = map(one_line, (summary.kind or "all", summary.variant))
        rows.append([*names, str(summary.questions), *(written(summary, f) for f in FIGURES)])
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        cells = [
            cell + gap if index < 2 else gap + cell
            for index, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        ]
        streams.out.print("  ".join(cells if has_kinds else cells[1:]))
