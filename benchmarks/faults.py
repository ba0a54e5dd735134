"""How often the right answer comes when a fifth of all model and tool calls go wrong.

Usage: python benchmarks/faults.py [RUNS]

The scripted model knows each question's plan but no answer: it reads that from the results that
it is shown, and takes them as they come. So a doubled, lost or partial result makes it wrong.
"""

import random
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

from dagrep import FilesystemAgent

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.mock_openai import CUT, STALL, MockOpenAI, Refusal, Stream, in_chunks, tool_calls
from support.plans import node

RATE = 0.2
HANG_SECONDS = 120
FILES = 4

SEARCH = node("node1", "grep", pattern="TODO")
EACH = node("node1", "find", name_pattern="*.py") + node(
    "node2", "weight", for_each="#node1", path="#item.path"
)
# The plan, the one call with which a loop would do the same, and the right answer.
QUESTIONS = {
    "How many TODOs?": (
        SEARCH + node("node2", "count", input="#node1") + "ANSWER: Total #node2.count.",
        ("grep", {"pattern": "TODO", "mode": "count"}),
        "Total 10.",
    ),
    "How many lines?": (
        node("node1", "wc", path="*.py") + node("node2", "count", input="#node1", sum="lines"),
        ("grep", {"pattern": ".", "mode": "count"}),
        "Total 14.",
    ),
    "What do they weigh?": (
        EACH + node("node3", "count", input="#node2", sum="kg") + "ANSWER: Total #node3.sum.",
        ("weight", {"path": "*.py"}),
        "Total 28.",
    ),
}


class Faulty:
    """One run's model and tool, with their own seeded faults."""

    def __init__(self, seed):
        self.question = list(QUESTIONS)[seed % len(QUESTIONS)]
        self.plan, self.call, self.right = QUESTIONS[self.question]
        self.model_dice, self.tool_dice = random.Random(seed), random.Random(-1 - seed)
        self.hits = Counter()

    def weight(self, path: str) -> dict:
        """The weight of a file -> kg"""
        self.hits["calls"] += 1
        if self.tool_dice.random() < RATE:
            self.hits["flaky tool"] += 1
            raise ConnectionError("the scale is offline")
        return {"kg": 7 * FILES if "*" in path else 7}

    def respond(self, request):
        self.hits["calls"] += 1
        reply = self._reply(request)
        stream = in_chunks(reply, 8) if isinstance(reply, str) else reply
        if self.model_dice.random() >= RATE:
            return stream
        faults = ["429", "500", "cut", "stalled"] + ["malformed"] * 2 * ("NODE" in str(reply))
        fault = self.model_dice.choice(faults)
        self.hits[fault] += 1
        if fault == "malformed":
            return self._spoil(reply)
        if fault.isdigit():
            return Refusal(int(fault), headers={"Retry-After": "0.2"} if fault == "429" else {})
        start = stream.pieces[: self.model_dice.randrange(len(stream.pieces) + 1)]
        # Silence before the first text is thinking, which is waited for and not retried.
        return Stream([*start, CUT] if fault == "cut" else [*start, "…", STALL])

    def _reply(self, request):
        messages = request["messages"]
        told = messages[-1]["content"]
        if told.endswith(self.question):  # what stands before it is the first look, not results
            told = self.question
        if "tools" in request:
            if messages[-1]["role"] != "tool" or "<data>" not in told:
                return tool_calls(self.call)
        elif "<data>" not in told and " skipped: " not in told and " failed: " not in told:
            return self.plan
        elif " skipped: " in told or " failed: " in told:
            return f"REPLAN: a node failed\n{self.plan}"
        last_column = re.findall(r"(?m)(\d+)$", told.rpartition("<data>")[2])
        return f"Total {sum(map(int, last_column))}."

    def _spoil(self, plan):
        old, new = self.model_dice.choice(
            [
                ("TOOL: count", "TOOL: tally"),
                ('"input"', '"imput"'),
                ('"#node1"', '"#node9"'),
                ("ARGS: {", "ARGS: [[{"),
                ("TOOL: ", "TOOL: my_"),
                ("TOOL: ", ""),
            ]
        )
        return plan.replace(old, new)


def one_run(root, seed):
    faulty = Faulty(seed)
    weight = tool(faulty.weight)
    weight.metadata = {"idempotent": True}
    with MockOpenAI() as mock:
        mock.respond = faulty.respond
        model = ChatOpenAI(
            model="mock", base_url=mock.url, api_key="-", max_retries=0, require_finish_signal=True
        )
        record = FilesystemAgent(root, model, [weight], stream_timeout=3).chat(faulty.question)
    if re.sub(r"\n\nSources: .*", "", record.answer) == faulty.right:
        verdict = "right"
    elif record.status != "answered":
        verdict = "clear error"
    else:
        verdict = "said to be partial" if "Partial evidence:" in record.answer else "WRONG"
    if verdict != "right":
        print(f"seed {seed}, {verdict}: {record.answer!r}")
    return verdict, faulty.hits


def measure(root, runs):
    for number in range(1, FILES + 1):
        Path(root, f"m{number}.py").write_text("pass\n" + "# TODO\n" * number)
    with ThreadPoolExecutor(8) as threads:
        futures = [threads.submit(one_run, root, seed) for seed in range(runs)]
        outcomes = [future.result(HANG_SECONDS) for future in futures]
    return Counter(verdict for verdict, _ in outcomes), sum((h for _, h in outcomes), Counter())


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 200
    with tempfile.TemporaryDirectory() as folder:
        verdicts, hits = measure(folder, runs)
    calls = hits.pop("calls")
    print(f"{hits.total()} of {calls} calls hit ({hits.total() / calls:.0%}): {dict(hits)}")
    print(f"{runs} runs: {dict(verdicts)}")
    sys.exit(verdicts["WRONG"] > 0 or verdicts["right"] <= 0.95 * runs)
