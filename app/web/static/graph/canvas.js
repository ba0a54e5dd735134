// The drawing: vertices and edges in SVG, a summary on hover, and the keys that move through it.

import { brief } from "./details.js";
import { html, refill, set, svg, sync } from "./dom.js";
import { COLUMN, layOut } from "./layout.js";
import { icon, looks, mark } from "./marks.js";
import { PATHS } from "./paths.js";
import { STATES } from "./vertices.js";
import { Viewport } from "./viewport.js";

const ZOOM = 1.3;
const PAN = 60;
// Edges that climb further than this come in crowds, and are drawn finer.
const STEEP = 400;
// More vertices than this cannot glide smoothly, so they do not try.
const CROWD = 40;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

let canvases = 0;

export class Canvas {
  #arrow = `xg-arrow-${canvases++}`;
  #edges = svg("g", { "marker-end": `url(#${this.#arrow})` });
  #vertices = svg("g");
  #tip = html("div", { class: "xg-tip", role: "tooltip", hidden: "" });
  #legend = html("ul", { class: "xg-legend", "aria-label": "Legend" });
  #graph;
  #layout;
  #shape;
  #viewport;
  #onSelect;
  // The one vertex that Tab stops at, and the one that is pointed at.
  #current = "input";
  #pointed = null;
  // The selection that is known to have been in sight.
  #seen = null;

