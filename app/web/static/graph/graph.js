// A run record as vertices and edges. Twin of export/graph.py.
//
// The steps (input, model calls, response) follow one another. Each tool hangs between the step
// that planned it and the step that read its result.

import { omittedOf, stepsOf, toolsOf } from "./vertices.js";

export function buildGraph(record) {
  const steps = stepsOf(record);
  const tools = [...toolsOf(record), ...omittedOf(record)];
  const byKey = new Map([...steps, ...tools].map((vertex) => [vertex.key, vertex]));
  // A reply from the cache has no number, but follows the calls whose nodes stand before its own.
  let after = 0;
  for (const tool of tools) {
    after = Math.max(after, tool.iteration);
    tool.planner = byKey.get(`call${tool.iteration}`) ?? byKey.get("look") ?? steps[0];
    tool.reader = readerOf(tool, after, steps, record.route);
    tool.needs = tool.needs.filter((key) => byKey.has(key));
  }
  const dependencies = dependencyEdges(tools, byKey);
  const [led, passedOn] = [new Set(), new Set()];
  for (const { from, to, kind } of dependencies) {
    if (kind === "cycle") continue;
    if (byKey.get(from).planner === byKey.get(to).planner) led.add(to);
    if (byKey.get(from).reader === byKey.get(to).reader) passedOn.add(from);
  }
  // A tool that a neighbour links to its planner or reader needs no edge of its own.
  const first = tools.filter((tool) => !led.has(tool.key));
  const last = tools.filter((tool) => tool.reader && (!passedOn.has(tool.key) || isEvidence(tool)));
  const direct = steps.slice(1).flatMap((step, index) => {
    const bridged = tools.some((tool) => tool.planner === steps[index] && tool.reader === step);
    return bridged ? [] : [edge(steps[index].key, step.key, "step")];
  });
  const edges = [
    ...first.map((tool) => edge(tool.planner.key, tool.key, "plan")),
    ...dependencies,
    ...last.map((tool) => edge(tool.key, tool.reader.key, tool.reader.call ? "result" : "answer")),
    ...direct,
  ];
  return { vertices: [...byKey.values()], byKey, steps, tools, edges };
}

const edge = (from, to, kind) => ({ key: JSON.stringify([from, to]), from, to, kind });

// A failure reaches the model by itself, since what depends on it never ran.
const isEvidence = (tool) => tool.reader.call && ["failed", "breaker"].includes(tool.state);

function readerOf(tool, after, steps, route) {
  // The iterative loop starts afresh, and a repair sees errors but no results.
  if (route === "iterative" && tool.planner.call && tool.planner.call.role !== "iterative")
    return null;
  const reads = ({ call, kind }) =>
    call
      ? call.iteration > after && ["joiner", "iterative"].includes(call.role)
      : kind === "response";
  return steps.find(reads) ?? null;
}

/** An invalid plan may have cycles. The edge that closes each is marked, by a depth-first walk. */
function dependencyEdges(tools, byKey) {
  const [seen, open, edges] = [new Set(), new Set(), []];
  const stack = [];
  const enter = (key) => {
    seen.add(key);
    open.add(key);
    stack.push({ key, left: [...byKey.get(key).needs] });
  };
  for (const tool of tools) {
    if (!seen.has(tool.key)) enter(tool.key);
    while (stack.length) {
      const { key, left } = stack.at(-1);
      if (!left.length) {
        open.delete(stack.pop().key);
        continue;
      }
      const need = left.shift();
      edges.push(edge(need, key, open.has(need) ? "cycle" : "dependency"));
      if (!seen.has(need)) enter(need);
    }
  }
  return edges;
}
