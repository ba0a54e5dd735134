// A pause: a plan to review, or writes to approve. Each is shown in full, and can be edited.

import { h } from "./dom.js";
import { IS_EXACT, parse } from "./graph/json.js";

const PLAN = "run_plan";

/** `decide` gets one decision for each action, once all have one. `refused` were sent before. */
export function approvalForm(request, decide, refused = []) {
  const decisions = request.action_requests.map(() => null);
  const cards = request.action_requests.map((action, index) =>
    card(action, request.review_configs[index].allowed_decisions, refused[index]?.edited_action?.args, (decision) => {
      decisions[index] = decision;
      if (decisions.every(Boolean)) decide(decisions);
    }),
  );
  return h("div.approvals", {}, request.error && h("p.bad", { role: "alert" }, request.error), cards);
}

// A character that is invisible, or turns the text around, could hide what is approved.
const revealed = (text) =>
  text.replace(/\p{Cf}/gu, (character) =>
    character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );

function card(action, allowed, draft, decide) {
  const isPlan = action.name === PLAN;
  const editable = allowed.includes("edit") && (isPlan || IS_EXACT);
  const asText = (args) => revealed(isPlan ? args.plan.trimEnd() : JSON.stringify(args, null, 2));
  const original = asText(action.args);
  const title = isPlan ? "Run this plan?" : `Run ${action.name}?`;
  const shown = h("pre", { hidden: Boolean(draft) }, original);
  const editor = h("textarea", {
    value: draft ? asText(draft) : original,
    hidden: !draft,
    spellcheck: false,
    rows: Math.min(24, original.split("\n").length + 1),
    ariaLabel: isPlan ? "Plan" : "Arguments",
  });
  const reason = h("input", { placeholder: "Reason, if you reject", ariaLabel: "Reason" });
  const problem = h("p.bad", { role: "alert" });

  function choose(decision, word) {
    element.disabled = true;
    problem.textContent = "";
    actions.replaceChildren(word);
    decide(decision);
  }

  function approve() {
    if (editor.value === original) return choose({ type: "approve" }, "Approved");
    let args;
    try {
      args = isPlan ? { plan: editor.value } : parse(editor.value);
    } catch (error) {
      problem.textContent = `That is not JSON: ${error.message}`;
      return;
    }
    choose({ type: "edit", edited_action: { name: action.name, args } }, "Approved as edited");
  }

  function edit(event) {
    shown.hidden = event.currentTarget.hidden = true;
    editor.hidden = false;
    editor.focus();
  }

  const reject = () => choose({ type: "reject", message: reason.value.trim() }, "Rejected");
  const actions = h(
    "div.actions",
    {},
    h("button.primary", { onclick: approve }, "Approve"),
    h("button", { onclick: edit, hidden: Boolean(draft) || !editable }, "Edit"),
    h("button", { onclick: reject }, "Reject"),
    reason,
  );
  const why =
    !isPlan &&
    (action.repeats
      ? h("p.caution", { role: "alert" }, `${action.description}.`)
      : h("p.muted", {}, action.description));
  const element = h(
    "fieldset.approval",
    { ariaLabel: title },
    h("h3", {}, title),
    why,
    shown,
    editor,
    problem,
    actions,
  );
  return element;
}
