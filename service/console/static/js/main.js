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

const LAST_COLLECTION = "insignia.collection";

applyTheme();
const frame = shell();
let leaving = new AbortController();
addEventListener("hashchange", navigate);
navigate();

async function navigate() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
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
  return entry.show({ api, collection, medium: mediumOf(collection), query, signal, ...keepFresh(api, collection, signal) });
}

function failure(error, signal) {
  if (error.status === 401) {
    return empty("key", "Locked", error.message, button("Enter the key", () => go(), { kind: "primary" }));
  }
  error.over?.then(() => signal.aborted || go());
  return empty("warning", "This page could not be shown", error.message,
    button("Try again", () => go()), linkButton("All collections", COLLECTIONS));
}
