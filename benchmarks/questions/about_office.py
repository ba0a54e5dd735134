"""Model-written questions about the office folder. Answers come from the records behind it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from questions.office import Office
from questions.source import Asked, counted, pairs, top

Row = dict[str, Any]


def lookup(o: Office) -> Iterator[Asked]:
    yield (
        "What's the credit limit of Hazel Legal?",
        _by(o.customers, "name")["Hazel Legal"]["credit_limit"],
    )
    yield "What was the total of order 1187?", _by(o.orders, "order_id")[1187]["total"]
    yield "How much does a Cabinet cost?", _by(o.products, "name")["Cabinet"]["price"]
    yield (
        "Which department is Elif Moreau in?",
        _by(o.staff, "name")["Elif Moreau"]["department"],
    )
    yield "What is the Warehouse department's expense budget for 2025?", o.budget["Warehouse"]
    yield "What model is the label printer?", "ZT-610"


def count(o: Office) -> Iterator[Asked]:
    yield "How many orders are still pending?", len(_where(o.orders, status="pending"))
    yield "How many ERROR lines are in the logs altogether?", len(_where(o.log, level="ERROR"))
    yield (
        "Which tickets are both urgent and still open? How many is that?",
        counted(row["ticket"] for row in _where(o.tickets, priority="urgent", status="open")),
    )
    yield (
        "Who earns more than 75,000, and how many people is that?",
        counted(row["name"] for row in o.staff if row["salary"] > 75_000),
    )
    yield (
        "How many orders were placed in March 2025, whatever their status?",
        sum(row["date"].startswith("2025-03") for row in o.orders),
    )
    yield "How many customers do we have in the West?", len(_where(o.customers, region="West"))


def read(o: Office) -> Iterator[Asked]:
    yield "Why did we change delivery companies, and who do we use now?", ["late", "Parcelhaus"]
    yield (
        "What caused the time that customers couldn't pay, how long did it last, and who is "
        "following up?",
        ["certificate", "47", "Femi Tanaka"],
    )
    yield "How much holiday do I get, and how much of it can I take into next year?", [27, 6]
    yield (
        "How far ahead do we have to tell Halden if we want out, and what do they owe us when a "
        "delivery is late?",
        list(o.terms["Halden"].values()),
    )
    yield (
        "Wasn't there a faulty product? Which one, what was wrong, and which batch?",
        ["Lantern", "hinge", "LX-4471"],
    )
    yield "Where is the warehouse relocating to, and who's in charge?", ["Dunmore", "Greta Moreau"]


def join(o: Office) -> Iterator[Asked]:
    customers, products = _by(o.customers, "customer_id"), _by(o.products, "sku")
    staff, delivered = _by(o.staff, "employee_id"), _where(o.orders, status="delivered")
    yield (
        "Which customer has the highest total of delivered orders, by name, and what is it?",
        top(_sums(delivered, lambda row: customers[row["customer_id"]]["name"], "total"), 1),
    )
    buyers = {row["customer_id"] for row in o.orders}
    yield (
        "Which customers have never placed an order? Give their names and how many they are.",
        counted(row["name"] for id, row in customers.items() if id not in buyers),
    )
    lighting = [row for row in delivered if products[row["sku"]]["category"] == "Lighting"]
    yield (
        "How many units of Lighting products have been delivered?",
        sum(row["quantity"] for row in lighting),
    )
    spent = _sums(o.expenses, lambda row: staff[row["employee_id"]]["department"], "amount")
    yield (
        "Which departments' expenses went over their 2025 budget, and by how much?",
        pairs({name: spent[name] - most for name, most in o.budget.items() if spent[name] > most}),
    )
    travel = _where(o.expenses, category="Travel")
    yield (
        "Who claimed the most in Travel expenses overall, by name, and how much?",
        top(_sums(travel, lambda row: staff[row["employee_id"]]["name"], "amount"), 1),
    )
    waiting = _where(o.tickets, status="open")
    yield (
        "How many open tickets are from customers in the North?",
        sum(customers[row["customer_id"]]["region"] == "North" for row in waiting),
    )


def report(o: Office) -> Iterator[Asked]:
    customers, delivered = _by(o.customers, "customer_id"), _where(o.orders, status="delivered")
    yield (
        "Break down the total of delivered orders by customer region.",
        pairs(_sums(delivered, lambda row: customers[row["customer_id"]]["region"], "total")),
    )
    yield (
        "Give me the number of ERROR log lines for each service, over all days.",
        pairs(Counter(row["service"] for row in _where(o.log, level="ERROR"))),
    )
    yield (
        "Summarize the expenses: the total amount for each category.",
        pairs(_sums(o.expenses, lambda row: row["category"], "amount")),
    )
    yield (
        "Make a table of our supplier contracts with the notice period of each, in days.",
        pairs({name: terms["notice"] for name, terms in o.terms.items()}),
    )
    heads = Counter(row["department"] for row in o.staff)
    payroll = _sums(o.staff, lambda row: row["department"], "salary")
    yield (
        "For each department, give the headcount and the sum of salaries.",
        pairs({name: f"{heads[name]} & {payroll[name]}" for name in heads}),
    )
    products = _by(o.products, "sku")
    yield (
        "What are our top three products by total of delivered orders? Names and amounts, please.",
        top(_sums(delivered, lambda row: products[row["sku"]]["name"], "total"), 3),
    )


def _by(rows: Iterable[Row], key: str) -> dict[Any, Row]:
    return {row[key]: row for row in rows}


def _where(rows: Iterable[Row], **wanted: str) -> list[Row]:
    return [row for row in rows if wanted.items() <= row.items()]


def _sums(rows: Iterable[Row], group: Callable[[Row], str], column: str) -> Counter[str]:
    sums: Counter[str] = Counter()
    for row in rows:
        sums[group(row)] += row[column]
    return sums
