// A vertex in words: briefly for a hover, and in full for a card or a click.

import { wait } from "./critical.js";
import { html } from "./dom.js";
import { typeOf } from "./json.js";
import { icon } from "./marks.js";
import { STATES } from "./vertices.js";
import {
  argumentsText,
  clip,
  counted,
  duration,
  joined,
  number,
  valueText,
  visible,
} from "./words.js";

const ITEMS_LISTED = 50;
const ROLES = {
  Planner: "Wrote the plan.",
  Repair: "Was asked to replace nodes that were invalid or missing.",
  Joiner: "Was given the results, to answer or to ask for more.",
  Replan: "Read the results and planned another round.",
  Model: "One step of the iterative loop.",
};

export function brief({ kind, title, state, node, call, outcome }) {
  if (node) {
    const lines = [
      joined(title, clip(node.id, 40)),
      clip(argumentsText(node.args), 120),
      joined(outcome, duration(node.duration_ms)),
      node.error && clip(node.error, 160),
    ];
    return lines.filter(Boolean);
  }
  if (call) {
    const tokens = tokensText(call.tokens);
    return [
      title,
      joined(STATES[state], duration(call.duration_ms), tokens && `tokens: ${tokens}`),
      ...[call.reason, call.error].filter(Boolean).map((text) => clip(text, 160)),
    ];
  }
  return kind === "input" ? [title] : [title, STATES[state]];
}

export function details(vertex, record) {
  if (vertex.node) return toolDetails(vertex, record);
  if (vertex.call) return callDetails(vertex);
  if (vertex.look) return lookDetails(vertex.look);
  if (vertex.kind === "tool") return [note(omission(record))];
  if (vertex.kind === "response") return [html("pre", { tabindex: 0 }, visible(record.answer))];
  return [
    facts([
      ["Question", record.question],
      ["Route", record.route],
      ["Reason", record.reason],
    ]),
  ];
}

export const omission = (record) =>
  `${counted(record.omitted_nodes, "tool call")} of this run did not fit in its stored record.`;

function lookDetails(look) {
  const found = look.findings.map(({ kind, name, first_line, last_line }) => [
    kind,
    first_line ? `${name}:${first_line}-${last_line}` : name,
  ]);
  return [
    note("Shown to the model before it planned."),
    facts(found, "xg-code"),
    facts([["Tokens", `about ${number(look.tokens)}`], ...timing(look)], "xg-inline"),
  ];
}

function callDetails({ title, state, call }) {
  const rows = [
    ["Why", call.reason],
    ["State", STATES[state]],
    ["Tools planned", call.tool_count && number(call.tool_count)],
    ["Tokens", tokensText(call.tokens) || (state !== "running" && "not reported")],
    ...timing(call),
  ];
  return [call.error && error(call.error, state), note(ROLES[title]), facts(rows)];
}

function toolDetails(vertex, record) {
  const { key, node, state, items } = vertex;
  const args = Object.entries(node.args).map(([name, value]) => [name, JSON.stringify(value)]);
  const earlier = (id) =>
    Object.hasOwn(node.earlier, id) ? `${id} (round ${node.earlier[id]})` : id;
  const rows = [
    ["Node", `${node.id}, round ${node.round}`],
    ["State", joined(STATES[state], state === "partial" && node.cached && "cached")],
    ["Needs", node.depends_on.map(earlier).join(", ")],
    ["Tokens", node.calls_model && llmTokens(record)],
    ["Waited for its turn", wait(vertex) && duration(node.waited_ms)],
    ...timing(node),
  ];
  return [
    node.error && error(node.error, state),
    ...section("Arguments", args.length > 0 && facts(args, "xg-code")),
    ...section(resultTitle(node), node.total !== null && table(node)),
    // Whoever mounts the panel opens the rows, since only that knows the server.
    record.kept &&
      node.total > 0 &&
      html(
        "button",
        { type: "button", class: "xg-open", "data-rows": key },
        `Open ${counted(node.total, "row")}`,
      ),
    ...node.notes.map(note),
    ...section(`Items: ${number(node.items)}`, items.length > 0 && itemList(items)),
    facts(rows, "xg-inline"),
  ];
}

