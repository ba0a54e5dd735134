"""`extract`, with a model that reads only what it is sent."""

import json
import random
import re
import threading
import time
import zipfile
from collections import Counter
from email.message import EmailMessage

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from dagrep import FilesystemAgent, create_graph
from dagrep.agent.execute.extract.bearing import Bearing
from dagrep.agent.execute.extract.fields import Field
from dagrep.agent.execute.extract.items import Item, Line, Part
from dagrep.agent.execute.extract.quotes import check
from support.extraction import items_in, reader, write_invoices, write_todos
from support.mock_openai import CUT, Refusal, Stream
from support.plans import by_id, node, of_type
from support.servers import question

AGAINST, OPEN, FOR = Bearing
FIELDS = {"party": "text", "day": "date", "amount": "number"}
EXTRACT = node("node1", "extract", path="bills", fields=FIELDS)
TOTAL = EXTRACT + node("node2", "sql", query="SELECT sum(amount) total FROM #node1")
TOTAL += "ANSWER: #node2.total"


@pytest.fixture
def bills(tmp_path, mock):
    mock.respond = reader
    return write_invoices(tmp_path / "bills", range(30))


def run(folder, plan=EXTRACT, **settings):
    return by_id(FilesystemAgent(folder, **settings).run_plan(plan))["node1"]


def expected(bills):
    return [
        {"path": f"bills/{name}", "party": party, "day": day, "amount": float(amount)}
        for name, (party, day, amount) in bills.items()
    ]


def items(request):
    return items_in(request["messages"][1]["content"])


def test_invoices_become_typed_rows_with_a_place_for_every_value(tmp_path, bills, mock):
    agent = FilesystemAgent(tmp_path)
    mock.says(TOTAL)
    events = list(agent.chat_stream("Total?"))
    total = sum(amount for *_, amount in bills.values())
    assert events[-1]["answer"].startswith(
        f"{total:,}".rstrip("0") + "\n\nSources: bills/00000.txt:2-"
    )
    assert agent.rows("node1") == expected(bills)
    assert len(mock.requests) == 1 + 2
    last = of_type(events, "progress")[-1]
    assert (last["id"], last["done"], last["total"], last["failed"]) == ("node1", 30, 30, 0)
    for row, origin in zip(agent.rows("node1"), agent.origins("node1"), strict=True):
        lines = (tmp_path / row["path"]).read_text().split("\n")
        places = {name: " ".join(lines[a - 1 : b]) for name, a, b in origin["values"]}
        assert row["party"] in places["party"] and row["day"][-2:] in places["day"]
        assert f"{row['amount']:.2f}".replace(".", "") in re.sub(r"\D", "", places["amount"])


def test_a_rerun_pays_only_for_what_is_new(tmp_path, bills, mock):
    run(tmp_path)
    mock.requests.clear()
    assert run(tmp_path).cached and not mock.requests
    bills |= write_invoices(tmp_path / "bills", [30])
    assert run(tmp_path).rows == expected(bills)
    assert [len(items(request)) for request in mock.requests] == [1]


def test_rows_are_rated_in_fixed_labels_and_a_moved_line_stays_cached(tmp_path, mock):
    truth, mock.respond = write_todos(tmp_path, 118), reader
    plan = node("todos", "grep", pattern="TODO", context=1)
    plan += node("node1", "extract", input="#todos", fields={"severity": ["low", "high"]})
    assert Counter(row["severity"] for row in run(tmp_path, plan).rows) == truth
    file = tmp_path / "module0.py"
    file.write_text("import os\n\n" + file.read_text())
    assert run(tmp_path, plan).cached


def test_rows_that_only_name_files_stand_for_those_files(tmp_path, bills):
    plan = node("found", "find", path="bills") + node("node1", "extract", ["found"], fields=FIELDS)
    assert [row["amount"] for row in run(tmp_path, plan).rows] == [
        r["amount"] for r in expected(bills)
    ]


@pytest.mark.parametrize(
    "fault",
    [
        lambda _: Refusal(500),
        lambda _: Refusal(400),
        lambda _: "I cannot help with that.",
        lambda good: Stream([good[:90], CUT]),
        lambda good: Stream([good[:200]], finish="length"),
        lambda good: "\n".join(good.split("\n")[::2]),
    ],
)
def test_faults_lose_nothing(tmp_path, bills, mock, fault):
    turns = iter(range(999))
    mock.respond = lambda r: fault(reader(r)) if next(turns) % 5 == 0 else reader(r)
    result = run(tmp_path)
    assert (result.rows, result.complete) == (expected(bills), True)


