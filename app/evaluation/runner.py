"""Asking every variant every question, and keeping the answers until all are in."""

import hashlib
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from dagrep.agent.engine import Engine
from dagrep.agent.record import RunRecord
from dagrep.evaluation.grading import missing
from dagrep.evaluation.questions import Question
from dagrep.evaluation.results import Trial, first_plan_is_valid
from dagrep.graphs.driver import stream_events
from dagrep.graphs.wiring import Graph, build_graph


@dataclass
class Variant:
    """One model in one mode."""

    name: str
    engine: Engine

    @cached_property
    def graph(self) -> Graph:
        return build_graph(self.engine, checkpointer=False)

    async def ask(self, question: str) -> RunRecord:
        messages = {"messages": [("user", question)]}
        events = [event async for event in stream_events(self.graph, messages, {}, _never_asked)]
        return RunRecord.model_validate(events[-1])

    def key(self, question: Question) -> str:
        """The same only where a kept answer may stand in for a new one."""
        engine = self.engine
        about = [
            question.id,
            question.text,
            engine.settings.model_dump(mode="json", exclude={"passes"}),
            sorted(engine.settings.passes),
            [str(folder) for folder in engine.open().roots.paths],
            sorted(engine.actions),
        ]
        return hashlib.sha256(json.dumps(about).encode()).hexdigest()[:24]


async def _never_asked(request: dict[str, Any]) -> list[dict[str, str]]:
    raise AssertionError("an evaluation has no write tools and reviews no plans")


class KeptRuns:
    """The runs of an unfinished evaluation, a line for each."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self.kept: dict[str, RunRecord] = {}
        for line in file.read_bytes().splitlines() if file.exists() else ():
            with suppress(ValueError):  # a line that was cut off is asked again
                key, _, record = line.partition(b" ")
                self.kept[key.decode()] = RunRecord.model_validate_json(record)

    def keep(self, key: str, record: RunRecord) -> None:
        with self._file.open("a", encoding="utf-8") as file:
            file.write(f"\n{key} {record.model_dump_json(exclude={'nodes'})}")

    def forget(self) -> None:
        self.kept.clear()
        self._file.unlink(missing_ok=True)


async def evaluate(
    questions: Sequence[Question], variants: Sequence[Variant], runs: KeptRuns
) -> AsyncIterator[tuple[Trial, bool]]:
    """Each result, and whether it was kept from before. Errors are not kept, so they are retried.

    One question runs at a time, and variants take turns, so that their times can be compared.
    """
    for question in questions:
        for variant in variants:
            key = variant.key(question)
            record = runs.kept.get(key) or await variant.ask(question.text)
            if key not in runs.kept and record.status != "error":
                runs.keep(key, record)
            yield _graded(variant, question, record), key in runs.kept


def _graded(variant: Variant, question: Question, record: RunRecord) -> Trial:
    lacking = missing("" if record.status == "error" else record.answer, question.expected)
    return Trial(
        variant=variant.name,
        id=question.id,
        kind=question.kind,
        question=question.text,
        expected=question.expected,
        answer=record.answer,
        status=record.status,
        missing=lacking,
        correct=not lacking,
        valid_plan=first_plan_is_valid(record),
        model_calls=record.usage.model_calls,
        input_tokens=record.usage.input_tokens,
        output_tokens=record.usage.output_tokens,
        seconds=record.latency_ms / 1000,
    )
