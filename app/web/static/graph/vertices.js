// What each thing in a run is called, and the state that it is in. Twin of export/vertices.py.

import { nodeKey, parentKey } from "./run.js";
import { clip, counted, number } from "./words.js";

const BREAKER_OPEN = /^[^:]* keeps failing, so it is left alone/;
const TITLE_WIDTH = 16;
const CAPTION_WIDTH = 22;

export const STATES = {
  pending: "pending",
  running: "running",
  completed: "completed",
  cached: "cached",
  partial: "partial",
  failed: "failed",
  invalid: "invalid",
  skipped: "skipped",
  breaker: "breaker open",
  stopped: "stopped",
  omitted: "not stored",
};

/** The input, the first look, the model calls and, once there is one, the response. */
export function stepsOf(record) {
  const calls = record.calls.filter((call) => call.iteration !== null);
  const title = record.status === "planned" ? "Plan" : "Question";
  const input = { key: "input", kind: "input", state: "completed", title, caption: "" };
  const asked = calls.map((_, index) => callVertex(record, calls, index));
  return [input, ...firstLook(record), ...asked, ...response(record)];
}

/** It is drawn as more input, which is what it is to the model. */
function firstLook({ look }) {
  if (!look) return [];
  const caption = counted(look.findings.length, "finding");
  return [{ key: "look", kind: "input", state: "completed", title: "First look", caption, look }];
}

function callVertex(record, calls, index) {
  const call = calls[index];
  let state = call.duration_ms === null ? "running" : "completed";
  if (state === "running" && record.status === "stopped") state = "stopped";
  if (call.error) state = BREAKER_OPEN.test(call.error) ? "breaker" : "failed";
  else if (record.status === "error" && index === calls.length - 1 && !call.tool_count) {
    state = BREAKER_OPEN.test(record.answer) ? "breaker" : "failed";
  }
  const done = state === "completed" && call.tool_count ? counted(call.tool_count, "tool") : "";
  const note = remark(state, call.retries) || done;
  const caption = captionOf(`call ${call.iteration}`, note);
  return {
    key: `call${call.iteration}`,
    kind: "call",
    state,
    title: role(record, call, index),
    caption,
    call,
  };
}

function role(record, call, index) {
  if (call.role === "iterative") return "Model";
  if (call.role === "planner" && index === 0) return "Planner";
  if (call.role !== "joiner") return "Repair";
  return record.nodes.some((node) => node.iteration === call.iteration) || call.tool_count
    ? "Replan"
    : "Joiner";
}

function response(record) {
  const state = { answered: "completed", limit: "partial", error: "failed" }[record.status];
  const caption = state === "completed" ? "" : state;
  return state ? [{ key: "response", kind: "response", state, title: "Response", caption }] : [];
}

/** The planned nodes, each FOR_EACH with its items folded in. */
export function toolsOf(record) {
  const items = new Map();
  for (const item of record.nodes.filter((node) => node.item)) {
    if (!items.has(parentKey(item))) items.set(parentKey(item), []);
    items.get(parentKey(item)).push(toolVertex(record, item, [], []));
  }
  const planned = record.nodes.filter((node) => !node.item);
  const ids = [...new Set(planned.map((node) => node.id))];
  return planned.map((node) =>
    toolVertex(record, node, items.get(nodeKey(node.round, node.id)) ?? [], ids),
  );
}

function toolVertex(record, node, items, ids) {
  const state = toolState(record, node);
  const ended = items.filter((item) => !["pending", "running"].includes(item.state)).length;
  const { done, total } = node.progress ?? { done: ended, total: node.items };
  const progress = state === "running" && total && `${number(done)} of ${number(total)}`;
  const unsure = state === "stopped" && node.writes && node.status === "running" && "may have run";
  const outcome = progress || unsure || remark(state, node.retries) || counted(node.total, "row");
  const times = node.items === null ? "" : ` ×${number(node.items)}`;
  return {
    key: nodeKey(node.round, node.id),
    kind: "tool",
    state,
    title: clip(node.tool, TITLE_WIDTH - times.length) + times,
    name: nameOf(node.id, ids),
    caption: captionOf(node.id, outcome, ids),
    iteration: node.iteration ?? 0,
    needs: node.depends_on.map((id) => nodeKey(earlierRound(node, id), id)),
    outcome,
    node,
    items,
  };
}

const earlierRound = (node, id) =>
  Object.hasOwn(node.earlier, id) ? node.earlier[id] : node.round;

function toolState(record, node) {
  if (node.status === "completed") {
    if (node.complete === false) return "partial";
    return node.cached ? "cached" : "completed";
  }
  if (node.status === "failed") return BREAKER_OPEN.test(node.error) ? "breaker" : "failed";
  if (node.status === "skipped") return "skipped";
  if (node.error) return "invalid";
  return record.status === "stopped" ? "stopped" : node.status;
}

/** A stored record drops nodes to stay small. One vertex a call stands in for them. */
export function omittedOf(record) {
  const stored = (call) =>
    record.nodes.filter((node) => !node.item && node.iteration === call.iteration);
  const last = Math.max(0, ...record.nodes.map((node) => node.iteration ?? 0));
  const vertices = [];
  let left = record.omitted_nodes;
  if (!left) return vertices;
  const lacking = new Map(
    record.calls
      .filter((call) => call.iteration && call.iteration !== last)
      .map((call) => [call.iteration, Math.max(0, call.tool_count - stored(call).length)])
      .reverse(),
  );
  for (const [iteration, most] of lacking.set(last, left)) {
    const count = Math.min(left, most);
    left -= count;
    if (!count) continue;
    const words = { title: `${number(count)} more`, caption: STATES.omitted };
    const key = `omitted${iteration}`;
    vertices.push({ key, kind: "tool", state: "omitted", ...words, iteration, needs: [] });
  }
  return vertices.sort((one, other) => one.iteration - other.iteration);
}

function remark(state, retries) {
  if (retries && state === "failed") return `failed ${retries + 1}×`;
  if (retries && state === "running") return `attempt ${retries + 1}`;
  if (retries && state === "completed") return `retried ${retries}×`;
  return state === "completed" ? "" : STATES[state];
}

/** Where a clipped id would read like another, the note gives way: the mark shows the state. */
function captionOf(id, note, ids = []) {
  if (!note) return id;
  const width = Math.max(4, CAPTION_WIDTH - 3 - note.length);
  return alike(id, ids, width).length > 1 ? nameOf(id, ids) : `${clip(id, width)} · ${note}`;
}

/** An id that fits a caption, and keeps the part in which it differs from the others. */
function nameOf(id, ids) {
  const others = alike(id, ids, CAPTION_WIDTH);
  if (others.length < 2) return clip(id, CAPTION_WIDTH);
  let shared = 0;
  while (others.every((other) => other[shared] === id[shared])) shared++;
  const rest = id.slice(Math.min(shared, id.length - CAPTION_WIDTH + 1));
  return clip(
    rest.length < CAPTION_WIDTH ? `…${rest}` : `…${rest.slice(0, 10)}…${rest.slice(-10)}`,
    CAPTION_WIDTH,
  );
}

function alike(id, ids, width) {
  const start = id.slice(0, width - 1);
  return id.length > width
    ? ids.filter((other) => other.length > width && other.startsWith(start))
    : [];
}
