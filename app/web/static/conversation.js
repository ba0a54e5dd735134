// One thread. The server holds the truth: after a question, a reload or a lost connection, the
// page catches up in the same way, by reading the saved state and following the runs.

import * as api from "./api.js";
import { h, notify } from "./dom.js";
import { Turn } from "./turn.js";

const LONGEST_WAIT_MS = 5000;
const LOST = "The connection was lost. Trying again…";

const isActive = (run) => run.status === "pending" || run.status === "running";
const questionOf = (run) => (run.kwargs ?? run).input?.messages?.at(-1); // Aegra has no kwargs
const newId = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");
const textOf = ({ content }) =>
  Array.isArray(content) ? content.map((block) => block.text ?? (block.type ? "" : block)).join("") : content;
const filesOf = ({ content }) => (Array.isArray(content) ? content.filter((block) => block.type === "file") : []);
const messageOf = ({ id, question: text, files }) => ({
  role: "user",
  content: files.length ? [{ type: "text", text }, ...files] : text,
  id,
});
/** By the server's clock, and without the pauses between them. Only a stop leaves no last event. */
const lengthOf = (runs) =>
  runs.at(-1)?.status === "success"
    ? 0
    : runs.reduce((sum, run) => sum + (new Date(run.updated_at) - new Date(run.created_at) || 0), 0);

export class Conversation {
  element = h("div", {});
  /** Whether it is loading or answering, and so can take no question. */
  busy = false;
  /** Whether there is something to stop. */
  running = false;
  #turns = new Map();
  // By run: the events that were shown, and whether that was all.
  #progress = new Map();
  #closing = new AbortController();
  #run = null;
  // Goes up whenever what is being fetched no longer matters.
  #epoch = 0;
  #stopping = false;
  #changed;

  /** `id` is null until the first question. `changed` is called when a public field has changed. */
  constructor(id, changed) {
    this.id = id;
    this.#changed = changed;
  }

  get isEmpty() {
    return !this.#turns.size;
  }

