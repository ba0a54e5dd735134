// One question, and whatever has come of it so far.

import { explained, readRecord } from "./api.js";
import { approvalForm } from "./approval.js";
import { chip } from "./attachments.js";
import { citationsOf } from "./citations.js";
import { byId, copyButton, h } from "./dom.js";
import { createRunPanel } from "./graph/panel.js";
import { number, visible } from "./graph/words.js";
import { createMarkdown } from "./markdown.js";
import { openRows } from "./rows.js";
import { markFigures, workElements } from "./work.js";

const DOING = { planner: "Planning", joiner: "Reading the results", replan: "Planning again" };

export class Turn {
  /** The id of its answer among the thread's messages. */
  answerId = null;
  #body = h("div.answer", {});
  // These outlast `clear`, as what they did outlasts a retry.
  #writes = h("ul.writes", { ariaLabel: "Writes" });
  #view;
  #kept;
  #text;
  #finished;
  #failure;
  #pause;
  #sent;
  #frame = 0;
  #countdown = 0;
  #retried = null;

  constructor(id, question, files) {
    Object.assign(this, { id, question, files });
    const asked = question && h("div.question", { dir: "auto" }, question);
    this.element = h(
      "article.turn",
      {},
      h(
        "div.chips",
        {},
        files.map((file) => chip(file)),
      ),
      asked,
      this.#body,
    );
    this.#body.onclick = ({ target }) => {
      if (target.dataset.rows) openRows(this.#kept, target.dataset.rows);
    };
    this.clear();
  }

