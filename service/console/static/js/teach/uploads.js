// The files of the queue, one at a time: what it shows, and what came of teaching it.
import { drawing } from "../media/frame.js";
import { timeline } from "../media/timeline.js";
import { viewer } from "../media/viewer.js";
import { link } from "../routes.js";
import { fill, h, svg } from "../ui/dom.js";
import { count, number } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { parseMetadata } from "../ui/metadata.js";
import { button, card, checkbox, errorNotice, iconButton, labelList, linkButton, notice, spinner, whileBusy } from "../ui/parts.js";
import { turns } from "../ui/tasks.js";
import { undo } from "../undo.js";
import { annotator } from "./annotator.js";
import { labelledByHand, mainLabels, namesIn, queueOf, withDefaultLabel } from "./queue.js";

const stem = (file) => file.name.replace(/(?<=.)\.\w+$/, "");
const changedSomething = ({ taught }) => taught?.created || taught?.replaced;

/** `ontoggle` runs when the first file has come, and when the last has gone. */
export function uploads(context, ontoggle) {
  const { api, collection, medium, query, signal, onUndo } = context;
  const queue = queueOf(context);
  const nextTurn = turns(signal);
  const chips = new Map();
  const [stage, own, together] = [h("div.stage"), h("div.slot"), h("div.slot.stack")];
  const strip = h("ul.queue", { "aria-label": "Files" });
  const shareMetadata = h("input", { type: "checkbox", checked: true });
  own.addEventListener("input", edited);
  const element = h("div.workbench", h("div.stack", stage, strip), h("div.stack", { tabindex: -1 }, own, together));
  let [current, running] = [null, queue.batch];
  queue.addEventListener("change", ({ detail }) => changed(detail), { signal });
  onUndo(() => list(current));
  // What was taught before the page was left needs no more attention, but a batch may have ended unseen.
  const unseen = queue.lastBatch.some((upload) => !upload.seen);
  if (!queue.batch && !queue.waiting().length && !unseen) queue.remove(queue.all);
  list(queue.waiting()[0] ?? queue.all[0]);
  return { element, add };

  function add(files) {
    list(queue.add(files, query.get("label") ?? "")[0]);
    ontoggle();
  }

  /** Whatever is typed or pressed may have changed the file's label. */
  function edited() {
    if (!current || queue.batch) return;
    mark(current);
    showBatch();
  }

  function remove(upload) {
    const at = queue.all.indexOf(upload);
    queue.remove([upload]);
    list(upload === current ? queue.all[at] ?? queue.all.at(-1) : current);
    if (element.hidden) ontoggle();
  }

  function list(chosen) {
    element.hidden = !queue.all.length;
    chips.clear();
    fill(strip, queue.all.map((upload) => {
      chips.set(upload, h("li.chip"));
      return mark(upload);
    }));
    current = null;
    if (chosen) select(chosen);
  }

  function changed(upload) {
    if (chips.has(upload)) mark(upload);
    if (upload?.taught?.replaced) for (const each of chips.keys()) mark(each);
    if (running !== queue.batch) {
      running = queue.batch;
      const notable = queue.all.find((each) => each.error) ?? queue.all.find((each) => each.taught?.warnings.length);
      list((!running && notable) || current);
    }
    showBatch();
  }

  function mark(upload) {
    const { file, draft, taught, error } = upload;
    const [tone, name, state] = error ? ["error", "warning", "refused"]
      : !taught ? ["", medium.icon, "waiting"]
      : queue.replacement(upload) ? ["", "nothing", "replaced"]
      : taught.warnings.length ? ["warning", "warning", "taught, with a warning"] : ["success", "check", "taught"];
    const label = state === "replaced" ? "Replaced" : draft.background ? "Counter-example"
      : (taught?.labels ?? namesIn(withDefaultLabel(draft))).join(", ") || "No label yet";
    upload.seen = Boolean(taught);
    const chip = chips.get(upload);
    chip.className = `chip ${tone}`;
    return fill(chip,
      h("button", {
        type: "button", title: file.name, "data-key": "open", "aria-label": `${file.name}, ${label}: ${state}`,
        "aria-current": upload === current ? "true" : null, onclick: () => select(upload),
      }, icon(name), h("bdi.clip", file.name), h("small.clip.muted", h("bdi", label))),
      !taught && !queue.batch && iconButton("close", `Take out ${file.name}`, () => remove(upload)));
  }

  async function select(upload) {
    const turn = nextTurn();
    const previous = current;
    current = upload;
    for (const each of [previous, upload]) if (chips.has(each)) mark(each);
    if (upload !== previous) fill(stage, spinner("Opening…"));
    fill(own);
    showBatch();
    try {
      const shown = await medium.load(upload.file, turn);
      if (queue.batch) fill(stage, picture(shown));
      else (upload.taught ? showOutcome : showForm)(upload, shown);
    } catch (error) {
      if (turn.aborted) return;
      if (!error.over && !upload.taught) upload.error ??= error;
      mark(upload);
      fill(stage, h("p", `This ${medium.noun} cannot be shown.`));
      fill(own, card(h("bdi", upload.file.name), errorNotice(error, () => select(upload)), onward(upload)));
    }
  }

  function picture(shown, points = []) {
    return medium.sound ? timeline(shown).element : viewer(shown, "The features learnt", drawing(shown, points));
  }

  function showForm(upload, shown) {
    const { view, fields, focus } = annotator(context, shown, upload.draft);
    const problem = h("div.slot", upload.error && errorNotice(upload.error));
    const send = h("button.button.primary", "Teach");
    const onsubmit = (event) => {
      event.preventDefault();
      whileBusy(send, async () => {
        if (await queue.teach(upload)) return current === upload && showOutcome(upload, shown);
        fill(problem, upload.error && errorNotice(upload.error));
      });
    };
    fill(stage, view);
    fill(own, card("What does it show?", h("form.stack", { onsubmit, onclick: edited }, fields, problem, send)));
    focus();
  }

  function showBatch() {
    if (queue.batch) return fill(together, progressCard(queue.batch));
    const taught = queue.lastBatch.filter(changedSomething);
    fill(together,
      current && !current.taught && queue.waiting().length > 1 && batchCard(),
      taught.length > 0 && card(null, h("div.row.apart",
        `${count(taught.length, "file")} taught.`, button("Undo all", () => undo(api, taught[0].action)))));
  }

  function progressCard(batch) {
    return card(`Teaching ${count(batch.total, "file")}`,
      h("progress", { value: batch.done, max: batch.total, "aria-label": "Teaching" }),
      h("div.row.apart", h("span.muted", "It goes on if you open another page."), button("Stop", () => (batch.stopped = true))));
  }

  function batchCard() {
    const { draft } = current;
    const kept = queue.waiting().filter((upload) => upload !== current && labelledByHand(upload)).length;
    const [labels, background] = [draft.background ? [] : mainLabels(draft), draft.background];
    const teachAll = (labelsOf) => {
      parseMetadata(draft.metadataText);
      return queue.teachAll(labelsOf, shareMetadata.checked ? draft.metadataText : "");
    };
    const sameLabel = () => {
      if (!labels.length && !background) throw new Error("Type a label above, or mark this as a counter-example.");
      return teachAll(() => ({ labels, background }));
    };
    const ownName = () => teachAll((file) => ({ labels: [stem(file)], background: false }));
    return card(`Teach all ${number(queue.waiting().length)} at once`,
      h("p.muted", `A file that you have labelled yourself keeps its label${kept ? ` (${number(kept)} besides this one)` : ""}. Boxes stay.`,
        namesIn(draft).length > labels.length && labels.length > 0 && [" This label is ", labelList(labels), "."]),
      draft.metadataText.trim() && checkbox("Give this metadata to the files that have none", shareMetadata),
      h("div.row", button(draft.background ? "As counter-examples" : "With this label", sameLabel), button("Named after their files", ownName)));
  }

  function showOutcome(upload, shown) {
    const { id, labels, descriptors, keypoints, warnings, created, replaced } = upload.taught;
    const successor = queue.replacement(upload);
    if (successor) {
      fill(stage, picture(shown));
      return fill(own, card("Replaced", notice("info", h("bdi", successor.file.name), " was taught with the same id, and took its place."), onward(upload)));
    }
    fill(stage, picture(shown, keypoints.map(([cx, cy, size]) => svg("circle.keypoint", { cx, cy, r: size / 2 }))));
    fill(own, card(created || replaced ? "Taught" : "Already taught",
      h("div.row", labels.length ? labels.map((label) => h("bdi.label", label)) : h("span.label", "Counter-example")),
      notice("success", `Learnt ${count(descriptors, "feature")}.`, !medium.sound && " The circles are a sample of them.",
        replaced && " It replaced the reference that had this external id."),
      warnings.map((warning) => notice("warning", warning)),
      onward(upload, changedSomething(upload) && button("Undo", () => undo(api, upload.action, id)))));
    own.querySelector(".primary").focus({ preventScroll: true });
  }

  function onward(upload, ...others) {
    const next = queue.waiting().find((each) => each !== upload && !each.error);
    return h("div.row",
      next ? button("Next file", () => select(next), { icon: "right", kind: "primary" })
        : linkButton("Try it", link(collection.name, "recognize"), { icon: "recognize", kind: "primary" }),
      others);
  }
}
