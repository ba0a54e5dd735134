// One expandable card for each tool call. A long list starts folded, but for its writes.

import { details, omission, substance } from "./details.js";
import { html, refill, set, sync } from "./dom.js";
import { icon, looks } from "./marks.js";
import { argumentsText, clip, duration, number } from "./words.js";

const AT_FIRST = 5;

export function createCards(redraw) {
  let unfolded = false;
  const list = html("div");
  const more = html("button", { type: "button", class: "xg-more" });
  const omitted = html("p", { class: "xg-note" });
  more.addEventListener("click", () => {
    unfolded = !unfolded;
    redraw();
  });
  const card = () =>
    html(
      "details",
      { class: "xg-card", ontoggle: redraw },
      html("summary"),
      html("div", { class: "xg-body" }),
    );

  function draw(graph, record) {
    const tools = graph.tools.filter((tool) => tool.node);
    const rest =
      tools.length > AT_FIRST + 1 ? tools.slice(AT_FIRST).filter((tool) => !tool.node.writes) : [];
    sync(
      list,
      unfolded ? tools : tools.filter((tool) => !rest.includes(tool)),
      card,
      (element, tool) => {
        const [summary, body] = element.children;
        refill(summary, [looks(tool), tool.outcome, tool.node.args, tool.node.duration_ms], () =>
          headline(tool),
        );
        if (element.open) refill(body, substance(tool, record), () => details(tool, record));
      },
    );
    const failed = rest.filter((tool) => tool.node.status === "failed").length;
    const offer = `Show ${number(rest.length)} more${failed ? ` (${number(failed)} failed)` : ""}`;
    more.hidden = !rest.length;
    set(more, { "aria-expanded": unfolded });
    refill(more, [unfolded, offer], () => (unfolded ? "Show fewer" : offer));
    omitted.hidden = !record.omitted_nodes;
    omitted.textContent = record.omitted_nodes ? omission(record) : "";
  }

  return { element: html("div", { class: "xg-cards" }, list, more, omitted), draw };
}

function headline(tool) {
  return [
    icon(tool),
    html("b", {}, tool.title),
    html("span", { class: "xg-id" }, tool.name),
    html("span", { class: "xg-args" }, clip(argumentsText(tool.node.args), 200)),
    html("span", { class: "xg-outcome", "data-state": tool.state }, tool.outcome),
    html("span", { class: "xg-time" }, duration(tool.node.duration_ms)),
  ];
}