  get isPaused() {
    return Boolean(this.#pause);
  }

  /** Back to a question that nothing has come of. */
  clear() {
    this.destroy();
    const thoughts = h("div.thoughts", {});
    const view = (this.#view = {
      thoughts,
      reasoning: h("details.reasoning", { hidden: true }, h("summary", {}, "Reasoning"), thoughts),
      markdown: createMarkdown(),
      work: h("div.work", {}),
      warnings: h("div.warnings", {}),
      panel: createRunPanel(),
      status: h("div.status", {}),
    });
    this.#body.replaceChildren(
      view.reasoning,
      view.markdown.element,
      view.work,
      view.warnings,
      view.panel.element,
      this.#writes,
      view.status,
    );
    this.#text = "";
    this.#finished = false;
    this.#failure = this.#pause = null;
  }

  destroy() {
    clearTimeout(this.#countdown);
    this.#cancelFrame();
    this.#view?.panel.destroy();
  }

  /** Takes one of dagrep's events. */
  apply(event) {
    const { panel, reasoning, thoughts } = this.#view;
    panel.apply(event);
    switch (event.type) {
      case "iteration_start":
        if (!reasoning.hidden) thoughts.append("\n\n");
        return this.working(DOING[event.role] ?? "Thinking");
      case "iteration_end":
        return event.has_tool_calls && this.working("Running tools");
      case "waiting":
        return this.working(`Waiting for the model, ${Math.round(event.waited_ms / 1000)} s so far`);
      case "thinking":
        reasoning.hidden = false;
        return thoughts.append(event.text);
      case "token":
        if (!this.#text) this.working("Writing");
        return this.#write(this.#text + event.text);
      case "reset":
        return this.#write("");
      case "retry":
        return event.breaker_open || this.#retrying(event, performance.now() + (event.wait_ms ?? 0));
      case "tool_result":
        return event.id === this.#retried && this.working("Running tools");
      case "progress": {
        const failed = event.failed ? `, ${number(event.failed)} failed` : "";
        return this.working(`Extracting: ${number(event.done)} of ${number(event.total)}${failed}`);
      }
      case "warning":
        return this.#view.warnings.append(h("p", {}, event.message));
      case "done":
        byId("spoken").textContent = event.answer;
        return this.#finish(event);
    }
  }

  /** The run broke down, and left no record. */
  fail(message) {
    this.#failure = message;
  }

  working(text) {
    this.#setStatus(h("p.working", {}, text));
  }

  /** Lists the writes that its attempts have started. */
  wrote(writes) {
    const line = ({ call, done }) =>
      h(
        "li",
        {},
        h("code", {}, visible(call)),
        done ? h("span.ok", {}, "done") : h("span.doubt", {}, "may have taken effect"),
      );
    this.#writes.replaceChildren(...writes.map(line));
  }

  /** Shows the saved answer, unless its run was just watched to the end. */
  answered(id, text, record, retry) {
    if (this.answerId !== id && (this.answerId || !this.#finished)) {
      this.clear();
      if (record) this.#view.panel.show(record);
      this.#finish(record ?? { answer: text });
      if (record?.kept && isCut(record)) this.#showWhole(record.kept);
    }
    this.answerId = id;
    this.#view.status.querySelector(".retry")?.remove();
    this.#view.status.querySelector(".ending")?.append(retryButton(retry));
  }

  /** It waits for a person. A form that is already there stays, with what was typed into it. */
  paused(interrupt, decide) {
    const key = JSON.stringify(interrupt);
    if (key === this.#pause) return;
    this.#view.panel.pause();
    const send = (decisions) => {
      this.#sent = { id: interrupt.id, decisions };
      decide(decisions);
    };
    // An edit that did not get through comes back, to be corrected.
    const again = interrupt.value.error || interrupt.id === this.#sent?.id;
    this.#setStatus(approvalForm(interrupt.value, send, again ? this.#sent?.decisions : []));
    this.#pause = key;
    byId("spoken").textContent = "A decision is needed.";
  }

  /** It has no answer, and none is coming. It ran for `ms`. */
  abandoned(ms, retry) {
    this.#view.panel.stop(ms);
    const words = h("span", {}, this.#failure ?? "Stopped before the answer was complete.");
    this.#setStatus(h(this.#failure ? "div.ending.bad" : "div.ending", {}, words, retryButton(retry)));
  }

  #setStatus(element) {
    clearTimeout(this.#countdown);
    this.#pause = this.#retried = null;
    this.#view.status.replaceChildren(element);
  }

  #retrying(event, due) {
    const { target, attempt, retries, reason } = event;
    const seconds = Math.ceil((due - performance.now()) / 1000);
    const which = `attempt ${attempt + 1}${retries ? ` of ${retries + 1}` : ""}`;
    this.working(
      `Trying ${target === "model" ? "the model" : target} again${seconds > 0 ? ` in ${seconds} s` : ""}, ${which}: ${reason}`,
    );
    this.#retried = target;
    if (seconds > 0)
      this.#countdown = setTimeout(() => this.#retrying(event, due), Math.min(1000, due - performance.now()));
  }

  /** If the run is no longer kept, the stored record stays, and says what it lacks. */
  async #showWhole(kept) {
    const view = this.#view;
    const record = await readRecord(kept).catch(explained(console.warn));
    if (!record || view !== this.#view) return;
    view.panel.show(record);
    this.#showWork(record);
  }

  #showWork(record) {
    markFigures(this.#view.markdown.element, record.figures);
    this.#view.work.replaceChildren(...workElements(record));
  }

  #write(text) {
    this.#text = text;
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#view.markdown.update(this.#text);
    });
  }

  #cancelFrame() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
  }

  #finish(record) {
    const { status, answer, citations, spellings, warnings = [] } = record;
    const view = this.#view;
    const failed = status === "error";
    this.#cancelFrame();
    this.#finished = true;
    view.markdown.update(failed ? "" : answer, citationsOf({ citations, spellings }));
    this.#kept = record.kept;
    if (!failed) this.#showWork(record);
    view.warnings.replaceChildren(...warnings.map((text) => h("p", {}, text)));
    this.#setStatus(
      failed
        ? h("div.ending.bad", {}, h("span", {}, answer))
        : h(
            "div.actions",
            {},
            copyButton("Copy the answer", answer),
            status === "limit" && h("span.doubt", {}, "partial answer"),
          ),
    );
  }
}

/** Whether a stored record lost anything to its size: see `bounded` in record.py. */
const isCut = ({ omitted_nodes, nodes, sources }) =>
  omitted_nodes ||
  sources.length === 20 ||
  nodes.some((node) => node.items || node.rows.length < Math.min(10, node.total));

const retryButton = (retry) => (retry ? h("button.retry", { onclick: retry }, "Retry") : "");
