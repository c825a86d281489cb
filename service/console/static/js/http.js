// One request to the service: the key, the upload's progress, and a refusal in the server's own words.
import { heard, outageOver, unlessSilent } from "./connection.js";
import { parseJson } from "./ui/json.js";

const STORED = "insignia.key";
// How a proxy says that the service behind it is not there.
const NO_UPSTREAM = [502, 503, 504];

export const storedKey = () => sessionStorage.getItem(STORED) ?? localStorage.getItem(STORED);

/** Keep a key for this tab, or for this browser if `lasting`. Null forgets it. */
export function storeKey(key, lasting = false) {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(STORED);
  if (key) (lasting ? localStorage : sessionStorage).setItem(STORED, key);
}

/** Relative to the page, so that the console also works under a proxy's path prefix. */
export function address(path, query = {}) {
  const url = new URL(path, document.baseURI);
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values ?? []].flat()) url.searchParams.append(name, value);
  }
  return url;
}

/**
 * Resolves to {status, blob, header(name)}. Rejects with an error that has the reply's `status`,
 * and if the service did not answer, `over`: a promise of the moment when it does again.
 */
export async function send(method, path, { query, json, body, accept, key = storedKey(), signal, onprogress } = {}) {
  signal?.throwIfAborted();
  // Unlike fetch, this reports how far an upload has come.
  const request = new XMLHttpRequest();
  request.open(method, address(path, query));
  request.responseType = "blob";
  if (key) request.setRequestHeader("Authorization", `Bearer ${key}`);
  if (json) request.setRequestHeader("Content-Type", "application/json");
  if (accept) request.setRequestHeader("Accept", accept);
  if (onprogress) {
    request.upload.onprogress = ({ loaded, total }) => {
      heard();
      onprogress(loaded / total);
    };
  }
  const abort = () => request.abort();
  signal?.addEventListener("abort", abort);
  const ended = new Promise((resolve) => (request.onloadend = resolve));
  request.send(json ? JSON.stringify(json) : body);
  await unlessSilent(ended, abort);
  signal?.removeEventListener("abort", abort);
  signal?.throwIfAborted();

  const { status } = request;
  const reply = { status, blob: request.response, header: (name) => request.getResponseHeader(name) };
  const refusal = reply.header("Content-Type")?.includes("problem+json");
  if (!status || (!refusal && NO_UPSTREAM.includes(status))) {
    const message = "The service did not answer. Check that it is running, then try again.";
    throw Object.assign(new Error(message), { status, over: outageOver() });
  }
  heard();
  if (status >= 200 && status < 300) return reply;
  throw Object.assign(new Error(await cause(reply, refusal, key)), { status });
}

export const parsed = async ({ blob }) => parseJson(await blob.text());

async function cause(reply, refusal, key) {
  if (!refusal) return `Something between this browser and the service answered with HTTP status ${reply.status}.`;
  // The service would tell a program which header to send.
  if (reply.status === 401) return key ? "The key is wrong, or it has been ended." : "This service needs a key.";
  const { detail } = await parsed(reply);
  // And for what is gone, which route lists the others.
  return reply.status === 404 ? `${detail.split(". ")[0].replace(/\.$/, "")}. It may have been deleted.` : detail;
}
