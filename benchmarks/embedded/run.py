"""Asks the embedded model a set of questions in one process, with the cache off, and grades it.

./run python benchmarks/embedded/run.py development|test FOLDERS [-m MODEL] [--only 3 7]
"""

import argparse
import json
import statistics
from pathlib import Path

from grading import is_right

from dagrep import FilesystemAgent
from dagrep.agent.local.loading import load_local_model
from dagrep.agent.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("set", choices=["development", "test"])
    parser.add_argument("folders", type=Path)
    parser.add_argument("-m", "--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--only", type=int, nargs="+", help="the numbers of the questions to ask")
    given = parser.parse_args()
    model = load_local_model(given.model, Settings.load().home)
    lines = Path(__file__).with_name(f"{given.set}.jsonl").read_text().splitlines()
    results = []
    for number, entry in enumerate(map(json.loads, lines), 1):
        if given.only and number not in given.only:
            continue
        agent = FilesystemAgent(given.folders / entry["folder"], model, cache=False)
        record = agent.chat(entry["question"])
        graded = (record.answer, entry["question"], entry["kind"], entry["expected"])
        planned_once = [call.role for call in record.calls].count("planner") == 1
        ran = record.route == "plan" and all(node.status != "failed" for node in record.nodes)
        result = {
            "number": number,
            **entry,
            "right": is_right(*graded),
            "right_at_once": is_right(*graded, rows=1),
            "valid": planned_once and ran,
            "seconds": round(record.latency_ms / 1000, 1),
            "plan": [[node.tool, node.args] for node in record.nodes],
            "answer": record.answer,
        }
        results.append(result)
        print(json.dumps(result), flush=True)
    totals = {key: sum(r[key] for r in results) for key in ("right", "right_at_once", "valid")}
    for kind in ("lookup", "count"):
        totals[f"right_{kind}s"] = sum(r["right"] for r in results if r["kind"] == kind)
    seconds = [result["seconds"] for result in results]
    times = {"median_seconds": statistics.median(seconds), "most_seconds": max(seconds)}
    print(json.dumps({"questions": len(results), **totals, **times}))


if __name__ == "__main__":
    main()
