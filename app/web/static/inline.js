// Markdown within a line. There is no rule for HTML or for images: both stay text.

import { UNVERIFIED, citation, citationPattern, citedIn } from "./citations.js";
import { h } from "./dom.js";

// Stands in the text for a finished node, so that emphasis can span one but not look inside it.
const SLOT = "\uFFFC";
const ATOMS = [
  /(?<fence>`+)(?!`)(?<code>[^]{0,2000}?[^`])\k<fence>(?!`)/,
  /\\(?<escaped>[!-/:-@[-`{-~])/,
  /!?\[(?<label>[^[\]\n]{0,300})\]\((?<target><[^<>\n]{1,2000}>|(?:[^\s()]|\([^\s()]*\)){1,2000})(?: "[^"\n]*")?\)/,
  /(?<plain>`+|\uFFFC)/,
].map((pattern) => pattern.source);
// Not `__`, which about code far more often belongs to a name such as __init__.
// Nor the stars of a glob or a product: src/*.py, *.js, **/*.md, 2*3.
const EMPHASIS =
  /(?<![*])(?!(?<=[\w/.])\*(?!\*)|\*(?:\.\w|\/)|(?<=\/)\*\*\/|\*\*\/\*)(\*{1,3})(?![\s*])(.{0,1000}?[^\s*]\*{0,2})\1(?!\*)|(~~)(?!\s)(.{1,1000}?)~~|(?<![\p{L}\p{N}_/.])(_)(?![\s_])([^_\n]{1,1000})(?<!\s)_(?![\p{L}\p{N}_]|\.\w)/gsu;
const TAGS = { "*": "em", _: "em", "**": "strong", "***": "strong.em", "~~": "del" };
// A table asks for the patterns of one answer in every cell.
const patterns = new WeakMap();

/** `known` are the run's citations, from `citationsOf`. */
export function inline(source, known) {
  const nodes = [];
  let text = "";
  let position = 0;
  for (const match of source.matchAll(patternsFor(known).atoms)) {
    const { code, escaped, label, target, plain } = match.groups;
    const cited = citedIn(match, known);
    text += source.slice(position, match.index);
    position = match.index + match[0].length;
    let node = cited ? citation(cited) : (escaped ?? plain);
    if (target) node = link(label, target, known);
    if (code) node = codeSpan(code.replace(/^ (.+) $/s, "$1"), known);
    // The button has its own mark.
    if (node.querySelector?.(".doubt") && source.startsWith(UNVERIFIED, position)) position += UNVERIFIED.length;
    nodes.push(node);
    text += SLOT;
  }
  return emphasized(text + source.slice(position), nodes.values());
}

/** A citation comes first, in case its file's name reads as Markdown. */
function patternsFor(known) {
  if (!patterns.has(known)) {
    const cited = citationPattern(known);
    patterns.set(known, { cited: new RegExp(cited, "g"), atoms: new RegExp([cited, ...ATOMS].join("|"), "g") });
  }
  return patterns.get(known);
}

function codeSpan(content, known) {
  const parts = [];
  let position = 0;
  for (const match of content.matchAll(patternsFor(known).cited)) {
    const button = citation(citedIn(match, known));
    if (match[0] === content) return button;
    parts.push(content.slice(position, match.index), button);
    position = match.index + match[0].length;
    if (content.startsWith(UNVERIFIED, position)) position += UNVERIFIED.length;
  }
  return h("code", {}, parts, content.slice(position));
}

function link(label, target, known) {
  const url = /^https?:\/\//i.test(target) && URL.canParse(target) && new URL(target);
  if (url) {
    // The label is the model's, or a file's. The host shows where a click would really go.
    const anchor = h("a", { href: url, title: url, target: "_blank", rel: "noopener noreferrer" });
    anchor.append(label.replaceAll("`", "") || url.host);
    return h("span", {}, anchor, label && h("span.host", {}, ` (${url.host})`));
  }
  const cited = known.find(({ text }) => text === target.replace(/^<(.*)>$/, "$1"));
  if (cited) return citation(cited, label.replace(UNVERIFIED, "") || target);
  return h("span", {}, inline(label, known), label !== target && ` (${target})`);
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
