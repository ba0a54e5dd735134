"""The page on its hosts: `dagrep serve` across a restart, and `langgraph dev`."""

import re

from playwright.sync_api import expect

from support.chat import PORT_PLAN, Chat, Gate
from support.mock_openai import STALL, Refusal, Stream
from support.plans import node
from support.servers import dev_server, page_server


def unlock(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def test_a_plan_about_two_folders_is_reviewed_after_a_restart(page, site, tmp_path, model):
    options = [site / "shop", site / "docs", "--review-plan"]
    variables = {"DAGREP_API_KEY": "sésame", **model.env}
    model.says(node("node1", "ls"), "At nine: docs/guide.md:2.")
    with page_server(tmp_path, *options, **variables) as server:
        chat = Chat(page, server.url)
        unlock(page, "wrong")
        expect(page.get_by_text("did not take that key")).to_be_visible()
        unlock(page, "sésame")
        expect(page.get_by_role("heading", level=1)).to_have_text("docs, shop")
        chat.ask("When does it open?")
        expect(page.locator(".approval")).to_contain_text("TOOL: ls")
    with page_server(tmp_path, *options, port=server.port, **variables):
        page.reload()
        chat.button("Edit").click()
        editor = page.get_by_role("textbox", name="Plan")
        editor.fill("not a plan")
        chat.button("Approve").click()
        expect(page.locator(".approvals")).to_contain_text("could not be used")
        expect(editor).to_have_value("not a plan")
        editor.fill(node("node1", "grep", pattern="nine"))
        chat.button("Approve").click()
        chat.answered("At nine: docs/guide.md:2.")
        chat.button("docs/guide.md:2").click()
        expect(chat.viewer.locator(".cited")).to_have_text("Open at nine.")


def test_events_that_share_an_id_or_come_twice_are_each_shown_once(chat, page, model):
    """As on `langgraph dev`, whose ids are milliseconds and whose replay overlaps the rest."""

    def blur(route):
        events = re.sub(r"(?m)^id: \d+", "id: 1-0", route.fetch().text())
        route.fulfill(body=events * 2)

    model.says(PORT_PLAN, Stream(["One,", " two,", " three", STALL]))
    chat.ask("Count to three")
    expect(chat.answers).to_have_text("One, two, three")
    chat.button("Stop").click()
    chat.settled()
    page.route("**/stream", blur)
    page.reload()
    expect(page.locator(".ending")).to_contain_text("Stopped")
    chat.answered("One, two, three")


def test_on_langgraph_dev(page, site, tmp_path, model):
    variables = {"DAGREP_ROOT": site / "shop", "DAGREP_API_KEY": "key", "DAGREP_REVIEW_PLAN": 1}
    with dev_server(tmp_path, **variables, **model.env) as server:
        go_through(Chat(page, f"{server.url}/chat"), page, model)
        assert "BlockingError" not in server.log.read_text()


def go_through(chat, page, model):
    writing = Gate()
    model.says(PORT_PLAN, Stream(["It is 8080", writing, ", says app.ini:3."]))
    unlock(page, "key")
    chat.ask("Which port?")
    chat.button("Approve").click()
    expect(chat.answers).to_have_text("It is 8080")
    page.reload()
    expect(chat.answers).to_have_text("It is 8080")
    chat.open_graph()
    expect(chat.marks("tool", "completed")).to_have_count(1)
    expect(chat.marks("call", "completed")).to_have_count(1)  # from before the pause
    writing.set()
    chat.answered("It is 8080, says app.ini:3.")
    chat.button("app.ini:3").click()
    expect(chat.viewer.locator(".cited")).to_have_text("port = 8080")
    chat.button("Close the file").click()

    model.says(Stream([{"reasoning_content": "Hm."}, STALL]), Refusal(400, "broken"), "Yes.")
    chat.ask("Sure?")
    expect(page.get_by_text("Reasoning").last).to_be_visible()
    chat.button("Stop").click()
    expect(page.locator(".ending")).to_contain_text("Stopped")
    page.reload()
    expect(page.locator(".ending")).to_contain_text("Stopped")
    expect(page.get_by_text("Reasoning").last).to_be_visible()
    chat.button("Retry").click()
    expect(page.locator(".ending")).to_contain_text("broken")
    chat.button("Retry").click()
    chat.answered("It is 8080, says app.ini:3.", "Yes.")

    model.says(Stream([{"reasoning_content": "Well."}, STALL]), "No.")
    chat.ask("More?")
    expect(page.locator(".thoughts").last).to_have_text("Well.")
    chat.button("Stop").click()
    chat.settled()
    chat.ask("Less?")
    answers = ("It is 8080, says app.ini:3.", "Yes.", "", "No.")
    chat.answered(*answers)

    chat.button("Rename Which port?").click()
    page.keyboard.insert_text("Ports")
    page.keyboard.press("Enter")
    expect(page).to_have_title("Ports · dagrep")
    page.reload()
    chat.answered(*answers)
    expect(page.locator(".thoughts").nth(2)).to_have_text("Well.")
    expect(page.locator(".ending")).to_contain_text("Stopped")
    chat.button("Delete Ports").click()
    chat.button("Delete").click()
    expect(page.locator(".thread")).to_have_count(0)
    expect(chat.notice).to_be_empty()
