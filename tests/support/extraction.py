"""Invoices and TODOs to extract from, and a model that knows only the text that it is sent."""

import json
import random
import re
from datetime import date, datetime, timedelta
from decimal import Decimal

PARTIES = ["Acme Tools Ltd", "Müller & Söhne GmbH", "Borealis AB", "O'Neil Freight", "Zenith Inc."]
LAYOUTS = [
    "INVOICE {n}\nFrom: {party}\nDate: {day:%Y-%m-%d}\n\n{items}\nSubtotal: {net:,.2f}\n"
    "Total due: ${total:,.2f}\n",
    "Rechnung Nr. {n}\nLieferant: {party}\nDatum: {day:%d.%m.%Y}\n{items}\n"
    "Gesamtbetrag: {german} USD\n",
    "Dear customer,\n\nThis is the bill of {party} for the work that ended on {day:%B %d, %Y}.\n"
    "{items}\nWe kindly ask you to transfer the sum of\nUSD {total:,.2f} within 30 days.\n",
    "| Vendor | {party} |\n| Issued | {day:%d %b %Y} |\n| No. | {n} |\n{items}\n"
    "| Amount | {total:.2f} |\n",
    "**** RECEIPT {n} ****\nSOLD BY    {party}\n{items}\nBALANCE    {spaced}\n"
    "PRINTED    {day:%m/%d/%y}\n",
]
CHORES = {"high": ["fix the data loss in", "close the security hole in"], "low": ["rename", "tidy"]}

_PARTY = r"(?:From:|Lieferant:|bill of|Vendor \||SOLD BY) +(.+?)(?: for the| \||\n)"
_AMOUNT = r"(?:Total due: \$|Gesamtbetrag: |sum of\sUSD |Amount \| |BALANCE +)(\d[\d., ]*\d)"
_DATES = {
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
    r"\d\d\.\d\d\.\d{4}": "%d.%m.%Y",
    r"[A-Z][a-z]+ \d\d, \d{4}": "%B %d, %Y",
    r"\d\d [A-Z][a-z]{2} \d{4}": "%d %b %Y",
    r"\d\d/\d\d/\d\d": "%m/%d/%y",
}


def write_invoices(folder, numbers):
    """Returns each file's party, date and amount, by its name."""
    folder.mkdir(parents=True, exist_ok=True)
    truth = {}
    for n in numbers:
        dice = random.Random(n)
        prices = [Decimal(dice.randrange(500, 400_000)) / 100 for _ in range(dice.randint(2, 8))]
        total = (sum(prices) * Decimal("1.19")).quantize(Decimal("0.01"))
        party, day = dice.choice(PARTIES), date(2024, 1, 1) + timedelta(dice.randrange(366))
        text = LAYOUTS[n % len(LAYOUTS)].format(
            n=n,
            party=party,
            day=day,
            items="\n".join(f"Part {dice.randrange(999)}  {price:.2f}" for price in prices),
            net=sum(prices),
            total=total,
            german=f"{total:,.2f}".translate(str.maketrans(",.", ".,")),
            spaced=f"{total:,.2f}".replace(",", " "),
        )
        (folder / f"{n:05}.txt").write_text(text, encoding="utf-8")
        truth[f"{n:05}.txt"] = party, day.isoformat(), total
    return truth


def write_todos(folder, count):
    """Returns how many there are of each severity."""
    folder.mkdir(parents=True, exist_ok=True)
    dice, truth = random.Random(count), dict.fromkeys(CHORES, 0)
    for n in range(count):
        severity = dice.choice([*CHORES])
        truth[severity] += 1
        with (folder / f"module{n // 20}.py").open("a") as file:
            file.write(
                f"def step{n}():\n    # TODO: {dice.choice(CHORES[severity])} step{n}\n    pass\n"
            )
    return truth


def items_in(prompt):
    """The text of each item, by its number."""
    return {int(n): text for n, text in re.findall(r"(?s)Item (\d+)\n<data>\n(.*?)</data>", prompt)}


def reply_to(system, prompt):
    """As untidily as models do: in a fence, out of order, and with labels such as `Low.`"""
    fields = re.findall(r"(?m)^- (.+?): (.*)", system)
    lines = [
        json.dumps(
            {"#": n} | {name: _value(kind, text) for name, kind in fields}, ensure_ascii=False
        )
        for n, text in items_in(prompt).items()
    ]
    return "```json\n" + "\n".join(reversed(lines)) + "\n```"


def reader(request):
    """The `respond` of a mock server."""
    return reply_to(*(message["content"] for message in request["messages"]))


def _value(kind, text):
    if kind.startswith("one of"):
        labels = json.JSONDecoder().raw_decode(kind.removeprefix("one of "))[0]
        labels.sort(key=lambda label: bool(re.search("high|crit|urgent|major", str(label))))
        chore = re.search(r"(?m)^text: .*|\Z", text)[0]
        label = labels[-1 if re.search("data loss|security", chore) else 0]
        return f"{label.title()}." if len(text) % 2 else label
    if kind.startswith("number") and (found := re.search(_AMOUNT, text)):
        return [int(re.sub(r"\D", "", found[1])) / 100, " ".join(found[0].split())]
    for pattern, form in _DATES.items() if kind.startswith("date") else ():
        if found := re.search(pattern, text):
            return [datetime.strptime(found[0], form).date().isoformat(), found[0]]
    return found[1] if kind.startswith("text") and (found := re.search(_PARTY, text)) else None
