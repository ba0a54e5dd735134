"""The page on `dagrep serve`, in Chromium."""

import re

import httpx
from playwright.sync_api import expect

from support.browser import new_page
from support.chat import ODD_NAME, PORT_PLAN, Cable, Chat, Gate
from support.mock_openai import STALL, Refusal, Stream
from support.plans import node

READS_LEFT_TO_RIGHT = """(all) => all.map(({ firstChild: text }) => {
  const range = new Range();
  const left = (at) => (range.setStart(text, at), range.getBoundingClientRect().left);
  range.setEnd(text, text.length - 1);
  return left(2) < left(text.length - 2);
})"""


def test_a_question_is_watched_live_and_survives_reloads(chat, page, model):
    planning, writing = Gate(), Gate()
    count = node("node2", "count", ["node1"], input="#node1")
    model.says(
        Stream([{"reasoning_content": "Look in the ini."}, PORT_PLAN, planning, count]),
        Stream(["It is **8080**", writing, ", says app.ini:3."]),
    )
    chat.ask("Which port?")
    expect(page.get_by_text("Execution graph")).to_be_visible()
    expect(page.locator(".xg-vertex")).to_have_count(0)
    chat.open_graph()
    expect(chat.marks("tool", "completed")).to_have_count(1)
    expect(chat.marks("call", "running")).to_have_count(1)
    expect(page.get_by_text("Look in the ini.")).to_be_hidden()
    page.get_by_text("Reasoning").click()
    expect(page.get_by_text("Look in the ini.")).to_be_visible()

    planning.set()
    expect(chat.answers).to_have_text("It is 8080")
    page.reload()
    expect(chat.answers.locator("strong")).to_have_text("8080")
    expect(page.locator(".xg-card")).to_have_count(2)
    writing.set()
    chat.answered("It is 8080, says app.ini:3.")

    model.says("You are welcome.")
    chat.ask("Thanks")
    chat.answered("It is 8080, says app.ini:3.", "You are welcome.")
    assert "says app.ini:3" in model.told()
    page.reload()
    chat.answered("It is 8080, says app.ini:3.", "You are welcome.")
    expect(chat.questions).to_have_text(["Which port?", "Thanks"])
    expect(page.locator(".xg:visible")).to_have_count(1)
    page.get_by_text("Execution graph").first.click()
    expect(chat.marks("tool", "completed")).to_have_count(2)
    assert len(model.requests) == 3


def test_a_failed_tool_and_the_replan_after_it(chat, model):
    retry = node("node2", "grep", pattern="^port")
    model.says(node("node1", "cat", path="gone.cfg"), f"REPLAN: no such file\n{retry}", "8080.")
    chat.ask("Which port, really?")
    chat.answered("8080.")
    chat.open_graph()
    expect(chat.marks("tool", "failed")).to_have_count(1)
    expect(chat.marks("tool", "completed")).to_have_count(1)
    expect(chat.marks("call", "completed")).to_have_count(3)


def test_a_model_error_is_shown_and_a_retry_takes_its_place(chat, page, model):
    model.says("Hello.", Refusal(400, "<b>out of order</b>"), "Better now.")
    chat.ask("Hi")
    chat.answered("Hello.")
    chat.ask("And now?")
    expect(page.locator(".ending")).to_contain_text("<b>out of order</b>")
    chat.button("Retry").click()
    expect(chat.box).to_be_focused()
    chat.answered("Hello.", "Better now.")
    assert (model.told().count("And now?"), "out of order" in model.told()) == (1, False)
    page.reload()
    chat.answered("Hello.", "Better now.")


def test_stop_keeps_what_was_written_and_can_be_retried(chat, page, model):
    model.says(PORT_PLAN, Stream(["It may be", STALL]), "Surely 8080.")
    chat.ask("Slowly, which port?")
    expect(chat.answers).to_have_text("It may be")
    chat.button("Stop").click()
    expect(page.locator(".ending")).to_contain_text("Stopped")
    page.reload()
    chat.answered("It may be")
    chat.button("Retry").click()
    chat.answered("Surely 8080.")
    expect(page.locator(".xg:visible")).to_have_count(0)
    assert model.told().count("Slowly, which port?") == 1


def test_a_stopped_run_keeps_its_graph_after_a_later_question(chat, page, model):
    model.says(PORT_PLAN, Stream(["Perhaps", STALL]), "Fine.")
    chat.ask("Which port, if any?")
    expect(chat.answers).to_have_text("Perhaps")
    chat.box.press("Escape")
    chat.settled()
    chat.ask("Never mind")
    chat.answered("Perhaps", "Fine.")
    page.reload()
    chat.answered("Perhaps", "Fine.")
    page.get_by_text("Execution graph").first.click()
    expect(chat.marks("tool", "completed")).to_have_count(1)
    expect(chat.marks("call", "stopped")).to_have_count(1)


