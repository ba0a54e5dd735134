// The critical path: the chain of waits that the answer's time came from.

// A node that starts this soon after its dependency was waiting for that, not for the planner.
const AT_ONCE_MS = 10;

/** When a vertex started and ended, or null if it never ran. What still runs ends `now`. */
export function span(vertex, now) {
  const { started_ms: start = null, duration_ms: length = null } = vertex.node ?? vertex.call ?? {};
  if (start === null) return null;
  return { start, end: length === null ? Math.max(start, now) : start + length };
}

/** From whatever ended last, back through what each one waited for. */
export function criticalPath({ vertices, byKey, steps, tools }, now) {
  const end = (vertex) => span(vertex, now).end;
  const latest = (candidates) =>
    candidates
      .filter((vertex) => span(vertex, now))
      .reduce((best, vertex) => (best && end(best) > end(vertex) ? best : vertex), null);

  function awaited(vertex) {
    if (vertex.call) {
      const read = tools.filter((tool) => tool.reader === vertex);
      return latest([steps[steps.indexOf(vertex) - 1], ...read]);
    }
    const need = latest(vertex.needs.map((key) => byKey.get(key)));
    if (need && span(vertex, now).start - end(need) < AT_ONCE_MS) return need;
    return latest(need ? [vertex.planner, need] : [vertex.planner]);
  }

  const path = new Set();
  for (let at = latest(vertices); at && !path.has(at); at = awaited(at)) path.add(at);
  return [...path].reverse();
}
