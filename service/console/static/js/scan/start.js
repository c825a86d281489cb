// Starting scans. The service keeps no upload, so this page's memory holds the file of each scan that it knows.
import { checksum, isZip, zip } from "../media/zip.js";
import { parameters } from "../recognize/options.js";
import { go, link } from "../routes.js";
import { openDialog } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { field } from "../ui/parts.js";
import { toastError } from "../ui/toast.js";

const VIDEO_ENDINGS = ["mp4", "m4v", "mov", "mkv", "webm", "avi", "ts", "mts", "m2ts", "mpg", "mpeg"];
const CHECKED_BYTES = 2 ** 20;

export const SCANNABLE = ["video/*", ".zip", ...VIDEO_ENDINGS.map((ending) => `.${ending}`)].join();

/** By the id of their scan. */
export const scannedFiles = new Map();

/** Browsers call some recordings video/ogg, so a sound collection goes by the name alone. */
export const isScan = ({ file }, medium) => isZip(file.name)
  || VIDEO_ENDINGS.includes(file.name.split(".").at(-1).toLowerCase()) || (!medium.sound && file.type.startsWith("video/"));

/** The address of a scan. `batch` lists the scans that were started together. */
export const scanLink = ({ name }, id, batch = []) =>
  link(name, "scan", [["id", id], ...(batch.length > 1 ? batch.map((each) => ["with", each]) : [])]);

/** Each video and each zip gets a scan, and the other files share one. Then the first is shown. */
export async function startScans(context, entries, options) {
  const { api, collection, medium } = context;
  const [body, closed] = [h("div.stack.tight"), new AbortController()];
  const dialog = openDialog("Starting the scan", body);
  dialog.addEventListener("close", () => closed.abort());
  addEventListener("beforeunload", (event) => event.preventDefault(), { signal: closed.signal });
  const progress = (step) => (value) => {
    closed.signal.throwIfAborted();
    fill(body, field(step, h("progress", { value })));
  };
  const [started, refused] = [[], []];
  const loose = entries.filter((entry) => !isScan(entry, medium));
  const files = entries.filter((entry) => isScan(entry, medium)).map(({ file }) => file);
  const query = { ...parameters(options), threshold: options.scanThreshold };
  try {
    if (loose.length) files.push(await packed(loose, progress("Packing")));
    for (const file of files) {
      const onprogress = progress(["Uploading ", h("bdi", file.name)]);
      onprogress(0);
      await api.startScan(file, { query, signal: closed.signal, onprogress }).then(({ id }) => {
        scannedFiles.set(id, file);
        started.push(id);
      }, (error) => error.name === "AbortError" || refused.push(`${file.name}: ${error.message}`));
    }
  } catch (error) {
    toastError(error);
  }
  dialog.close();
  if (refused.length) toastError(new Error(refused.join(" ")));
  if (started.length && !context.signal.aborted) go(scanLink(collection, started[0], started));
}

/** Takes what the user chose as the file of a scan, unless it is another file. */
export async function adopt(job, entries) {
  const { record, medium } = job.result;
  const file = medium === "video" || isZip(entries[0].file.name) ? entries[0].file : await packed(entries, () => {});
  // A scan by an older release has recorded only the name.
  const same = record ? file.size === record.bytes && (await checksum(file.slice(0, CHECKED_BYTES))) === record.start_crc32
    : file.name === job.filename;
  if (!same) throw new Error(`That is not what was scanned, so the boxes would not fit it. Choose ${job.filename ?? "the same file"}.`);
  scannedFiles.set(job.id, file);
}

/** The same files give the same zip in any order. Of two with one name, the second gets a number. */
function packed(entries, onprogress) {
  const sorted = entries.toSorted((a, b) => a.path.localeCompare(b.path, "en") || a.file.size - b.file.size);
  const taken = new Set();
  const named = sorted.map(({ path, file }) => {
    let free = path.normalize();
    for (let copy = 2; taken.has(free); copy++) free = path.normalize().replace(/(\.[^./]*)?$/, ` (${copy})$1`);
    taken.add(free);
    return { path: free, file };
  });
  const [folder] = named[0].path.split("/");
  const name = named.every(({ path }) => path.startsWith(`${folder}/`)) ? folder : count(named.length, "file");
  return zip(named, `${name}.zip`, onprogress);
}