def test_absent_failed_and_unsupported_are_told_apart_and_only_successes_cached(
    tmp_path, bills, mock
):
    (tmp_path / "bills/00000.txt").write_text("From: Acme\nThanks for your order.\n")
    (tmp_path / "bills/broken.pdf").write_bytes(b"%PDF-1.4 and no more")

    def respond(request):
        if "00001.txt" in str(request["messages"]):
            return Refusal(400, "no thanks")
        wrong = str(float(bills["00002.txt"][2]))
        return reader(request).replace(f"[{wrong},", "[999.5,")

    mock.respond = respond
    record = FilesystemAgent(tmp_path).run_plan(TOTAL)
    rows = record.nodes[0].rows
    assert [row["amount"] for row in rows[:3]] == [None] * 3
    assert [(row["extract_problem"] or "")[:11] for row in (*rows[:4], rows[-1])] == [
        *("", "failed: The", "unsupported", "", "failed: cou")
    ]
    assert "does not say 999.5" in rows[2]["extract_problem"]
    assert "2 of 31 items failed, so totals lack them: bills/00001.txt" in record.answer
    assert not record.nodes[1].complete

    mock.requests.clear()
    mock.respond = reader
    assert run(tmp_path).rows[1]["amount"] == float(bills["00001.txt"][2])
    assert [len(items(request)) for request in mock.requests] == [2]


def test_a_value_of_another_item_is_caught_and_asked_again(tmp_path, bills, mock):
    def swap(request):
        return re.sub(r'"#": ([12]),', lambda m: f'"#": {3 - int(m[1])},', reader(request))

    mock.respond = lambda request: swap(request) if len(items(request)) > 1 else reader(request)
    assert run(tmp_path).rows == expected(bills)


def test_a_model_that_never_works_is_given_up_quickly(tmp_path, mock):
    write_invoices(tmp_path / "bills", range(300))
    mock.respond = lambda _: Refusal(401, "bad key")
    result = run(tmp_path)
    assert result.status == "failed" and "Check the API key" in result.error
    assert len(mock.requests) < 45


def test_a_rate_limit_narrows_the_calls_in_flight(tmp_path, mock):
    bills, slots = write_invoices(tmp_path / "bills", range(60)), threading.Semaphore(2)

    def respond(request):
        if not slots.acquire(blocking=False):
            return Refusal(429, headers={"retry-after-ms": "30"})
        time.sleep(0.02)
        slots.release()
        return reader(request)

    mock.respond = respond
    assert run(tmp_path, evidence_tokens=300).rows == expected(bills)


@pytest.mark.slow
def test_the_time_limit_counts_by_the_call(tmp_path, bills, mock):
    mock.respond = lambda request: Stream([0.6, reader(request)])
    assert run(tmp_path, tool_timeout=1, max_parallel=1).complete


def test_a_long_text_is_split_and_never_cut(tmp_path, mock):
    filler = "".join(f"Clause {n} is of no interest at all.\n" for n in range(300))
    text = (
        f"From: Acme\n{filler}{'word ' * 2000}Total due: $12.50 {'word ' * 900}\n{filler}2024-05-06"
    )
    (tmp_path / "bills").mkdir()
    (tmp_path / "bills/long.txt").write_text(text)
    mock.respond = reader
    [row] = run(tmp_path, evidence_tokens=1000).rows
    assert row == {"path": "bills/long.txt", "party": "Acme", "day": "2024-05-06", "amount": 12.5}
    sent = "".join(text for request in mock.requests for text in items(request).values())
    assert sent.count("word") >= 2900 and all(line in sent for line in filler.splitlines())


@pytest.mark.parametrize(("decides", "amount"), [(True, 20.0), (False, None)])
def test_parts_that_disagree_are_shown_together(tmp_path, mock, decides, amount):
    filler = "Nothing of interest stands in this line.\n" * 200
    (tmp_path / "bills").write_text(f"Total due: $10.00\n{filler}Total due: $20.00\n")

    def respond(request):
        found = re.findall(r"Total due: \$(\d+)\.00", items(request)[1])
        last = found[-1] if found and (decides or len(found) == 1) else None
        return json.dumps({"#": 1, "amount": last and [int(last), f"${last}.00"]})

    # Each part sees the opening lines, so keep the first amount out of them.
    file = tmp_path / "bills"
    file.write_text(filler + file.read_text())
    mock.respond = respond
    result = run(
        tmp_path,
        node("node1", "extract", path="bills", fields={"amount": "number"}),
        evidence_tokens=1000,
    )
    assert (result.rows[0]["amount"], result.complete) == (amount, decides)


