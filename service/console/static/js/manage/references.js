// References as a grid, and the dialog in which one is edited, downloaded or deleted.
import { objectUrl } from "../media/medium.js";
import { thumbnail } from "../media/thumbnail.js";
import { link } from "../routes.js";
import { annotate } from "../teach/annotator.js";
import { confirmDelete } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { count, date } from "../ui/format.js";
import { pager } from "../ui/pager.js";
import { button, checkbox, empty, heading, linkButton, whileBusy } from "../ui/parts.js";
import { toast, toastError } from "../ui/toast.js";
import { PAGE_SIZE } from "./labels.js";

export function referencesPage(context) {
  const filter = {};
  const onchange = ({ target }) => {
    filter.background = target.checked || null;
    grid.restart();
  };
  const grid = referenceGrid(context, filter, () => grid.reload());
  return [
    heading("References", `Everything that ${context.collection.name} has been taught.`,
      checkbox("Only counter-examples", h("input", { type: "checkbox", onchange }))),
    grid.element,
  ];
}

/** `filter` is the list's query, and `onchange` runs after an edit or a deletion. */
export function referenceGrid(context, filter, onchange) {
  const { api, collection, medium, signal } = context;
  const load = (cursor, until) => api.references({ ...filter, cursor, limit: PAGE_SIZE }, until);
  return pager(signal, load, (references, until) => {
    if (references.length) return h("ul.tiles", references.map((reference) => tile(reference, until)));
    return filter.background
      ? empty("nothing", "No counter-examples", "Mark a wrong result as nothing, and it is kept here.")
      : empty(medium.icon, "No references yet", `Each ${medium.noun} that you teach is kept here.`,
        linkButton(`Teach ${medium.some}`, link(collection.name, "teach"), { kind: "primary" }));
  });

  function tile(reference, until) {
    const { id, labels, boxes, filename, background } = reference;
    const box = filter.label ? boxes.find((each) => each.label === filter.label) : boxes.length === 1 ? boxes[0] : null;
    const open = async () => (await edit(context, reference, until)) && onchange();
    const element = h("button.tile", { type: "button", onclick: () => whileBusy(element, open).catch(toastError) },
      thumbnail(context, id, box, until),
      h("bdi.clip", background ? "Counter-example" : labels.join(", ")), h("small.muted.clip", h("bdi", filename ?? id)));
    return h("li", element);
  }
}

/** Resolves to true if the reference was changed or deleted. */
async function edit(context, reference, signal) {
  const { api, medium } = context;
  const { id, filename, metadata, background } = reference;
  const boxes = structuredClone(reference.boxes);
  const labels = reference.labels.filter((label) => !boxes.some((box) => box.label === label));
  const download = async () =>
    h("a", { href: objectUrl(await api.original(id), signal), download: filename ?? id }).click();
  let deleted;
  const remove = button("Delete", async () => {
    deleted = await confirmDelete("Delete this reference?", "Its file goes too. This cannot be undone.", () => api.removeReference(id));
    if (deleted) remove.closest("dialog").close();
  }, { icon: "trash" });
  const saved = await annotate(context, await medium.loadReference(api, reference, signal), { labels, boxes, background }, {
    title: filename ?? "Reference",
    action: "Save",
    submit: (annotation) => api.editReference(id, annotation),
    after: h("div.stack.tight.details",
      h("p.muted", `${count(reference.descriptors, "feature")}, taught ${date(reference.created_at)}.`),
      h("code.muted", id),
      Object.keys(metadata).length > 0 && h("pre", JSON.stringify(metadata, null, 2)),
      h("div.row", button("Download", download, { icon: "download" }), remove)),
  });
  if (saved || deleted) toast(saved ? "Saved the reference." : "Deleted the reference.");
  return Boolean(saved || deleted);
}
