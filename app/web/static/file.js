// The file behind a citation: as lines, as a grid if it is a table, or as a picture of its page.

import { readFile, readPage } from "./api.js";
import { h, picture } from "./dom.js";
import { View, toolButton } from "./viewer.js";

const BEFORE = 100;
const PAGE = 300;
const NUMBER = /^[-+(]?\p{Sc}?[\d,]*\.?\d+%?\)?$/u;

/** The lines from `first` to `last` are marked, if there are any. */
export async function openFile(path, first, last, table) {
  const place = first ? `:${first}` : "";
  const view = new View(path + place);
  const cited = (from, to = from) => (first && to >= first && from <= last ? ".cited" : "");

  async function load(from, count) {
    const part = await view.fetch(readFile({ path, first: from, count, table }));
    if (part) view.show({ path: part.path + place, note: part.notes.join(" ") });
    return part;
  }

  let part = await load(Math.max(1, first - BEFORE), PAGE);
  if (part && !part.lines.length && part.first > 1 && !part.notes.length) part = await load(1, PAGE);
  if (!part) return;
  // The parts that have been fetched, in order.
  const parts = [part];
  const forms = { ...(part.grid && { Grid: grid }), ...(part.has_pages && { Page: page }) };
  if (part.lines.length || !part.grid) forms.Text = text;

  async function draw(name, anchor) {
    const body = await forms[name]();
    if (!body) return name === "Page" && draw("Text");
    const tab = (other) => toolButton(other, () => draw(other), { ariaPressed: other === name });
    const names = Object.keys(forms);
    view.show({
      body: name === "Page" ? body : [earlier(name), body, later(name)],
      tools: names.length > 1 && names.map(tab),
    });
    body.querySelector(anchor ? `[data-number="${anchor}"]` : ".cited")?.scrollIntoView({ block: "center" });
    view.focus();
  }

  function more(label, from, count, add) {
    const onclick = async ({ currentTarget: button }) => {
      const next = await load(from, count);
      if (next && button.isConnected) add(next);
    };
    return h("button.more", { type: "button", onclick }, label);
  }

  function earlier(name) {
    const start = parts[0].first;
    const add = (next) => parts.unshift(next) && draw(name, start);
    return start > 1 && more("Earlier lines", Math.max(1, start - PAGE), Math.min(PAGE, start - 1), add);
  }

  function later(name) {
    const start = parts.at(-1).first + PAGE;
    return parts.at(-1).more && more("Later lines", start, PAGE, (next) => parts.push(next) && draw(name, start));
  }

  function text() {
    return h(
      "div.sheet",
      {},
      parts.flatMap((each) => lineElements(each, cited)),
    );
  }

  function grid() {
    return gridElement(parts, cited);
  }

  async function page() {
    const found = await view.fetch(readPage({ path, first: first || 1, last }));
    if (found && first && !found.marks.length)
      view.show({ note: "The line could not be placed on its page. See Text." });
    return found && pageElement(found, first);
  }

  const hasLine = !first || (first < part.first + part.lines.length && first >= part.first);
  if (!hasLine && !part.notes.length) view.show({ note: `This file has no line ${first}.` });
  await draw(hasLine || part.grid ? Object.keys(forms)[0] : "Text");
}

function lineElements({ first, lines, sections }, cited) {
  const labels = new Map(sections);
  return lines.flatMap((text, index) => {
    const number = first + index;
    const line = h(`div.line${cited(number)}`, {}, h("span", {}, text));
    // The rest of a long line hangs under its start, so that code keeps its shape.
    line.style.setProperty("--hang", `${Math.min(text.search(/[^ ]|$/), 20) + 2}ch`);
    line.dataset.number = number;
    return labels.has(number) ? [h("div.section", {}, labels.get(number)), line] : [line];
  });
}

/** One table for each sheet, so that no header stays fixed over another sheet's rows. */
function gridElement(parts, cited) {
  const labels = new Map(parts.flatMap((part) => part.sections));
  const headers = new Map(parts.flatMap((part) => part.grid.headers.map((each) => [each.from, each.rows])));
  const rows = parts.flatMap((part) => part.grid.rows);
  const starts = [...headers.keys()].sort((one, other) => one - other);
  const tables = starts.map((start, index) => {
    const head = headers.get(start);
    const end = starts[index + 1] ?? Infinity;
    const body = rows.filter(({ first }) => first >= start && first < end);
    const width = Math.max(0, ...[...head, ...body].map(({ cells }) => cells.length));
    const isNumeric = (at) => body.filter(({ cells }) => NUMBER.test(cells[at])).length > body.length / 2;
    const kinds = Array.from({ length: width }, (_, at) => (isNumeric(at) ? ".number" : ""));
    const row =
      (tag) =>
      ({ first, last, cells, number = first }) => {
        const cell = (kind, at) => h(tag + kind, {}, cells[at]);
        const element = h(`tr${cited(first, last)}`, {}, h("th.gutter", {}, `${number || ""}`), kinds.map(cell));
        element.dataset.number = first;
        return element;
      };
    // What stands above the header, such as a title, stays above it.
    const above = body.filter(({ first }) => first < head[0]?.first);
    const below = body.filter(({ first }) => !(first <= head.at(-1)?.first));
    const title = ({ first, last, cells }) => h(`div.title${cited(first, last)}`, {}, cells.join(" "));
    const table = h("table", {}, h("thead", {}, head.map(row("th"))), h("tbody", {}, below.map(row("td"))));
    return body.length
      ? [labels.has(start) && h("div.section", {}, labels.get(start)), ...above.map(title), table]
      : [];
  });
  return h("div.grid", {}, tables.flat());
}

function pageElement({ label, png, width, height, marks }, isCited) {
  const bytes = Uint8Array.from(atob(png), (character) => character.charCodeAt(0));
  const image = picture(new Blob([bytes], { type: "image/png" }), { alt: label, width, height });
  const mark = (box) => {
    const element = h("div.cited", {});
    ["left", "top", "width", "height"].forEach((side, at) => (element.style[side] = `${100 * box[at]}%`));
    return element;
  };
  return h("div.paper", {}, h("div.section", {}, label), h("div", {}, image, isCited ? marks.map(mark) : []));
}
