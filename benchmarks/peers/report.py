"""The comparison as Markdown, JSON and a chart."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

from dagrep.evaluation.chart import chart
from dagrep.evaluation.results import FIGURES, Summary, Trial, summarize, written
from peers.wire import INSTANT, Pace

PLANNERS = ("dagrep", "dagrep-compact")
ALL, SEVERAL_STEPS, BOTH_RIGHT = "all", "several steps", "both right"
# Against whom, in which figure, on which questions, and the most that the ratio may be.
TARGETS = (
    ("deepagents", "model_calls", ALL, 0.5),
    ("deepagents", "input_tokens", ALL, 0.3),
    ("deepagents", "seconds", ALL, 0.5),
    # deepagents cannot read workbooks or Word files, and a lost cause may be cheap or dear.
    ("deepagents", "model_calls", BOTH_RIGHT, 0.5),
    ("deepagents", "input_tokens", BOTH_RIGHT, 0.3),
    ("deepagents", "seconds", BOTH_RIGHT, 0.5),
    ("deepagents-shell", "model_calls", ALL, 0.5),
    ("deepagents-shell", "input_tokens", ALL, 0.4),
    ("deepagents-shell", "seconds", ALL, 0.5),
    ("dagrep-iterative", "model_calls", ALL, 0.7),
    ("dagrep-iterative", "seconds", SEVERAL_STEPS, 0.5),
)
_KINDS_OF_SEVERAL_STEPS = ("read", "join", "report")


class Measured(Trial):
    first_word: float
    sourced: bool


@dataclass
class Target:
    agent: str
    figure: str
    questions: str
    value: float
    target: str
    met: bool


def targets(results: Sequence[Measured]) -> Iterator[Target]:
    """A ratio is of sums, over the questions on which both agents ran."""
    for agent in PLANNERS:
        for rival, figure, scope, most in TARGETS:
            if pairs := _pairs(results, agent, rival, scope):
                ours, theirs = (sum(getattr(p[side], figure) for p in pairs) for side in (0, 1))
                name, ratio = f"{FIGURES[figure][0]} ÷ {rival}", ours / theirs
                asked = f"{scope} ({len(pairs)})"
                yield Target(agent, name, asked, ratio, f"≤ {most}", ratio <= most)
        for rival in ("deepagents", "deepagents-shell"):
            if pairs := _pairs(results, agent, rival, ALL):
                lead = sum(ours.correct - theirs.correct for ours, theirs in pairs) / len(pairs)
                asked = f"{ALL} ({len(pairs)})"
                yield Target(agent, f"Accuracy − {rival}", asked, lead, "≥ 0", lead >= 0)
        if own := [result for result in results if result.variant == agent]:
            _, once, sourced = _directness(own)
            asked = f"{ALL} ({len(own)})"
            yield Target(agent, "In one call", asked, once, "≥ 0.75", once >= 0.75)
            yield Target(agent, "With a source", asked, sourced, "1", sourced == 1)
        plans = [r.valid_plan for r in results if r.variant == agent and r.valid_plan is not None]
        if plans:
            share, asked = sum(plans) / len(plans), f"planned ({len(plans)})"
            yield Target(agent, "Valid first plans", asked, share, "> 0.9", share > 0.9)


def _directness(results: Sequence[Measured]) -> tuple[float, float, float]:
    """The mean seconds to the first word, and the shares in one call and with a source."""
    return (
        fmean(result.first_word for result in results),
        fmean(result.model_calls == 1 for result in results),
        fmean(result.sourced for result in results),
    )


def _pairs(
    results: Sequence[Measured], agent: str, rival: str, scope: str
) -> list[tuple[Measured, Measured]]:
    theirs = {result.id: result for result in results if result.variant == rival}
    return [
        (ours, theirs[ours.id])
        for ours in results
        if ours.variant == agent and ours.id in theirs
        if scope != SEVERAL_STEPS or ours.kind in _KINDS_OF_SEVERAL_STEPS
        if scope != BOTH_RIGHT or (ours.correct and theirs[ours.id].correct)
    ]


def write(
    folder: Path,
    results: Sequence[Measured],
    pace: Pace,
    left_out: dict[str, str],
    changed: dict[str, list[str]],
) -> str:
    """Writes peers.md, peers.json and peers.svg, and returns the first."""
    summaries, aims = summarize(results), list(targets(results))
    title = "Means for one question. " + (
        "Replies come at once, so the time is the agent's own."
        if pace == INSTANT
        else f"The pace is simulated: {pace.first_token} s to the first token, "
        f"{pace.output_rate:,} tokens/s out, {pace.input_rate:,} in."
    )
    title += f" Partial: {len(left_out)} runs are left out." if left_out else ""
    notes = [f"- Left out: {name}, since {why}." for name, why in left_out.items()]
    drift = Counter((name.split()[0], what) for name, parts in changed.items() for what in parts)
    notes += [
        f"- {agent}: in {count} runs, the model saw other {_CHANGES[what]} than are sent now."
        for (agent, what), count in drift.items()
    ]
    notes += [f"- Wrong: {r.variant} {r.id} lacks {r.missing}." for r in results if not r.correct]
    parts = [title, _by_kind(summaries, results), _aims(aims), "\n".join(notes)]
    text = "\n\n".join(parts).strip() + "\n"
    data = {
        "method": title,
        "summaries": [summary.model_dump() for summary in summaries],
        "targets": [asdict(aim) for aim in aims],
        "left_out": left_out,
        "changed": changed,
        "results": [result.model_dump() for result in results],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "peers.md").write_text(text, encoding="utf-8")
    (folder / "peers.json").write_text(json.dumps(data, indent=1) + "\n")
    (folder / "peers.svg").write_text(chart(summaries, title), encoding="utf-8")
    return text


_CHANGES = {"prompt": "prompts", "results": "tool results"}


def _by_kind(summaries: Sequence[Summary], results: Sequence[Measured]) -> str:
    head = ["Kind", "Agent", "Questions", *(heading for heading, _ in FIGURES.values())]
    rows = []
    for s in summaries:
        own = [r for r in results if r.variant == s.variant and s.kind in (None, r.kind)]
        first_word, once, sourced = _directness(own)
        row = [s.kind or ALL, s.variant, str(s.questions), *(written(s, f) for f in FIGURES)]
        rows.append([*row, f"{first_word:.1f}", f"{once:.0%}", f"{sourced:.0%}"])
    return _table([*head, "To the first word", "In one call", "With a source"], rows)


def _aims(aims: Sequence[Target]) -> str:
    rows = (
        [a.agent, a.figure, a.questions, f"{a.value:.2f}", a.target, "met" if a.met else "missed"]
        for a in aims
    )
    return _table(["Agent", "Figure", "Questions", "Value", "Target", "Verdict"], rows)


def _table(head: list[str], body: Iterable[list[str]]) -> str:
    rows = [head, *body]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
