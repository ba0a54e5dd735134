// Connects the address bar, the question box, the list and the open conversation.

import { about, openThread } from "./api.js";
import { attached, setAttached } from "./attachments.js";
import { Conversation } from "./conversation.js";
import { byId, confirmed, isComposing, notify } from "./dom.js";
import { addressOf, createSidebar, showDrawer } from "./sidebar.js";
import { recall, remember } from "./storage.js";
import { closeViewer } from "./viewer.js";

const box = byId("question");
const scroller = byId("scroller");
const hasKeyboard = matchMedia("(hover: hover)").matches;
const draftOf = (id) => `draft.${id ?? "new"}`;
// By conversation. Unlike its words, the files of a draft do not survive a reload.
const unsentFiles = new Map();

let conversation = null;
let listed = null;
// Whether the view follows the end of the conversation as it grows.
let following = true;

const sidebar = createSidebar((id) => {
  if (id !== openThread()) history.pushState(null, "", addressOf(id));
  open(id);
  if (hasKeyboard) box.focus();
});

function open(id) {
  if (conversation) unsentFiles.set(conversation.id, attached());
  conversation?.close();
  closeViewer();
  notify();
  conversation = new Conversation(id, update);
  byId("turns").replaceChildren(conversation.element);
  box.value = recall(draftOf(id));
  setAttached(unsentFiles.get(id));
  following = true;
  if (id) conversation.sync();
  else update();
}

function update() {
  const { id, busy, running, isEmpty } = conversation;
  if (id !== openThread()) history.replaceState(null, "", addressOf(id));
  // The button that started or stopped a run goes away: Send, Stop, Retry, Approve or a starter.
  const started = running && byId("stop").hidden;
  const focused = document.activeElement;
  const hadFocus = started ? focused.matches("body, #send, #starters *") : !running && focused === byId("stop");
  byId("welcome").hidden = busy || !isEmpty;
  byId("turns").ariaBusy = busy;
  byId("stop").hidden = !running;
  byId("send").hidden = running;
  if (hadFocus && hasKeyboard) box.focus();
  fitBox();
  if (listed !== `${id} ${running}`) sidebar.refresh(id);
  listed = `${id} ${running}`;
}

function fitBox() {
  byId("send").disabled = conversation.busy || !box.value.trim();
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight}px`;
}

async function ask(text) {
  if (conversation.busy || !text) return;
  const why = "A new question discards the request that waits for your decision. Nothing in it will run.";
  if (conversation.waiting && !(await confirmed("Discard the approval?", why, "Go back", "Discard and ask"))) return;
  const [asking, draft, files] = [conversation, draftOf(conversation.id), attached()];
  box.value = "";
  setAttached();
  following = true;
  // The draft is kept until the server has the question, and comes back if it is refused.
  const taken = await asking.ask(text, files);
  if (taken || asking === conversation) remember(draft, "");
  if (asking !== conversation) return;
  if (!taken) {
    box.value = [text, box.value].join("\n").trim();
    setAttached([...files, ...attached()]);
  }
  remember(draftOf(conversation.id), box.value);
  fitBox();
}

byId("composer").onsubmit = (event) => {
  event.preventDefault();
  ask(box.value.trim());
};
byId("stop").onclick = () => conversation.stop();
byId("starters").onclick = ({ target }) => target.matches("button") && ask(target.textContent);
box.oninput = () => {
  remember(draftOf(conversation.id), box.value);
  fitBox();
};
box.onkeydown = (event) => {
  if (isComposing(event)) return;
  if (event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    byId("composer").requestSubmit();
  }
};

document.onkeydown = (event) => {
  if (event.defaultPrevented || isComposing(event) || document.querySelector(":modal")) return;
  if (event.key === "Escape") {
    if (!showDrawer(false) && !closeViewer() && [box, document.body].includes(event.target)) conversation.stop();
  } else if (event.key === "/" && !event.ctrlKey && !event.metaKey && !event.target.matches("input, textarea")) {
    event.preventDefault();
    box.focus();
  }
};

let lastTop = 0;
scroller.onscroll = () => {
  const { scrollTop, scrollHeight, clientHeight } = scroller;
  if (scrollHeight - scrollTop - clientHeight < 8) following = true;
  else if (scrollTop < lastTop) following = false;
  lastTop = scrollTop;
};
// What a person unfolds comes into view, and stays there while the answer grows.
byId("turns").addEventListener(
  "toggle",
  ({ target }) => target.open && requestAnimationFrame(() => target.scrollIntoView({ block: "nearest" })),
  { capture: true },
);
byId("turns").addEventListener("click", ({ target }) => {
  if (target.closest("summary, [aria-expanded], .citation, .small")) following = false;
});
new ResizeObserver(() => following && scroller.scrollTo(0, scroller.scrollHeight)).observe(byId("turns"));

window.onpopstate = () => open(openThread());
// The terminal, or another tab, may have gone on with it.
document.onvisibilitychange = () => {
  if (document.hidden || conversation.busy) return;
  sidebar.refresh(conversation.id);
  if (conversation.id) conversation.sync();
};

open(openThread());
about().then(
  ({ folders }) => (byId("folders").textContent = folders.join(", ") || "Files"),
  (error) => notify(error.message),
);
