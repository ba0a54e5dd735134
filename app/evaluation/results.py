"""How one variant did on one question, and the sums over many."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from pydantic import BaseModel

from dagrep.agent.record import RunRecord


class Trial(BaseModel):
    """One variant on one question. What is unknown, or does not apply, is None."""

    variant: str
    id: str
    kind: str | None = None
    question: str
    expected: list[str]
    answer: str
    status: str
    missing: list[str]
    correct: bool
    valid_plan: bool | None
    model_calls: int
    input_tokens: int | None
    output_tokens: int | None
    seconds: float


class Summary(BaseModel):
    """Shares from 0 to 1, and means for one question. Without a kind, it is of all questions."""

    variant: str
    kind: str | None
    questions: int
    errors: int
    accuracy: float
    valid_plans: float | None
    model_calls: float
    input_tokens: float | None
    output_tokens: float | None
    seconds: float


# Each figure of a summary: its heading, and how it is written.
FIGURES = {
    "accuracy": ("Correct", "{:.0%}"),
    "valid_plans": ("Valid plans", "{:.0%}"),
    "model_calls": ("Model calls", "{:.1f}"),
    "input_tokens": ("Tokens in", "{:,.0f}"),
    "output_tokens": ("Tokens out", "{:,.0f}"),
    "seconds": ("Seconds", "{:.1f}"),
}


def written(summary: Summary, figure: str) -> str:
    value = getattr(summary, figure)
    return "-" if value is None else FIGURES[figure][1].format(value)


def first_plan_is_valid(record: RunRecord) -> bool | None:
    """False if it was sent back for repair or given up. None if the model wrote no plan."""
    asked = sum(call.role == "planner" for call in record.calls)
    if asked > 1 or (asked and record.route == "iterative"):
        return False
    return True if record.route == "plan" and record.status != "error" else None


def summarize(results: Sequence[Trial]) -> list[Summary]:
    """For all questions and then for each kind, a summary of each variant."""
    variants = dict.fromkeys(result.variant for result in results)
    kinds = dict.fromkeys([None, *(result.kind for result in results)])
    return [
        _summary(variant, kind, group)
        for kind in kinds
        for variant in variants
        if (group := [r for r in results if r.variant == variant and kind in (None, r.kind)])
    ]


def _summary(variant: str, kind: str | None, results: Sequence[Trial]) -> Summary:
    # A run that broke off reports no tokens, and must not make the others' unknown.
    counted = [r for r in results if r.status != "error" or r.input_tokens is not None]
    return Summary(
        variant=variant,
        kind=kind,
        questions=len(results),
        errors=sum(r.status == "error" for r in results),
        accuracy=fmean(r.correct for r in results),
        valid_plans=_mean(r.valid_plan for r in results if r.valid_plan is not None),
        model_calls=fmean(r.model_calls for r in results),
        input_tokens=_mean(r.input_tokens for r in counted),
        output_tokens=_mean(r.output_tokens for r in counted),
        seconds=fmean(r.seconds for r in results),
    )


def _mean(values: Iterable[float | None]) -> float | None:
    given = list(values)
    known = [value for value in given if value is not None]
    return fmean(known) if known and len(known) == len(given) else None