@pytest.mark.parametrize("most", [999, 40])
def test_many_gives_each_thing_once_across_parts_and_cut_replies(tmp_path, mock, most):
    dice = random.Random(1)
    things = [(dice.choice(["nut", "bolt"]), dice.randint(1, 3)) for _ in range(300)]
    (tmp_path / "list.txt").write_text(
        "Stock\n" + "".join(f"a {n} of size {q}\n" for n, q in things)
    )

    def respond(request):
        lines = []
        for number, text in items(request).items():
            found = re.findall(r"(a (\w+) of size (\d))", text)
            if len(found) > most:
                return Stream(['{"#": 1, "rows": [{"thing": "nut"'], finish="length")
            rows = [{"thing": name, "size": [int(size), line]} for line, name, size in found]
            lines.append(json.dumps({"#": number, "rows": rows}))
        return "\n".join(lines)

    mock.respond = respond
    fields = {"thing": "text", "size": "number"}
    result = run(tmp_path, node("node1", "extract", path="list.txt", fields=fields, many=True))
    assert [(row["thing"], row["size"]) for row in result.rows] == things


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_above_the_budget_it_asks_first(tmp_path, bills, mock, decision):
    saver, thread = InMemorySaver(), {"configurable": {"thread_id": "a"}}
    settings = {"checkpointer": saver, "extract_tokens": 100, "input_price": 1e3, "output_price": 0}
    mock.says(TOTAL, *["I may not."] * (decision == "reject"))
    [pause] = create_graph(tmp_path, **settings).invoke(question("Total?"), thread)["__interrupt__"]
    [action] = pause.value["action_requests"]
    assert re.search(r"about [\d,]+ tokens in 2 model calls, at a cost", action["description"])
    assert len(mock.requests) == 1
    state = create_graph(tmp_path, **settings).invoke(Command(resume=decision), thread)
    nodes = state["messages"][-1].response_metadata["dagrep"]["nodes"]
    assert (nodes[0]["total"], len(mock.requests)) == (
        (30, 3) if decision == "approve" else (None, 2)
    )


def test_with_nobody_to_ask_it_says_what_it_would_spend(tmp_path, bills, mock):
    assert "DAGREP_EXTRACT_TOKENS" in run(tmp_path, extract_tokens=100).error
    assert "DAGREP_MAX_EXTRACT_ITEMS" in run(tmp_path, max_extract_items=29).error
    assert not mock.requests


@pytest.mark.parametrize(
    ("args", "error"),
    [
        ({"fields": FIELDS}, "either path or input"),
        ({"path": "bills", "fields": {"a": "money"}}, "a must be text, number"),
        ({"path": "bills", "fields": {}}, "must give 1 to 50 names"),
        ({"path": "bills", "fields": {"path": "text"}}, "rename that field"),
        ({"path": "absent", "fields": FIELDS}, "absent"),
    ],
)
def test_bad_arguments(tmp_path, bills, args, error):
    assert error in run(tmp_path, node("node1", "extract", **args)).error


def test_a_web_page_is_read_by_its_visible_words(tmp_path, mock):
    (tmp_path / "bills").mkdir()
    page = "<style>p {}</style>\n<p>From: M&uuml;ller</p>\n<p>Total due: <b>$12.50</b></p>"
    (tmp_path / "bills/a.html").write_text(page)
    mock.respond, agent = reader, FilesystemAgent(tmp_path)
    agent.run_plan(EXTRACT)
    assert agent.rows() == [
        {"path": "bills/a.html", "party": "Müller", "day": None, "amount": 12.5}
    ]
    assert agent.origins()[0]["values"] == (("amount", 3, 3), ("party", 2, 2))


def test_members_are_items_and_what_may_hold_text_is_never_dropped_silently(tmp_path, mock):
    (folder := tmp_path / "bills").mkdir()
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr("b.txt", "Total due: $1.00")
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "a@example.com", "Your bill"
    mail.set_content("Total due: $2.00")
    mail.add_attachment("Total due: $2.00", filename="d.txt")
    (folder / "c.eml").write_bytes(bytes(mail))
    (folder / "e.dat").write_bytes(b"\0\1\2" * 99)
    mock.respond = reader
    result = run(tmp_path)
    amounts = {row["path"].removeprefix("bills/"): row["amount"] for row in result.rows}
    assert amounts == {"a.zip/b.txt": 1, "c.eml": 2, "c.eml/d.txt": 2, "e.dat": None}
    assert not result.complete and "may count twice: bills/c.eml" in " ".join(result.notes)


def test_secrets_are_not_sent(tmp_path, bills, mock):
    (tmp_path / "bills/.env").write_text("TOKEN=hidden\n")
    assert run(tmp_path).total == 30 and "hidden" not in str(mock.requests)


