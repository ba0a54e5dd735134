// The symbol of a vertex. Its shape says what it is, and the sign inside says how it fares.

import { svg } from "./dom.js";
import { PATHS } from "./paths.js";

export function mark({ kind, state, node, call }) {
  const plain = kind !== "tool" && state === "completed";
  const parts = {
    stack: node?.items > 0 && PATHS.stack,
    shape: PATHS.shapes[kind],
    sign: !plain && PATHS.signs[state],
    retried: (node ?? call)?.retries > 0 && PATHS.retried,
    asks: node?.calls_model && PATHS.asks,
  };
  const paths = Object.entries(parts).map(
    ([name, d]) => d && svg("path", { class: `xg-${name}`, d }),
  );
  return svg("g", { class: "xg-mark", "data-kind": kind, "data-state": state }, paths);
}

/** The same beside text. */
export const icon = (vertex) =>
  svg("svg", { class: "xg-icon", viewBox: "-21 -21 42 42", "aria-hidden": true }, mark(vertex));

/** All that `mark` and the words beside it depend on. */
export const looks = ({ state, title, caption, node, call }) => [
  state,
  title,
  caption,
  (node ?? call)?.retries,
];
