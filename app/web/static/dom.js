// Building elements. A string always becomes a text node, so nothing here can turn into markup.

export const byId = (id) => document.getElementById(id);

/** `h("p.note.bad", {hidden: true}, "text", child)`. The second argument holds DOM properties. */
export function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  if (classes.length) element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** A picture that was fetched, and so has no address of its own. */
export function picture(blob, properties) {
  const src = URL.createObjectURL(blob);
  return h("img", { ...properties, src, onload: () => URL.revokeObjectURL(src) });
}

function icon(name) {
  const svg = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const element = svg("svg");
  element.classList.add("icon");
  element.appendChild(svg("use")).setAttribute("href", `#i-${name}`);
  return element;
}

export function iconButton(name, label, onclick) {
  return h("button.quiet", { type: "button", ariaLabel: label, title: label, onclick }, icon(name));
}

/** `text` may be a function that fetches it, and gives nothing if that fails. */
export function copyButton(label, text) {
  const button = iconButton("copy", label, async () => {
    const copied = typeof text === "function" ? await text() : text;
    if (copied === undefined) return;
    await navigator.clipboard.writeText(copied);
    button.replaceChildren(icon("check"));
    setTimeout(() => button.replaceChildren(icon("copy")), 1500);
  });
  button.hidden = !navigator.clipboard; // there is none on plain HTTP beyond loopback
  return button;
}

/** Resolves to whether the person chose `yes`. */
export function confirmed(title, text, no, yes) {
  const dialog = byId("confirm");
  for (const [part, words] of Object.entries({ title, text, no, yes })) byId(`confirm-${part}`).textContent = words;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/** A key that belongs to an input method. Safari ends the composition first, but says 229. */
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

/** Shows a problem above the question box, or with no text takes it away. */
export function notify(text = "") {
  byId("notice").textContent = text;
}
