"""Checking an answer, taking it away, and what a run has done: the page in Chromium."""

import csv
import io
import re
import time

import openpyxl
import pytest
from playwright.sync_api import expect

from support.chat import PORT_PLAN
from support.mock_openai import STALL, Refusal, Stream
from support.plans import node

pytestmark = pytest.mark.slow

BIG = 1234567890123456789
DROP = """() => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File(["gate code 4711"], "memo.txt"));
  document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""


@pytest.fixture
def tickets(site):
    log = site / "tickets"
    log.write_text("")
    (site / "go").unlink(missing_ok=True)
    yield lambda: log.read_text().splitlines()
    (site / "go").touch()


def download(chat, name):
    with chat.page.expect_download() as started:
        chat.button(name).click()
    return started.value.path().read_bytes()


def test_an_edit_keeps_a_large_number_and_a_wrong_one_comes_back(chat, page, model, tickets):
    model.says(node("a", "close_ticket", ticket_id=BIG, comment="old"), "Closed.")
    chat.ask("Close it")
    expect(page.locator(".approval pre")).to_contain_text(str(BIG))
    expect(page.locator(".xg-args")).to_contain_text(str(BIG))
    chat.ask("Something else")
    chat.button("Go back").click()
    expect(chat.box).to_have_value("Something else")

    chat.button("Edit").click()
    editor = page.get_by_role("textbox", name="Arguments")
    wrong = editor.input_value().replace("comment", "coment")
    editor.fill(wrong)
    chat.button("Approve").click()
    expect(page.locator(".approvals")).to_contain_text("'coment'")
    expect(editor).to_have_value(wrong)
    editor.fill(wrong.replace("coment", "comment").replace("old", "new"))
    chat.button("Approve").click()
    chat.answered("Closed.")
    assert tickets() == [f"{BIG} new"]
    expect(page.locator(".writes")).to_have_text(
        f'close_ticket(ticket_id={BIG}, comment="new")done'
    )


def test_a_write_outlasts_a_stop_and_a_retry(chat, page, model, tickets):
    quick, slow = (node(c, "close_ticket", ticket_id=7, comment=c) for c in ("quick", "slow"))
    model.says(quick + slow, quick + slow, "Hello.")
    chat.ask("Close both")
    for _ in range(2):
        chat.button("Approve").first.click()
    while len(tickets()) < 2:
        time.sleep(0.02)
    chat.button("Stop").click()
    listed = [re.compile('"quick".done$'), re.compile('"slow".may have taken effect$')]
    expect(page.locator(".writes li")).to_have_text(listed)
    expect(page.locator(".xg-outcome").last).to_have_text("may have run")

    chat.button("Retry").click()
    expect(page.locator(".caution")).to_contain_text(["already done", "may have taken effect"])
    assert 'comment="slow"): may have taken effect' in model.told()
    chat.ask("Leave it")
    chat.button("Discard and ask").click()
    chat.answered("", "Hello.")
    page.reload()
    expect(page.locator(".turn").first.locator(".writes li")).to_have_text(listed)
    assert tickets() == ["7 quick", "7 slow"]


def test_a_result_is_read_whole_sorted_saved_and_traced(chat, page, model):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    model.says(node("orders", "table", path="orders.csv"), "They cost 98,765 in 450 orders.")
    chat.ask("List the orders")
    expect(page.locator(".unfound")).to_have_text(["98,765"])
    page.reload()
    chat.button("450 rows").click()
    rows = chat.viewer.locator("tbody tr")
    expect(rows).to_have_count(200)
    chat.button("Last").click()
    expect(rows.last).to_contain_text(f"{2**60 + 450}thing 450")
    for order in ("ascending", "descending"):
        chat.button("total").or_(chat.button("total ↑")).click()
        expect(chat.viewer.locator(f"[aria-sort={order}]")).to_be_visible()
    expect(rows.first).to_contain_text("thing 450")

    saved = [*csv.reader(io.StringIO(download(chat, "CSV").decode("utf-8-sig")))]
    assert (len(saved), saved[1]) == (451, [str(2**60 + 450), "thing 450", "450"])
    assert openpyxl.load_workbook(io.BytesIO(download(chat, "XLSX"))).active.max_row == 451
    chat.button("Copy all rows").click()
    expect(chat.viewer.locator("[href='#i-check']")).to_have_count(1)
    copied = page.evaluate("navigator.clipboard.readText()").splitlines(keepends=True)
    assert [*csv.reader(copied, delimiter="\t")] == saved

    chat.button("orders.csv:454").click()
    expect(chat.viewer.locator(".cited td")).to_contain_text(["thing 450"])
    expect(chat.viewer.locator("thead th")).to_have_text(["3", "id", "item", "total"])
    expect(chat.viewer.locator("thead")).to_be_in_viewport()
    chat.button("Back").click()
    expect(rows).to_have_count(200)
    page.get_by_text("From orders.csv").click()
    page.locator(".sources .citation").click()
    expect(chat.viewer.locator(".cited").first).to_contain_text("two\nlines")


def test_a_sheet_opens_as_a_grid_and_a_pdf_as_its_page(chat, page, model):
    model.says(node("a", "grep", pattern="sku300|Pay"), "See stock.xlsx:304 and terms.pdf:3.")
    chat.ask("Where?")
    chat.button("stock.xlsx:304").click()
    expect(chat.viewer.locator(".cited td")).to_have_text(["sku300", "300"])
    expect(chat.viewer.locator("thead th")).to_have_text(["1", "sku", "left"])
    expect(chat.viewer.locator(".cited th")).to_have_text("302")
    chat.button("terms.pdf:3").click()
    picture = chat.viewer.get_by_role("img", name="page 2")
    assert picture.evaluate("it => it.decode().then(() => it.naturalHeight)") > 1000
    sheet, mark = picture.bounding_box(), chat.viewer.locator(".cited").bounding_box()
    assert (mark["y"] - sheet["y"]) / sheet["height"] == pytest.approx(392 / 792, abs=0.01)
    chat.button("Text").click()
    expect(chat.viewer.locator(".cited")).to_have_text("Pay now.")


def test_a_chart_is_shown(chat, page, model):
    plan = node("a", "table", path="orders.csv") + node(
        "b", "chart", input="#a", x="total", y="total", kind="scatter"
    )
    model.says(plan, "Here.")
    chat.ask("Chart the orders")
    assert page.locator(".chart img").evaluate("it => it.decode().then(() => it.width)") > 100
    assert download(chat, "PNG").startswith(b"\x89PNG")


def test_a_large_run_is_whole_after_a_reload(chat, page, model):
    plan = "".join(node(f"n{n}", "head", path="long.log", lines=n + 1) for n in range(149))
    model.says(plan + node("bad", "cat", path="gone.txt"), "Read.")
    chat.ask("Read a lot")
    expect(chat.answers).to_contain_text("Read.")
    page.reload()
    expect(page.locator(".xg-figures")).to_contain_text(re.compile(r"150\stools\s·\s1\sfailed"))
    expect(chat.button("Show 145 more (1 failed)")).to_be_visible()
    page.locator(".xg-card").nth(4).click()
    chat.button("Open 5 rows").click()
    expect(chat.viewer.locator("tbody tr")).to_have_count(5)


def test_a_stopped_run_keeps_its_times_after_a_reload(chat, page, model):
    model.says(Stream([1.2, PORT_PLAN]), Stream(["Hm", STALL]))
    chat.ask("Slowly")
    expect(chat.answers).to_have_text("Hm")
    time.sleep(1)
    chat.button("Stop").click()
    chat.settled()
    page.reload()
    chat.settled()
    chat.open_graph()
    chat.button("Timeline").click()
    planner, joiner = (page.locator(f"[data-key=call{n}] .xg-time").inner_text() for n in (1, 2))
    assert float(planner.removesuffix(" s")) >= 1.2
    assert float(joiner.removesuffix(" s")) >= 1


def test_a_retry_counts_down(chat, page, model):
    model.says(Refusal(429, "busy", headers={"retry-after": "30"}))
    chat.ask("Busy?")
    expect(page.locator(".working")).to_contain_text(re.compile(r"in 2\d s, attempt 2 of \d"))
    chat.button("Stop").click()
    chat.settled()


def test_a_dropped_file_goes_with_the_question_and_its_retry(chat, page, model):
    model.says(Refusal(400, "no"), node("a", "grep", pattern="gate code"), "4711, memo.txt:1")
    page.evaluate(DROP)
    expect(page.locator("#attached")).to_have_text("memo.txt")
    chat.ask("The code?")
    expect(chat.button("Retry")).to_be_visible()
    page.reload()
    chat.button("Retry").click()
    chat.button("memo.txt:1").first.click()
    expect(chat.viewer.locator(".cited")).to_have_text("gate code 4711")
    expect(page.locator(".chip")).to_have_text(["memo.txt"])


def test_a_draft_stays_in_its_conversation_and_a_refused_one_starts_none(chat, page, model):
    model.says("Yes.")
    chat.ask("Drafting?")
    chat.answered("Yes.")
    chat.box.fill("half a thought")
    page.get_by_role("link", name="New conversation").click()
    expect(chat.box).to_have_value("")
    chat.ask("Overlong " + "xxxxxxxxx " * 20_000)
    expect(chat.notice).to_contain_text("Attach a long text as a file")
    expect(chat.box).not_to_have_value("")
    page.get_by_role("link", name="Drafting?").click()
    expect(chat.box).to_have_value("half a thought")
    page.reload()
    expect(page.locator(".thread").first).to_have_text("Drafting?")
