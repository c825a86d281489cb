// The files that wait to be taught to a collection. They outlive the page, so a batch goes on when it is left.
import { count, number } from "../ui/format.js";
import { toast, toastWarning } from "../ui/toast.js";
import { finished } from "./annotator.js";

const queues = new Map();

/** The labels that a draft names, on the whole file or on its boxes. */
export const namesIn = ({ labels, boxes }) =>
  [...new Set([...labels, ...boxes.map((box) => box.label ?? "")].map((label) => label.trim()))].filter(Boolean);

const said = (draft) => JSON.stringify(draft.background || namesIn(draft));

/** The user labelled this very file. What it was `given`, by the page or by a batch, the next batch replaces. */
export const labelledByHand = ({ draft, given }) => ![given, "[]"].includes(said(draft));

/** A lesson is {file, draft}, with `taught` or `error` once it was sent. The queue fires "change". */
export function queueOf(api, { name, created_at: born }) {
  if (queues.get(name)?.born !== born) queues.set(name, Object.assign(newQueue(api), { born }));
  return queues.get(name);
}

function newQueue(api) {
  const queue = Object.assign(new EventTarget(), { all: [], batch: null, add, remove, waiting, teach, undo, teachAll, undoAll });
  const changed = (lesson) => queue.dispatchEvent(new CustomEvent("change", { detail: lesson }));
  addEventListener("beforeunload", (event) => queue.batch && event.preventDefault());
  return queue;

  function add(files, label) {
    const added = files.map((file) => {
      const draft = { labels: [label], boxes: [], background: false, externalId: "", metadataText: "" };
      return { file, draft, given: said(draft) };
    });
    queue.all = queue.all.concat(added);
    return added;
  }

  function remove(lessons) {
    const gone = new Set(lessons);
    queue.all = queue.all.filter((lesson) => !gone.has(lesson));
  }

  function waiting() {
    return queue.all.filter((lesson) => !lesson.taught);
  }

  async function teach(lesson) {
    try {
      [lesson.taught, lesson.error] = [await api.teach(lesson.file, finished(lesson.draft)), null];
    } catch (error) {
      lesson.error = error;
    }
    changed(lesson);
    return !lesson.error;
  }

  async function undo(lesson) {
    await api.forgetReference(lesson.taught.id);
    lesson.taught = null;
    changed(lesson);
  }

  /** `labelsOf(file)` gives {labels, background}. They came from the lesson `source`, if that is given. */
  async function teachAll(labelsOf, source) {
    const lessons = waiting();
    if (source && namesIn(source.draft).length < 2) source.given = said(source.draft);
    for (const lesson of lessons) if (lesson !== source && !labelledByHand(lesson)) give(lesson, labelsOf(lesson.file));
    await inTurn("Teaching", lessons, teach);
    const taught = lessons.filter((lesson) => lesson.taught).length;
    if (taught === lessons.length) toast(`Taught ${count(taught, "file")}.`);
    else toastWarning(`Taught ${number(taught)} of ${count(lessons.length, "file")}. The others wait under Teach.`);
    return lessons;
  }

  function undoAll() {
    return inTurn("Undoing", queue.all.filter(undoable), undo);
  }

  async function inTurn(step, lessons, action) {
    const batch = (queue.batch = { step, done: 0, total: lessons.length, stopped: false });
    changed();
    try {
      for (const lesson of lessons) {
        if (batch.stopped) break;
        batch.done++;
        // Without the service, the key or the collection, every further file would fail alike.
        if ((await action(lesson)) === false && (lesson.error.over || [401, 403, 404].includes(lesson.error.status))) break;
      }
    } finally {
      queue.batch = null;
      changed();
    }
  }
}

/** Deleting a reference that was there before, or that took another's place, would lose more than it undid. */
export const undoable = ({ taught }) => taught?.created && !taught.replaced;

function give(lesson, { labels, background }) {
  const { draft } = lesson;
  for (const box of draft.boxes) box.label = labels[0];
  Object.assign(draft, { labels: labels.slice(draft.boxes.length ? 1 : 0), background });
  lesson.given = said(draft);
}