  /** Whether a new question would discard a request for approval. */
  get waiting() {
    return Boolean([...this.#turns.values()].at(-1)?.isPaused);
  }

  /** Leaves it. A run goes on without the page. */
  close() {
    this.#epoch++;
    this.#closing.abort();
    this.#turns.forEach((turn) => turn.destroy());
  }

  /** Resolves to whether the server took the question. */
  async ask(text, files) {
    const turn = this.#turn(newId(), text, files);
    const taken = await this.#start(turn, { input: { messages: [messageOf(turn)] } });
    if (!taken) {
      turn.destroy();
      turn.element.remove();
      this.#turns.delete(turn.id);
      this.#set({});
    }
    return taken;
  }

  async stop() {
    if (!this.running) return;
    this.#stopping = true; // for a run whose id has not come back yet
    if (!this.#run) return;
    await api.cancelRun(this.id, this.#run.run_id).catch((error) => {
      if (error.status !== 404) notify(error.message); // 404: it has just ended by itself
    });
  }

  /** Catches up with the server, and stays with it for as long as it is answering. */
  async sync(started = null) {
    if (this.#closing.signal.aborted) return;
    const epoch = ++this.#epoch;
    const outdated = () => epoch !== this.#epoch;
    this.#set({ busy: true });
    for (let failures = 0; !outdated();) {
      try {
        if (started) await this.#follow(started.run, started.turn);
        started = null;
        // The runs come first, so one that ends in between is looked at once more.
        const runs = await api.listRuns(this.id);
        const [state, writes] = await Promise.all([api.readState(this.id), this.#readWrites()]);
        if (outdated()) return;
        if (failures) notify();
        failures = 0;
        if (await this.#catchUp(runs, state, writes)) break;
      } catch (error) {
        if (!(error instanceof api.ApiError)) throw error;
        if (outdated()) return;
        notify(error.passing ? LOST : error.message);
        if (error.status === 404) this.#forget();
        if (!error.passing) break;
        started = null;
        await sleep(Math.min(LONGEST_WAIT_MS, 250 * 2 ** failures++));
      }
    }
    if (outdated()) return;
    this.#run = null;
    this.#set({ busy: false, running: false });
  }

  async #start(turn, request) {
    notify();
    this.#epoch++;
    this.#stopping = false;
    turn.working("Starting");
    this.#set({ busy: true, running: true });
    const isNew = !this.id;
    try {
      this.id ??= (await api.createThread([...turn.question].slice(0, 80).join(""))).thread_id;
      this.#run = await api.startRun(this.id, request);
    } catch (error) {
      if (!(error instanceof api.ApiError)) throw error;
      notify(error.message);
      if (isNew && this.id && !error.passing) {
        await api.deleteThread(this.id).catch(api.explained(console.warn)); // it would stay empty
        this.id = null;
      }
      this.#set({ busy: false, running: false });
      if (this.id) this.sync(); // the request may have arrived, or another tab may be asking
      return false;
    }
    if (this.#stopping) this.stop();
    this.sync({ run: this.#run, turn });
    return true;
  }

  #retry(turn) {
    if (this.busy) return;
    const failed = turn.answerId ? [{ role: "remove", content: "", id: turn.answerId }] : [];
    turn.clear();
    turn.answerId = null;
    // Under its old id, the question takes its own place.
    this.#start(turn, { input: { messages: [...failed, messageOf(turn)] } });
  }

  /** Shows what the server has. False if a run was going on, so that there is more to fetch. */
  async #catchUp(runs, state, writes) {
    const answers = this.#readMessages(state.values?.messages ?? []);
    const attempts = attemptsIn(runs);
    const attempt = attempts.at(-1) ?? [];
    const asked = attempt.length && questionOf(attempt[0]);
    if (asked?.id) this.#turn(asked.id, textOf(asked), filesOf(asked)); // while it is queued, no state has it
    const last = [...this.#turns.values()].at(-1);
    const own = !asked?.id || asked.id === last.id ? attempt : [];
    const active = Boolean(last) && own.some(isActive);

    for (const turn of this.#turns.values()) turn.wrote(writes.filter((write) => write.question === turn.id));
    for (const [turn, answer] of answers) {
      if (turn === last && active) continue;
      const retry = turn === last && (() => this.#retry(turn));
      turn.answered(answer.id, textOf(answer), answer.response_metadata?.dagrep, retry);
    }
    // A stopped question has no record, but the server may still have its events.
    for (const turn of [...this.#turns.values()].filter((turn) => turn !== last && !answers.has(turn))) {
      const stopped = attempts.findLast(([first]) => questionOf(first)?.id === turn.id) ?? [];
      for (const run of stopped) await this.#follow(run, turn);
      turn.abandoned(lengthOf(stopped));
    }
    this.#set({ running: active });
    if (!last || (!active && answers.has(last))) return true;

    if (active) this.#run = own.findLast(isActive);
    for (const run of own) await this.#follow(run, last);
    if (active) return false;
    const [pause] = state.interrupts ?? state.tasks?.flatMap((task) => task.interrupts) ?? [];
    // By its id, so that a decision cannot land on a later request that this tab has not shown.
    const decide = (decisions) => this.#start(last, { command: { resume: { [pause.id]: { decisions } } } });
    if (pause) last.paused(pause, decide);
    else last.abandoned(lengthOf(own), () => this.#retry(last));
    return true;
  }

  /** A server that cannot list them can still answer. If it has no such thread, the state says so. */
  #readWrites() {
    return api.readWrites(this.id).catch((error) => {
      if (error.passing !== false) throw error;
      if (error.status !== 404) notify(`The writes of this conversation cannot be listed. ${error.message}`);
      return [];
    });
  }

  /** Gives each question a turn. Returns each turn's answer. */
  #readMessages(messages) {
    const answers = new Map();
    let turn = null;
    for (const message of messages) {
      if (message.type === "human") turn = this.#turn(message.id, textOf(message), filesOf(message));
      if (message.type === "ai" && !message.tool_calls?.length)
        answers.set((turn ??= this.#turn(message.id, "")), message);
    }
    return answers;
  }

  async #follow(run, turn) {
    const progress = this.#progress.get(run.run_id) ?? { seen: new Set() };
    this.#progress.set(run.run_id, progress);
    if (progress.over && !isActive(run)) return;
    if (progress.over)
      await sleep(200); // the stream ended before the run was marked as ended
    else if (isActive(run) && !progress.seen.size) turn.working("Starting");
    try {
      for await (const { id, name, data } of api.runEvents(this.id, run.run_id, this.#closing.signal)) {
        // An id alone does not tell: on `langgraph dev`, all events of one millisecond share it.
        const event = `${id} ${JSON.stringify(data)}`;
        if (id && progress.seen.has(event)) continue;
        progress.seen.add(event);
        if (name === "custom") turn.apply(data);
        if (name === "error" && !this.#stopping && run.status !== "interrupted") turn.fail(data.message ?? data.error);
      }
    } catch (error) {
      if (error.status !== 404) throw error; // 404: the server has forgotten it
    }
    progress.over = true;
  }

  /** It was deleted elsewhere, so the next question starts a new one. */
  #forget() {
    this.#turns.forEach((turn) => turn.destroy());
    this.#turns.clear();
    this.element.replaceChildren();
    this.id = null;
  }

  #turn(id, question, files = []) {
    if (!this.#turns.has(id)) {
      this.#turns.set(id, new Turn(id, question, files));
      this.element.append(this.#turns.get(id).element);
    }
    return this.#turns.get(id);
  }

  #set(fields) {
    Object.assign(this, fields);
    if (!this.#closing.signal.aborted) this.#changed();
  }
}

/** Runs in groups, the oldest first: one that asked a question, and one for each decision since. */
function attemptsIn(runs) {
  const attempts = [];
  for (const run of runs.toReversed()) {
    if (questionOf(run) || !attempts.length) attempts.push([]);
    attempts.at(-1).push(run);
  }
  return attempts;
}

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
