// The same run against the clock. Each model call is also a band behind the rows, so that the
// tools that ran while it was still writing can be seen to.

import { criticalPath, span, timesOf, wait } from "./critical.js";
import { html, refill, set, sync } from "./dom.js";
import { icon, looks } from "./marks.js";
import { STATES } from "./vertices.js";
import { duration, joined, number } from "./words.js";

const NAMED = 12;

export function createTimeline(onSelect) {
  const axis = html("div", { class: "xg-axis", "aria-hidden": true });
  const bands = html("div", { class: "xg-bands" });
  const rows = html("div", { class: "xg-spans", onkeydown: moveFocus });
  const verdict = html("p", { class: "xg-verdict" });
  const chart = html("div", { class: "xg-chart" }, html("div", {}, bands, rows));
  const row = ({ key }) =>
    html(
      "button",
      { type: "button", class: "xg-span", onclick: () => onSelect(key) },
      html("span", { class: "xg-name" }),
      html(
        "span",
        { class: "xg-track" },
        html("span", { class: "xg-bar" }),
        html("span", { class: "xg-wait" }),
      ),
      html("span", { class: "xg-time" }),
    );

  function draw(graph, record, selected) {
    const now = record.latency_ms;
    const shown = graph.steps
      .flatMap((step) => [step, ...graph.tools.filter((tool) => tool.planner === step)])
      .filter(timesOf);
    const total = Math.max(1, now, ...shown.map((vertex) => span(vertex, now)?.end ?? 0));
    const known = record.status !== "running" && !record.omitted_nodes;
    const path = known ? criticalPath(graph, now) : [];
    const stop = shown.find(({ key }) => key === selected) ?? shown[0];
    const place = (element, { start, end }) => {
      element.style.left = `${(100 * start) / total}%`;
      element.style.width = `${(100 * (end - start)) / total}%`;
    };

    sync(rows, shown, row, (element, vertex) => {
      const [name, track, time] = element.children;
      const [ran, critical] = [span(vertex, now), path.includes(vertex)];
      const took = ran ? duration(ran.end - ran.start) : STATES[vertex.state];
      const waited = wait(vertex);
      const delay = waited && `waited ${duration(waited.end - waited.start)} for its turn`;
      const label = [vertex.title, idOf(vertex), ran && `at ${duration(ran.start)}`, took, delay];
      set(element, {
        tabindex: vertex === stop ? 0 : -1,
        "aria-pressed": vertex.key === selected,
        "aria-label": joined(...label, critical && "on the critical path"),
        "data-critical": critical,
      });
      refill(name, looks(vertex), () => [
        icon(vertex),
        html("b", {}, vertex.title),
        html("span", {}, idOf(vertex)),
      ]);
      refill(time, took, () => took);
      const [bar, queue] = track.children;
      set(bar, { "data-kind": vertex.kind, "data-state": vertex.state });
      bar.hidden = !ran;
      if (ran) place(bar, ran);
      Object.assign(queue, { hidden: !waited, title: delay ?? "" });
      if (waited) place(queue, waited);
    });
    const calls = graph.steps.filter((step) => step.call);
    sync(
      bands,
      calls,
      () => html("span"),
      (band, call) => place(band, span(call, now)),
    );
    sync(
      axis,
      ticks(total),
      ({ text }) => html("span", {}, text),
      (tick, { ms }) => {
        tick.style.left = `${(100 * ms) / total}%`;
      },
    );
    const words = path.length ? pathText(path) : unknownText(record);
    refill(verdict, words, () => [html("b", {}, "Critical path"), ` ${words}`]);
  }

  return { element: html("div", { class: "xg-timeline" }, axis, chart, verdict), draw };
}

const idOf = ({ name = "", call }) => (call ? `call ${call.iteration}` : name);

function pathText(path) {
  const names = path.map((vertex) => (vertex.node ? idOf(vertex) : vertex.title));
  const waits = path.map(wait).filter(Boolean);
  const longest = Math.max(0, ...waits.map(({ start, end }) => end - start));
  if (names.length > NAMED)
    names.splice(NAMED / 2, names.length - NAMED + 1, `${names.length - NAMED + 1} more`);
  return joined(
    names.join(" → "),
    longest && `dotted: waits for a turn, up to ${duration(longest)}`,
  );
}

function unknownText({ status, omitted_nodes }) {
  if (omitted_nodes) return "unknown, since the stored record lacks some nodes.";
  return status === "running" ? "known when the run ends." : "none, since nothing ran.";
}

/** Up to four round numbers. */
function ticks(total) {
  const power = 10 ** Math.floor(Math.log10(total / 4));
  const step =
    [1, 2, 5, 10].map((digit) => digit * power).find((size) => total / size < 4) ?? 10 * power;
  return Array.from({ length: Math.floor(total / step) + 1 }, (_, index) => {
    const ms = index * step;
    const text = !ms ? "0" : ms < 1000 ? `${number(ms)} ms` : `${number(ms / 1000)} s`;
    return { key: text, text, ms };
  });
}

function moveFocus(event) {
  const { previousElementSibling: ArrowUp, nextElementSibling: ArrowDown } = event.target;
  const next = { ArrowUp, ArrowDown }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
}
