// Correcting a result teaches the query itself: the found place under a label, or as a counter-example.
import { clipped } from "../media/frame.js";
import { cutSound } from "../media/sound.js";
import { annotate, finished } from "../teach/annotator.js";
import { fill, h } from "../ui/dom.js";
import { button, notice } from "../ui/parts.js";

const SAME_PLACE = 0.5;

/** Intersection over union of two boxes. */
function overlap(a, b) {
  const shared = (at, side) => Math.max(0, Math.min(a[at] + a[side], b[at] + b[side]) - Math.max(a[at], b[at]));
  const both = shared("x", "width") * shared("y", "height");
  return both / (a.width * a.height + b.width * b.height - both);
}

/** `onchange` runs after anything is taught or undone. */
export function corrections(context, query, onchange) {
  const { api, medium } = context;
  const { shown } = query;
  const element = h("div.slot.stack.tight");
  // Kept with the file, so that they can still be undone after a visit to another page.
  const { made } = query;
  render();
  return {
    element,
    add: () => correct({ boxes: [], segments: [] }, { title: `Teach from this ${medium.noun}`, label: "" }),
    confirm: (result) => correct(result, { title: "Confirm the right places", label: result.label }),
    relabel: (result) => correct(result, { title: "What is it?", label: "" }),
    reject: (result) => correct(result, { title: "Mark the wrong places as nothing", background: true }),
  };

  async function correct({ boxes, segments }, { title, label, background = false }) {
    const draft = { labels: boxes.length || !label ? [] : [label], background };
    draft.boxes = boxes.map((box) => ({ ...clipped(box, shown), label }));
    // A sound has no boxes: its segments are cut out and taught as a recording of their own.
    const file = segments.length ? cutSound(shown, segments, `${query.file.name} (excerpt).wav`) : query.file;
    const submit = (annotation) => teach(file, annotation, segments);
    if (label === "" || boxes.length > 1) {
      const part = segments.length ? await medium.load(file, context.signal) : shown;
      if (!(await annotate(context, part, draft, { title, action: "Teach", submit }))) return;
    } else {
      await submit(finished(draft));
    }
    await onchange();
  }

  /** A change of mind replaces the earlier word on that place, or the two would contradict each other. */
  async function teach(file, annotation, segments) {
    const places = medium.sound
      ? (segments.length ? segments : [{ start: 0, end: shown.duration }])
        .map(({ start, end }) => ({ x: start, y: 0, width: end - start, height: 1 }))
      : annotation.boxes.length ? annotation.boxes : [{ x: 0, y: 0, width: shown.width, height: shown.height }];
    const taught = await api.teach(file, annotation);
    const covered = (place) => places.some((other) => overlap(place, other) > SAME_PLACE);
    for (const earlier of made.filter((each) => each.created && each.id !== taught.id && each.places.every(covered))) {
      await forget(earlier);
    }
    if (!made.some(({ id }) => id === taught.id)) made.push({ ...taught, places });
    render();
  }

  async function forget(correction) {
    await api.removeReference(correction.id).catch((error) => {
      if (error.status !== 404) throw error;
    });
    made.splice(made.indexOf(correction), 1);
    render();
  }

  function render() {
    fill(element, made.map((correction) => {
      const { labels, warnings, created } = correction;
      const what = labels.length ? labels.map((label, at) => [at > 0 && ", ", h("strong", h("bdi", label))]) : "a counter-example";
      return notice("success",
        h("div.row.apart", h("span", created ? "Taught as " : "Already taught as ", what, "."),
          created && button("Undo", () => forget(correction).then(onchange), { kind: "inline" })),
        warnings.map((warning) => h("p.muted", h("small", warning))));
    }));
  }
}