def test_a_direction_mark_cannot_turn_a_links_host_around(chat, page, model):
    model.says("[docs\u202e](https://a.example) \u202e[more](https://b.example)")
    chat.ask("Links?")
    expect(page.locator(".host")).to_have_count(2)
    assert page.locator(".host").evaluate_all(READS_LEFT_TO_RIGHT) == [True, True]


def test_a_dropped_connection_loses_neither_answer_nor_question(page, served, model):
    first, second = Gate(), Gate()
    model.says(PORT_PLAN, Stream(["One,", first, " two,", second, " three."]))
    with Cable(served.port) as cable:
        chat = Chat(page, cable.url)
        chat.ask("Count")
        expect(chat.answers).to_have_text("One,")
        cable.pull()
        expect(chat.notice).to_contain_text("connection was lost")
        first.set()
        cable.connected = True
        expect(chat.answers).to_have_text("One, two,")
        expect(chat.notice).to_be_empty()
        second.set()
        chat.answered("One, two, three.")

        cable.pull()
        chat.ask("Unsent")
        expect(chat.box).to_have_value("Unsent")
        expect(chat.questions).to_have_text(["Count"])
        cable.connected = True
        page.reload()
        expect(chat.box).to_have_value("Unsent")


def test_citations_open_their_lines(chat, page, model):
    plan = node("node1", "grep", pattern="^entry 70[01]$|TODO")
    model.says(plan, "See `long.log:700-701`, main.py:2, app.ini:99, .env:1 and example.com:443.")
    chat.ask("Cite")
    cited = chat.viewer.locator(".cited")
    chat.button("main.py:2").click()
    expect(chat.viewer.get_by_role("heading")).to_have_text("src/main.py:2")
    expect(cited).to_have_text("# TODO: parse flags")
    chat.settled()
    expect(page.locator(".citation")).to_have_count(4)
    expect(page.locator(".citation.unverified")).to_have_text(["app.ini:99", ".env:1"])
    expect(page.locator(".doubt")).to_have_text(["unverified"] * 2)

    chat.button("app.ini:99").click()
    expect(chat.viewer).to_contain_text("no line 99")
    chat.button(".env:1").click()
    expect(chat.viewer).to_contain_text("withheld")
    chat.button("long.log:700-701").press("Enter")
    expect(cited).to_have_text(["entry 700", "entry 701"])
    expect(cited.first).to_be_in_viewport()
    for name, lines in (("Earlier", 600), ("Earlier", 899), ("Later", 1199), ("Later", 1200)):
        chat.button(f"{name} lines").click()
        expect(chat.viewer.locator(".line")).to_have_count(lines)
    shown = chat.viewer.locator(".line").all_text_contents()
    assert shown == [f"entry {n}" for n in range(1, 1201)]
    page.keyboard.press("Escape")
    expect(chat.viewer).to_be_hidden()
    expect(chat.button("long.log:700-701")).to_be_focused()


def test_markup_stays_text_everywhere(chat, page, served, model):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    picture = f"![logo]({model.url}/logo.png)"
    answer = f"In {ODD_NAME}:1 <iframe></iframe> {picture} [go](javascript:alert(3))\n#node1"
    model.says(node("node1", "grep", pattern="needle"), answer)
    chat.ask("<img src=q> Where is the needle?")
    expect(page.locator(".markdown td").last).to_have_text("<script>alert(2)</script> needle")
    chat.settled()
    expect(page.locator(".citation")).to_have_text([f"{ODD_NAME}:1"] * 2)
    page.locator(".xg-card summary").click()
    expect(page.locator(".xg-card")).to_contain_text(ODD_NAME)
    expect(page.locator("#threads")).to_contain_text("<img src=q> Where")
    page.locator(".citation").first.click()
    expect(chat.viewer.locator(".cited")).to_have_text("<script>alert(2)</script> needle")
    expect(chat.viewer.get_by_role("heading")).to_have_text(f"{ODD_NAME}:1")
    made = page.locator("body :is(img:not(.brand img), script, iframe, [href^=javascript])")
    expect(made).to_have_count(0)
    assert {url.startswith(served.url) for url in requested} == {True}


