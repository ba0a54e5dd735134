"""Asks the embedded model a set of first questions in one process, with the cache off.

./run python benchmarks/embedded/run.py QUESTIONS.jsonl FOLDERS [-m MODEL] [--only flask-1 flask-2]
"""

import argparse
import json
import re
import statistics
from collections import Counter
from pathlib import Path

from dagrep import FilesystemAgent
from dagrep.agent.local.loading import load_local_model
from dagrep.agent.local.profile import NO_ANSWER
from dagrep.agent.settings import Settings
from dagrep.evaluation.grading import missing


def top_of(answer: str) -> str:
    """The first sentence, or the first row if the answer opens with a table or a list."""
    lines = answer.split("\n")
    if lines[0].startswith("|"):
        return "".join(lines[2:3])
    return re.split(r"(?<=[.!?])\s+(?=[A-Z])", lines[0])[0]


def grade(answer: str, expected: list[list[str]]) -> str:
    """The top must state one spelling from each list. With no list, the folder has no answer."""
    if answer.startswith(NO_ANSWER):
        return "declined" if expected else "rightly declined"
    wanted = [" | ".join(spellings) for spellings in expected]
    top = top_of(answer)
    top += f"\n{top.replace('_', ' ')}"  # a file's name may stand for its subject
    return "right" if wanted and not missing(top, wanted) else "wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("questions", type=Path)
    parser.add_argument("folders", type=Path, help="as folders.py builds them")
    parser.add_argument("-m", "--model", help="what follows `local:`")
    parser.add_argument("--only", nargs="+", help="the ids of the questions to ask")
    given = parser.parse_args()
    model = load_local_model(given.model, Settings.load().home)
    results = []
    for entry in map(json.loads, given.questions.read_text("utf-8").splitlines()):
        if given.only and entry["id"] not in given.only:
            continue
        agent = FilesystemAgent(given.folders / entry["folder"], model, cache=False)
        record = agent.chat(entry["question"])
        result = {
            "id": entry["id"],
            "question": entry["question"],
            "grade": grade(record.answer, entry["expected"]),
            "seconds": round(record.latency_ms / 1000, 1),
            "prompt_tokens": record.usage.input_tokens or 0,
            "cached_tokens": record.usage.cached_tokens or 0,
            "plan": [[node.tool, node.args] for node in record.nodes],
            "answer": record.answer,
        }
        results.append(result)
        print(json.dumps(result, ensure_ascii=False), flush=True)
    spread = {
        key: {"median": statistics.median(values), "most": max(values)}
        for key in ("seconds", "prompt_tokens", "cached_tokens")
        for values in [[result[key] for result in results]]
    }
    print(json.dumps({"model": model.name, **Counter(r["grade"] for r in results), **spread}))


if __name__ == "__main__":
    main()
