"""The cards, the graph and the timeline in Chromium, fed with the events of real runs."""

import json
import random
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files

import pytest
from playwright.sync_api import expect
from web.test_graph_runs import RUNS, run

from dagrep.agent.record import NodeRecord, RunRecord
from dagrep.export.html import to_html
from dagrep.export.svg import to_svg
from dagrep.export.vertices import Subject
from support.browser import new_page

HOST = """<!doctype html><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'self'; require-trusted-types-for 'script'">
<link rel="stylesheet" href="graph/graph.css"><body>"""
MOUNT = """async (open) => {
  window.panel?.destroy();
  window.panel = (await import("./graph/panel.js")).createRunPanel();
  document.body.append(panel.element);
  panel.element.querySelector(".xg-panel").open = open;
}"""
# As JSON text, which Playwright hands over much faster than objects.
APPLY = """async (events) => {
  JSON.parse(events).forEach(panel.apply);
  await new Promise(requestAnimationFrame);
}"""
DRAWING = """(image) => {
  const root = image ? new DOMParser().parseFromString(image, "image/svg+xml") : document;
  const all = (within, query, read) => [...within.querySelectorAll(query)].map(read);
  const outline = (path) => path.getAttribute("d");
  return JSON.stringify({
    edges: all(root, ".xg-edge", outline),
    vertices: all(root, ".xg-vertex", (vertex) => [
      vertex.getAttribute("transform"),
      all(vertex, "text", (text) => text.textContent),
      all(vertex, "path", outline),
    ]),
  });
}"""


class Panel:
    def __init__(self, page):
        self.page = page
        self.find = page.locator

    def apply(self, events):
        self.page.evaluate(APPLY, json.dumps(events))

    def play(self, events, open=True):
        self.page.evaluate(MOUNT, open)
        self.apply(events)

    def show(self, record):
        self.page.evaluate(MOUNT, True)
        self.page.evaluate("(record) => panel.show(JSON.parse(record))", json.dumps(record))

    def vertex(self, key):
        return self.find(f'.xg-vertex[data-key="{key}"]')

    def states(self):
        read = "(all) => all.map((v) => [v.dataset.key, v.querySelector('.xg-mark').dataset.state])"
        return dict(self.find(".xg-vertex").evaluate_all(read))

    def edges(self):
        return self.find(".xg-edge").evaluate_all("(all) => all.map((edge) => edge.dataset.key)")

    def drawing(self):
        return json.loads(self.page.evaluate(DRAWING))

    def view(self):
        """Its offset and scale."""
        transform = self.find(".xg-scene").get_attribute("transform")
        return [float(number) for number in re.findall(r"-?[\d.]+", transform)]

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    (folder / "index.html").write_text(HOST)
    (folder / "graph").symlink_to(files("dagrep.web") / "static/graph")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def panel(browser, address):
    """One page for all, since opening one takes longer than a test."""
    with new_page(browser, reduced_motion="reduce", viewport={"width": 900, "height": 900}) as page:
        page.goto(address)
        yield Panel(page)


@pytest.fixture(scope="module")
def blank(browser):
    with new_page(browser) as page:
        yield page


def until(name, type, id):
    """The events of a run, up to and with the first of that type about that node."""
    events = run(name).events
    return events[: [(e["type"], e.get("id")) for e in events].index((type, id)) + 1]


def test_a_tool_that_calls_the_model_is_marked_also_in_an_old_record(panel):
    stored = run("for_each").stored
    assert {node["tool"] for node in stored["nodes"] if node["calls_model"]} == {"llm"}
    nodes = [{k: v for k, v in node.items() if k != "calls_model"} for node in stored["nodes"]]
    for record in (stored, stored | {"nodes": nodes}):
        panel.show(record)
        expect(panel.find(".xg-vertex .xg-asks")).to_have_count(1)
        assert to_svg(Subject("", RunRecord.model_validate(record))).count('"xg-asks"') == 1


@pytest.mark.parametrize("name", [name for name in RUNS if name != "direct"])
def test_events_record_stored_record_and_svg_draw_the_same(panel, blank, name):
    *events, done = run(name).events
    panel.play(events)
    tools = {key: state for key, state in panel.states().items() if ":" in key}
    edges = panel.edges()
    panel.apply([done])
    assert edges == [edge for edge in panel.edges() if "response" not in edge]
    assert list(tools.items()) == [item for item in panel.states().items() if ":" in item[0]]
    live = panel.drawing()
    assert json.loads(blank.evaluate(DRAWING, to_svg(run(name).subject))) == live
    stored = run(name).stored
    panel.show(stored)
    if stored["omitted_nodes"]:
        assert name == "many"
        expect(panel.find(".xg-cards")).to_contain_text(f"{stored['omitted_nodes']} tool calls")
        live = json.loads(blank.evaluate(DRAWING, to_svg(Subject("", RunRecord(**stored)))))
    assert panel.drawing() == live


