"""The comparison as Markdown, JSON and a chart."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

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
    ("dagrep-iterative", "model_calls", ALL, 0.7),
    ("dagrep-iterative", "seconds", SEVERAL_STEPS, 0.5),
)
_KINDS_OF_SEVERAL_STEPS = ("read", "join", "report")


@dataclass
class Target:
    agent: str
    figure: str
    questions: str
    value: float
    target: str
    met: bool


def targets(results: Sequence[Trial]) -> Iterator[Target]:
    """A ratio is of sums, over the questions on which both agents ran."""
    for agent in PLANNERS:
        for rival, figure, scope, most in TARGETS:
            if pairs := _pairs(results, agent, rival, scope):
                ours, theirs = (sum(getattr(p[side], figure) for p in pairs) for side in (0, 1))
                name, ratio = f"{FIGURES[figure][0]} ÷ {rival}", ours / theirs
                asked = f"{scope} ({len(pairs)})"
                yield Target(agent, name, asked, ratio, f"≤ {most}", ratio <= most)
        if pairs := _pairs(results, agent, "deepagents", ALL):
            lead = sum(ours.correct - theirs.correct for ours, theirs in pairs) / len(pairs)
            asked = f"{ALL} ({len(pairs)})"
            yield Target(agent, "Accuracy − deepagents", asked, lead, "≥ 0", lead >= 0)
        plans = [r.valid_plan for r in results if r.variant == agent and r.valid_plan is not None]
        if plans:
            share, asked = sum(plans) / len(plans), f"planned ({len(plans)})"
            yield Target(agent, "Valid first plans", asked, share, "> 0.9", share > 0.9)


def _pairs(
    results: Sequence[Trial], agent: str, rival: str, scope: str
) -> list[tuple[Trial, Trial]]:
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
    results: Sequence[Trial],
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
    text = "\n\n".join([title, _by_kind(summaries), _aims(aims), "\n".join(notes)]).strip() + "\n"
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


def _by_kind(summaries: Sequence[Summary]) -> str:
    head = ["Kind", "Agent", "Questions", *(heading for heading, _ in FIGURES.values())]
    rows = (
        [s.kind or ALL, s.variant, str(s.questions), *(written(s, figure) for figure in FIGURES)]
        for s in summaries
    )
    return _table(head, rows)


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
