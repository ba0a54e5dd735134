// The pane for a file or a result: beside the chat on a wide screen, and over it on a narrow one.

import { explained } from "./api.js";
import { byId, h, iconButton } from "./dom.js";

let opener = null;
let current = null;
byId("viewer-close").onclick = closeViewer;

/** False if it was not open. */
export function closeViewer() {
  if (!byId("viewer").open) return false;
  byId("viewer").close();
  current = null;
  opener?.focus({ preventScroll: true });
  return true;
}

/** What the pane shows. Once another view has taken its place, its requests give nothing. */
export class View {
  #parts = {};
  #scrolled = [0, 0];

  constructor(title) {
    const dialog = byId("viewer");
    // From a row to its source, there is a way back.
    const back = dialog.contains(document.activeElement) && current;
    if (back) back.#scrolled = [byId("viewer-body").scrollLeft, byId("viewer-body").scrollTop];
    else opener = document.activeElement;
    this.#parts = { path: [title], note: [], tools: [], body: [], foot: [] };
    this.#parts.back = back ? [iconButton("back", "Back", () => back.#enter())] : [];
    if (!dialog.open) matchMedia("(min-width: 1100px)").matches ? dialog.show() : dialog.showModal();
    this.#enter();
  }

  /** Replaces any of `path`, `note`, `tools`, `body` and `foot`. */
  show(parts) {
    for (const [name, content] of Object.entries(parts)) {
      this.#parts[name] = [content].flat().filter(Boolean);
      if (current === this) byId(`viewer-${name}`).replaceChildren(...this.#parts[name]);
    }
  }

  /** The reply, or nothing if it failed or is no longer wanted. */
  async fetch(request) {
    const reply = await request.catch(explained((note) => this.show({ note })));
    return current === this ? reply : undefined;
  }

  focus() {
    byId("viewer-body").focus();
  }

  #enter() {
    current = this;
    this.show(this.#parts);
    byId("viewer-body").scrollTo(...this.#scrolled);
    this.focus();
  }
}

export const toolButton = (label, onclick, more) => h("button.small", { type: "button", onclick, ...more }, label);
