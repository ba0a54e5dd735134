// One question, and whatever has come of it so far.

import { approvalForm } from "./approval.js";
import { citationsOf } from "./citations.js";
import { byId, copyButton, h } from "./dom.js";
import { createRunPanel } from "./graph/panel.js";
import { createMarkdown } from "./markdown.js";

const DOING = { planner: "Planning", joiner: "Reading the results", replan: "Planning again" };

export class Turn {
  /** The id of its answer among the thread's messages. */
  answerId = null;
  #body = h("div.answer", {});
  #view;
  #text;
  #finished;
  #failure;
  #pause;
  #sent;
  #frame = 0;

  constructor(id, question) {
    Object.assign(this, { id, question });
    const asked = question && h("div.question", { dir: "auto" }, question);
    this.element = h("article.turn", {}, asked, this.#body);
    this.clear();
  }

  /** Back to a question that nothing has come of. */
  clear() {
    this.destroy();
    const thoughts = h("div.thoughts", {});
    const view = (this.#view = {
      thoughts,
      reasoning: h("details.reasoning", { hidden: true }, h("summary", {}, "Reasoning"), thoughts),
      markdown: createMarkdown(),
      warnings: h("div.warnings", {}),
      panel: createRunPanel(),
      status: h("div.status", {}),
    });
    this.#body.replaceChildren(view.reasoning, view.markdown.element, view.warnings, view.panel.element, view.status);
    this.#text = "";
    this.#finished = false;
    this.#failure = this.#pause = null;
  }

  destroy() {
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
        return this.working(`Trying again: ${event.reason}`);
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
    this.#pause = null;
    this.#view.status.replaceChildren(h("p.working", {}, text));
  }

  /** Shows the saved answer, unless its run was just watched to the end. */
  answered(id, text, record, retry) {
    if (this.answerId !== id && (this.answerId || !this.#finished)) {
      this.clear();
      if (record) this.#view.panel.show(record);
      this.#finish(record ?? { answer: text });
    }
    this.answerId = id;
    this.#view.status.querySelector(".retry")?.remove();
    this.#view.status.querySelector(".ending")?.append(retryButton(retry));
  }

  /** It waits for a person. A form that is already there stays, with what was typed into it. */
  paused(interrupt, decide) {
    const key = JSON.stringify(interrupt);
    if (key === this.#pause) return;
    this.#pause = key;
    const send = (decisions) => {
      this.#sent = { id: interrupt.id, decisions };
      decide(decisions);
    };
    // An edit that did not get through comes back, to be corrected.
    const again = interrupt.value.error || interrupt.id === this.#sent?.id;
    this.#view.status.replaceChildren(approvalForm(interrupt.value, send, again ? this.#sent?.decisions : []));
    byId("spoken").textContent = "A decision is needed.";
  }

  /** It has no answer, and none is coming. */
  abandoned(retry) {
    this.#pause = null;
    this.#view.panel.stop();
    const words = h("span", {}, this.#failure ?? "Stopped before the answer was complete.");
    this.#view.status.replaceChildren(h(this.#failure ? "div.ending.bad" : "div.ending", {}, words, retryButton(retry)));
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

  #finish({ status, answer, citations, spellings, warnings = [] }) {
    const view = this.#view;
    const failed = status === "error";
    this.#cancelFrame();
    this.#finished = true;
    view.markdown.update(failed ? "" : answer, citationsOf({ citations, spellings }));
    view.warnings.replaceChildren(...warnings.map((text) => h("p", {}, text)));
    view.status.replaceChildren(
      failed
        ? h("div.ending.bad", {}, h("span", {}, answer))
        : h("div.actions", {}, copyButton("Copy the answer", answer), status === "limit" && h("span.doubt", {}, "partial answer")),
    );
  }
}

const retryButton = (retry) => (retry ? h("button.retry", { onclick: retry }, "Retry") : "");
