"""From the options of `dagrep eval` to an engine for each combination of them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, Self

from dagrep.cli.engine import open_engine
from dagrep.cli.options import Options
from dagrep.evaluation.runner import Variant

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
