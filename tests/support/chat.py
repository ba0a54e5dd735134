"""A folder to serve, and the chat page as a person uses it."""

import socket
import threading
from contextlib import suppress

from playwright.sync_api import expect

from support.documents import pdf, xlsx
from support.plans import node

ODD_NAME = "<img src=x onerror=alert(1)> *b* [c](d).txt"
STOCK = [[f"sku{n}", n] for n in range(400)]
FEES = [(72, ["name", "Ada", "Ada", "Bo"]), (272, ["fee", "10", "20", "20"])]
FILES = {
    "shop/app.ini": "[server]\nhost = localhost\nport = 8080\n",
    "shop/src/main.py": "def main():\n    # TODO: parse flags\n    serve()\n",
    "shop/long.log": "".join(f"entry {n}\n" for n in range(1, 1201)),
    "shop/orders.csv": 'Orders of May\n\nid,item,total\n1,"two\nlines",5\n'
    + "".join(f"{2**60 + n},thing {n},{n}\n" for n in range(2, 451)),
    "shop/stock.xlsx": xlsx({"Old": [["x"], [1]], "New": [["sku", "left"], *STOCK]}),
    "shop/terms.pdf": pdf(["Cover", [(72, 100, "Pay now."), (72, 400, "Pay now.")]]),
    "shop/fees.pdf": pdf(
        [[(x, 100 + 20 * n, text) for x, column in FEES for n, text in enumerate(column)]]
    ),
    "shop/wide.txt": "x" * 50_000,
    "shop/logo.png": "\0\0",
    f"shop/{ODD_NAME}": "<script>alert(2)</script> needle\n",
    "shop/.env": "TOKEN=hidden\n",
    "shop/.env copy": "TOKEN=hidden\n",
    "shop/notes.txt": "-----BEGIN RSA PRIVATE KEY-----\nhidden\n",
    "shop/payroll.txt": "hidden\n",
    "docs/guide.md": "# Guide\nOpen at nine.\n",
    "diary.txt": "hidden\n",
    "own.py": '''
import time
from pathlib import Path
from langchain_core.tools import tool

@tool
def note(name: str, text: str) -> str:
    """Write a note."""
    Path(f"{name}.note").write_text(text)
    return "noted"

@tool
def close_ticket(ticket_id: int, comment: str) -> str:
    """Close a ticket. Given "slow", it takes until it is told to end."""
    with open("tickets", "a") as log:
        print(ticket_id, comment, file=log)
    while comment == "slow" and not Path("go").exists():
        time.sleep(0.02)
    return "closed"

writers = [note, close_ticket]
''',
}
PORT_PLAN = node("node1", "grep", pattern="^port", path="app.ini")


class Gate(threading.Event):
    """A piece of a mock model's reply at which it waits for the test."""

    def __call__(self):
        self.wait(30)


class Chat:
    def __init__(self, page, address):
        self.page = page
        self.box = page.get_by_role("textbox", name="Question")
        self.questions, self.answers = page.locator(".question"), page.locator(".markdown")
        self.notice, self.viewer = page.locator("#notice"), page.locator("#viewer")
        page.emulate_media(reduced_motion="reduce")  # with no GPU, animations cost CPU time
        page.goto(address)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def ask(self, question):
        self.box.fill(question)
        self.box.press("Enter")

    def settled(self):
        expect(self.page.locator("#turns")).to_have_attribute("aria-busy", "false")

    def answered(self, *texts):
        expect(self.answers).to_have_text(list(texts))
        self.settled()

    def open_graph(self):
        self.page.get_by_text("Execution graph").last.click()

    def marks(self, kind, state):
        return self.page.locator(f".xg-vertex .xg-mark[data-kind={kind}][data-state={state}]")


class Cable:
    """Relays a free loopback port to `port`, and can be pulled."""

    def __init__(self, port):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._port, self._ends, self.connected = port, [], True
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._ends.append(self._listener)
        self.pull()

    def pull(self):
        self.connected = False
        while self._ends:
            with self._ends.pop() as end, suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                if not self.connected:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._port))
                self._ends += [near, far]
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)
