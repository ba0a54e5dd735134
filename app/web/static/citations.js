// Turns the `path:line` of an answer into a button that opens the file there.

import { h } from "./dom.js";
import { openFile } from "./viewer.js";

export const LINES = /:(?<first>\d{1,9})(?:[-–](?<last>\d{1,9}))?(?::\d+)?(?!\d)/;
export const UNVERIFIED = " (unverified)";

const TOKEN = /[^\s`'"(\[<|*,;=\uFFFC]+$/;
const LONGEST_PATH = 300;

/**
 * The file that `before` ends with, as `{path, length, verified}`, or null.
 * `known` are the run record's citations. They come last, and a stored record may lack some.
 */
export function citedFile(before, line, known) {
  const token = TOKEN.exec(before.slice(-LONGEST_PATH))?.[0] ?? "";
  if (token.includes("://")) return null;
  const written = token.replaceAll("\\", "/").replace(/^\.\//, "");
  const here = known.filter((citation) => citation.line === line);
  const whole = here.filter(({ path }) => before.endsWith(path) && !continues(before, path));
  const [longest] = whole.sort((a, b) => b.path.length - a.path.length);
  if (longest) return { ...longest, length: longest.path.length };
  const short = written && here.find(({ path }) => `/${path}`.endsWith(`/${written}`));
  if (short) return { ...short, length: token.length };
  // Without a folder, `name.ext:80` could as well be a host and its port.
  return /\/.*\.[A-Za-z]\w*$/.test(written) ? { path: written, length: token.length } : null;
}

const continues = (before, path) => /[A-Za-z0-9_./-]/.test(before.at(-path.length - 1) ?? "");

/** `lines` holds the groups of LINES. */
export function citation(text, path, lines, unverified) {
  const first = Number(lines.first);
  const onclick = () => openFile(path, first, Math.max(first, Number(lines.last ?? 0)));
  // Not a <button>, which is a box: a line would break between it and its brackets.
  const button = h("span.citation", { role: "button", tabIndex: 0, title: `Open ${path}`, onclick });
  const [, name, place] = /^(.*?)(:[\d:–-]+)?$/s.exec(text);
  button.append(name, place ? h("span.place", {}, place) : "");
  button.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    onclick();
  };
  if (!unverified) return button;
  button.classList.add("unverified");
  const why = "No tool read this line while the question was answered.";
  return h("span", {}, button, " ", h("span.doubt", { title: why }, "unverified"));
}
