// Undo. The writes of one action carry one id, under which the service keeps what they replaced.
// The browser only remembers which actions are its own and what they are called, so Undo outlives the page.
import { collectionApi } from "./api.js";
import { ask } from "./ui/dialog.js";
import { fill, h } from "./ui/dom.js";
import { button } from "./ui/parts.js";
import { toast } from "./ui/toast.js";

// For each collection. Their ids must fit in one address.
const REMEMBERED = 100;
const running = new Set();
const storageKey = (api) => `insignia.actions ${api.path}`;
const titles = (api) => new Map(JSON.parse(localStorage.getItem(storageKey(api)) ?? "[]"));

/** Fires "change" when there may be another last action, and "undone" with {action, removed, restored}. */
export const actions = new EventTarget();
const announce = (type, detail) => actions.dispatchEvent(new CustomEvent(type, { detail }));

/** Run `write(api)` as one action, and resolve to what it gives. `api.action` is the action's id. */
export async function undoable({ collection }, title, write) {
  // randomUUID is missing on plain HTTP.
  const id = [...crypto.getRandomValues(new Uint32Array(3))].map((part) => part.toString(36)).join("");
  const api = collectionApi(collection.name, id);
  localStorage.setItem(storageKey(api), JSON.stringify([...titles(api), [id, title]].slice(-REMEMBERED)));
  running.add(id);
  announce("change");
  try {
    return await write(api);
  } finally {
    running.delete(id);
    announce("change");
  }
}

/** Take an action back, or only its part in one `reference`. Resolves to whether the user went through with it. */
export async function undo(api, action, reference) {
  const undone = await api.undo(action, { reference }).catch((error) => {
    if (error.status === 409) return insist(error);
    announce("change");
    throw error;
  });
  if (!undone) return false;
  announce("undone", { action, reference, ...undone });
  announce("change");
  return true;

  function insist({ message }) {
    // The service's last sentence tells a program what to send.
    const content = h("p", message.replace(/ Undo the later change first.*/, ""));
    const submit = () => api.undo(action, { reference, force: true });
    return ask({ title: "Undo all the same?", content, action: "Undo", danger: true, submit });
  }
}

/** The button for this browser's last action on a collection. `point(name)` says which, or that there is none. */
export function undoButton() {
  const element = h("div.undo");
  let [api, asked] = [null, 0];
  actions.addEventListener("change", refresh);
  for (const type of ["storage", "focus"]) addEventListener(type, refresh);
  return { element, point };

  function point(name) {
    const next = name ? collectionApi(name) : null;
    if (next?.path !== api?.path) fill(element);
    api = next;
    refresh();
  }

  async function refresh() {
    const [turn, own] = [++asked, api ? titles(api) : new Map()];
    // Until the service has answered, the button may name an action that is no longer the last.
    element.firstChild?.setAttribute("aria-busy", "true");
    if (running.size) return;
    // Without an answer there is no button, and the page says what is wrong.
    const last = own.size > 0 && (await api.actions({ id: [...own.keys()], limit: 1 }).catch(() => null))?.items[0];
    if (turn !== asked) return;
    const title = last && own.get(last.id);
    fill(element, last && button([h("span", "Undo"), h("small", h("bdi", title))], () => takeBack(last.id, title),
      { icon: "undo", title: `Undo: ${title}`, "aria-label": `Undo: ${title}`, "data-key": "undo" }));
  }

  async function takeBack(id, title) {
    if (await undo(api, id)) toast(`Undone: ${title}.`);
  }
}
