// One request to the service: the key, the upload's progress, and a refusal in the server's own words.

const STORED = "insignia.key";

export const storedKey = () => sessionStorage.getItem(STORED) ?? localStorage.getItem(STORED);

/** Keep a key for this tab, or for this browser if `lasting`. Null forgets it. */
export function storeKey(key, lasting = false) {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(STORED);
  if (key) (lasting ? localStorage : sessionStorage).setItem(STORED, key);
}

/** Relative to the page, so that the console also works under a proxy's path prefix. */
export function address(path, query = {}) {
  const url = new URL(path, document.baseURI);
  for (const [name, value] of Object.entries(query)) if (value != null) url.searchParams.set(name, value);
  return url;
}

/** Resolves to {status, blob, header(name)}. Rejects with an error that has the reply's `status`. */
export async function send(method, path, { query, json, body, key = storedKey(), signal, onprogress } = {}) {
  signal?.throwIfAborted();
  // Unlike fetch, this reports how far an upload has come.
  const request = new XMLHttpRequest();
  request.open(method, address(path, query));
  request.responseType = "blob";
  if (key) request.setRequestHeader("Authorization", `Bearer ${key}`);
  if (json) request.setRequestHeader("Content-Type", "application/json");
  if (onprogress) request.upload.onprogress = ({ loaded, total }) => onprogress(loaded / total);
  const abort = () => request.abort();
  signal?.addEventListener("abort", abort);
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(json ? JSON.stringify(json) : body);
  });
  signal?.removeEventListener("abort", abort);
  signal?.throwIfAborted();

  const reply = { status: request.status, blob: request.response, header: (name) => request.getResponseHeader(name) };
  if (reply.status >= 200 && reply.status < 300) return reply;
  throw Object.assign(new Error(await cause(reply)), { status: reply.status });
}

export const parsed = async ({ blob }) => JSON.parse(await blob.text());

async function cause(reply) {
  if (!reply.status) return "The service did not answer. Check that it is running, then try again.";
  if (reply.header("Content-Type")?.includes("problem+json")) return (await parsed(reply)).detail;
  return `Something between this browser and the service answered with HTTP status ${reply.status}.`;
}
