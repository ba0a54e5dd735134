// The list of conversations. On a narrow screen it is a drawer.

import * as api from "./api.js";
import { byId, confirmed, h, iconButton, isComposing, notify } from "./dom.js";

const PAGE = 50;
const DAY_MS = 86_400_000;

export const addressOf = (id) => (id ? `chat?c=${encodeURIComponent(id)}` : "chat");
const titleOf = (thread) => thread.metadata?.title || "Untitled";
const report = (error) => notify(error.message);

/** `open(id)` shows a conversation, or with null a new one. */
export function createSidebar(open) {
  let threads = [];
  let current = null;
  let pages = 1;
  let latestRequest = 0;

  function follow(event, id) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // to another tab or window
    event.preventDefault();
    showDrawer(false);
    open(id);
  }

  async function refresh() {
    const request = ++latestRequest;
    try {
      const found = await Promise.all(Array.from({ length: pages }, (_, at) => api.listThreads(at * PAGE, PAGE)));
      if (request !== latestRequest) return;
      threads = found.flat();
      draw();
    } catch (error) {
      if (!(error instanceof api.ApiError)) throw error;
      if (!error.passing) report(error);
    }
  }

  function draw() {
    const list = byId("threads");
    const here = threads.find((thread) => thread.thread_id === current);
    document.title = here ? `${titleOf(here)} · dagrep` : "dagrep";
    if (list.querySelector("input")) return; // someone is typing a name
    const focused = document.activeElement.closest(".thread")?.dataset.id;
    const parts = threads.flatMap((thread, index) => {
      const startsPeriod = !index || period(thread) !== period(threads[index - 1]);
      return startsPeriod ? [h("h2", {}, period(thread)), row(thread)] : [row(thread)];
    });
    const older = () => {
      pages++;
      refresh();
    };
    if (threads.length >= pages * PAGE) parts.push(h("button.more", { onclick: older }, "Show older"));
    list.replaceChildren(...parts);
    parts.find((part) => focused && part.dataset.id === focused)?.firstChild.focus();
  }

  function row(thread) {
    const id = thread.thread_id;
    const title = titleOf(thread);
    const link = h("a", { href: addressOf(id), title, dir: "auto", onclick: (event) => follow(event, id) }, title);
    if (id === current) link.ariaCurrent = "page";
    const element = h(
      "div.thread",
      {},
      link,
      iconButton("rename", `Rename ${title}`, () => rename(thread, element)),
      iconButton("delete", `Delete ${title}`, () => remove(thread)),
    );
    element.dataset.id = id;
    return element;
  }

  function rename(thread, element) {
    const input = h("input", { value: titleOf(thread), ariaLabel: "Name", maxLength: 80 });
    async function finish(title) {
      input.onblur = null;
      const plain = row(thread);
      const hadFocus = document.activeElement === input;
      element.replaceWith(plain);
      if (hadFocus) plain.firstChild.focus();
      if (title && title !== titleOf(thread)) await api.renameThread(thread.thread_id, title).catch(report);
      refresh();
    }
    input.onblur = () => finish(input.value.trim());
    input.onkeydown = (event) => {
      if (isComposing(event) || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      finish(event.key === "Enter" && input.value.trim());
    };
    element.replaceChildren(input);
    input.select();
  }

  async function remove(thread) {
    if (!(await confirmed("Delete this conversation?", titleOf(thread), "Keep", "Delete"))) return;
    if (thread.thread_id === current) open(null);
    await api.deleteThread(thread.thread_id).catch(report);
    refresh();
  }

  byId("new").onclick = (event) => follow(event, null);
  byId("menu").onclick = () => showDrawer(true);
  byId("scrim").onclick = () => showDrawer(false);
  matchMedia("(max-width: 800px)").onchange = () => showDrawer(false);

  return {
    /** Fetches the list again, with `id` as the open conversation. */
    refresh(id) {
      current = id;
      draw();
      return refresh();
    },
  };
}

/** False if it was so already. */
export function showDrawer(shown) {
  if (document.body.classList.contains("drawer") === shown) return false;
  document.body.classList.toggle("drawer", shown);
  byId("main").inert = shown;
  byId("menu").ariaExpanded = shown;
  byId(shown ? "new" : "menu").focus();
  return true;
}

function period(thread) {
  const days = (new Date().setHours(24, 0, 0, 0) - new Date(thread.updated_at)) / DAY_MS;
  if (days <= 1) return "Today";
  return days <= 7 ? "Last seven days" : "Earlier";
}
