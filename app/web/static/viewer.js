// The file behind a citation: beside the chat on a wide screen, and over it on a narrow one.

import { ApiError, readFile } from "./api.js";
import { byId, h } from "./dom.js";

const BEFORE = 100;
const PAGE = 300;

let opener = null;
byId("viewer-close").onclick = closeFile;

/** False if no file was open. */
export function closeFile() {
  if (!byId("viewer").open) return false;
  byId("viewer").close();
  opener?.focus({ preventScroll: true });
  return true;
}

export async function openFile(path, first, last) {
  const dialog = byId("viewer");
  const sheet = h("div.sheet", {});
  opener = document.activeElement;
  byId("viewer-path").textContent = `${path}:${first}`;
  byId("viewer-note").textContent = "";
  byId("viewer-body").replaceChildren(sheet);
  if (!dialog.open) matchMedia("(min-width: 1100px)").matches ? dialog.show() : dialog.showModal();
  byId("viewer-body").focus();

  async function load(from, count) {
    try {
      const part = await readFile(path, from, count);
      if (!sheet.isConnected) return null; // another citation was opened meanwhile
      byId("viewer-path").textContent = `${part.path}:${first}`;
      byId("viewer-note").textContent = part.notes.join(" ");
      return part;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (sheet.isConnected) byId("viewer-note").textContent = error.message;
      return null;
    }
  }

  function more(label, from, count, parts) {
    const button = h("button.more", { type: "button" }, label);
    button.onclick = async () => {
      const part = await load(from, count);
      if (!part || !button.isConnected) return;
      const below = button.nextSibling;
      button.replaceWith(...parts(part).filter(Boolean));
      below?.scrollIntoView({ block: "center" });
      byId("viewer-body").focus();
    };
    return button;
  }
  const rows = (part) => lineElements(part, first, last);
  const earlier = (part) =>
    part.first > 1 &&
    more("Earlier lines", Math.max(1, part.first - PAGE), Math.min(PAGE, part.first - 1), (next) => [
      earlier(next),
      ...rows(next),
    ]);
  const later = (part) =>
    part.more &&
    more("Later lines", part.first + part.lines.length, PAGE, (next) => [...rows(next), later(next)]);

  let part = await load(Math.max(1, first - BEFORE), PAGE);
  if (part && !part.lines.length && part.first > 1 && !part.notes.length) part = await load(1, PAGE);
  if (!part) return;
  sheet.append(...[earlier(part), ...rows(part), later(part)].filter(Boolean));
  const cited = sheet.querySelector(".cited");
  cited?.scrollIntoView({ block: "center" });
  if (!cited) byId("viewer-note").textContent ||= `This file has no line ${first}.`;
}

function lineElements({ first, lines, sections }, from, to) {
  const labels = new Map(sections);
  return lines.flatMap((text, index) => {
    const number = first + index;
    const line = h(number >= from && number <= to ? "div.line.cited" : "div.line", {}, h("span", {}, text));
    // The rest of a long line hangs under its start, so that code keeps its shape.
    line.style.setProperty("--hang", `${Math.min(text.search(/[^ ]|$/), 20) + 2}ch`);
    line.dataset.number = number;
    return labels.has(number) ? [h("div.section", {}, labels.get(number)), line] : [line];
  });
}
