"""Runs an agent on the compared questions while a model answers its requests through relay.py.

./run python benchmarks/peers/record.py AGENT DIR [--part I/N]

Every reply is stored as it comes. After a stop, the same command goes on where it was.
"""

import argparse
import json
import os
import re
import sys
import time
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

HERE = Path(__file__).resolve().parent
sys.path[:1] = [str(HERE.parent), str(HERE.parents[1] / "tests")]

from peers.agents import AGENTS, add_places, ask, compared  # noqa: E402
from peers.serving import serve  # noqa: E402
from peers.transcript import Transcript, write_whole  # noqa: E402
from peers.wire import INSTANT, Reply, Request  # noqa: E402

_ABANDONED_SECONDS = 1_800


def relay(
    folder: Path, number: int, transcript: Transcript, _model: str, request: Request
) -> tuple[str, Reply]:
    key = transcript.key(request)
    if key not in transcript.replies:
        asked, answered = (folder / f"{number}_{key}.{end}" for end in ("request", "reply"))
        write_whole(asked, json.dumps(request))
        deadline = time.monotonic() + _ABANDONED_SECONDS
        while not answered.exists():
            if time.monotonic() > deadline:
                os._exit(1)  # this is a thread of the server. The replies so far are kept
            time.sleep(0.05)
        transcript.add(key, request, json.loads(answered.read_text()))
        asked.unlink()
        answered.unlink()
    return key, transcript.replies[key]


def record(given: argparse.Namespace) -> None:
    part, parts = given.part
    # In turns by folder, so that one model learns as little as possible about any of them.
    questions = sorted(compared(given.questions), key=lambda question: question["folder"])
    for number, question in list(enumerate(questions))[part - 1 :: parts]:
        transcript = Transcript(
            given.transcripts, given.agent, question["id"], question["question"]
        )
        if transcript.finished or given.only not in (None, question["id"]):
            continue
        folder = given.corpora / question["folder"]
        with serve(partial(relay, given.dir, number, transcript), INSTANT) as server:
            outcome = ask(given.agent, folder, question["question"], server.url, "model")
        if outcome.status == "error":
            sys.exit(f"{question['id']} failed, and is not finished: {outcome.answer}")
        transcript.finish()
        print(f"{question['id']}: {len(transcript.replies)} replies", flush=True)


def _part(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError("write it as 1/4, 2/4 and so on")
    return int(match[1]), int(match[2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("agent", choices=AGENTS)
    parser.add_argument("dir", type=Path, help="where requests and replies are exchanged")
    parser.add_argument("--part", type=_part, default=(1, 1), metavar="I/N")
    parser.add_argument("--only", metavar="ID", help="just this question")
    add_places(parser)
    given = parser.parse_args()
    if not given.corpora.is_dir():
        sys.exit(f"{given.corpora} is missing. Run benchmarks/questions/build.py first.")
    given.dir.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(given.dir / "recorder.lock", timeout=2):
            for stale in (*given.dir.glob("*.request"), *given.dir.glob("done")):
                stale.unlink()
            record(given)
            (given.dir / "done").touch()
    except Timeout:
        sys.exit(f"Another recording uses {given.dir}.")


if __name__ == "__main__":
    main()
