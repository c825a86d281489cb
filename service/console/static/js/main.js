// Shows the page that the address names. A page is a function from its context to its elements.
import { collectionApi, listCollections } from "./api.js";
import { collectionsPage } from "./manage/collections.js";
import { labelPage } from "./manage/label.js";
import { labelsPage } from "./manage/labels.js";
import { modelPage } from "./manage/model.js";
import { referencesPage } from "./manage/references.js";
import { mediumOf } from "./media/medium.js";
import { recognizePage } from "./recognize/page.js";
import { COLLECTIONS, currentRoute, go, link } from "./routes.js";
import { shell } from "./shell.js";
import { teachPage } from "./teach/page.js";
import { applyTheme } from "./theme.js";
import { button, empty, linkButton } from "./ui/parts.js";

const PAGES = new Map(Object.entries({
  recognize: recognizePage, teach: teachPage, labels: labelsPage, label: labelPage,
  references: referencesPage, model: modelPage,
}));
const LAST_COLLECTION = "insignia.collection";

applyTheme();
const frame = shell();
let collections;
let leaving = new AbortController();
addEventListener("hashchange", navigate);
navigate();

async function navigate() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  frame.wait();
  const content = await load(signal).catch(failure);
  if (!signal.aborted && content) frame.show(content);
}

async function load(signal) {
  const { name, page, query } = currentRoute();
  if (!collections?.some((each) => each.name === name)) collections = await listCollections();
  signal.throwIfAborted();
  const usual = collections.find((each) => each.name === localStorage.getItem(LAST_COLLECTION)) ?? collections[0];
  if (!PAGES.has(page)) {
    if (usual && location.hash !== COLLECTIONS) return location.replace(link(usual.name, "recognize"));
    frame.point(collections, usual?.name, "collections");
    return collectionsPage(collections);
  }
  frame.point(collections, name, page);
  const api = collectionApi(name);
  const collection = await api.show(signal);
  localStorage.setItem(LAST_COLLECTION, name);
  return PAGES.get(page)({ api, collection, medium: mediumOf(collection), query, signal });
}

function failure(error) {
  if (error.status === 401) {
    return empty("key", "Locked", error.message, button("Enter the key", () => go(), { kind: "primary" }));
  }
  return empty("warning", "This page could not be shown", error.message,
    button("Try again", () => go()), linkButton("All collections", COLLECTIONS));
}