function timing({ started_ms, duration_ms, retries }) {
  return [
    ["Started at", duration(started_ms)],
    ["Took", duration(duration_ms)],
    ["Retries", retries && number(retries)],
  ];
}

function tokensText({ input, output }) {
  return input === null || output === null ? "" : `${number(input)} in, ${number(output)} out`;
}

/** The record does not say which node made which call, so this is what all `llm` nodes spent. */
function llmTokens({ usage, calls }) {
  const rest = (total, side) =>
    total && calls.reduce((left, call) => left - (call.iteration ? call.tokens[side] : 0), total);
  const spent = {
    input: rest(usage.input_tokens, "input"),
    output: rest(usage.output_tokens, "output"),
  };
  return spent.input > 0 && `${tokensText(spent)}, over all llm nodes`;
}

function resultTitle({ rows, total }) {
  const cut = rows.length && rows.length < total;
  return `Result: ${cut ? `first ${rows.length} of ` : ""}${counted(total, "row")}`;
}

function table({ rows, total }) {
  if (!rows.length)
    return note(total ? "The rows did not fit in the stored record." : "Nothing found.");
  const names = [...new Set(rows.flatMap(Object.keys))];
  const cell = (row, name) => {
    const value = Object.hasOwn(row, name) ? row[name] : null;
    return html("td", { "data-type": typeOf(value) }, value === null ? "" : valueText(value));
  };
  const heading = (name) => html("th", { "data-type": typeOf(rows[0][name]) }, visible(name));
  const head = html("thead", {}, html("tr", {}, names.map(heading)));
  const body = rows.map((row) =>
    html(
      "tr",
      {},
      names.map((name) => cell(row, name)),
    ),
  );
  const scrolling = { class: "xg-rows", tabindex: 0, role: "group", "aria-label": "Rows" };
  return html("div", scrolling, html("table", {}, head, html("tbody", {}, body)));
}

function itemList(items) {
  const line = (item) => {
    const { id, error, duration_ms } = item.node;
    const about = clip(argumentsText(item.node.item), 200);
    const words = [html("b", {}, visible(id)), html("span", { class: "xg-args" }, about)];
    const why = error && html("span", { class: "xg-why" }, clip(error, 300));
    return html("li", {}, icon(item), words, joined(item.outcome, duration(duration_ms)), why);
  };
  const wrong = (item) => Boolean(item.node.error); // those are the ones to see
  const listed = [...items].sort((one, other) => wrong(other) - wrong(one)).slice(0, ITEMS_LISTED);
  const more = items.length - listed.length;
  const rest = more > 0 && html("li", {}, `and ${number(more)} more`);
  return html(
    "ul",
    { class: "xg-items", tabindex: 0, "aria-label": "Items" },
    listed.map(line),
    rest,
  );
}

const section = (title, body) => (body ? [html("p", { class: "xg-heading" }, title), body] : []);

const error = (text, state) => html("p", { class: "xg-error", "data-state": state }, visible(text));

const note = (text) => html("p", { class: "xg-note" }, visible(text));

function facts(rows, style = "") {
  const fact = ([name, value]) =>
    value && html("div", {}, html("dt", {}, visible(name)), html("dd", {}, visible(value)));
  return html("dl", { class: `xg-facts ${style}` }, rows.map(fact));
}

/** All that `details` depends on. */
export const substance = (vertex, record) => [
  vertex.key,
  vertex.state,
  vertex.title,
  record.kept,
  vertex.node ?? vertex.call ?? [record.answer, record.reason],
  vertex.items?.map((item) => item.state),
  vertex.node?.calls_model && record.usage,
];
