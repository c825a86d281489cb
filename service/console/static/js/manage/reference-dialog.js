// One reference: its tile, and the dialog in which it is edited, downloaded or deleted.
import { may } from "../access.js";
import { drawing, outline } from "../media/frame.js";
import { colour } from "../media/palette.js";
import { thumbnail } from "../media/thumbnail.js";
import { timeline } from "../media/timeline.js";
import { viewer } from "../media/viewer.js";
import { annotate, finished } from "../teach/annotator.js";
import { confirmDelete, openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { save } from "../ui/files.js";
import { count, date } from "../ui/format.js";
import { metadataList, metadataText } from "../ui/metadata.js";
import { button, whileBusy } from "../ui/parts.js";
import { toast, toastError, toastWarning } from "../ui/toast.js";
import { undoable } from "../undo.js";

export const shows = ({ labels }) => labels.join(", ") || "Counter-example";

/** What a user knows a reference by. */
export const nameOf = (reference) => reference.external_id ?? reference.filename ?? shows(reference);

/** With their polygons, which travel beside them. */
export const boxesOf = ({ boxes, polygons }) => boxes.map((box, at) => ({ ...box, polygon: polygons[at] ?? undefined }));

/** Cropped to `box` if there is one. `onchange` runs after an edit or a deletion. */
export function referenceTile(context, reference, { box, note, onchange }) {
  const text = [h("bdi.clip", shows(reference)), h("small.muted.clip", h("bdi", note))];
  if (!may("read")) return h("div.tile", text);
  const open = async () => (await editReference(context, reference.id, reference)) && onchange();
  const element = h("button.tile", { type: "button", "data-key": reference.id, onclick: () => whileBusy(element, open).catch(toastError) },
    thumbnail(context, reference.id, box, context.signal), text);
  return element;
}

/** Resolves to true if the reference is no longer as it was `listed`. */
export async function editReference(context, id, listed) {
  const { api, medium, signal } = context;
  // A list may have been on show for hours.
  const reference = await api.findReference(id, signal);
  if (!reference) {
    toastWarning("This reference was deleted meanwhile.");
    return true;
  }
  const shown = await medium.loadReference(api, reference, signal);
  const title = reference.filename ?? "Reference";
  let changed = Boolean(listed) && shows(listed) !== shows(reference);
  const remove = button("Delete", async () => {
    const deletion = () => undoable(context, `Delete ${nameOf(reference)}`, (api) => api.removeReference(id));
    if (!(await confirmDelete("Delete this reference?", "Undo can bring it back for a day. Then its file goes too.", deletion))) return;
    changed = true;
    remove.closest("dialog")?.close();
    toast("Deleted the reference.");
  }, { icon: "trash" });
  const details = h("div.stack.tight.details",
    h("p.muted", `${count(reference.descriptors, "feature")}, taught ${date(reference.created_at)}.`),
    reference.learned_by && h("p.muted", "It was learned from an unlabelled photo. Deleting strikes it out for good, and an edit makes it your own."),
    h("code.muted", id),
    h("div.row", button("Download", async () => save(await api.original(id), reference.filename ?? id), { icon: "download" }), may("write") && remove));
  if (!may("write")) {
    showOnly();
    return changed;
  }

  const opened = fieldsOf(finished(draftOf(reference)));
  const saved = await annotate(context, shown, draftOf(reference), { title, action: "Save", submit, after: details });
  if (saved?.warnings?.length) toastWarning(`Saved the reference. ${saved.warnings.join(" ")}`);
  else if (saved) toast("Saved the reference.");
  return Boolean(saved) || changed;

  /** Sends only the parts that the user changed, and none that someone else has changed meanwhile. */
  async function submit(annotation) {
    const [wanted, now] = [fieldsOf(annotation), await api.reference(id)];
    const edited = Object.keys(wanted).filter((part) => differ(wanted[part], opened[part]));
    const stored = fieldsOf(finished(draftOf(now)));
    changed ||= differ(stored, opened);
    if (edited.some((part) => differ(stored[part], opened[part]))) {
      throw new Error(`Nothing was saved: this reference was changed elsewhere, and is now “${shows(now)}”. Open it again to edit that.`);
    }
    const edit = Object.assign({}, ...edited.map((part) => wanted[part]));
    return edited.length ? undoable(context, `Edit ${nameOf(reference)}`, (api) => api.editReference(id, edit)) : now;
  }

  function showOnly() {
    const outlines = boxesOf(reference).map((box, at) => outline(box, colour(at)));
    openDialog(title, h("div.workbench",
      h("div.stage", medium.sound ? timeline(shown).element : viewer(shown, title, drawing(shown, outlines))),
      h("div.stack", h("strong", h("bdi", shows(reference))), reference.external_id && h("p", "External id: ", h("bdi", reference.external_id)),
        metadataList(reference.metadata), details)), { wide: true });
  }
}

const differ = (a, b) => JSON.stringify(a) !== JSON.stringify(b);

const draftOf = (reference) => ({
  labels: [...reference.whole_labels], boxes: boxesOf(reference), background: reference.background,
  externalId: reference.external_id ?? "", metadataText: metadataText(reference.metadata),
});

/** The parts of an annotation that can be saved each without the others, as an edit gives them. */
const fieldsOf = ({ labels, boxes, background, external_id = null, metadata }) =>
  ({ shows: { whole_labels: labels, boxes, background }, id: { external_id }, metadata: { metadata } });
