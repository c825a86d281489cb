// The files that wait to be taught one by one, and what came of each.
import { drawing, frame } from "../media/frame.js";
import { timeline } from "../media/timeline.js";
import { link } from "../routes.js";
import { fill, h, svg } from "../ui/dom.js";
import { count, number } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { button, card, linkButton, notice, spinner, whileBusy } from "../ui/parts.js";
import { turns } from "../ui/tasks.js";
import { toast } from "../ui/toast.js";
import { annotator, finished } from "./annotator.js";

const blank = ({ labels, boxes, background }) => !background && !boxes.length && !labels.join("").trim();
const stem = (file) => file.name.replace(/(?<=.)\.\w+$/, "");

export function lessons(context) {
  const { api, collection, medium, query, signal } = context;
  const all = [];
  const nextTurn = turns(signal);
  const [stage, panel, strip] = [h("div.stage"), h("div.stack"), h("ul.queue", { "aria-label": "Files" })];
  const element = h("div.workbench", { hidden: true }, h("div.stack", stage, strip), panel);
  const waiting = () => all.filter((lesson) => !lesson.taught);
  let current;
  return { element, add };

  function add(files) {
    const added = files.map((file) => {
      const lesson = { file, draft: { labels: [query.get("label") ?? ""], boxes: [], background: false } };
      lesson.chip = h("button.chip", { type: "button", title: file.name, onclick: () => select(lesson) });
      strip.append(h("li", mark(lesson)));
      return lesson;
    });
    all.push(...added);
    element.hidden = false;
    select(added[0]);
  }

  function mark({ chip, file, taught, error }) {
    const [tone, name, state] = error ? ["error", "warning", "refused"]
      : !taught ? ["", medium.icon, "waiting"]
      : taught.warnings.length ? ["warning", "warning", "taught, with a warning"] : ["success", "check", "taught"];
    chip.className = `chip ${tone}`;
    chip.ariaLabel = `${file.name}: ${state}`;
    return fill(chip, icon(name), h("bdi.clip", file.name));
  }

  async function select(lesson) {
    const turn = nextTurn();
    if (lesson !== current) {
      fill(stage, spinner("Opening…"));
      fill(panel);
    }
    current = lesson;
    for (const each of all) each.chip.ariaCurrent = each === lesson ? "true" : null;
    try {
      const shown = await medium.load(lesson.file, turn);
      (lesson.taught ? showOutcome : showForm)(lesson, shown);
    } catch (error) {
      if (turn.aborted) return;
      lesson.error ??= error.message;
      mark(lesson);
      fill(stage, h("p", `This ${medium.noun} cannot be shown.`));
      fill(panel, card(h("bdi", lesson.file.name), notice("error", lesson.error), onward(lesson)));
    }
  }

  function showForm(lesson, shown) {
    const { view, fields, focus } = annotator(context, shown, lesson.draft);
    const problem = h("div.slot", lesson.error && notice("error", lesson.error));
    const send = h("button.button.primary", "Teach");
    const onsubmit = (event) => {
      event.preventDefault();
      whileBusy(send, async () => {
        if (await teach(lesson)) return current === lesson && showOutcome(lesson, shown);
        fill(problem, notice("error", lesson.error));
      });
    };
    fill(stage, view);
    fill(panel,
      card("What does it show?", h("form.stack", { onsubmit }, fields, problem, send)),
      waiting().length > 1 && batchCard(lesson));
    focus();
  }

  function batchCard({ draft }) {
    const sameLabel = () => {
      const { labels, boxes, background } = finished(draft);
      const names = [...new Set([...labels, ...boxes.map((box) => box.label)])].filter(Boolean);
      return teachAll(() => ({ labels: [...names], boxes: [], background }));
    };
    const ownName = () => teachAll((file) => ({ labels: [stem(file)], boxes: [], background: false }));
    return card(`Teach all ${number(waiting().length)} at once`,
      h("p.muted", "Files that you have labelled keep their own labels and boxes."),
      h("div.row", button("With this label", sameLabel), button("Named after their files", ownName)));
  }

  async function teachAll(annotationOf) {
    const batch = waiting();
    for (const lesson of batch) {
      if (signal.aborted) return;
      if (blank(lesson.draft)) lesson.draft = annotationOf(lesson.file);
      await teach(lesson);
    }
    const refused = batch.filter((lesson) => lesson.error);
    if (refused.length < batch.length) toast(`Taught ${batch.length - refused.length} of ${count(batch.length, "file")}.`);
    select(refused[0] ?? batch.find((lesson) => lesson.taught.warnings.length) ?? current);
  }

  async function teach(lesson) {
    try {
      [lesson.taught, lesson.error] = [await api.teach(lesson.file, finished(lesson.draft)), null];
    } catch (error) {
      lesson.error = error.message;
    }
    mark(lesson);
    return !lesson.error;
  }

  function showOutcome(lesson, shown) {
    const { id, labels, descriptors, keypoints, warnings, created } = lesson.taught;
    const points = keypoints.map(([cx, cy, size]) => svg("circle.keypoint", { cx, cy, r: size / 2 }));
    const undo = async () => {
      await api.removeReference(id);
      lesson.taught = null;
      mark(lesson);
      showForm(lesson, shown);
    };
    fill(stage, medium.sound ? timeline(shown).element : frame(shown, "The features learnt", drawing(shown, points)));
    fill(panel, card(created ? "Taught" : "Already taught",
      h("div.row", labels.length ? labels.map((label) => h("bdi.label", label)) : h("span.label", "Counter-example")),
      notice("success", `Learnt ${count(descriptors, "feature")}.`, !medium.sound && " The circles are a sample of them."),
      warnings.map((warning) => notice("warning", warning)),
      onward(lesson, created && button("Undo", undo))));
    panel.querySelector(".primary").focus({ preventScroll: true });
  }

  function onward(lesson, ...others) {
    const next = waiting().find((each) => each !== lesson && !each.error);
    return h("div.row",
      next ? button("Next file", () => select(next), { icon: "right", kind: "primary" })
        : linkButton("Try it", link(collection.name, "recognize"), { icon: "recognize", kind: "primary" }),
      others);
  }
}
