// The routes that the console uses. All are public: /docs describes them.
import { parsed, send } from "./http.js";
import { askForKey } from "./key.js";

/** Fires "sent" after each request that is not a plain read. */
export const activity = new EventTarget();

export async function call(method, path, options) {
  try {
    return await send(method, path, options);
  } catch (error) {
    if (error.status === 401 && (await askForKey())) return await send(method, path, options);
    throw error;
  } finally {
    if (method !== "GET") activity.dispatchEvent(new Event("sent"));
  }
}

export const json = (method, path, options) => call(method, path, options).then(parsed);
export const get = (path, query, signal) => json("GET", path, { query, signal });
export const download = async (path, query, signal) => (await call("GET", path, { query, signal })).blob;
const unlessGone = (request) => request.catch((error) => {
  if (error.status !== 404) throw error;
});
const withCreated = async (reply) => ({ ...(await parsed(reply)), created: reply.status === 201 });

/** A list gives a field several times, and an empty value leaves it out. */
function form(fields) {
  const data = new FormData();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat().filter(Boolean)) data.append(name, value);
  }
  return data;
}

export const getAccess = (signal) => get("v1/access", {}, signal);
export const listCollections = (query, signal) => get("v1/collections", query, signal);
export const preview = (file, query, signal) => call("POST", "v1/preview", { body: file, query, signal });
export const previewLabels = (paths, signal) => json("POST", "v1/preview/labels", { json: { paths }, signal });

export const listSamples = async (signal) => (await get("v1/demo", {}, signal)).items;
export const listClips = async (signal) => (await get("v1/demo/videos", {}, signal)).items;
export const samplePath = (name) => `v1/demo/${encodeURIComponent(name)}`;
export const getSample = async (name, signal) => new File([await download(samplePath(name), {}, signal)], name);

export const getJob = (id, signal) => get(`v1/jobs/${id}`, {}, signal);
export const cancelJob = (id) => json("DELETE", `v1/jobs/${id}`);
export const getResults = (id, query, signal) => get(`v1/jobs/${id}/results`, query, signal);
export const getResultsCsv = async (id) => (await call("GET", `v1/jobs/${id}/results`, { accept: "text/csv" })).blob;

export const getReport = (query) => download("v1/report", query);
export const listDetections = (id, query, signal) => get(`v1/jobs/${id}/detections`, query, signal);
export const editDetection = (id, detection, label) => json("PUT", `v1/jobs/${id}/edits/${detection}`, { json: { label } });
export const restoreDetection = (id, detection) => json("DELETE", `v1/jobs/${id}/edits/${detection}`);

export const listKeys = (query, signal) => get("v1/keys", query, signal);
export const createKey = (settings) => json("POST", "v1/keys", { json: settings });
export const endKey = (id) => call("DELETE", `v1/keys/${encodeURIComponent(id)}`);

/**
 * The routes of one collection. What reads takes a `signal`; what writes is never called back. `find…` may give nothing.
 * Writes to references belong to `action`, if there is one: see undo.js.
 */
export function collectionApi(name, action) {
  const path = `v1/collections/${encodeURIComponent(name)}`;
  const label = (id) => `${path}/labels/${encodeURIComponent(id)}`;
  const reference = (id) => `${path}/references/${encodeURIComponent(id)}`;
  // If the collection was deleted meanwhile, teaching must not make another with the default features.
  const existing = { create: false };
  return {
    path,
    action,
    show: (signal) => get(path, {}, signal),
    /** As `show`, but never asks the user for a key. */
    peek: (signal) => send("GET", path, { signal }).then(parsed),
    create: (settings) => call("PUT", path, { json: settings }).then(withCreated),
    edit: (settings) => json("PATCH", path, { json: settings }),
    remove: () => call("DELETE", path),

    recognize: (file, query, signal) => json("POST", `${path}/recognize`, { body: file, query, signal }),
    search: (file, query, signal) => json("POST", `${path}/search`, { body: file, query, signal }),
    teach(file, { labels, boxes, background, external_id, metadata }) {
      const body = form({
        file, label: labels, boxes: JSON.stringify(boxes), background, external_id, metadata: JSON.stringify(metadata),
      });
      return call("POST", `${path}/references`, { body, query: { ...existing, action } }).then(withCreated);
    },

    labels: (query, signal) => get(`${path}/labels`, query, signal),
    label: (id, signal) => get(label(id), {}, signal),
    findLabel: (id) => unlessGone(get(label(id))),
    hasLabel: async (text) => (await get(`${path}/references`, { label: text, limit: 1 })).items.length > 0,
    editLabel: (id, edit) => json("PATCH", label(id), { json: edit }),
    removeLabel: (id) => call("DELETE", label(id)),
    atoms: (id, signal) => get(`${label(id)}/atoms`, {}, signal),

    references: (query, signal) => get(`${path}/references`, query, signal),
    reference: (id, signal) => get(reference(id), {}, signal),
    findReference: (id, signal) => unlessGone(get(reference(id), {}, signal)),
    editReference: (id, edit) => json("PATCH", reference(id), { json: edit, query: { action } }),
    removeReference: (id) => call("DELETE", reference(id), { query: { action } }),
    /** As `removeReference`, but someone else may have done it already. */
    forgetReference: (id) => unlessGone(call("DELETE", reference(id), { query: { action } })),
    original: (id, signal) => download(`${reference(id)}/file`, {}, signal),
    thumbnail: (id, query, signal) => download(`${reference(id)}/thumbnail`, query, signal),

    /** Never asks the user for a key. */
    actions: (query, signal) => send("GET", `${path}/actions`, { query, signal }).then(parsed),
    undo: (id, query) => json("DELETE", `${path}/actions/${id}`, { query }),

    jobs: (signal) => get("v1/jobs", { collection: name }, signal),
    startImport: (fields, options) => json("POST", `${path}/imports`, { body: form(fields), query: existing, ...options }),
    scans: (query, signal) => get("v1/jobs", { collection: name, kind: "scan", ...query }, signal),
    startScan: (file, options) => json("POST", `${path}/scans`, { body: form({ file }), ...options }),
    learn: (file, options) => json("POST", `${path}/learn`, { body: file && form({ file }), ...options }),
    learned: (query, signal) => get(`${path}/learn`, query, signal),
    undoLearn: (job) => json("DELETE", `${path}/learn`, { query: { job } }),
    train: (options) => json("POST", `${path}/train`, { json: options }),
    removeModel: () => call("DELETE", `${path}/train`),
    prune: (options) => json("POST", `${path}/prune`, { json: options }),
    undoPrune: () => json("DELETE", `${path}/prune`),
  };
}
