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

export function copyButton(label, text) {
  const button = iconButton("copy", label, async () => {
    await navigator.clipboard.writeText(text);
    button.replaceChildren(icon("check"));
    setTimeout(() => button.replaceChildren(icon("copy")), 1500);
  });
  button.hidden = !navigator.clipboard; // there is none on plain HTTP beyond loopback
  return button;
}

/** A key that belongs to an input method. Safari ends the composition first, but says 229. */
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

/** Shows a problem above the question box, or with no text takes it away. */
export function notify(text = "") {
  byId("notice").textContent = text;
}
