// Shows the page that the address names. A page is a function from its context to its elements.
import { loadAccess, may } from "./access.js";
import { collectionApi, listCollections } from "./api.js";
import { keepFresh } from "./live.js";
import { mediumOf } from "./media/medium.js";
import { PAGES, SERVICE_PAGES } from "./pages.js";
import { COLLECTIONS, currentRoute, go, link } from "./routes.js";
import { shell } from "./shell.js";
import { applyTheme } from "./theme.js";
import { button, empty, linkButton } from "./ui/parts.js";
import { actions } from "./undo.js";

const LAST_COLLECTION = "insignia.collection";

applyTheme();
const frame = shell();
let leaving = new AbortController();
// What the page does after an Undo. One that asks for nothing is shown anew.
const afterUndo = new Set();
actions.addEventListener("undone", ({ detail }) => {
  if (!afterUndo.size) go();
  // The other listeners, such as a queue of files, first bring up to date what the page will show.
  queueMicrotask(() => {
    for (const listener of afterUndo) listener(detail);
  });
});
addEventListener("hashchange", navigate);
navigate();

async function navigate() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  frame.wait();
  const content = await load(signal).catch((error) => failure(error, signal));
  if (!signal.aborted && content) frame.show(content);
}

async function load(signal) {
  const { name, page, query } = currentRoute();
  const [{ items, next }, keyed] = await Promise.all([listCollections({}, signal), loadAccess(signal)]);
  const names = items.map((each) => each.name);
  const last = localStorage.getItem(LAST_COLLECTION);
  const usual = last && (names.includes(last) || next) ? last : names[0];
  const entry = (name ? PAGES : SERVICE_PAGES).get(page);
  if (!entry) return location.replace(usual ? link(usual, "recognize") : COLLECTIONS);
  frame.point(names, name ?? usual, entry.under ?? page);
  if (!may(entry.role)) {
    return empty("key", "Not with this key", "The key in use may not open this page.", linkButton("All collections", COLLECTIONS));
  }
  if (!name) return entry.show({ keyed, empty: !items.length, query, signal });
  const api = collectionApi(name);
  const collection = await api.show(signal);
  localStorage.setItem(LAST_COLLECTION, name);
  const context = { api, collection, medium: mediumOf(collection), query, signal, onUndo, ...keepFresh(api, collection, signal) };
  try {
    return await entry.show(context);
  } catch (error) {
    if (error.status !== 404) throw error;
    // The address names something that has gone, such as a label that was merged. Asking again would not help.
    const list = entry.under ?? "recognize";
    return empty("search", "This is gone", error.message, linkButton(`Go to ${PAGES.get(list).title}`, link(name, list), { kind: "primary" }));
  }

  function onUndo(listener, until = signal) {
    if (!until.aborted) afterUndo.add(listener);
    until.addEventListener("abort", () => afterUndo.delete(listener));
  }
}

function failure(error, signal) {
  if (error.status === 401) {
    return empty("key", "Locked", error.message, button("Enter the key", () => go(), { kind: "primary" }));
  }
  error.over?.then(() => signal.aborted || go());
  return empty("warning", "This page could not be shown", error.message,
    error.status !== 404 && button("Try again", () => go()), linkButton("All collections", COLLECTIONS));
}
