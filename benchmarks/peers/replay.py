"""Replays the transcripts at a hosted model's pace while the tools really run, and compares.

./run python benchmarks/peers/replay.py [AGENT...] [--out FOLDER]

Exits with 1 if a transcript is missing or a run left its transcript.
"""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
sys.path[:1] = [str(HERE.parent), str(HERE.parents[1] / "tests")]

from dagrep.evaluation.grading import missing  # noqa: E402
from peers import report  # noqa: E402
from peers.agents import AGENTS, Outcome, add_places, ask, compared  # noqa: E402
from peers.report import Measured  # noqa: E402
from peers.serving import serve  # noqa: E402
from peers.transcript import Transcript, seen  # noqa: E402
from peers.wire import INSTANT, Pace, Reply, Request  # noqa: E402


@dataclass
class Run:
    agent: str
    question: dict[str, Any]
    transcript: Transcript
    tokens: list[tuple[int, int]] = field(default_factory=list)
    unanswered: list[str] = field(default_factory=list)
    # What the model would now see otherwise than it did: "prompt", "results".
    changed: set[str] = field(default_factory=set)

    def reply_to(self, request: Request) -> tuple[str, Reply | None]:
        key = self.transcript.key(request)
        if reply := self.transcript.replies.get(key):
            self.changed |= {name for name, now in seen(request).items() if reply[name] != now}
        else:
            self.unanswered.append(key)
        return key, reply

    def divergence(self) -> str | None:
        if self.unanswered:
            return "it made a request that was not recorded"
        return "it left recorded replies unused" if self.transcript.unused() else None

    def result(self, outcome: Outcome) -> Measured:
        lacking = missing(outcome.answer, self.question["expected"])
        return Measured(
            variant=self.agent,
            **{name: self.question[name] for name in ("id", "kind", "question", "expected")},
            **vars(outcome),
            missing=lacking,
            correct=not lacking and outcome.status != "error",
            model_calls=len(self.tokens),
            input_tokens=sum(read for read, _ in self.tokens),
            output_tokens=sum(written for _, written in self.tokens),
        )


def replay(runs: dict[str, Run], corpora: Path, pace: Pace, jobs: int) -> list[Measured]:
    """A worker does one run at a time, which is known to the server by its model's name."""
    serving = serve(
        lambda name, request: runs[name].reply_to(request),
        pace,
        lambda name, read, written: runs[name].tokens.append((read, written)),
    )
    results = []
    with serving as server, ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        asked = [
            (
                run.agent,
                corpora / run.question["folder"],
                run.question["question"],
                server.url,
                name,
            )
            for name, run in runs.items()
        ]
        outcomes = pool.map(ask, *zip(*asked, strict=True))
        for run, outcome in zip(runs.values(), outcomes, strict=True):
            results.append(run.result(outcome))
            print(f"{len(results)}/{len(runs)} {run.agent} {run.question['id']}", file=sys.stderr)
    return results


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("agents", nargs="*", metavar="AGENT", help=", ".join(AGENTS))
    parser.add_argument("--out", type=Path, default=HERE.parent / "data/peers")
    parser.add_argument(
        "--jobs", type=int, default=min(4, os.cpu_count() or 1), help="runs at once"
    )
    parser.add_argument("--instant", action="store_true", help="no pace: the agents' own time")
    add_places(parser)
    parser.add_argument("--recorded", action="store_true", help="skip what has no transcript")
    given = parser.parse_args()
    if unknown := set(given.agents) - set(AGENTS):
        parser.error(f"{unknown.pop()} is not one of {', '.join(AGENTS)}")
    if not given.corpora.is_dir():
        parser.error(f"{given.corpora} is missing. Run benchmarks/questions/build.py first.")
    return given


def main() -> None:
    given = _arguments()
    # Agents take turns, so that a busy minute of the machine falls on all alike.
    wanted = [
        Run(agent, asked, Transcript(given.transcripts, agent, asked["id"], asked["question"]))
        for asked in compared(given.questions)
        for agent in given.agents
        or [name for name in AGENTS if (given.transcripts / name).is_dir()]
    ]
    runs = {f"run-{n}": run for n, run in enumerate(wanted) if run.transcript.finished}
    wanted = list(runs.values()) if given.recorded else wanted
    if not runs:
        sys.exit(f"{given.transcripts} has no finished transcript. See record.py.")
    pace = INSTANT if given.instant else Pace()
    results = replay(runs, given.corpora, pace, given.jobs)
    left_out, changed = {}, {}
    for run in wanted:
        name = f"{run.agent} {run.question['id']}"
        if why := run.divergence() if run.transcript.finished else "it has no transcript":
            left_out[name] = why
        elif run.changed:
            changed[name] = sorted(run.changed)
    results = [result for result in results if f"{result.variant} {result.id}" not in left_out]
    print(report.write(given.out, results, pace, left_out, changed))
    sys.exit(bool(left_out))


if __name__ == "__main__":
    main()
