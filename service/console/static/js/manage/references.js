// References as a grid, and the ways to find one.
import { may } from "../access.js";
import { link, setQuery } from "../routes.js";
import { h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { filterField } from "../ui/metadata.js";
import { pager } from "../ui/pager.js";
import { checkbox, empty, field, heading, linkButton } from "../ui/parts.js";
import { PAGE_SIZE } from "./labels.js";
import { referenceTile } from "./reference-dialog.js";

export function referencesPage(context) {
  const { collection, medium, query, watch } = context;
  const wanted = { background: query.get("background"), external_id: query.get("external_id"), filter: query.getAll("filter") };
  const narrow = (changes) => {
    setQuery(Object.assign(wanted, changes));
    grid.restart();
  };
  const grid = referenceGrid(context, wanted, () => grid.reload());
  const summary = h("span");
  watch(() => (summary.textContent = `${count(collection.references, "reference")} in ${collection.name}.`));
  return [
    heading("References", summary,
      !medium.sound && collection.references > 1 && linkButton("Find near copies", link(collection.name, "copies"), { icon: "copy" })),
    collection.references > 0 && h("div.finders",
      field("External id", h("input", {
        type: "search", value: wanted.external_id, maxlength: 200, oninput: ({ target }) => narrow({ external_id: target.value.trim() || null }),
      })),
      filterField(wanted.filter, (filter) => narrow({ filter })),
      checkbox("Only counter-examples", h("input", {
        type: "checkbox", checked: Boolean(wanted.background), onchange: ({ target }) => narrow({ background: target.checked || null }),
      }))),
    grid.element,
  ];
}

/** `wanted` is the list's query, and `onchange` runs after an edit or a deletion. */
export function referenceGrid(context, wanted, onchange) {
  const { api, collection, medium, signal } = context;
  const load = (cursor, until) => api.references({ ...wanted, cursor, limit: PAGE_SIZE }, until);
  return pager(signal, load, (references, until) => {
    if (references.length) return h("ul.tiles", references.map((reference) => h("li", tile(reference, until))));
    if (wanted.external_id || wanted.filter?.length) return empty("search", "No reference matches", "Ids and metadata must match exactly.");
    return wanted.background
      ? empty("nothing", "No counter-examples", "Mark a wrong result as nothing, and it is kept here.")
      : empty(medium.icon, "No references yet", `Each ${medium.noun} that you teach is kept here.`,
        may("write") && linkButton(`Teach ${medium.some}`, link(collection.name, "teach"), { kind: "primary" }));
  }, { addressed: true });

  function tile(reference, until) {
    const { id, boxes, filename, external_id: ownId } = reference;
    const box = wanted.label ? boxes.find((each) => each.label === wanted.label) : boxes.length === 1 ? boxes[0] : null;
    return referenceTile({ ...context, signal: until }, reference, { box, note: (reference.learned_by ? "Learned from " : "") + (ownId ?? filename ?? id), onchange });
  }
}
