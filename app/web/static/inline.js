// Markdown within a line. There is no rule for HTML or for images: both stay text.

import { LINES, UNVERIFIED, citation, citedFile } from "./citations.js";
import { h } from "./dom.js";

// Stands in the text for a finished node, so that emphasis can span one but not look inside it.
const SLOT = "\uFFFC";
const ATOMS = [
  /(?<fence>`+)(?!`)(?<code>[^]{0,2000}?[^`])\k<fence>(?!`)/,
  /\\(?<escaped>[!-/:-@[-`{-~])/,
  /!?\[(?<label>[^[\]\n]{0,300})\]\((?<target>(?:[^\s()]|\([^\s()]*\)){1,2000})(?: "[^"\n]*")?\)/,
  LINES,
  /(?<plain>`+|\uFFFC)/,
].map((pattern) => pattern.source);
// Not `__`, which about code far more often belongs to a name such as __init__.
const EMPHASIS =
  /(?<![*])(\*{1,3})(?![\s*])(.{0,1000}?[^\s*]\*{0,2})\1(?!\*)|(~~)(?!\s)(.{1,1000}?)~~|(?<![\p{L}\p{N}_/.])(_)(?![\s_])([^_\n]{1,1000})(?<!\s)_(?![\p{L}\p{N}_]|\.\w)/gsu;
const TAGS = { "*": "em", _: "em", "**": "strong", "***": "strong.em", "~~": "del" };
const ENDS_WITH_LINES = new RegExp(`${LINES.source}$`);

/** `known` are the run's citations. With `isPath`, all of the text may be one, whatever its name. */
export function inline(source, known, isPath = false) {
  const nodes = [];
  const atoms = atomPattern(known);
  let text = "";
  let position = 0;
  for (let match; (match = atoms.exec(source)); position = atoms.lastIndex) {
    text += source.slice(position, match.index);
    const { name, code, escaped, label, target, first, plain } = match.groups;
    if (name) {
      text += name;
      continue;
    }
    const marked = source.startsWith(UNVERIFIED, atoms.lastIndex);
    let node = escaped ?? plain;
    if (target) node = link(label, target, known);
    if (code) {
      const content = code.replace(/^ (.+) $/s, "$1");
      node = wholeCitation(content, known, marked, isPath);
      if (node && marked) atoms.lastIndex += UNVERIFIED.length;
      node ??= h("code", {}, content);
    }
    if (first) {
      const before = text.slice(text.lastIndexOf(SLOT) + 1);
      const alone = isPath && before && atoms.lastIndex === source.length;
      const file = alone ? { path: before, length: before.length } : citedFile(before, Number(first), known);
      if (!file) {
        text += match[0];
        continue;
      }
      const unverified = marked || file.verified === false;
      node = citation(text.slice(-file.length) + match[0], file.path, match.groups, unverified);
      text = text.slice(0, -file.length);
      if (marked) atoms.lastIndex += UNVERIFIED.length;
    }
    nodes.push(node);
    text += SLOT;
  }
  return emphasized(text + source.slice(position), nodes.values());
}

/** A cited file's name comes first, in case it reads as Markdown. */
function atomPattern(known) {
  const odd = known.map(({ path }) => path).filter((path) => /[`[\\]/.test(path));
  const names = [...new Set(odd)].map((path) => path.replace(/[^\w\s]/g, "\\$&"));
  const first = names.length ? [`(?<name>${names.join("|")})(?=:\\d)`] : [];
  return new RegExp([...first, ...ATOMS].join("|"), "g");
}

function wholeCitation(text, known, marked, isPath, label = text) {
  const lines = ENDS_WITH_LINES.exec(text);
  if (!lines?.index) return null;
  const before = text.slice(0, lines.index);
  const file = citedFile(before, Number(lines.groups.first), known);
  const whole = file?.length === before.length;
  if (!whole && !isPath) return null;
  return citation(label, whole ? file.path : before, lines.groups, marked || file?.verified === false);
}

function link(label, target, known) {
  const url = /^https?:\/\//i.test(target) && URL.canParse(target) && new URL(target);
  if (url) {
    // The label is the model's, or a file's. The host shows where a click would really go.
    const anchor = h("a", { href: url, title: url, target: "_blank", rel: "noopener noreferrer" });
    anchor.append(label.replaceAll("`", "") || url.host);
    return h("span", {}, anchor, label && h("span.host", {}, ` (${url.host})`));
  }
  const cited = wholeCitation(target, known, false, false, label.replaceAll("`", "") || target);
  return cited ?? h("span", {}, inline(label, known), label !== target && ` (${target})`);
}

function emphasized(text, nodes) {
  const parts = [];
  const addPlain = (plain) =>
    plain.split(SLOT).forEach((piece, index) => parts.push(index ? nodes.next().value : "", piece));
  let position = 0;
  for (const match of text.matchAll(EMPHASIS)) {
    const [mark, inner] = match.slice(1).filter(Boolean);
    addPlain(text.slice(position, match.index));
    parts.push(h(TAGS[mark], {}, emphasized(inner, nodes)));
    position = match.index + match[0].length;
  }
  addPlain(text.slice(position));
  return parts;
}
