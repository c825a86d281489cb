// The routes that the console uses. All are public: /docs describes them.
import { parsed, send } from "./http.js";
import { askForKey } from "./key.js";

async function call(method, path, options) {
  try {
    return await send(method, path, options);
  } catch (error) {
    if (error.status === 401 && (await askForKey())) return send(method, path, options);
    throw error;
  }
}

const json = (method, path, options) => call(method, path, options).then(parsed);
const get = (path, query, signal) => json("GET", path, { query, signal });
const download = async (path, query, signal) => (await call("GET", path, { query, signal })).blob;

function form(fields) {
  const data = new FormData();
  for (const [name, value] of fields) data.append(name, value);
  return data;
}

export async function listCollections() {
  const collections = [];
  let cursor;
  do {
    const page = await get("v1/collections", { cursor });
    collections.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return collections;
}

export const preview = (file, signal) => call("POST", "v1/preview", { body: file, signal });
export const listSamples = async (signal) => (await get("v1/demo", {}, signal)).items;
export const samplePath = (name) => `v1/demo/${encodeURIComponent(name)}`;
export const getSample = async (name, signal) => new File([await download(samplePath(name), {}, signal)], name);
export const getJob = (id, signal) => get(`v1/jobs/${id}`, {}, signal);
export const cancelJob = (id) => json("DELETE", `v1/jobs/${id}`);

/** The routes of one collection. What reads takes a `signal`; what writes is never called back. */
export function collectionApi(name) {
  const path = `v1/collections/${encodeURIComponent(name)}`;
  const label = (id) => `${path}/labels/${encodeURIComponent(id)}`;
  const reference = (id) => `${path}/references/${encodeURIComponent(id)}`;
  return {
    path,
    show: (signal) => get(path, {}, signal),
    create: (settings) => json("PUT", path, { json: settings }),
    remove: () => call("DELETE", path),

    recognize: (file, query, signal) => json("POST", `${path}/recognize`, { body: file, query, signal }),
    async teach(file, { labels, boxes, background }) {
      const fields = [["file", file], ["boxes", JSON.stringify(boxes)], ["background", background]];
      const body = form([...fields, ...labels.map((each) => ["label", each])]);
      const reply = await call("POST", `${path}/references`, { body });
      return { ...(await parsed(reply)), created: reply.status === 201 };
    },

    labels: (query, signal) => get(`${path}/labels`, query, signal),
    label: (id, signal) => get(label(id), {}, signal),
    renameLabel: (id, to) => json("PATCH", label(id), { json: { name: to } }),
    removeLabel: (id) => call("DELETE", label(id)),
    atoms: (id, signal) => get(`${label(id)}/atoms`, {}, signal),

    references: (query, signal) => get(`${path}/references`, query, signal),
    reference: (id, signal) => get(reference(id), {}, signal),
    editReference: (id, edit) => json("PATCH", reference(id), { json: edit }),
    removeReference: (id) => call("DELETE", reference(id)),
    original: (id, signal) => download(`${reference(id)}/file`, {}, signal),
    thumbnail: (id, query, signal) => download(`${reference(id)}/thumbnail`, query, signal),

    jobs: (signal) => get("v1/jobs", { collection: name }, signal),
    startImport: (file, encoding, options) =>
      json("POST", `${path}/imports`, { body: form([["file", file], ["encoding", encoding]]), ...options }),
    train: (options) => json("POST", `${path}/train`, { json: options }),
    prune: (options) => json("POST", `${path}/prune`, { json: options }),
    undoPrune: () => json("DELETE", `${path}/prune`),
  };
}
