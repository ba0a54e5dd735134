// The blocks of Markdown that answers use, built as elements and never as HTML.

import { copyButton, h } from "./dom.js";
import { inline } from "./inline.js";

const FENCE = /^( *)(`{3,}(?=[^`]*$)|~{3,})\s*(\S*)/;
const HEADING = /^ {0,3}(#{1,6}) +(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)(?:[-*+]|(\d{1,9})[.)]) +(?=\S)/;
const NUMBER = /^[-+]?[\d,]*\.?\d+%?$/;
const DEEPEST = 12;

/** A view of a growing text. Blocks that have not changed stay, and so does a selection in them. */
export function createMarkdown() {
  const element = h("div.markdown", {});
  let shown = [];
  function update(text, citations = []) {
    const blocks = split(text.split(/\r\n?|\n/));
    const keys = blocks.map(({ lines }) => `${citations.length}\n${lines.join("\n")}`);
    const changed = keys.findIndex((key, index) => key !== shown[index]);
    const kept = changed < 0 ? keys.length : changed;
    while (element.children.length > kept) element.lastChild.remove();
    for (const { kind, lines } of blocks.slice(kept)) element.append(kind.build(lines, citations, 0));
    shown = keys;
  }
  return { element, update };
}

const indent = (line) => line.search(/[^ ]|$/);
const isBlank = (line) => !line.trim();

/** The index of the first line from `start` on for which `ends` holds. */
function until(lines, start, ends) {
  let end = start;
  while (end < lines.length && !ends(lines[end], end)) end++;
  return end;
}

const closes = (opening, line) =>
  /^\s*(`+|~+)\s*$/.test(line) && line.trim().startsWith(FENCE.exec(opening)[2]);

const code = {
  starts: (lines, at) => FENCE.test(lines[at]),
  end: (lines, at) => until(lines, at + 1, (line) => closes(lines[at], line)) + 1,
  build([opening, ...lines]) {
    const [, margin, , language] = FENCE.exec(opening);
    if (lines.length && closes(opening, lines.at(-1))) lines.pop();
    const text = lines.map((line) => line.slice(Math.min(margin.length, indent(line)))).join("\n");
    const head = h("div.code-head", {}, h("span", {}, language), copyButton("Copy the code", text));
    return h("div.code", {}, head, h("pre", { tabIndex: 0 }, h("code", {}, text)));
  },
};

const heading = {
  starts: (lines, at) => HEADING.test(lines[at]),
  end: (_, at) => at + 1,
  build([line], known) {
    const [, marks, text] = HEADING.exec(line);
    return h(`h${Math.min(6, marks.length + 2)}`, { dir: "auto" }, inline(text, known));
  },
};

const rule = {
  starts: (lines, at) => RULE.test(lines[at]),
  end: (_, at) => at + 1,
  build: () => h("hr", {}),
};

const quote = {
  starts: (lines, at) => QUOTE.test(lines[at]),
  end: (lines, at) => until(lines, at, (line) => !QUOTE.test(line)),
  build: (lines, known, depth) =>
    h("blockquote", {}, nested(lines.map((line) => line.replace(QUOTE, "")), known, depth)),
};

const list = {
  starts: (lines, at) => ITEM.test(lines[at]),
  end(lines, at) {
    const [, margin, number] = ITEM.exec(lines[at]);
    return until(lines, at + 1, (line) => {
      if (isBlank(line) || indent(line) > margin.length + 1) return false;
      const item = !RULE.test(line) && ITEM.exec(line);
      return !item || !item[2] !== !number;
    });
  },
  build(lines, known, depth) {
    const [, margin, number] = ITEM.exec(lines[0]);
    const items = [];
    let width = 0;
    for (const line of lines) {
      const item = indent(line) <= margin.length + 1 && ITEM.exec(line);
      if (item) {
        width = item[0].length;
        items.push([line.slice(width)]);
      } else items.at(-1).push(line.slice(Math.min(width, indent(line))));
    }
    const children = items.map((item) => h("li", {}, nested(item, known, depth)));
    return number ? h("ol", { start: Number(number) }, children) : h("ul", {}, children);
  },
};

const cells = (line) =>
  line
    .trim()
    .replace(/^\||(?<!\\)\|$/g, "")
    .split(/(?<!\\)\|/)
    .map((cell) => cell.trim().replaceAll("\\|", "|"));

/** Models seldom escape the bar in `int | None`. It shows, as a row with too many cells. */
function rowOf(line, width) {
  const row = cells(line);
  if (row.length <= width) return row;
  return cells(line.replace(/`[^`]*`/g, (span) => span.replace(/(?<!\\)\|/g, "\\|")));
}

const table = {
  starts: (lines, at) =>
    lines[at].includes("|") &&
    lines[at + 1]?.includes("|") &&
    cells(lines[at + 1]).every((cell) => /^:?-+:?$/.test(cell)),
  end: (lines, at) => until(lines, at + 2, (line) => !line.includes("|")),
  build(lines, known) {
    const width = cells(lines[1]).length;
    const [names, rules, ...rows] = lines.map((line) => rowOf(line, width));
    const kinds = rules.map((dashes, column) => {
      if (dashes.endsWith(":")) return dashes.startsWith(":") ? ".center" : ".number";
      return rows.length && rows.every((row) => !row[column] || NUMBER.test(row[column])) ? ".number" : "";
    });
    const line = (tag, row) =>
      h("tr", {}, row.map((text, at) => h(tag + (kinds[at] ?? ""), {}, inline(text, known))));
    const body = h("tbody", {}, rows.map((row) => line("td", row)));
    return h("div.table", { tabIndex: 0 }, h("table", {}, h("thead", {}, line("th", names)), body));
  },
};

const KINDS = [code, heading, rule, quote, list, table];
const kindAt = (lines, at) => KINDS.find((kind) => kind.starts(lines, at));

const paragraph = {
  end: (lines, at) => until(lines, at + 1, (line, index) => isBlank(line) || kindAt(lines, index)),
  build: (lines, known) => h("p", { dir: "auto" }, inline(lines.join("\n").trim(), known)),
};

function split(lines) {
  const blocks = [];
  for (let at = 0; (at = until(lines, at, (line) => !isBlank(line))) < lines.length; ) {
    const kind = kindAt(lines, at) ?? paragraph;
    const end = kind.end(lines, at);
    blocks.push({ kind, lines: lines.slice(at, end) });
    at = end;
  }
  return blocks;
}

function nested(lines, known, depth) {
  if (depth >= DEEPEST) return paragraph.build(lines, known);
  return split(lines).map((block) => block.kind.build(block.lines, known, depth + 1));
}
