// A whole result of a kept run: page by page, in any order, and to take away.

import { readResult, readRows } from "./api.js";
import { fileLink, placeLink } from "./citations.js";
import { copyButton, h } from "./dom.js";
import { typeOf } from "./graph/json.js";
import { number, valueText } from "./graph/words.js";
import { View, toolButton } from "./viewer.js";

const PAGE = 200;

/** `node` is a node's key in the run that is kept as `kept`. */
export function openRows(kept, node) {
  const view = new View(node.replace(/^\d+:/, ""));
  const order = { node, sort: null, descending: false };
  let latest = 0;

  async function draw(offset) {
    const request = ++latest;
    const page = await view.fetch(readRows(kept, { ...order, offset, limit: PAGE }));
    if (!page || request !== latest) return;
    const { columns, rows, origins, total } = page;
    const placed = origins.some(Boolean);
    const head = h(
      "tr",
      {},
      h("th.gutter", {}),
      columns.map((name) => heading(name, rows)),
      placed && h("th", {}, "From"),
    );
    const body = rows.map((row, at) =>
      h(
        "tr",
        {},
        h("th.gutter", {}, number(offset + at + 1)),
        columns.map((name) => cell(row, name, origins[at])),
        placed && h("td.from", {}, origins[at] && placeLink(origins[at].source, origins[at])),
      ),
    );
    const turn = (label, to) => toolButton(label, () => draw(to), { disabled: to < 0 || to >= total || to === offset });
    const table = h("div.grid", {}, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
    view.show({
      note: page.complete ? "" : ["This result is partial.", ...page.notes].join(" "),
      body: table,
      foot: [
        h("span", { role: "status" }, `Rows ${number(offset + 1)}–${number(offset + rows.length)} of ${number(total)}`),
        total > PAGE && turn("Previous", offset - PAGE),
        total > PAGE && turn("Next", offset + PAGE),
        total > 2 * PAGE && turn("Last", Math.floor((total - 1) / PAGE) * PAGE),
      ],
    });
    table.parentElement.scrollTop = 0;
    view.focus();
  }

  function heading(name, rows) {
    const sorted = order.sort === name;
    const onclick = () => {
      Object.assign(order, { sort: name, descending: sorted && !order.descending });
      draw(0);
    };
    const ariaSort = sorted ? (order.descending ? "descending" : "ascending") : "none";
    const kind = rows.some((row) => typeOf(row[name]) === "number") ? "th.number" : "th";
    return h(kind, { ariaSort }, h("button", { type: "button", title: "Sort", onclick }, valueText(name)));
  }

  const file = (format) => view.fetch(readResult(kept, format, order));
  const download = (format) =>
    toolButton(format.toUpperCase(), async () => save(await file(format)), { title: "Download all rows" });
  // Tabs are what a spreadsheet takes from the clipboard.
  const copy = copyButton("Copy all rows", async () => (await file("tsv"))?.text());
  view.show({ tools: [copy, download("csv"), download("xlsx")] });
  draw(0);
}

/** A value that `extract` found opens the lines that it was found in. */
function cell(row, name, origin) {
  const value = Object.hasOwn(row, name) ? row[name] : null;
  const text = value === null ? "" : valueText(value);
  const [, first, last] = origin?.values?.find(([column]) => column === name) ?? [];
  return h(
    typeOf(value) === "number" ? "td.number" : "td",
    {},
    first && text ? fileLink(text, origin.source, first, last) : text,
  );
}

export function save(file) {
  if (!file) return;
  const href = URL.createObjectURL(file);
  h("a", { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
