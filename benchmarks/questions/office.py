"""The records of a made-up wholesaler, from a seed, and the folder that holds them."""

import csv
import json
import random
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from support import documents

REGIONS = ("North", "South", "East", "West")
DEPARTMENTS = ("Sales", "Warehouse", "Finance", "Support")
SERVICES = ("checkout", "inventory", "mailer", "gateway")
GOODS = {
    "Furniture": ("Desk", "Chair", "Shelf", "Cabinet"),
    "Lighting": ("Lamp", "Spotlight", "Lantern", "Bulb"),
    "Stationery": ("Notebook", "Stapler", "Binder", "Marker"),
}
SUPPLIERS = ("Norvik", "Halden", "Ostrava", "Pellam")
_FIRST = ("Ana", "Bram", "Chloe", "Dev", "Elif", "Femi", "Greta", "Hugo")
_LAST = ("Okafor", "Lindqvist", "Moreau", "Tanaka")
_TREES = ("Alder", "Birch", "Cedar", "Elm", "Hazel", "Juniper", "Larch", "Maple", "Rowan", "Willow")
_TRADES = ("Dental", "Studios", "Legal", "Foods")
_SMALL_TALK = (
    "The kitchen rota stays as it is.",
    "Stock counts matched the system this month.",
    "The spring catalogue is with the printer.",
    "Nobody had anything to add on parking.",
    "Two demo chairs came back from the trade fair.",
    "The fire drill went to plan.",
)
DECISIONS = {
    "02": "We will move the warehouse to Dunmore Quay. Greta Moreau leads the move.",
    "04": "Couriers: we drop Swiftline after 17 late parcels and switch to Parcelhaus.",
    "05": "The summer party is at the Boathouse, with a budget of 2,350 euros.",
    "08": "The Lantern is recalled because of a loose hinge. Its batch is LX-4471.",
    "10": "Shipping becomes free for baskets above 175 euros, starting in November.",
}


