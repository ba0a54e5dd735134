"""One run of `dagrep eval`, from the first question to the table."""

import hashlib
import json
from asyncio import CancelledError
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from dagrep.agent.errors import SetupError
from dagrep.cli import stopping, streams
from dagrep.cli.exits import Exit
from dagrep.cli.opening import load_model
from dagrep.evaluation import display, experiment
from dagrep.evaluation.chart import chart
from dagrep.evaluation.questions import Question
from dagrep.evaluation.results import Result, summarize
from dagrep.evaluation.trial import Progress, Variant, evaluate
from dagrep.evaluation.variants import CHART, LOCK, PROGRESS, RESULTS
from dagrep.tools.core.humanize import counted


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
        subject = ascii([self.file.absolute(), *engine.open().roots.folders])
        return home / "evaluations" / hashlib.sha256(subject.encode()).hexdigest()[:12]

    async def _run_in(self, folder: Path) -> Exit:
        progress = Progress(folder / PROGRESS)
        if self.restart:
            progress.forget()
        results = await self._ask_all(progress)
        self._report(results, folder)
        if errors := [result for result in results if result.status == "error"]:
            streams.complain(
                f"{counted(len(errors), 'run')} ended in an error, which counts as wrong. "
                f"The same command tries only those again. The first: {errors[0].answer}"
            )
            return Exit.LIMIT
        if self.langsmith:
            with stopping.blocking():
                names = experiment.log_experiments(self.file.stem, self.questions, results)
            streams.err.print(streams.one_line(f"In LangSmith: {', '.join(names)}"))
        progress.forget()  # so that the next run measures afresh
        return Exit.ANSWERED

    async def _ask_all(self, progress: Progress) -> list[Result]:
        results: list[Result] = []
        total, kept = len(self.questions) * len(self.variants), 0
        try:
            with display.progress_bar(total, self.quiet) as advance:
                async for result, was_kept in evaluate(self.questions, self.variants, progress):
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

    def _report(self, results: Sequence[Result], folder: Path) -> None:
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
            display.print_table(summaries)
        title = f"{self.file.name}: {counted(len(self.questions), 'question')}, means for one"
        (folder / RESULTS).write_text(json.dumps(data, indent=1) + "\n")
        (folder / CHART).write_text(chart(summaries, title), encoding="utf-8")
        if not self.quiet:
            streams.err.print(streams.one_line(f"{RESULTS} and {CHART} are in {folder}"))
