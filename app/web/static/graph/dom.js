// Elements are only ever built from here, where a string always becomes a text node.

export const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function fill(element, attributes, children) {
  set(element, attributes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

export function set(element, attributes = {}) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
  }
}

/** Rebuilds an element's children only if `content` has changed, so a selection survives. */
export function refill(element, content, build) {
  const stamp = JSON.stringify(content);
  if (stamps.get(element) === stamp) return;
  stamps.set(element, stamp);
  element.replaceChildren(...[build()].flat().filter(Boolean));
}

const stamps = new WeakMap();

/** Keeps one child for each item, by its key. A child that stays keeps its focus and its state. */
export function sync(parent, items, create, update) {
  const wanted = new Set(items.map((item) => item.key));
  const kept = new Map();
  for (const child of [...parent.children]) {
    if (wanted.has(child.dataset.key)) kept.set(child.dataset.key, child);
    else child.remove();
  }
  let next = parent.firstElementChild;
  for (const item of items) {
    const child = kept.get(item.key) ?? create(item);
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
    set(child, { "data-key": item.key });
    update(child, item);
  }
}
