// What an answer rests on, for checking it: its charts, tables, sources and figures.

import { explained, readResult } from "./api.js";
import { placeLink } from "./citations.js";
import { h, notify, picture } from "./dom.js";
import { nodeKey } from "./graph/run.js";
import { clip, counted } from "./graph/words.js";
import { openRows, save } from "./rows.js";
import { toolButton } from "./viewer.js";

const TABLES = 6;
const SOURCES = 200;
const UNFOUND = "No result holds this figure. The model may have worked it out, or made it up.";

const keyOf = (node) => nodeKey(node.round, node.id);

export function workElements({ kept, nodes = [], tables = [], sources = [] }) {
  const results = kept ? nodes.filter((node) => node.total) : [];
  const whole = results.filter((node) => tables.includes(keyOf(node))).slice(0, TABLES);
  const open = (node) => {
    const name = whole.length > 1 ? `${clip(node.id, 30)}: ` : "";
    return toolButton(`${name}${counted(node.total, "row")}`, () => openRows(kept, keyOf(node)), {
      title: "Read, sort or download",
    });
  };
  return [
    ...results.filter((node) => node.chart).map((node) => chart(kept, node)),
    (whole.length || sources.length) && h("div.actions", {}, whole.map(open), sources.length && sourceList(sources)),
  ].filter(Boolean);
}

function chart(kept, node) {
  const { kind, x, y } = node.chart;
  const drawn = (format) => readResult(kept, format, { node: keyOf(node) });
  const element = h("figure.chart", {});
  const download = (format) =>
    toolButton(format.toUpperCase(), () => drawn(format).then(save, explained(notify)), {
      title: "Download the chart",
    });
  const show = (file) => {
    const image = picture(file, { alt: `A ${kind} chart of ${y.join(", ")} by ${x}` });
    element.append(image, h("div.actions", {}, download("png"), download("svg")));
  };
  drawn("svg").then(
    show,
    explained((text) => element.append(h("p.muted", {}, text))),
  );
  return element;
}

function sourceList(sources) {
  const item = (source) =>
    h("li", {}, placeLink(source.path, source), source.first_line && ` ${counted(source.rows, "row")}`);
  const rest = sources.length > SOURCES && h("li", {}, `and ${counted(sources.length - SOURCES, "other")}`);
  const list = h("ul", {});
  const fill = () => list.replaceChildren(...sources.slice(0, SOURCES).map(item), rest || "");
  const name = sources.length === 1 ? `From ${clip(sources[0].path, 60)}` : `From ${counted(sources.length, "source")}`;
  return h("details.sources", { ontoggle: fill }, h("summary", {}, name), list);
}

/** Marks each figure of the answer that the server found in no result. */
export function markFigures(answer, figures = []) {
  const unfound = figures.filter(({ found }) => !found).map(({ text }) => text.replace(/[^\w\s]/g, "\\$&"));
  if (!unfound.length) return;
  const pattern = new RegExp(`(?<![\\w.,])(${unfound.join("|")})(?![.,]?\\d)`);
  const walker = document.createTreeWalker(answer, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts.filter((each) => !each.parentElement.closest(".citation, .unfound, pre, a"))) {
    const pieces = text.data.split(pattern);
    if (pieces.length > 1)
      text.replaceWith(...pieces.map((piece, at) => (at % 2 ? h("span.unfound", { title: UNFOUND }, piece) : piece)));
  }
}
