// Addresses within the console: #/collections, and #/c/COLLECTION/PAGE with an optional query.

export const COLLECTIONS = "#/collections";

export function link(collection, page, query) {
  return `#/c/${encodeURIComponent(collection)}/${page}${query ? `?${new URLSearchParams(query)}` : ""}`;
}

export function currentRoute() {
  const [, name, page, query] = location.hash.match(/^#\/c\/([^/]+)\/(\w+)(?:\?(.*))?$/) ?? [];
  return { name: name && decodeURIComponent(name), page, query: new URLSearchParams(query) };
}

/** Show a page, or load it anew if it is the current one. */
export function go(hash = location.hash) {
  if (hash === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = hash;
}
