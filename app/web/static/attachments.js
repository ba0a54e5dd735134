// Files that go with the next question: picked, pasted or dropped anywhere on the page.

import { byId, h, iconButton, notify } from "./dom.js";

// No browser can hold a much longer string. The server's own limit is lower, and it says so.
const MOST_MB = 300;

let blocks = [];

/** As the content blocks of a message. */
export const attached = () => blocks;

export function setAttached(next = []) {
  blocks = next;
  const remove = (block) =>
    iconButton("close", `Remove ${block.filename}`, () => setAttached(blocks.filter((other) => other !== block)));
  byId("attached").replaceChildren(...blocks.map((block) => chip(block, remove(block))));
}

export const chip = ({ filename }, button) => h("span.chip", {}, h("span", {}, filename), button);

function add(files) {
  notify();
  for (const file of files) {
    if (file.size > MOST_MB * 2 ** 20) {
      notify(`${file.name} is too large to attach. Put it into the folder instead.`);
      continue;
    }
    const reader = new FileReader();
    reader.onload = () =>
      setAttached([...blocks, { type: "file", filename: file.name, base64: reader.result.split(";base64,")[1] ?? "" }]);
    reader.onerror = () => notify(`${file.name} cannot be read. If it is a folder, attach its files or a ZIP of it.`);
    reader.readAsDataURL(file);
  }
  byId("question").focus();
}

byId("attach").onclick = () => byId("picker").click();
byId("picker").onchange = ({ target }) => {
  add([...target.files]);
  target.value = "";
};
// Cells that are copied from a spreadsheet come as text, and also as a picture of them.
byId("question").onpaste = ({ clipboardData: data }) => void (data.types.includes("text/plain") || add(data.files));
document.ondragover =
  document.ondrop =
  document.ondragleave =
    (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", event.type === "dragover");
      if (event.type === "drop") add(event.dataTransfer.files);
    };