  constructor(onSelect) {
    this.#onSelect = onSelect;
    const size = { markerWidth: 7, markerHeight: 7, markerUnits: "userSpaceOnUse" };
    const head = svg("path", { class: "xg-arrow", d: PATHS.arrow });
    const marker = svg(
      "marker",
      { id: this.#arrow, ...size, refX: 3, refY: 3.5, orient: "auto" },
      head,
    );
    const scene = svg("g", { class: "xg-scene" }, this.#edges, this.#vertices);
    const label = "Execution graph. Arrow keys move between nodes, and Enter opens one.";
    const drawing = svg("svg", { role: "group", "aria-label": label }, marker, scene);
    const frame = html(
      "div",
      { class: "xg-frame", onkeydown: (event) => this.#key(event) },
      drawing,
    );
    this.#viewport = new Viewport(frame, scene, () => this.#point(null));
    const button = (name, text, onclick) =>
      html("button", { type: "button", "aria-label": name, title: name, onclick }, text);
    this.controls = html(
      "div",
      { class: "xg-buttons" },
      button("Zoom out", "−", () => this.#viewport.zoom(1 / ZOOM)),
      button("Zoom in", "+", () => this.#viewport.zoom(ZOOM)),
      button("Fit", "Fit", () => this.#viewport.fit()),
    );
    this.element = html("div", { class: "xg-canvas" }, frame, this.#tip, this.#legend);
  }

  draw(graph, selected) {
    this.#graph = graph;
    const shape = JSON.stringify([graph.vertices.map(({ key }) => key), graph.edges]);
    if (shape !== this.#shape) {
      [this.#shape, this.#layout] = [shape, layOut(graph)];
      this.element.classList.toggle("xg-few", graph.vertices.length <= CROWD);
      const { width, height, at } = this.#layout;
      this.#viewport.hold({ width, height, start: at.get("input") });
    }
    if (selected !== this.#seen && graph.byKey.has(selected)) {
      this.#current = selected;
      this.#viewport.reveal(this.#layout.at.get(selected));
    }
    this.#seen = selected;
    if (!graph.byKey.has(this.#current)) this.#current = "input";
    sync(
      this.#edges,
      graph.edges,
      () => svg("path", { class: "xg-edge" }),
      (path, edge) => {
        const idle = ["pending", "skipped"].includes(graph.byKey.get(edge.to).state);
        const near = [edge.from, edge.to].includes(selected);
        const d = this.#layout.paths.get(edge.key);
        const [from, to] = [edge.from, edge.to].map((key) => this.#layout.at.get(key));
        const steep = Math.abs(from.y - to.y) > STEEP;
        set(path, {
          d,
          "data-kind": edge.kind,
          "data-idle": idle,
          "data-near": near,
          "data-steep": steep,
        });
      },
    );
    sync(
      this.#vertices,
      graph.vertices,
      ({ key }) => this.#create(key),
      (group, vertex) => {
        const { x, y } = this.#layout.at.get(vertex.key);
        set(group, {
          transform: `translate(${x} ${y})`,
          tabindex: vertex.key === this.#current ? 0 : -1,
          "aria-pressed": vertex.key === selected,
          "aria-label": [vertex.title, vertex.node?.id, STATES[vertex.state]]
            .filter(Boolean)
            .join(", "),
        });
        refill(group, looks(vertex), () => figure(vertex));
      },
    );
    const states = [...new Set(graph.tools.map((tool) => tool.state))].sort();
    const dashed = graph.edges.some((edge) => edge.kind === "result");
    const called = graph.steps.some((step) => step.call);
    refill(this.#legend, [called, states, dashed], () => legend(called, states, dashed));
    this.#point(this.#pointed);
  }

  destroy() {
    this.#viewport.destroy();
  }

  #create(key) {
    return svg("g", {
      class: "xg-vertex",
      role: "button",
      onclick: () => this.#viewport.dragged || this.#choose(key),
      onpointerenter: (event) => event.pointerType === "touch" || this.#point(key),
      onpointerleave: () => this.#point(null),
    });
  }

  #choose(key) {
    this.#current = this.#seen = key;
    this.#point(null);
    this.#onSelect(key);
  }

  #point(key) {
    const vertex = this.#graph?.byKey.get(key);
    this.#pointed = vertex ? key : null;
    this.#tip.hidden = !vertex;
    if (!vertex) return;
    const lines = brief(vertex);
    refill(this.#tip, lines, () => lines.map((line) => html("div", {}, line)));
    const { x, y, scale } = this.#viewport.onScreen(this.#layout.at.get(key));
    const furthest = this.element.clientWidth - this.#tip.offsetWidth - 4;
    this.#tip.style.left = `${Math.max(4, Math.min(x - this.#tip.offsetWidth / 2, furthest))}px`;
    this.#tip.style.top = `${y - 24 * scale - this.#tip.offsetHeight}px`;
  }

  #key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const arrow = ARROWS[event.key];
    this.#current = event.target.dataset.key ?? this.#current;
    if (arrow && event.shiftKey) this.#viewport.pan(-arrow[0] * PAN, -arrow[1] * PAN);
    else if (arrow) this.#step(...arrow);
    else if (event.key === "Enter" || event.key === " ") this.#choose(this.#current);
    else if (event.key === "+" || event.key === "=") this.#viewport.zoom(ZOOM);
    else if (event.key === "-") this.#viewport.zoom(1 / ZOOM);
    else if (event.key === "0") this.#viewport.fit();
    else return this.#point(null);
    event.preventDefault();
  }

  /** To the nearest vertex in the next column, or the next one in this column. */
  #step(across, down) {
    const from = this.#layout.at.get(this.#current);
    const ahead = [...this.#layout.at].filter(
      ([, { x, y }]) =>
        x === from.x + across * COLUMN && (across || Math.sign(y - from.y) === down),
    );
    ahead.sort(([, one], [, other]) => Math.abs(one.y - from.y) - Math.abs(other.y - from.y));
    this.#current = ahead[0]?.[0] ?? this.#current;
    for (const group of this.#vertices.children) {
      const current = group.dataset.key === this.#current;
      set(group, { tabindex: current ? 0 : -1 });
      if (current) group.focus({ preventScroll: true });
    }
    this.#viewport.reveal(this.#layout.at.get(this.#current));
    this.#point(this.#current);
  }
}

function figure(vertex) {
  return [
    svg("rect", { class: "xg-target", x: -62, y: -23, width: 124, height: 78, rx: 10 }),
    mark(vertex),
    svg("text", { class: "xg-title", y: 33 }, vertex.title),
    svg("text", { class: "xg-caption", y: 47 }, vertex.caption),
  ];
}

function legend(called, states, dashed) {
  return [
    called && html("li", {}, icon({ kind: "call", state: "completed" }), "model call"),
    ...states.map((state) => html("li", {}, icon({ kind: "tool", state }), STATES[state])),
    dashed && html("li", {}, html("span", { class: "xg-dashes" }), "results to the model"),
  ];
}
