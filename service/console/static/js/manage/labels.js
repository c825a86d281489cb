// All labels, a page at a time. The service does the searching, so their number does not matter.
import { may } from "../access.js";
import { thumbnail } from "../media/thumbnail.js";
import { link, setQuery } from "../routes.js";
import { fill, h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { pager } from "../ui/pager.js";
import { card, empty, heading, linkButton } from "../ui/parts.js";

export const PAGE_SIZE = 30;
const IN_STRIP = 6;

export function labelsPage(context) {
  const { api, collection, medium, query, signal, watch } = context;
  const teach = may("write") && linkButton(`Teach ${medium.some}`, link(collection.name, "teach"), { icon: "plus", kind: "primary" });
  if (!collection.labels) {
    return [heading("Labels"), card(null, empty("labels", "No labels yet",
      `A label is the name of a thing to find. It appears here with the first ${medium.noun} that you teach under it.`, teach))];
  }
  const search = h("input", {
    type: "search", placeholder: "Search labels", "aria-label": "Search labels", maxlength: 200,
    value: query.get("search"), oninput,
  });
  const load = (cursor, until) => api.labels({ search: search.value.trim(), cursor, limit: PAGE_SIZE }, until);
  const list = pager(signal, load, (labels, until) => labels.length
    ? h("ul.tiles", labels.map((label) => tile(context, label, until)))
    : empty("search", "No label matches", ["No name holds “", h("bdi", search.value.trim()), "”."]), { addressed: true });
  const summary = h("span");
  watch(() => (summary.textContent = `${count(collection.labels, "label")} in ${collection.name}.`));
  return [
    heading("Labels", summary, h("div.search", icon("search"), search), teach),
    list.element,
  ];

  function oninput() {
    setQuery({ search: search.value });
    list.restart();
  }
}

/** The first few labels, to show what a collection can find. */
export function labelStrip(context) {
  const { api, collection, signal } = context;
  const element = h("div.slot.stack.tight.known");
  api.labels({ limit: IN_STRIP }, signal).then(({ items, next }) => items.length > 0 && fill(element,
    h("div.row.apart", h("h2", "What it knows"),
      next && h("a", { href: link(collection.name, "labels") }, `All ${count(collection.labels, "label")}`)),
    h("ul.tiles", items.map((label) => tile(context, label, signal)))),
  () => {}); // The page works without them.
  return element;
}

function tile(context, { id, name, external_id: ownId, references, sample, sample_box: box }, signal) {
  return h("li", h("a.tile", { href: link(context.collection.name, "label", { id }), title: name },
    thumbnail(context, sample, box, signal), h("bdi.clip", name), h("small.muted.clip", count(references, "reference"), ownId && [" · ", h("bdi", ownId)])));
}
