// The files of the queue, one at a time: what it shows, and what came of teaching it.
import { drawing } from "../media/frame.js";
import { timeline } from "../media/timeline.js";
import { viewer } from "../media/viewer.js";
import { link } from "../routes.js";
import { fill, h, svg } from "../ui/dom.js";
import { count, number } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { button, card, errorNotice, iconButton, linkButton, notice, spinner, whileBusy } from "../ui/parts.js";
import { turns } from "../ui/tasks.js";
import { annotator } from "./annotator.js";
import { labelledByHand, namesIn, queueOf, undoable } from "./queue.js";

const stem = (file) => file.name.replace(/(?<=.)\.\w+$/, "");

/** `ontoggle` runs when the first file has come, and when the last has gone. */
export function lessons(context, ontoggle) {
  const { api, collection, medium, query, signal } = context;
  const queue = queueOf(api, collection);
  const nextTurn = turns(signal);
  const chips = new Map();
  const [stage, own, together] = [h("div.stage"), h("div.slot"), h("div.slot")];
  const strip = h("ul.queue", { "aria-label": "Files" });
  // Whatever is typed or pressed may have changed the file's label.
  const edited = () => current && (mark(current), queue.batch || showBatch());
  const element = h("div.workbench", { oninput: edited },
    h("div.stack", stage, strip), h("div.stack", { tabindex: -1 }, own, together));
  let [current, running] = [null, queue.batch];
  queue.addEventListener("change", ({ detail }) => changed(detail), { signal });
  // What was taught before the page was left needs no more attention.
  if (!queue.batch && !queue.waiting().length) queue.remove(queue.all);
  list(queue.waiting()[0] ?? queue.all[0]);
  return { element, add };

  function add(files) {
    list(queue.add(files, query.get("label") ?? "")[0]);
    ontoggle();
  }

  function remove(lesson) {
    const at = queue.all.indexOf(lesson);
    queue.remove([lesson]);
    list(lesson === current ? queue.all[at] ?? queue.all.at(-1) : current);
    if (element.hidden) ontoggle();
  }

  function list(chosen) {
    element.hidden = !queue.all.length;
    chips.clear();
    fill(strip, queue.all.map((lesson) => {
      chips.set(lesson, h("li.chip"));
      return mark(lesson);
    }));
    current = null;
    if (chosen) select(chosen);
  }

  function changed(lesson) {
    if (chips.has(lesson)) mark(lesson);
    if (running !== queue.batch) {
      running = queue.batch;
      const notable = queue.all.find((each) => each.error) ?? queue.all.find((each) => each.taught?.warnings.length);
      list((!running && notable) || current);
    }
    showBatch();
  }

  function mark(lesson) {
    const { file, draft, taught, error } = lesson;
    const [tone, name, state] = error ? ["error", "warning", "refused"]
      : !taught ? ["", medium.icon, "waiting"]
      : taught.warnings.length ? ["warning", "warning", "taught, with a warning"] : ["success", "check", "taught"];
    const label = draft.background ? "Counter-example" : (taught?.labels ?? namesIn(draft)).join(", ") || "No label yet";
    const chip = chips.get(lesson);
    chip.className = `chip ${tone}`;
    return fill(chip,
      h("button", {
        type: "button", title: file.name, "data-key": "open", "aria-label": `${file.name}, ${label}: ${state}`,
        "aria-current": lesson === current ? "true" : null, onclick: () => select(lesson),
      }, icon(name), h("bdi.clip", file.name), h("small.clip.muted", h("bdi", label))),
      !taught && !queue.batch && iconButton("close", `Take out ${file.name}`, () => remove(lesson)));
  }

  async function select(lesson) {
    const turn = nextTurn();
    const previous = current;
    current = lesson;
    for (const each of [previous, lesson]) if (chips.has(each)) mark(each);
    if (lesson !== previous) fill(stage, spinner("Opening…"));
    fill(own);
    showBatch();
    try {
      const shown = await medium.load(lesson.file, turn);
      if (queue.batch) fill(stage, picture(shown));
      else (lesson.taught ? showOutcome : showForm)(lesson, shown);
    } catch (error) {
      if (turn.aborted) return;
      if (!error.over && !lesson.taught) lesson.error ??= error;
      mark(lesson);
      fill(stage, h("p", `This ${medium.noun} cannot be shown.`));
      fill(own, card(h("bdi", lesson.file.name), errorNotice(error, () => select(lesson)), onward(lesson)));
    }
  }

  function picture(shown, points = []) {
    return medium.sound ? timeline(shown).element : viewer(shown, "The features learnt", drawing(shown, points));
  }

  function showForm(lesson, shown) {
    const { view, fields, focus } = annotator(context, shown, lesson.draft);
    const problem = h("div.slot", lesson.error && errorNotice(lesson.error));
    const send = h("button.button.primary", "Teach");
    const onsubmit = (event) => {
      event.preventDefault();
      whileBusy(send, async () => {
        if (await queue.teach(lesson)) return current === lesson && showOutcome(lesson, shown);
        fill(problem, errorNotice(lesson.error));
      });
    };
    fill(stage, view);
    fill(own, card("What does it show?", h("form.stack", { onsubmit, onclick: edited }, fields, problem, send)));
    focus();
  }

  function showBatch() {
    const taught = queue.all.filter(undoable).length;
    fill(together, queue.batch ? progressCard(queue.batch)
      : queue.waiting().length > 1 && !current?.taught ? batchCard()
      : taught > 1 && card(null, h("div.row.apart", `${count(taught, "file")} taught.`, button("Undo all", queue.undoAll))));
  }

  function progressCard(batch) {
    return card(`${batch.step} ${count(batch.total, "file")}`,
      h("progress", { value: Math.max(0, batch.done - 1), max: batch.total, "aria-label": batch.step }),
      h("div.row.apart", h("span.muted", "It goes on if you open another page."), button("Stop", () => (batch.stopped = true))));
  }

  function batchCard() {
    const { draft } = current;
    const kept = queue.waiting().filter((lesson) => lesson !== current && labelledByHand(lesson)).length;
    const sameLabel = () => {
      const [labels, background] = [draft.background ? [] : namesIn(draft), draft.background];
      if (!labels.length && !background) throw new Error("Type a label above, or mark this as a counter-example.");
      return queue.teachAll(() => ({ labels, background }), current);
    };
    const ownName = () => queue.teachAll((file) => ({ labels: [stem(file)], background: false }));
    return card(`Teach all ${number(queue.waiting().length)} at once`,
      h("p.muted", `A file that you have labelled yourself keeps its label${kept ? ` (${number(kept)} besides this one)` : ""}. Boxes stay.`),
      h("div.row", button(draft.background ? "As counter-examples" : "With this label", sameLabel), button("Named after their files", ownName)));
  }

  function showOutcome(lesson, shown) {
    const { labels, descriptors, keypoints, warnings, created, replaced } = lesson.taught;
    const undo = async () => {
      await queue.undo(lesson);
      if (current === lesson) showForm(lesson, shown);
    };
    fill(stage, picture(shown, keypoints.map(([cx, cy, size]) => svg("circle.keypoint", { cx, cy, r: size / 2 }))));
    fill(own, card(created || replaced ? "Taught" : "Already taught",
      h("div.row", labels.length ? labels.map((label) => h("bdi.label", label)) : h("span.label", "Counter-example")),
      notice("success", `Learnt ${count(descriptors, "feature")}.`, !medium.sound && " The circles are a sample of them.",
        replaced && " It replaced the reference that had this external id."),
      warnings.map((warning) => notice("warning", warning)),
      onward(lesson, undoable(lesson) && button("Undo", undo))));
    own.querySelector(".primary").focus({ preventScroll: true });
  }

  function onward(lesson, ...others) {
    const next = queue.waiting().find((each) => each !== lesson && !each.error);
    return h("div.row",
      next ? button("Next file", () => select(next), { icon: "right", kind: "primary" })
        : linkButton("Try it", link(collection.name, "recognize"), { icon: "recognize", kind: "primary" }),
      others);
  }
}
