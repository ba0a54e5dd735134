// The critical path: the chain of waits that the answer's time came from.

// A node that starts this soon after something has ended was waiting for just that.
const AT_ONCE_MS = 10;

export const timesOf = (vertex) => vertex.node ?? vertex.call ?? vertex.look;

/** When a vertex started and ended, or null if it never ran. What still runs ends `now`. */
export function span(vertex, now) {
  const { started_ms: start = null, duration_ms: length = null } = timesOf(vertex) ?? {};
  if (start === null) return null;
  return { start, end: length === null ? Math.max(start, now) : start + length };
}

/** The time in which a node was ready but had to wait its turn, or null if that is not worth a word. */
export function wait({ node }) {
  if (!(node?.waited_ms >= AT_ONCE_MS)) return null;
  return { start: node.started_ms - node.waited_ms, end: node.started_ms };
}

/** From whatever ended last, back through what each one waited for. */
export function criticalPath({ vertices, byKey, steps, tools }, now) {
  const end = (vertex) => span(vertex, now).end;
  const latest = (candidates) =>
    candidates
      .filter((vertex) => span(vertex, now))
      .reduce((best, vertex) => (best && end(best) > end(vertex) ? best : vertex), null);

  /** Whichever ended last while it waited: that freed its slot, or let a write go. */
  function releaser(vertex) {
    const waited = wait(vertex);
    if (!waited) return null;
    const during = (other) =>
      other !== vertex &&
      span(other, now) &&
      end(other) > waited.start &&
      end(other) <= waited.end + 0.05;
    const last = latest(vertices.flatMap((each) => [each, ...(each.items ?? [])]).filter(during));
    return tools.find((tool) => tool.items?.includes(last)) ?? last;
  }

  function awaited(vertex) {
    if (vertex.look) return null;
    if (vertex.call) {
      const read = tools.filter((tool) => tool.reader === vertex);
      return latest([steps[steps.indexOf(vertex) - 1], ...read]);
    }
    const ahead = releaser(vertex);
    if (ahead) return ahead;
    const needs = vertex.needs.map((key) => byKey.get(key));
    const need = latest(needs.filter((other) => other.node.round === vertex.node.round));
    const ready = (wait(vertex) ?? span(vertex, now)).start;
    if (need && ready - end(need) < AT_ONCE_MS) return need;
    // A round from the cache has no call before it, but it waited for the last round all the same.
    const before = vertex.planner.call
      ? []
      : tools.filter((tool) => tool.node?.round < vertex.node.round);
    return latest([vertex.planner, ...before, ...needs]);
  }

  const path = new Set();
  for (let at = latest(vertices); at && !path.has(at); at = awaited(at)) path.add(at);
  return [...path].reverse();
}
