// Figures and foreign text in words.

// Controls, half characters, and the marks that reorder the text around them.
const UNSEEN = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]/gu;

export function visible(text) {
  const spelled = (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replaceAll("\r\n", "\n").replace(UNSEEN, spelled);
}

/** One line of at most `width` characters. */
export function clip(text, width) {
  const letters = [...visible(text).replace(/[\t\n]/g, " ")];
  return letters.length > width ? `${letters.slice(0, width - 1).join("")}…` : letters.join("");
}

export const valueText = (value) =>
  visible(typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

export const argumentsText = (args) =>
  Object.entries(args)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join(" ");

const NUMBERS = new Intl.NumberFormat("en-US");

export const number = (value) => NUMBERS.format(value);

export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export function duration(ms) {
  if (ms === null) return "";
  if (ms < 1) return "<1 ms";
  return ms < 999.5 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

export const joined = (...parts) => parts.filter(Boolean).join(" · ");

const ROUTES = {
  direct: "Direct",
  plan: "Plan",
  cached_plan: "Cached plan",
  iterative: "Iterative",
};

export const routeName = (route) => ROUTES[route] ?? route;

export function summary(record) {
  const { usage, status } = record;
  const tools = record.nodes.filter((node) => !node.item).length + record.omitted_nodes;
  if (status === "planned") return `${counted(tools, "tool")} · not run`;
  // A FOR_EACH counts by its items, where the record has them.
  const failed = record.nodes.filter((node) => node.status === "failed");
  const failures = failed.filter((node) => !node.items).length || failed.length;
  const known = usage.model_calls && usage.input_tokens !== null && usage.output_tokens !== null;
  return joined(
    counted(usage.model_calls, "model call"),
    counted(tools, "tool"),
    failures && `${number(failures)} failed`,
    known && counted(usage.input_tokens + usage.output_tokens, "token"),
    duration(record.latency_ms),
    usage.cost && (usage.cost < 1e-4 ? "cost under 0.0001" : `cost ${usage.cost.toFixed(4)}`),
    { stopped: "stopped", error: "no answer", limit: "partial" }[status],
  );
}
