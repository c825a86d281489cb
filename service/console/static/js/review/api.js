// The routes of a collection's history, and of usage.
import { call, download, get, json } from "../api.js";

export const listUsage = (query, signal) => get("v1/usage", query, signal);

export function historyApi({ path }) {
  const query = (id) => `${path}/queries/${encodeURIComponent(id)}`;
  return {
    queries: (options, signal) => get(`${path}/queries`, options, signal),
    query: (id) => get(query(id)),
    file: (id, signal) => download(`${query(id)}/file`, {}, signal),
    thumbnail: (id, options, signal) => download(`${query(id)}/thumbnail`, options, signal),
    forget: (id) => call("DELETE", query(id)),
    review: (id, review) => json("POST", `${query(id)}/review`, { json: review }),
    undoReview: (id) => json("DELETE", `${query(id)}/review`),
    groups: (options, signal) => get(`${path}/groups`, options, signal),
    startGrouping: () => json("POST", `${path}/groups`),
  };
}
