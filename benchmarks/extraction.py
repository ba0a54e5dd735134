"""`extract` on generated invoices and TODOs: its calls, its time, and whether it is right.

Usage: python benchmarks/extraction.py [--invoices N] [--todos N] [--instant]

The mock model knows each question's plan, but no answer: it reads every value from the text that
it is sent. It keeps the simulated pace of the comparison with other agents.
"""

import argparse
import os
import random
import re
import sys
import tempfile
import time
from decimal import Decimal
from pathlib import Path

from dagrep import FilesystemAgent

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from peers.wire import INSTANT, Pace, paced, plain

from support.extraction import reply_to, write_invoices, write_todos
from support.mock_openai import CUT, MockOpenAI, Refusal, Stream

TOTAL = "For each invoice, get the party, date and amount, and total them."
RATE = "Rate each TODO as low or high, and count them."
PLANS = {
    TOTAL: 'n1 = extract(path=".", fields={"party": "text", "day": "date", "amount": "number"})\n'
    'n2 = sql(query="SELECT sum(amount) total FROM #n1")\nANSWER: The total is #n2.total.',
    RATE: 'n1 = grep(pattern="TODO")\n'
    'n2 = extract(input=#n1, fields={"severity": ["low", "high"]})\n'
    'n3 = count(input=#n2, by="severity")\nANSWER:\n#n3',
}
FAULTS = [
    lambda _: Refusal(500),
    lambda _: Refusal(429, headers={"retry-after": "1"}),
    lambda _: Refusal(400),
    lambda _: Stream(["I am sorry, but I cannot help with that."]),
    lambda good: Stream([*good.pieces[: len(good.pieces) // 2], CUT]),
    lambda good: Stream(good.pieces[: len(good.pieces) // 2], finish="length"),
]


class Model:
    def __init__(self, pace):
        self.pace, self.dice, self.failing = pace, random.Random(1), 0.0
        self.calls = self.failed = 0

    def __call__(self, sent):
        arrived, request = time.monotonic(), plain(sent)
        system, prompt = request["messages"][0]["text"], request["messages"][-1]["text"]
        if plan := next((plan for asked, plan in PLANS.items() if prompt.endswith(asked)), None):
            return paced(request, {"text": plan}, "", self.pace, arrived)
        self.calls += 1
        good = paced(request, {"text": reply_to(system, prompt)}, "", self.pace, arrived)
        if self.dice.random() >= self.failing:
            return good
        self.failed += 1
        return self.dice.choice(FAULTS)(good)


def measure(name, model, agent, question, is_right):
    model.calls = model.failed = 0
    started = time.perf_counter()
    record = agent.chat(question)
    seconds, usage = time.perf_counter() - started, record.usage
    right = record.filled and is_right(agent, record)
    print(
        f"| {name} | {model.calls:,} | {model.failed} | {usage.input_tokens or 0:,} | "
        f"{usage.output_tokens or 0:,} | {seconds:.1f} | {'yes' if right else 'NO'} |",
        flush=True,
    )
    return right


def invoices_are_right(folder, truth):
    """The total to the cent, every value, and that each value's origin is a line that has it."""

    def is_right(agent, record):
        total = Decimal(re.search(r"is ([\d,.]+\d)", record.answer)[1].replace(",", ""))
        rows = agent.rows("n1")
        found = {r["path"]: (r["party"], r["day"], Decimal(str(r["amount"]))) for r in rows}
        for row, origin in zip(rows, agent.origins("n1"), strict=True):
            lines = (folder / row["path"]).read_text(encoding="utf-8").split("\n")
            at = {name: " ".join(lines[first - 1 : last]) for name, first, last in origin["values"]}
            cents = f"{row['amount']:.2f}".replace(".", "")
            if not (
                row["party"] in at["party"]
                and row["day"][-2:] in at["day"]
                and cents in re.sub(r"\D", "", at["amount"])
            ):
                return False
        return found == truth and total == sum(amount for *_, amount in truth.values())

    return is_right


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--invoices", type=int, default=200)
    parser.add_argument("--todos", type=int, default=1000)
    parser.add_argument("--instant", action="store_true", help="no pace: dagrep's own time")
    given = parser.parse_args()
    model = Model(INSTANT if given.instant else Pace())
    with tempfile.TemporaryDirectory() as temporary, MockOpenAI() as server:
        server.respond = model
        os.environ.update(server.env, DAGREP_HOME=f"{temporary}/home")
        bills, code = Path(temporary, "bills"), Path(temporary, "code")
        truth = write_invoices(bills, range(given.invoices))
        severities = write_todos(code, given.todos)
        summed = invoices_are_right(bills, truth)

        def rated(agent, _):
            return {row["severity"]: row["count"] for row in agent.rows()} == severities

        def job(name, folder, question, is_right, **settings):
            agent = FilesystemAgent(folder, extract_tokens=10**9, **settings)
            return measure(name, model, agent, question, is_right)

        print("| Job | Extraction calls | Failed | Tokens in | Out | Seconds | Right |")
        print("|---|---|---|---|---|---|---|")
        right = [job(f"{given.invoices:,} invoices", bills, TOTAL, summed)]
        truth |= write_invoices(bills, [given.invoices])
        right.append(job("again, with one more", bills, TOTAL, summed))
        right.append(job(f"{given.todos:,} TODOs", code, RATE, rated))
        model.failing = 0.2
        right.append(job("invoices, a fifth of calls failing", bills, TOTAL, summed, cache=False))
        right.append(job("TODOs, a fifth of calls failing", code, RATE, rated, cache=False))
    sys.exit(not all(right))


if __name__ == "__main__":
    main()