def test_tangled_plans_are_laid_out_alike_in_the_page_and_the_svg(panel, blank):
    chance, ids = random.Random(7), [f"n{number}" for number in range(16)]
    for _ in range(6):
        needs = {id: chance.sample(ids, chance.randrange(4)) for id in ids}
        nodes = [NodeRecord(id=id, round=1, tool="ls", args={}, depends_on=needs[id]) for id in ids]
        plan = Subject.of_plan("tangle", nodes)
        panel.show(plan.record.model_dump() | {"status": "planned"})
        assert panel.drawing() == json.loads(blank.evaluate(DRAWING, to_svg(plan)))


def test_it_is_hidden_without_tools_and_collapsed_with_them(panel):
    panel.play(run("direct").events)
    expect(panel.find(".xg")).to_be_hidden()
    panel.play(run("diamond").events, open=False)
    figures = r"2 model calls · 4 tools · [\d,]+ tokens · [\d.]+ m?s · cost 0\.\d{4}"
    expect(panel.find(".xg-figures")).to_have_text(re.compile(figures.replace(" ", r"\s")))
    expect(panel.find(".xg-route")).to_be_hidden()
    panel.page.get_by_text("Execution graph").click()
    expect(panel.find(".xg-route")).to_have_text("Plan the planner wrote a plan")


def test_a_card_shows_arguments_rows_and_items(panel):
    panel.play(run("for_each").events, open=False)
    grep, llm = panel.find(".xg-card").all()
    grep.click()
    expect(grep).to_contain_text('pattern"TODO"')
    expect(grep.locator("tbody tr")).to_contain_text(["one", "two", "three"])
    llm.click()
    expect(llm.locator(".xg-items b")).to_have_text(["rated[0]", "rated[1]", "rated[2]"])
    panel.play(run("many").events, open=False)
    panel.press("Show 195 more")
    expect(panel.find(".xg-card")).to_have_count(200)


def test_nodes_stay_put_while_their_states_change(panel):
    before = until("overlap", "node_planned", "both")
    panel.play(before)
    first, places = panel.states(), [vertex[0] for vertex in panel.drawing()["vertices"]]
    panel.apply(until("overlap", "tool_result", "both")[len(before) :])
    assert (first["1:both"], panel.states()["1:both"]) == ("pending", "completed")
    assert [vertex[0] for vertex in panel.drawing()["vertices"]] == places


def test_a_stopped_run_shows_nothing_as_running_until_it_goes_on(panel):
    before = until("overlap", "tool_call", "slow")
    panel.play(before)
    assert panel.states()["1:slow"] == "running"
    sign = panel.vertex("1:slow").locator(".xg-sign")
    expect(sign).to_have_css("animation-name", "none")
    panel.page.emulate_media(reduced_motion="no-preference")
    expect(sign).to_have_css("animation-name", "xg-turn")
    panel.page.emulate_media(reduced_motion="reduce")
    panel.page.evaluate("panel.stop()")
    assert panel.states()["1:slow"] == "stopped"
    assert "running" not in panel.states().values()
    expect(panel.find(".xg-figures")).to_contain_text("stopped")
    panel.apply(run("overlap").events[len(before) : -1])
    assert set(panel.states().values()) == {"completed"}


def test_no_two_states_differ_by_colour_alone(panel):
    signs = panel.page.evaluate("""async () => {
      const { STATES } = await import("./graph/vertices.js");
      const { mark } = await import("./graph/marks.js");
      return Object.keys(STATES).map((state) => mark({ kind: "tool", state }).innerHTML);
    }""")
    assert len(set(signs)) == len(signs) > 8


def test_the_timeline_shows_the_overlap_and_the_critical_path(panel):
    panel.play(run("overlap").events)
    panel.press("Timeline")
    planner, slow = (
        panel.find(f'.xg-span[data-key="{key}"] .xg-bar').bounding_box()
        for key in ("call1", "1:slow")
    )
    assert planner["x"] < slow["x"] < planner["x"] + planner["width"]
    expect(panel.find(".xg-verdict")).to_have_text("Critical path Planner → slow → both → Joiner")


def test_the_critical_path_follows_a_wait_for_a_slot(panel):
    panel.play(run("waiting").events)
    panel.press("Timeline")
    expect(panel.find(".xg-verdict")).to_contain_text("first → second → Joiner")
    expect(panel.find('[data-key="1:second"] .xg-wait')).to_be_visible()


def test_the_critical_path_goes_through_both_rounds_of_a_cached_run(panel):
    def ran(id, round, start):
        times = {"started_ms": start, "duration_ms": 50, "status": "completed", "total": 0}
        return NodeRecord(id=id, round=round, tool="ls", args={}, depends_on=[], **times)

    nodes = [ran("early", 1, 0), ran("late", 2, 51)]
    panel.show(RunRecord(status="answered", answer="", latency_ms=102, nodes=nodes).model_dump())
    panel.press("Timeline")
    expect(panel.find(".xg-verdict")).to_have_text("Critical path early → late")


