// Pan and zoom by mouse, touch and key. Until someone moves it, the view follows the drawing.

// A drawing shrinks to fit down to the first scale. One that still would not is shown at the second.
const SMALLEST = 0.64;
const READABLE = 0.8;
const LARGEST = 2.5;
const HEIGHT = { least: 132, most: 440 };
const PADDING = 12;
const DRAG = 5;
// How much of the drawing always stays in sight, and how far a revealed vertex is from the rim.
const RIM = 60;

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Viewport {
  #frame;
  #scene;
  #onMove;
  #size = { width: 1, height: 1 };
  #view = { x: 0, y: 0, scale: 1 };
  // "follow" keeps the words readable, "fit" shows everything, and "free" is the user's own.
  #mode = "follow";
  #pointers = new Map();
  #travelled = 0;
  #observer = new ResizeObserver(() => requestAnimationFrame(() => this.#arrange()));

  constructor(frame, scene, onMove) {
    [this.#frame, this.#scene, this.#onMove] = [frame, scene, onMove];
    frame.addEventListener("pointerdown", (event) => this.#press(event));
    frame.addEventListener("pointermove", (event) => this.#drag(event));
    for (const type of ["pointerup", "pointercancel", "pointerleave"]) {
      frame.addEventListener(type, (event) => this.#pointers.delete(event.pointerId));
    }
    frame.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.#observer.observe(frame);
  }

  /** Whether the click that is being handled only ends a drag. */
  get dragged() {
    return this.#travelled > DRAG;
  }

  hold(size) {
    this.#size = size;
    this.#arrange();
  }

  fit() {
    this.#mode = "fit";
    this.#arrange();
  }

  zoom(factor, about = { x: this.#frame.clientWidth / 2, y: this.#frame.clientHeight / 2 }) {
    const { x, y, scale } = this.#view;
    const next = clamp(scale * factor, Math.min(this.#whole(), 0.25), LARGEST);
    const by = next / scale;
    this.#move(about.x - (about.x - x) * by, about.y - (about.y - y) * by, next);
  }

  pan(dx, dy) {
    if (dx || dy) this.#move(this.#view.x + dx, this.#view.y + dy, this.#view.scale);
  }

  reveal(point) {
    const { x, y } = this.onScreen(point);
    const { clientWidth, clientHeight } = this.#frame;
    const rim = Math.min(RIM, RIM * this.#view.scale);
    this.pan(clamp(x, rim, clientWidth - rim) - x, clamp(y, rim / 2, clientHeight - rim) - y);
  }

  onScreen(point) {
    const { x, y, scale } = this.#view;
    return { x: x + point.x * scale, y: y + point.y * scale, scale };
  }

  destroy() {
    this.#observer.disconnect();
  }

  #whole() {
    const { width, height } = this.#size;
    return Math.min(1, this.#frame.clientWidth / width, (HEIGHT.most - 2 * PADDING) / height);
  }

  #arrange() {
    const room = this.#frame.clientWidth;
    if (!room) return;
    const { width, height, start } = this.#size;
    const fitting = [this.#whole(), Math.min(room / width, READABLE)];
    const readable = fitting.find((scale) => scale >= SMALLEST) ?? READABLE;
    const tall = Math.round(clamp(height * readable + 2 * PADDING, HEIGHT.least, HEIGHT.most));
    this.#frame.style.height = `${tall}px`;
    if (this.#mode === "free") return;
    const scale = this.#mode === "fit" ? this.#whole() : readable;
    const spare = tall - height * scale;
    const y = spare >= 0 ? spare / 2 : clamp(tall / 2 - start.y * scale, spare, 0);
    this.#show({ x: Math.max(0, (room - width * scale) / 2), y, scale });
  }

  #move(x, y, scale) {
    const { clientWidth, clientHeight } = this.#frame;
    this.#mode = "free";
    this.#show({
      x: clamp(x, RIM - this.#size.width * scale, clientWidth - RIM),
      y: clamp(y, RIM - this.#size.height * scale, clientHeight - RIM),
      scale,
    });
    this.#onMove();
  }

  #show(view) {
    this.#view = view;
    const glides = this.#mode !== "free" && this.#scene.hasAttribute("transform");
    this.#scene.classList.toggle("xg-glides", glides);
    this.#scene.setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
    // A finger scrolls the page as usual, unless there is more of the drawing above or below.
    const bottom = view.y + this.#size.height * view.scale;
    this.#frame.classList.toggle("xg-tall", view.y < 0 || bottom > this.#frame.clientHeight);
  }

  #local({ clientX, clientY }) {
    const { left, top } = this.#frame.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  #press(event) {
    if (event.button) return;
    if (!this.#pointers.size) this.#travelled = 0;
    this.#pointers.set(event.pointerId, this.#local(event));
  }

  #drag(event) {
    const from = this.#pointers.get(event.pointerId);
    if (!from) return;
    const to = this.#local(event);
    const apart = (one, two) => Math.hypot(one.x - two.x, one.y - two.y);
    this.#pointers.set(event.pointerId, to);
    this.#travelled += apart(from, to);
    if (!this.dragged) return;
    this.#frame.setPointerCapture(event.pointerId);
    const other = [...this.#pointers.values()].find((point) => point !== to);
    if (other) this.zoom(apart(to, other) / (apart(from, other) || 1), other);
    else this.pan(to.x - from.x, to.y - from.y);
  }

  // A plain wheel scrolls the conversation. A touchpad's pinch arrives as Ctrl and the wheel.
  #wheel(event) {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    if (zooms) this.zoom(Math.exp(-clamp(event.deltaY, -30, 30) / 120), this.#local(event));
    else this.pan(-event.deltaX, 0);
  }
}
