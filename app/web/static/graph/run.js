// Folds the events of a live run into the shape of a run record, so that one code draws both.
// Beside a record's own statuses there are "running" and "stopped".

const WITHDRAWN = "the model withdrew this node";

export const nodeKey = (round, id) => `${round}:${id}`;

/** The key of the FOR_EACH that a node is an item of. */
export const parentKey = (item) => nodeKey(item.round, item.id.replace(/\[\d+\]$/, ""));

/** Records of 0.1.0 lack `calls_model`. Twin of `NodeRecord._upgrade`. */
export const upgraded = (record) => ({
  ...record,
  nodes: record.nodes.map((node) => ({ calls_model: node.tool === "llm", ...node })),
});

export class LiveRun {
  #nodes = new Map();
  #calls = [];
  #look = null;
  #route = { route: null, reason: null };
  #stoppedAt = null;
  #paused = false;
  // The server's time of the last event, and when that came. Only in between does this page count.
  #clock = null;

  apply(event) {
    this.#clock = { ms: event.at_ms ?? this.#now(), at: performance.now() };
    this.#stoppedAt = null;
    this.#paused = false;
    switch (event.type) {
      case "look":
        this.#look = event;
        break;
      case "route":
        this.#route = { route: event.route, reason: event.reason };
        break;
      case "iteration_start":
        this.#startCall(event);
        break;
      case "iteration_end":
        this.#endCall(event);
        break;
      case "node_planned":
      case "tool_call":
      case "tool_result":
        this.#takeNode(event);
        break;
      case "progress":
        Object.assign(this.#nodes.get(nodeKey(event.round, event.id)) ?? {}, { progress: event });
        break;
      case "retry":
        if (!event.breaker_open) this.#retry(event);
        break;
      case "error":
        this.stop();
    }
  }

  /** `ms` is how long the server says that it ran. */
  stop(ms = 0) {
    this.#stoppedAt = Math.max(ms, this.#clock?.ms ?? 0);
  }

  pause() {
    this.#paused = true;
  }

  get record() {
    const nodes = [...this.#nodes.values()];
    const asked = nodes.filter(
      (n) => n.calls_model && !n.cached && n.items === null && n.started_ms !== null,
    );
    // What `llm` nodes spend is only known at the end.
    const ended = asked.length ? [] : this.#calls.filter((call) => call.duration_ms !== null);
    return {
      status: this.#stoppedAt === null ? "running" : "stopped",
      answer: "",
      ...this.#route,
      latency_ms: this.#now(),
      usage: {
        model_calls: this.#calls.length + asked.length,
        input_tokens: total(ended.map((call) => call.tokens.input)),
        output_tokens: total(ended.map((call) => call.tokens.output)),
        cost: null,
      },
      look: this.#look,
      calls: this.#calls,
      nodes,
      omitted_nodes: 0,
    };
  }

  #now() {
    if (!this.#clock) return 0;
    const since = this.#paused ? 0 : performance.now() - this.#clock.at;
    return this.#stoppedAt ?? this.#clock.ms + since;
  }

  #startCall({ iteration, role, reason }) {
    // A resumed run makes the call again that it was stopped in.
    this.#calls = this.#calls.filter((call) => call.iteration < iteration);
    const unknown = { duration_ms: null, tokens: { input: null, output: null } };
    const started_ms = this.#clock.ms;
    this.#calls.push({
      iteration,
      role,
      reason,
      started_ms,
      tool_count: 0,
      retries: 0,
      ...unknown,
    });
  }

  #endCall({ iteration, tool_count, tokens, reason, error }) {
    const call = this.#calls.find((other) => other.iteration === iteration);
    if (!call) return;
    const duration_ms = Math.max(0, this.#clock.ms - call.started_ms);
    Object.assign(call, { tool_count, tokens, reason, error, duration_ms });
  }

  #takeNode(node) {
    const key = nodeKey(node.round, node.id);
    if (node.items && node.error === WITHDRAWN) this.#dropItems(key);
    if (node.items === null && this.#nodes.get(key)?.items) this.#dropItems(key);
    if (node.error === WITHDRAWN) this.#nodes.delete(key);
    else this.#nodes.set(key, { ...node });
  }

  #dropItems(parent) {
    for (const [key, node] of this.#nodes) {
      if (node.item && parentKey(node) === parent) this.#nodes.delete(key);
    }
  }

  #retry({ target, attempt }) {
    const node = [...this.#nodes.values()].findLast(
      (n) => n.id === target && n.status === "running",
    );
    const retried =
      node ?? this.#calls.find((call) => target === "model" && call.duration_ms === null);
    if (retried) retried.retries = attempt;
  }
}

function total(parts) {
  return !parts.length || parts.includes(null) ? null : parts.reduce((sum, part) => sum + part);
}