class Office:
    def __init__(self, seed: int = 2025) -> None:
        self._random = rng = random.Random(seed)
        self.staff = [
            {"employee_id": f"E{n:02}", "name": name, "department": rng.choice(DEPARTMENTS)}
            | {"salary": rng.randrange(38_000, 82_000, 50)}
            for n, name in enumerate((f"{a} {b}" for a in _FIRST for b in _LAST), 1)
        ]
        self.customers = [
            {"customer_id": f"C{n:02}", "name": name, "region": rng.choice(REGIONS)}
            | {"credit_limit": rng.randrange(2_000, 30_000, 250)}
            for n, name in enumerate((f"{a} {b}" for a in _TREES for b in _TRADES), 1)
        ]
        goods = [(kind, name) for kind, names in GOODS.items() for name in names]
        self.products = [
            {"sku": f"P{n:02}", "name": name, "category": kind, "price": rng.randrange(4, 240)}
            for n, (kind, name) in enumerate(goods, 1)
        ]
        buyers = rng.sample(self.customers, 36)
        self.orders = [self._order(n, rng.choice(buyers)) for n in range(1001, 1301)]
        self.expenses = [
            {"date": self._day(), "employee_id": rng.choice(self.staff)["employee_id"]}
            | {"category": rng.choice(("Travel", "Meals", "Training", "Equipment"))}
            | {"amount": rng.randrange(12, 900)}
            for _ in range(120)
        ]
        self.tickets = [
            {"ticket": f"T{n}", "customer_id": rng.choice(self.customers)["customer_id"]}
            | {"priority": rng.choices(("low", "normal", "urgent"), (4, 5, 2))[0]}
            | {"status": rng.choices(("open", "closed"), (1, 3))[0], "opened": self._day()}
            for n in range(501, 591)
        ]
        self.budget = {name: rng.randrange(9_000, 18_000, 500) for name in DEPARTMENTS}
        self.terms = {
            name: {"notice": notice, "penalty": rng.randrange(150, 950, 25)}
            for name, notice in zip(SUPPLIERS, rng.sample((30, 45, 60, 120), 4), strict=True)
        }
        self.log = [self._entry(day, n) for day in (1, 2, 3) for n in range(400)]

    def _day(self) -> str:
        return str(date(2025, 1, 1) + timedelta(self._random.randrange(365)))

    def _order(self, number: int, customer: dict[str, Any]) -> dict[str, Any]:
        rng = self._random
        product, quantity = rng.choice(self.products), rng.randint(1, 20)
        return {
            "order_id": number,
            "date": self._day(),
            "customer_id": customer["customer_id"],
            "sku": product["sku"],
            "quantity": quantity,
            "total": quantity * product["price"],
            "status": rng.choices(("delivered", "pending", "cancelled"), (16, 3, 1))[0],
        }

    def _entry(self, day: int, number: int) -> dict[str, str]:
        rng = self._random
        level = rng.choices(("INFO", "WARN", "ERROR"), (44, 4, 2))[0]
        said = {"INFO": "request handled", "WARN": "slow response", "ERROR": "request failed"}
        minutes, seconds = divmod(number * 210 + rng.randrange(200), 60)
        return {
            "time": f"2025-09-0{day}T{minutes // 60:02}:{minutes % 60:02}:{seconds:02}",
            "level": level,
            "service": rng.choice(SERVICES),
            "text": f"{said[level]} id={rng.getrandbits(24):06x}",
        }

    def write(self, root: Path) -> None:
        tables = {
            "sales/orders.csv": self.orders,
            "sales/customers.csv": self.customers,
            "finance/expenses.csv": self.expenses,
            "people/staff.csv": self.staff,
        }
        for name, rows in tables.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            with (root / name).open("w", newline="") as file:
                writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
                writer.writeheader()
                writer.writerows(rows)
        for name, content in (self._texts() | self._documents()).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def _texts(self) -> dict[str, Any]:
        files = {
            "sales/products.json": json.dumps(self.products, indent=2),
            "support/tickets.json": json.dumps(self.tickets, indent=2),
            "it/printers.txt": "Printers\n\nFirst floor: model KX-220, tray 2 jams.\n"
            "Warehouse: label printer, model ZT-610.\n",
            "it/incident-2025-09.md": "# Shop outage\n\nCustomers could not pay for 47 minutes."
            "\n\n## Cause\n\nThe TLS certificate of the gateway had expired.\n\n## Follow-up\n\n"
            "Femi Tanaka adds an alert that fires 21 days before a certificate runs out.\n",
        }
        for entry in self.log:
            name = f"logs/shop-{entry['time'][:10]}.log"
            line = "{time} {level} [{service}] {text}\n".format(**entry)
            files[name] = files.get(name, "") + line
        rng = random.Random(0)
        for month in (f"{n:02}" for n in range(1, 13)):
            items = [*rng.sample(_SMALL_TALK, 3), *filter(None, [DECISIONS.get(month)])]
            body = "".join(f"- {item}\n" for item in items)
            files[f"notes/meeting-2025-{month}.md"] = f"# Team meeting, 2025-{month}\n\n{body}"
        return files

    def _documents(self) -> dict[str, Any]:
        budget = [["department", "expense_budget"], *map(list, self.budget.items())]
        files = {
            "finance/budget-2025.xlsx": documents.xlsx({"Budget": budget}),
            "people/handbook.docx": documents.docx(
                [
                    "# Leave",
                    "Everyone has 27 days of paid leave a year. Up to 6 unused days carry over.",
                    "# Travel",
                    "Hotels are refunded up to 140 euros a night. Claim within 35 days.",
                    "# Working from home",
                    "Agree your days at home with your team.",
                ]
            ),
        }
        for name, terms in self.terms.items():
            files[f"contracts/{name.lower()}.pdf"] = documents.pdf(
                [
                    f"Supply agreement with {name}\n1. Goods are delivered weekly.",
                    f"2. Either party may end this agreement with {terms['notice']} days' notice.\n"
                    f"3. For each late delivery the supplier pays {terms['penalty']} euros.",
                ]
            )
        return files