@pytest.mark.parametrize(
    ("kind", "value", "quote", "bearing"),
    [
        ("number", 1234.5, "Summe: 1.234,50 €", FOR),
        ("number", 1234.5, "CHF 1'234.50", FOR),
        ("number", 123456.0, "₹1,23,456", FOR),
        ("number", -40, "(40.00)", FOR),
        ("number", 150, "qty 2 150.00", FOR),
        ("number", 1_200_000, "$1.2 million", FOR),
        ("number", 0.125, "12.5 %", FOR),
        ("number", 30, "thirty days", OPEN),
        ("number", 1250, "12.50", AGAINST),
        ("number", 1_200_000, "1.2 metres", AGAINST),
        ("number", 1234.5, "Total", AGAINST),
        ("number", 1234, "1,234.50", AGAINST),
        ("date", "2024-03-05", "5. März 2024", FOR),
        ("date", "2024-03-05", "5th of Mar '24", FOR),
        ("date", "2024-03-05", "2024年3月5日", FOR),
        ("date", "2024-04-05", "March 5, 2024", AGAINST),
        ("date", "2023-03-05", "05/03/24", AGAINST),
        ("date", "2024-03-05", "on delivery", AGAINST),
        ("number", 50, "Total due", OPEN),
        ("number", 5e9, "5 million", AGAINST),
        ("number", 5000, "$5m", AGAINST),
        ("number", 2.5e9, "2,5 Mrd. Euro", FOR),
        ("number", 0.0015, "1.5E-3", FOR),
        ("number", 40, "Total: -$40.00", AGAINST),
        ("number", 40, "EUR-40,00", AGAINST),
        ("number", 20, "Keep at −20 degrees", AGAINST),
        ("number", -20, "Keep at −20 degrees", FOR),
        ("number", -40, "Total: $40.00", OPEN),
        ("number", -40, "40.00 CR", FOR),
        ("number", 40, "($40.00)", OPEN),
        ("number", 40, "40,00-", OPEN),
        ("number", 40, "40,- Euro", FOR),
        ("number", 40, "Total - 40.00", FOR),
        ("number", 40, "Total----40.00", FOR),
        ("number", 20, "$10-$20", FOR),
        ("number", 40, "INV-40", FOR),
        ("number", 30, "thirty (30) days", FOR),
        ("date", "2024-03-03", "3 May 2024", AGAINST),
        ("date", "2024-03-03", "03/11/2024", AGAINST),
        ("date", "2024-05-03", "2024-03-05", AGAINST),
        ("date", "2024-05-03", "2024年3月5日", AGAINST),
        ("date", "2024-05-03", "05.03.2024", AGAINST),
        ("date", "2024-03-24", "03/05/24", AGAINST),
        ("date", "2024-05-03", "05/03/2024", FOR),
        ("date", "2024-03-05", "2024-03-05T10:00", FOR),
        ("date", "2024-03-05", "05-MAR-24", FOR),
        ("date", "2024-06-05", "marché du 5 juin 2024", FOR),
        ("date", "2031-05-03", "May 3", OPEN),
        ("date", "2024-05-30", "within 30 days", OPEN),
        ("text", "Acme", "From: ACME Ltd", FOR),
        ("text", "Globex", "From: Acme Ltd", OPEN),
        ("text", "INV-10", "No. INV-1042", OPEN),
        ("text", "The buyer has a month in which to pay", "net 30", FOR),
    ],
)
def test_what_a_quote_bears_out(kind, value, quote, bearing):
    part = Part(Item({}, [Line(quote, 1)]), range(1))
    [found] = check([{"x": [value, quote]}], [Field("x", kind)], part)
    assert (AGAINST if found.unsupported else OPEN if found.inferred else FOR) is bearing


def test_a_minus_that_the_quote_leaves_out_is_asked_for_again(tmp_path, mock):
    (tmp_path / "bills").write_text("Total: -$40.00")
    mock.says('{"amount": [40, "40.00"]}', '{"amount": [-40, "40.00"]}')
    result = run(tmp_path, node("node1", "extract", path="bills", fields={"amount": "number"}))
    assert (result.rows[0]["amount"], result.notes) == (-40, [])
    assert "a minus stands before it" in mock.told()


def test_a_value_on_the_models_word_is_seen_before_it_is_an_answer(tmp_path, mock):
    (tmp_path / "bills").write_text("Total: $40.00")
    mock.says(TOTAL, '{"amount": [-40, "$40.00"]}', "It may be 40.")
    assert FilesystemAgent(tmp_path).chat("Total?").answer.startswith("It may be 40.")
    assert "in 1 of 1 rows, such as '-40' for '$40.00' in bills" in mock.told()


def test_a_quote_may_not_start_inside_a_number(tmp_path, mock):
    (tmp_path / "bills").write_text("Total 1,234.50")
    mock.respond = lambda _: '{"#": 1, "party": null, "day": null, "amount": [234.5, "234.50"]}'
    assert "is not in the text" in run(tmp_path).rows[0]["extract_problem"]
