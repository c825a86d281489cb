// Correcting a result teaches the query itself: the found place under a label, or as a counter-example.
// A correction's metadata names the file that it is of, so it is found again whenever that file is opened.
import { boxesOf } from "../manage/reference-dialog.js";
import { clipped } from "../media/frame.js";
import { cutSound } from "../media/sound.js";
import { checksum } from "../media/zip.js";
import { annotate, finished } from "../teach/annotator.js";
import { fill, h } from "../ui/dom.js";
import { button, errorNotice, labelList, notice } from "../ui/parts.js";
import { undo, undoable } from "../undo.js";
import { isAmong, losses, placesOf, verdict } from "./verdict.js";

const fingerprints = new WeakMap();

function fingerprintOf(file) {
  if (!fingerprints.has(file)) fingerprints.set(file, checksum(file).then((crc) => `${file.size}-${crc.toString(16)}`));
  return fingerprints.get(file);
}

const correctionsOf = async (api, file, signal) =>
  (await api.references({ filter: `correction_of:${await fingerprintOf(file)}` }, signal)).items;

/**
 * Teach `annotation` as a correction of `file`, in one action. Resolves to it, with the `taught` reply.
 * `insteadOf` is the label that was found and `filter` the filters in force. A sound's `segments` come cut out as `part`.
 */
export function teachCorrection(context, file, annotation, { insteadOf, filter = [], part = file, segments } = {}) {
  const labels = [...new Set([...annotation.labels, ...annotation.boxes.map((box) => box.label)])].join(", ");
  const title = annotation.background ? `Mark ${insteadOf ?? file.name} as nothing`
    : labels === insteadOf ? `Confirm ${labels}` : `Label ${insteadOf ?? file.name} as ${labels}`;
  return undoable(context, title, async (api) => {
    // Under a filter, a reference without its metadata would take no part.
    const filtered = Object.fromEntries(filter.toReversed().map((each) => each.match(/^(.*?):(.*)$/).slice(1)));
    const metadata = { ...filtered, correction_of: await fingerprintOf(file), instead_of: insteadOf, segments };
    const correction = { ...annotation, metadata };
    const [earlier, places] = [await correctionsOf(api, file), placesOf(correction)];
    const taught = await api.teach(part, correction);
    // A change of mind replaces the earlier word on that place, or the two would contradict each other.
    const covered = isAmong(places);
    for (const reference of earlier.filter((each) => each.id !== taught.id)) {
      const old = placesOf(reference);
      if (old.length ? old.every(covered) : !places.length) await api.forgetReference(reference.id);
      else if (reference.boxes.some(covered)) await api.editReference(reference.id, { boxes: boxesOf(reference).filter((box) => !covered(box)) });
    }
    return { ...correction, taught };
  });
}

/** `answer` gives the `results()` that a program would get now, if they are known, and can `askAgain()`. */
export function corrections(context, query, options, answer) {
  const { api, medium, signal, onUndo } = context;
  const { file, shown } = query;
  const [listing, outcome] = [h("div.slot.stack.tight"), h("div.slot.stack.tight")];
  const warnings = new Map();
  let made = [];
  list();
  onUndo(renew, signal);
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
    const submit = (annotation) => teachCorrection(context, file, annotation, {
      insteadOf: corrected, filter: options.filter, part, segments: cut.length ? cut : undefined,
    });
    const correction = label === "" || boxes.length > 1 || uncut
      ? await annotate(context, cut.length ? await medium.load(part, signal) : shown, draft, {
        title, action: "Teach", submit,
        before: uncut && notice("warning", "This browser cannot cut the recording, so all of it will be taught."),
      })
      : await submit(finished(draft));
    if (!correction) return;
    warnings.set(correction.taught.id, correction.taught.warnings);
    if ((await renew()) && before) fill(outcome, losses(correction, before, answer.results()));
    listing.parentElement.scrollIntoView({ block: "nearest" });
  }

  async function list() {
    try {
      const lastAction = async ({ id }) => (await api.actions({ reference: id, limit: 1 }, signal)).items[0]?.id;
      const found = await correctionsOf(api, file, signal);
      made = await Promise.all(found.map(async (each) => ({ ...each, action: await lastAction(each) })));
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

  function item(correction, at) {
    const { id, labels, action } = correction;
    const [tone, remark] = verdict(context, correction, answer.results(), { ...options, region: query.region, onedit: renew });
    const remove = () => undoable(context, `Remove a correction of ${file.name}`, (api) => api.forgetReference(id)).then(renew);
    // An action that made a later correction, and only trimmed this one, is undone from there.
    const own = action && !made.slice(at + 1).some((later) => later.action === action);
    return notice(tone,
      h("div.row.apart", h("span", "Taught as ", labels.length ? labelList(labels) : "a counter-example", "."),
        button(own ? "Undo" : "Remove", own ? () => undo(api, action) : remove, { kind: "inline" })),
      remark, warnings.get(id)?.map((warning) => h("p.muted", h("small", warning))));
  }
}