def test_enter_during_composition_does_not_send(chat, page, model):
    model.says("はい")
    chat.box.focus()
    ime = page.context.new_cdp_session(page)
    ime.send("Input.imeSetComposition", {"text": "にほん", "selectionStart": 3, "selectionEnd": 3})
    ime.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter"})
    ime.send("Input.insertText", {"text": "日本"})
    chat.box.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})  # Safari's order
    chat.box.press("Shift+Enter")
    expect(chat.box).to_have_value("日本\n")
    expect(chat.questions).to_have_count(0)
    chat.box.press("Enter")
    chat.answered("はい")
    expect(chat.questions).to_have_text(["日本"])


def test_writes_wait_for_a_decision_on_what_was_shown(chat, page, site, model):
    first = node("node1", "note", name="a", text="one\u202e")
    second = node("node2", "note", name="b", text="two")
    model.says(first, f"REPLAN: one more\n{second}", "Done.")
    chat.ask("Take notes")
    expect(page.locator(".approval pre")).to_contain_text(r'"text": "one\u202e"')
    stale = Chat(page.context.new_page(), page.url)
    expect(stale.page.locator(".xg-card")).to_have_count(1)
    expect(stale.button("Approve")).to_be_visible()

    chat.button("Edit").click()
    page.get_by_role("textbox", name="Arguments").fill("{")
    chat.button("Approve").click()
    expect(page.locator(".approval")).to_contain_text("not JSON")
    assert not (site / "a.note").exists()
    page.get_by_role("textbox", name="Arguments").fill('{"name": "a", "text": "edited"}')
    chat.button("Approve").click()
    expect(page.locator(".approval pre")).to_contain_text('"two"')
    expect(chat.box).to_be_focused()
    assert (site / "a.note").read_text() == "edited"

    stale.button("Approve").click()  # it still shows the first request
    expect(stale.page.locator(".approval pre")).to_contain_text('"two"')
    stale.page.get_by_label("Reason").fill("enough notes")
    stale.button("Reject").click()
    expect(stale.answers).to_contain_text("Done.")
    assert "enough notes" in model.told()
    assert not (site / "b.note").exists()


def test_conversations_are_listed_renamed_and_deleted(chat, page, model):
    model.says("Apples.", "Pears.")
    chat.ask("First fruit")
    chat.answered("Apples.")
    first = page.url
    page.get_by_role("link", name="New conversation").click()
    chat.ask("Second fruit")
    chat.answered("Pears.")
    page.get_by_role("link", name="First fruit").click()
    chat.answered("Apples.")
    assert page.url == first

    chat.button("Rename First fruit").click()
    page.keyboard.insert_text("Orchard")
    page.keyboard.press("Enter")
    expect(page).to_have_title("Orchard · dagrep")
    chat.button("Delete Orchard").click()
    chat.button("Keep").click()
    chat.button("Delete Orchard").click()
    chat.button("Delete").click()
    expect(page.get_by_role("link", name="Orchard")).to_have_count(0)
    page.go_back()
    expect(chat.notice).to_contain_text("no such conversation")
    page.go_back()
    chat.answered("Pears.")


def test_older_conversations_are_fetched_on_request(chat, page, served):
    with httpx.Client(base_url=served.url) as http:
        for n in range(51):
            http.post("/threads", json={"metadata": {"title": f"Old {n}"}})
    page.reload()
    expect(page.locator(".thread")).to_have_count(50)
    chat.button("Show older").click()
    expect(page.locator(".thread").nth(50)).to_have_text("Old 0")


def test_on_a_phone_nothing_is_wider_than_the_screen(browser, served, model):
    model.says(node("node1", "cat", path="wide.txt"), f"{'y' * 300} wide.txt:1\n#node1")
    phone = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
    with new_page(browser, color_scheme="dark", **phone) as page:
        chat = Chat(page, served.url)
        chat.box.fill("z" * 200)
        chat.button("Send").tap()
        chat.button("Copy the answer").wait_for()
        chat.open_graph()
        expect(page.locator(".xg-frame")).to_be_in_viewport(ratio=0.99)
        assert page.locator("#scroller").evaluate("it => it.scrollWidth") <= 360
        expect(page.locator("body")).to_have_css("background-color", re.compile(r"rgb\(\d\d,"))
        chat.button("wide.txt:1").first.tap()
        expect(chat.viewer.locator(".cited")).to_be_visible()
        assert chat.viewer.bounding_box()["width"] == 360
        chat.button("Close the file").tap()
        chat.button("Conversations").tap()
        page.get_by_role("link", name="New conversation").tap()
        expect(page.get_by_role("navigation")).to_be_hidden()
        expect(chat.questions).to_have_count(0)
