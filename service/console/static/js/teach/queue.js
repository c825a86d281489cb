// The files that wait to be taught to a collection. They outlive the page, so a batch goes on when it is left.
import { nameOf, shows } from "../manage/reference-dialog.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { count, number } from "../ui/format.js";
import { toast, toastWarning } from "../ui/toast.js";
import { actions, undoable } from "../undo.js";
import { finished } from "./annotator.js";

const queues = new Map();

const trimmed = (labels) => [...new Set(labels.map((label) => label?.trim()))].filter(Boolean);

/** The labels that a draft names, on the whole file or on its boxes. */
export const namesIn = ({ labels, boxes }) => trimmed([...labels, ...boxes.map((box) => box.label)]);

/** The labels that a draft can give to other files. Those of further boxes are about this file alone. */
export const mainLabels = ({ labels, boxes }) => trimmed(boxes.length ? [boxes[0].label] : labels);

/** The user labelled this very file. What the page or a batch gave it, the next batch replaces. */
export const labelledByHand = ({ draft }) => Boolean(draft.typed?.label) && (draft.background || namesIn(draft).length > 0);

/** As in the API, a new file that has nothing but an id takes that as its label. */
export const withDefaultLabel = (draft) =>
  (draft.boxes.length || namesIn(draft).length ? draft : { ...draft, labels: [draft.externalId.trim()] });

/** An upload is {file, draft}, with `error`, or `taught` and its `action`, once it was sent. The queue fires "change". */
export function queueOf({ api, collection }) {
  const { name, created_at: born } = collection;
  if (queues.get(name)?.born !== born) {
    // The files of a collection that has gone can no longer be taught.
    queues.get(name)?.remove(queues.get(name).all);
    queues.set(name, Object.assign(newQueue({ api, collection }), { born }));
  }
  return queues.get(name);
}

function newQueue(context) {
  const queue = Object.assign(new EventTarget(), { all: [], batch: null, lastBatch: [], add, remove, waiting, teach, teachAll, replacement });
  const changed = (upload) => queue.dispatchEvent(new CustomEvent("change", { detail: upload }));
  let sent = 0;
  addEventListener("beforeunload", (event) => waiting().length > 0 && event.preventDefault());
  actions.addEventListener("undone", ({ detail }) => undone(detail));
  return queue;

  function add(files, label) {
    const added = files.map((file) => ({ file, draft: { labels: [label], boxes: [], background: false, externalId: "", metadataText: "" } }));
    queue.all = queue.all.concat(added);
    return added;
  }

  function remove(uploads) {
    const gone = new Set(uploads);
    for (const list of ["all", "lastBatch"]) queue[list] = queue[list].filter((upload) => !gone.has(upload));
  }

  function waiting() {
    return queue.all.filter((upload) => !upload.taught);
  }

  /** The upload that has since taken this one's external id, and so its reference. */
  function replacement({ taught, order }) {
    return taught?.external_id && queue.all.findLast((other) => other.taught?.replaced && other.taught.id === taught.id && other.order > order);
  }

  /** Resolves to whether it was taught. If not, it has an `error`, unless the user backed out. */
  async function teach(upload) {
    upload.error = null;
    try {
      finished(withDefaultLabel(upload.draft));
      if (!(await mayReplace([upload]))) return false;
      queue.lastBatch = [];
      await undoable(context, `Teach ${upload.file.name}`, (api) => send(api, upload));
    } catch (error) {
      upload.error = error;
    }
    changed(upload);
    return !upload.error;
  }

  async function send(api, upload) {
    const taught = await api.teach(upload.file, finished(withDefaultLabel(upload.draft)));
    Object.assign(upload, { taught, action: api.action, order: ++sent, error: null });
  }

  /** `labelsOf(file)` gives {labels, background}. That and `metadataText` go to the files that have none of their own. */
  async function teachAll(labelsOf, metadataText) {
    const uploads = waiting();
    if (!(await mayReplace(uploads))) return;
    for (const { file, draft } of uploads) {
      if (!labelledByHand({ draft })) give(draft, labelsOf(file));
      if (!(draft.typed?.metadata && draft.metadataText.trim())) {
        Object.assign(draft, { metadataText, typed: { ...draft.typed, metadata: false } });
      }
    }
    await undoable(context, `Teach ${count(uploads.length, "file")}`, (api) => sendAll(api, uploads));
    const taught = uploads.filter((upload) => upload.taught).length;
    if (taught === uploads.length) toast(`Taught ${count(taught, "file")}.`);
    else toastWarning(`Taught ${number(taught)} of ${count(uploads.length, "file")}. The others wait under Teach.`);
  }

  async function sendAll(api, uploads) {
    const batch = { done: 0, total: uploads.length, stopped: false };
    Object.assign(queue, { batch, lastBatch: uploads });
    changed();
    for (const upload of uploads) {
      if (batch.stopped) break;
      await send(api, upload).catch((error) => {
        upload.error = error;
        // Without the service, the key or the collection, every further file would fail alike.
        batch.stopped ||= Boolean(error.over) || [401, 403, 404].includes(error.status);
      });
      batch.done++;
      changed(upload);
    }
    queue.batch = null;
    changed();
  }

  /** An external id names one reference. Two files cannot share it, and the user is asked before one is replaced. */
  async function mayReplace(uploads) {
    const [claimed, held] = [new Map(), []];
    for (const { file, draft } of uploads) {
      const id = draft.externalId.trim().normalize();
      if (!id) continue;
      if (claimed.has(id)) throw new Error(`${claimed.get(id)} and ${file.name} have the same external id, ${id}. Change one.`);
      claimed.set(id, file.name);
      const [holder] = (await context.api.references({ external_id: id })).items;
      if (holder) held.push(h("li", h("strong", h("bdi", nameOf(holder))), " is now ", h("bdi", holder.filename ?? "a file"), ", taught as ",
        h("bdi", shows(holder)), ". ", h("bdi", file.name), " takes its place."));
    }
    const title = held.length > 1 ? `Replace ${count(held.length, "reference")}?` : "Replace the reference?";
    return !held.length || ask({ title, content: h("ul.stack.tight", held), action: "Replace", submit: () => true });
  }

  /** The files of an action that was undone wait again, as they were labelled. */
  function undone({ action, reference, removed }) {
    const isUndone = (upload) => removed.includes(upload.taught.id) || (upload.action === action && (!reference || upload.taught.id === reference));
    for (const upload of queue.all) if (upload.taught && isUndone(upload)) upload.taught = null;
  }
}

function give(draft, { labels, background }) {
  for (const box of draft.boxes) box.label = labels[0];
  Object.assign(draft, { labels: labels.slice(draft.boxes.length ? 1 : 0), background, typed: { ...draft.typed, label: false } });
}
