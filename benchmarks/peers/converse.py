"""Lets a model at a shell be one agent's model on one question. It starts the recorder itself.

converse.py AGENT ID                  prints the pending request
converse.py AGENT ID <<'EOF' … EOF    replies to it, and prints what is new in the next
converse.py AGENT ID --page N         prints another page of a long request
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:1] = [str(HERE.parent)]

from peers import relay  # noqa: E402
from peers.agents import AGENTS, add_places, compared  # noqa: E402


def start_recorder(given: argparse.Namespace, folder: Path) -> None:
    """It ends with the question, or when no reply has come for half an hour."""
    command = [sys.executable, HERE / "record.py", given.agent, folder, "--only", given.id]
    for name in ("questions", "corpora", "transcripts"):
        command += [f"--{name}", getattr(given, name)]
    for stale in (*folder.glob("*.request"), *folder.glob("done")):
        stale.unlink()
    log = folder / "recorder.log"
    with log.open("w") as output:
        recorder = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    while not any(folder.glob("*.request")) and recorder.poll() is None:
        time.sleep(0.1)
    if recorder.returncode:
        sys.exit(f"The recorder failed: {log.read_text()[-2_000:]}")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("agent", choices=AGENTS)
    parser.add_argument("id")
    parser.add_argument("--page", type=int)
    add_places(parser)
    given = parser.parse_args()
    if given.id not in {question["id"] for question in compared(given.questions)}:
        sys.exit(f"{given.questions} has no compared question with the id {given.id}.")
    transcript = given.transcripts / given.agent / f"{given.id}.json"
    if transcript.exists() and json.loads(transcript.read_text())["finished"]:
        print("=== All done. This question is recorded.")
        return
    folder = given.transcripts / ".pending" / given.agent / given.id
    folder.mkdir(parents=True, exist_ok=True)
    if not relay.is_recording(folder):
        start_recorder(given, folder)
    relay.exchange(folder, given.page)


if __name__ == "__main__":
    main()
