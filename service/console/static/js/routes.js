// Addresses within the console: #/collections, #/keys, and #/c/COLLECTION/PAGE with an optional query.

export const COLLECTIONS = "#/collections";

const queries = new Map();

export function link(collection, page, query) {
  return `#/c/${encodeURIComponent(collection)}/${page}${query ? `?${new URLSearchParams(query)}` : ""}`;
}

export function currentRoute() {
  const [, name, page, query] = location.hash.match(/^#\/(?:c\/([^/]+)\/)?(\w+)(?:\?(.*))?$/) ?? [];
  return { name: name && decodeURIComponent(name), page, query: new URLSearchParams(query) };
}

/** Note a list's search or place in the address, without showing the page anew. Empty values are left out. */
export function setQuery(changes) {
  const [path] = location.hash.split("?");
  const { query } = currentRoute();
  for (const [name, values] of Object.entries(changes)) {
    query.delete(name);
    for (const value of [values].flat().filter(Boolean)) query.append(name, value);
  }
  queries.set(path, query.size ? `?${query}` : "");
  history.replaceState(null, "", path + queries.get(path));
}

/** The address of a list as it was left. */
export const backTo = (collection, page) => link(collection, page) + (queries.get(link(collection, page)) ?? "");

/** Show a page, or load it anew if it is the current one. */
export function go(hash = location.hash) {
  if (hash === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = hash;
}
