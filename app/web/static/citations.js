// Turns the citations that the server found in an answer into buttons that open the file there.

import { h } from "./dom.js";
import { openFile } from "./file.js";

export const UNVERIFIED = " (unverified)";

const escaped = (text) => text.replace(/[^\w\s]/g, "\\$&");

/** A record's citations, each with the `text` that stands for it, longest first. */
export function citationsOf({ citations = [], spellings }) {
  const spelled = (cited, path) => ({ ...cited, text: `${path}:${cited.line}` });
  // A record of 0.1.0 does not say which citations were written without their folders.
  spellings ??= citations.map((cited) => spelled(cited, cited.path.split("/").at(-1)));
  const all = [...citations.map((cited) => spelled(cited, cited.path)), ...spellings];
  return all.sort((a, b) => b.text.length - a.text.length);
}

/** The source of a pattern that matches any of them, in a group named for its place in `known`. */
export function citationPattern(known) {
  const each = known.map(({ text, after = "" }, at) => `(?<=${escaped(after)})(?<c${at}>${escaped(text)})`);
  return `(?<![A-Za-z0-9_./-])(?:${each.join("|") || "(?!)"})(?!\\d)`;
}

/** The citation that a match of that pattern found, if it found one. */
export const citedIn = (match, known) => known.find((_, at) => match.groups[`c${at}`]);

export function citation({ text, path, line, last_line: last = line, verified }, label = text) {
  const button = fileLink(label.replace(/`|\*\*/g, ""), path, line, Math.max(line, last));
  if (verified) return button;
  button.classList.add("unverified");
  const why = "No tool read this line while the question was answered.";
  return h("span", {}, button, " ", h("span.doubt", { title: why }, "unverified"));
}

/** Opens those lines. With none, it opens the file's start, or that `table` of a database. */
export function fileLink(label, path, first, last, table) {
  const onclick = () => openFile(path, first, last, table);
  // Not a <button>, which is a box: a line would break between it and its brackets.
  const button = h("span.citation", { role: "button", tabIndex: 0, title: `Open ${path}`, onclick });
  const [, name, place] = /^(.*?)(:[\d:–-]+)?$/s.exec(label);
  button.append(name, place ? h("span.place", {}, place) : "");
  button.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    onclick();
  };
  return button;
}

/** A link to a row's origin or an answer's source. */
export function placeLink(path, { first_line: first, last_line: last, table, sheet_rows: rows }) {
  const place = first ? `:${first}${last > first ? `-${last}` : ""}` : table ? `:${table}` : "";
  return fileLink(rows ? `${path} (${rows})` : path + place, path, first, last, table);
}
