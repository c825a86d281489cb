// Correcting a result teaches the query itself: the found place under a label, or as a counter-example.
// A correction's metadata names the file that it is of, so it is found again whenever that file is opened.
import { boxesOf } from "../manage/reference-dialog.js";
import { clipped } from "../media/frame.js";
import { cutSound } from "../media/sound.js";
import { checksum } from "../media/zip.js";
import { annotate, finished } from "../teach/annotator.js";
import { fill, h } from "../ui/dom.js";
import { button, errorNotice, labelList, notice } from "../ui/parts.js";
import { isAmong, losses, objection, placesOf } from "./verdict.js";

/** `answer` gives the `results()` of now and whether they are `narrowed()`, and can `askAgain()`. */
export function corrections(context, { file, shown }, options, answer) {
  const { api, medium, signal } = context;
  const [listing, outcome] = [h("div.slot.stack.tight"), h("div.slot.stack.tight")];
  const fingerprint = checksum(file).then((crc) => `${file.size}-${crc.toString(16)}`);
  const warnings = new Map();
  let made = [];
  list();
  return {
    element: h("div.corrections.stack.tight", listing, outcome),
    render,
    add: () => correct({ boxes: [], segments: [] }, { title: `Teach from this ${medium.noun}`, label: "" }),
    relabel: (result) => correct(result, { title: "What is it?", label: "" }),
    reject: (result) => correct(result, { title: "Mark the wrong places as nothing", background: true }),
    async confirm(result) {
      if (await api.hasLabel(result.label)) return correct(result, { title: "Confirm the right places", label: result.label });
      await answer.askAgain();
      fill(outcome, notice("warning", labelList([result.label]), " was renamed or deleted meanwhile, so nothing was taught. This is the new answer."));
    },
  };

  async function correct({ label: corrected, boxes, segments }, { title, label, background = false }) {
    const draft = { labels: boxes.length || !label ? [] : [label], background };
    draft.boxes = boxes.map((box) => ({ ...clipped(box, shown), polygon: box.polygon ?? undefined, label }));
    // A sound has no boxes: its segments are cut out and taught as a recording of their own.
    const uncut = segments.length > 0 && !shown.samples;
    const cut = uncut ? [] : segments.map(({ start, end }) => ({ start, end }));
    const part = cut.length ? cutSound(shown, cut, `${file.name} (excerpt).wav`) : file;
    const before = answer.results();
    const submit = (annotation) => teach(part, annotation, { instead_of: corrected, segments: cut.length ? cut : undefined });
    const taught = label === "" || boxes.length > 1 || uncut
      ? await annotate(context, cut.length ? await medium.load(part, signal) : shown, draft, {
        title, action: "Teach", submit,
        before: uncut && notice("warning", "This browser cannot cut the recording, so all of it will be taught."),
      })
      : await submit(finished(draft));
    if (!taught) return;
    if (await renew()) fill(outcome, losses(taught, before, answer.results()));
    listing.parentElement.scrollIntoView({ block: "nearest" });
  }

  /** A change of mind replaces the earlier word on that place, or the two would contradict each other. */
  async function teach(part, annotation, about) {
    // Under a filter, a reference without its metadata would take no part.
    const filtered = Object.fromEntries(options.filter.toReversed().map((filter) => filter.match(/^(.*?):(.*)$/).slice(1)));
    const correction = { ...annotation, metadata: { ...filtered, correction_of: await fingerprint, ...about } };
    const [earlier, places] = [await load(), placesOf(correction)];
    const taught = await api.teach(part, correction);
    warnings.set(taught.id, taught.warnings);
    const covered = isAmong(places);
    for (const reference of earlier.filter((each) => each.id !== taught.id)) {
      const old = placesOf(reference);
      if (old.length ? old.every(covered) : !places.length) await api.forgetReference(reference.id);
      else if (reference.boxes.some(covered)) await api.editReference(reference.id, { boxes: boxesOf(reference).filter((box) => !covered(box)) });
    }
    return correction;
  }

  async function load() {
    return (await api.references({ filter: `correction_of:${await fingerprint}` }, signal)).items;
  }

  async function list() {
    try {
      made = await load();
      render();
    } catch (error) {
      fill(listing, errorNotice(error, list));
    }
  }

  /** Resolves to whether there is a new answer. The list comes second, since it is judged by that. */
  async function renew() {
    made = [];
    fill(outcome);
    const renewed = await answer.askAgain();
    await list();
    return renewed;
  }

  function render() {
    fill(listing, made.map(item));
  }

  function item(correction) {
    const { id, labels } = correction;
    const against = objection(context, correction, answer.results(), { method: options.method, narrowed: answer.narrowed(), onedit: renew });
    return notice(against ? "warning" : "success",
      h("div.row.apart", h("span", "Taught as ", labels.length ? labelList(labels) : "a counter-example", "."),
        button("Undo", () => api.forgetReference(id).then(renew), { kind: "inline" })),
      against, warnings.get(id)?.map((warning) => h("p.muted", h("small", warning))));
  }
}
