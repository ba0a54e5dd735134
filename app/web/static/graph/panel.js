// What stands under an answer that used tools: their cards, and the "Execution graph" panel.

import { Canvas } from "./canvas.js";
import { createCards } from "./cards.js";
import { details, substance } from "./details.js";
import { html, refill, set } from "./dom.js";
import { buildGraph } from "./graph.js";
import { icon } from "./marks.js";
import { LiveRun, upgraded } from "./run.js";
import { createTimeline } from "./timeline.js";
import { routeName, summary, visible } from "./words.js";

const TICK_MS = 200;
const WORDS = new Set(["token", "waiting", "thinking", "reset", "warning"]);

/**
 * `apply` takes each event of a live run, and `show` a whole run record. Call `stop` or `pause`
 * when a stream ends without `done`; a later event takes the run up again. A `standalone` panel
 * starts open, and shows even a run without tools.
 */
export function createRunPanel({ standalone = false } = {}) {
  let live = new LiveRun();
  let finished = null;
  let [frame, timer] = [0, 0];
  const cards = createCards(draw);
  const panel = createGraphPanel(draw);
  const parts = standalone ? [panel.element, cards.element] : [cards.element, panel.element];
  const element = html("div", { class: "xg", hidden: "" }, parts);
  panel.element.open = standalone;

  function draw() {
    rest();
    const record = finished ?? live.record;
    element.hidden = !record.nodes.length && !standalone;
    if (element.hidden) return;
    const graph = buildGraph(record);
    cards.element.hidden = !record.nodes.length;
    cards.draw(graph, record);
    panel.draw(graph, record);
    if (graph.vertices.some(({ state }) => state === "running"))
      timer = setTimeout(drawSoon, TICK_MS);
  }

  // However many events come, at most one drawing a frame.
  function drawSoon() {
    frame ||= requestAnimationFrame(draw);
  }

  function rest() {
    cancelAnimationFrame(frame);
    clearTimeout(timer);
    frame = 0;
  }

  function show(record) {
    [finished, live] = [upgraded(record), new LiveRun()];
    draw();
  }

  function apply(event) {
    if (event.type === "done") return show(event);
    if (finished) return;
    live.apply(event);
    if (!WORDS.has(event.type)) drawSoon();
  }

  function stop(ms) {
    live.stop(ms);
    draw();
  }

  function pause() {
    live.pause();
    drawSoon();
  }

  function destroy() {
    rest();
    panel.destroy();
    element.remove();
  }

  return { element, apply, show, stop, pause, destroy };
}

function createGraphPanel(redraw) {
  let [selected, view] = [null, "Graph"];
  const select = (key) => {
    selected = key === selected ? null : key;
    redraw();
    if (selected) inspector.scrollIntoView({ block: "nearest" });
  };
  const close = () => {
    const from = element.querySelector(":is(.xg-vertex, .xg-span)[aria-pressed=true]");
    select(null);
    from?.focus({ preventScroll: true });
  };
  const canvas = new Canvas(select);
  const timeline = createTimeline(select);
  const tabs = ["Graph", "Timeline"].map((name) => {
    const onclick = () => {
      view = name;
      redraw();
    };
    return html("button", { type: "button", onclick }, name);
  });
  const figures = html("span", { class: "xg-figures" });
  const route = html("p", { class: "xg-route" });
  const views = html("div", { class: "xg-buttons", role: "group", "aria-label": "View" }, tabs);
  const stage = html("div");
  const [heading, body] = [html("span", { class: "xg-name" }), html("div", { class: "xg-body" })];
  const closer = html(
    "button",
    { type: "button", "aria-label": "Close details", onclick: close },
    "×",
  );
  const inspector = html(
    "section",
    { class: "xg-inspector", "aria-label": "Details", hidden: "" },
    html("div", { class: "xg-inspected" }, heading, closer),
    body,
  );
  const onkeydown = (event) => {
    if (event.key !== "Escape" || !selected) return;
    event.stopPropagation();
    close();
  };
  const element = html(
    "details",
    { class: "xg-panel", ontoggle: redraw, onkeydown },
    html("summary", {}, html("b", {}, "Execution graph"), figures),
    html("div", { class: "xg-toolbar" }, views, route, canvas.controls),
    stage,
    inspector,
  );

  function draw(graph, record) {
    // On a phone the line wraps, but never inside a figure.
    const words = summary(record).replace(/(?<!·) /g, "\u00a0");
    refill(figures, words, () => words);
    if (!element.open) return;
    refill(route, [record.route, record.reason], () =>
      record.route
        ? [html("b", {}, routeName(record.route)), ` ${visible(record.reason ?? "")}`]
        : [],
    );
    for (const tab of tabs) set(tab, { "aria-pressed": tab.textContent === view });
    views.hidden = record.status === "planned";
    canvas.controls.hidden = view !== "Graph";
    refill(stage, view, () => (view === "Graph" ? canvas : timeline).element);
    if (view === "Graph") canvas.draw(graph, selected);
    else timeline.draw(graph, record, selected);
    const vertex = graph.byKey.get(selected);
    inspector.hidden = !vertex;
    if (!vertex) return;
    const content = substance(vertex, record);
    refill(heading, content, () => [icon(vertex), html("b", {}, vertex.title)]);
    refill(body, content, () => details(vertex, record));
  }

  return { element, draw, destroy: () => canvas.destroy() };
}
