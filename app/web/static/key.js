// The server's key, which the person types when a request is refused.

import { byId } from "./dom.js";
import { recall, remember } from "./storage.js";

let key = recall("key");
let asking = null;

/** As a header carries it: one character for each byte. */
export const authorization = () =>
  key && `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`;

/** Resolves once there is another key than `refused` to try. Requests at once share one dialog. */
export async function askForKey(refused) {
  if (refused !== authorization()) return;
  asking ??= new Promise((resolve) => {
    const dialog = byId("unlock");
    byId("key-refused").hidden = !key;
    dialog.onclose = () => asking && !dialog.open && dialog.showModal(); // nothing works without it
    dialog.onsubmit = (event) => {
      event.preventDefault();
      key = byId("key").value.trim();
      remember("key", key);
      event.target.reset();
      asking = null;
      dialog.close();
      resolve();
    };
    dialog.showModal();
  });
  await asking;
}
