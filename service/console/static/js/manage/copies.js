// A collection's near copies, found as `insignia duplicates` finds them: by searching it with each reference.
import { backTo } from "../routes.js";
import { fill, h } from "../ui/dom.js";
import { count, number } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { localPager } from "../ui/pager.js";
import { button, card, empty, errorNotice, heading, notice } from "../ui/parts.js";
import { referenceTile } from "./reference-dialog.js";

const THRESHOLD = 0.9;
// Of what is asked. A photo in which a taught logo is one small thing is no copy of that logo.
const COVERED = 0.5;
const GROUPS_A_PAGE = 10;

export function copiesPage(context) {
  const { api, collection, signal } = context;
  const [state, report] = [h("div.stack.tight"), h("div.stack", { tabindex: -1 })];
  const [known, groupOf] = [new Map(), new Map()];
  let [stopped, unread] = [false, 0];
  search().catch((error) => signal.aborted || fill(state, errorNotice(error))).then(show);
  return [
    h("a.back", { href: backTo(collection.name, "references") }, icon("left"), "References"),
    heading("Near copies", "References that show the same picture. Those with different labels come first."),
    state, report,
  ];

  async function search() {
    const bar = h("progress", { value: 0, max: collection.references, "aria-label": "Searching" });
    fill(state, card(null, bar, h("div.row.apart", h("span.muted", "Searching with each reference…"), button("Stop", () => (stopped = true)))));
    for await (const reference of references()) {
      if (stopped) break;
      known.set(reference.id, reference);
      for (const copy of await copiesOf(reference)) join(reference, copy);
      bar.value++;
    }
    fill(state,
      stopped && notice("warning", `Stopped after ${number(bar.value)} of ${count(collection.references, "reference")}.`),
      unread > 0 && notice("warning", `${count(unread, "reference")} could not be searched with.`));
  }

  async function* references() {
    for (let page = {}; page.next !== null; yield* page.items) page = await api.references({ cursor: page.next }, signal);
  }

  async function copiesOf(reference) {
    const { id, boxes, whole_labels: whole, width, height } = reference;
    const copies = [];
    try {
      const file = await api.original(id, signal);
      for (const box of [...boxes, ...(whole.length || !boxes.length ? [{ x: 0, y: 0, width, height }] : [])]) {
        const found = await api.search(file, { threshold: THRESHOLD, region: [box.x, box.y, box.width, box.height].join() }, signal);
        const covers = (place) => place.width * place.height >= COVERED * box.width * box.height;
        copies.push(...found.references.filter((each) => each.id !== id && each.boxes.some(covers)));
      }
    } catch (error) {
      if (![404, 413, 415, 422].includes(error.status)) throw error;
      unread++;
    }
    return copies;
  }

  function join(...pair) {
    const group = new Set(pair.flatMap(({ id }) => [...(groupOf.get(id) ?? [id])]));
    for (const id of group) groupOf.set(id, group);
    for (const each of pair) if (!known.has(each.id)) known.set(each.id, each);
  }

  function show() {
    const groups = [...new Set(groupOf.values())].map((ids) => [...ids].map((id) => known.get(id)).filter(Boolean))
      .filter((group) => group.length > 1).sort((a, b) => disagree(b) - disagree(a));
    fill(report, groups.length ? localPager(signal, groups, GROUPS_A_PAGE, (items) => h("div.stack", items.map(groupCard)))
      : !state.hasChildNodes() && card(null, empty("copy", "No near copies", "Each reference shows a picture of its own.")));
  }

  function groupCard(group) {
    const tile = (reference) => referenceTile(context, reference, { note: reference.external_id ?? reference.filename, onchange: () => renew(reference) });
    return card(`${number(group.length)} near copies${disagree(group) ? ", with different labels" : ""}`,
      h("ul.tiles", group.map((reference) => h("li", tile(reference)))));
  }

  async function renew({ id }) {
    known.set(id, await api.findReference(id, signal));
    show();
  }
}

/** A reference that was taught with no label bears its external id as one, which says nothing. */
const disagree = (group) => new Set(group.filter((each) => each.labels.join() !== each.external_id)
  .map(({ labels }) => JSON.stringify(labels.toSorted()))).size > 1;
