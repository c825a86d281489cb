// The ways a file reaches a page. Each gives [{path, file}]; a path has a slash if it came in a folder.
import { h } from "./dom.js";
import { button, empty } from "./parts.js";
import { toastError } from "./toast.js";

const listed = (files) => [...files].map((file) => ({ path: file.webkitRelativePath || file.name, file }));

export function chooseFiles(attributes) {
  return new Promise((resolve) => {
    // Safari forgets an input that is not in the document while its dialog is open.
    const input = document.body.appendChild(
      h("input", { type: "file", hidden: true, ...attributes, onchange: finish, oncancel: finish }));
    input.click();

    function finish() {
      resolve(listed(input.files));
      input.remove();
    }
  });
}

/** A button that opens the browser's file dialog, with the attributes of a file input. */
export function chooseButton(text, attributes, receive, look) {
  return button(text, () => {
    chooseFiles(attributes).then((entries) => entries.length && receive(entries)).catch(toastError);
  }, look);
}

/** Hand a blob to the browser's downloads. */
export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const dropZone = (...content) => h("div.dropzone", empty(...content));

/** Hand over whatever is dropped or pasted anywhere on the page, until `signal` aborts. */
export function acceptFiles(receive, signal) {
  const wanted = (transfer) => transfer.types.includes("Files") && !document.querySelector("dialog[open]");
  const highlight = (on) => document.body.classList.toggle("dragging", on);
  const deliver = (entries) => entries.length && receive(entries);
  const on = (type, listener) => document.addEventListener(type, listener, { signal });

  on("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    highlight(wanted(event.dataTransfer));
  });
  on("dragleave", (event) => event.relatedTarget || highlight(false));
  on("drop", (event) => {
    highlight(false);
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
    if (wanted(event.dataTransfer)) dropped(event.dataTransfer).then(deliver).catch(toastError);
  });
  on("paste", (event) => {
    if (!wanted(event.clipboardData)) return;
    event.preventDefault();
    Promise.resolve(listed(event.clipboardData.files)).then(deliver).catch(toastError);
  });
}

async function dropped(transfer) {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.some((entry) => entry.isDirectory)) return listed(transfer.files);
  return (await Promise.all(entries.map(walk))).flat();
}

async function walk(entry) {
  if (entry.isFile) return [{ path: entry.fullPath.slice(1), file: await new Promise(entry.file.bind(entry)) }];
  const reader = entry.createReader();
  const found = [];
  // A reader gives a folder's entries a batch at a time, and an empty batch at the end.
  const read = () => new Promise(reader.readEntries.bind(reader));
  for (let batch = await read(); batch.length; batch = await read()) {
    found.push(await Promise.all(batch.map(walk)));
  }
  return found.flat(2);
}