@pytest.mark.parametrize(
    ("name", "key", "why"),
    [
        ("repair", "call2", "Whytodos: .*gerp"),
        ("replan", "call2", "Whynone"),
        ("error", "call2", "401"),
        ("failed_item", "1:each", r'each\[2\]path="b.py"'),
    ],
)
def test_a_vertex_says_why_also_while_the_run_is_live(panel, name, key, why):
    for events in (run(name).events[:-1], run(name).events):
        panel.play(events)
        panel.vertex(key).dispatch_event("click")
        expect(panel.find(".xg-inspector")).to_contain_text(re.compile(why))


def test_a_node_that_is_chosen_in_the_timeline_comes_into_the_frame(panel):
    panel.play(run("many").events)
    panel.press("Timeline")
    panel.find('.xg-span[data-key="1:c49"]').click()
    panel.press("Graph")
    frame, box = panel.find(".xg-frame").bounding_box(), panel.vertex("1:c49").bounding_box()
    assert frame["y"] < box["y"] + box["height"] / 2 < frame["y"] + frame["height"]


def test_the_progress_of_a_tool_shows(panel):
    progress = {"type": "progress", "id": "slow", "round": 1, "done": 3, "total": 40}
    panel.play([*until("overlap", "tool_call", "slow"), progress])
    expect(panel.vertex("1:slow")).to_contain_text("3 of 40")


def test_the_mouse_hovers_opens_pans_zooms_and_fits(panel):
    panel.play(run("failure").events)
    fitted, mouse = panel.view(), panel.page.mouse
    panel.vertex("1:todos").hover()
    expect(panel.find(".xg-tip")).to_contain_text('path="gone.py"')
    box = panel.vertex("1:todos").bounding_box()
    mouse.down()
    mouse.move(box["x"] + box["width"] / 2 + 40, box["y"] + box["height"] / 2)
    mouse.up()
    assert panel.view()[0] == pytest.approx(fitted[0] + 40, abs=1)
    expect(panel.find(".xg-inspector")).to_be_hidden()
    panel.press("Zoom in")
    assert panel.view()[2] > fitted[2]
    panel.press("Fit")
    assert panel.view() == fitted
    panel.vertex("call1").click()
    expect(panel.find(".xg-inspector")).to_contain_text(re.compile(r"Tokens[\d,]+ in, \d+ out"))


def test_the_keyboard_reaches_a_node_and_comes_back(panel):
    panel.play(run("diamond").events)
    panel.page.get_by_role("button", name="Fit").focus()
    for key in ("Tab", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowDown", "Enter"):
        panel.page.keyboard.press(key)
    expect(panel.find(".xg-inspector")).to_contain_text("todos, round 1")
    for key in ("Tab", "Escape"):
        panel.page.keyboard.press(key)
    expect(panel.find(".xg-inspector")).to_be_hidden()
    expect(panel.vertex("1:todos")).to_be_focused()


def test_a_phone_taps_and_pinches(browser, address):
    with new_page(browser, has_touch=True, viewport={"width": 360, "height": 900}) as page:
        page.goto(address)
        phone = Panel(page)
        phone.play(run("replan").events)
        phone.vertex("1:files").tap()
        expect(phone.find(".xg-inspector")).to_contain_text("a.py")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        scale, y = phone.view()[2], phone.find(".xg-frame").bounding_box()["y"] + 50
        touch = page.context.new_cdp_session(page)
        for type, apart in (("touchStart", 20), ("touchMove", 40), ("touchMove", 60)):
            fingers = [{"x": 180 + side * apart, "y": y} for side in (-1, 1)]
            touch.send("Input.dispatchTouchEvent", {"type": type, "touchPoints": fingers})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        assert phone.view()[2] > 2 * scale


def test_the_html_file_works_alone_and_markup_stays_text(browser, panel, tmp_path):
    file = tmp_path / "run.html"
    file.write_text(to_html(run("markup").subject), encoding="ascii")
    with new_page(browser) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        alone, spelled = Panel(page), r"<img src=x onerror=alert(1)><!--<script>]]>&amp;\u001b"
        panel.play(run("markup").events)
        assert alone.drawing() == panel.drawing()
        expect(page.locator("h1")).to_contain_text(spelled)
        for key in ("input", "1:names", "1:bad", "response"):
            alone.vertex(key).dispatch_event("click")
            expect(alone.find(".xg-inspector")).to_contain_text(spelled)
            assert "\u202e" not in page.inner_text("main")
            assert page.locator("img, main script").count() == 0
        expect(alone.find(".xg-panel")).to_have_css("border-top-style", "solid")
        assert requests == [file.as_uri()]
        policy = page.get_attribute("meta[http-equiv]", "content")
        assert policy.startswith("default-src 'none';") and "unsafe" not in policy
