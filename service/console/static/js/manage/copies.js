// A collection's near copies, found as `insignia duplicates` finds them: by searching it with each reference.
import { backTo } from "../routes.js";
import { fill, h } from "../ui/dom.js";
import { count, date, number, score } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { localPager } from "../ui/pager.js";
import { button, card, empty, errorNotice, heading, notice, table } from "../ui/parts.js";
import { toastError } from "../ui/toast.js";
import { nameOf, referenceTile } from "./reference-dialog.js";

const [THRESHOLD, LIMIT] = [0.5, 100];
const [GROUPS_A_PAGE, PAIRS_A_PAGE] = [10, 6];

export function copiesPage(context) {
  const { api, collection, signal, onUndo } = context;
  const [state, report] = [h("div.stack.tight"), h("div.stack", { tabindex: -1 })];
  const [known, pairs] = [new Map(), new Map()];
  let [stopped, cut, unread] = [false, false, 0];
  onUndo(({ removed, restored }) => renew([...removed, ...restored]).catch(toastError));
  search().catch((error) => signal.aborted || fill(state, errorNotice(error))).then(show);
  return [
    h("a.back", { href: backTo(collection.name, "references") }, icon("left"), "References"),
    heading("Near copies", "References that show the same picture. Groups with different labels come first, and in each the largest picture."),
    state, report,
  ];

  async function search() {
    const bar = h("progress", { value: 0, max: collection.references, "aria-label": "Searching" });
    fill(state, card(null, bar, h("div.row.apart", h("span.muted", "Searching with each reference…"), button("Stop", () => (stopped = true)))));
    for await (const reference of references()) {
      if (stopped) break;
      known.set(reference.id, reference);
      // A learned reference is meant to look like the one that it was learned from.
      for (const copy of reference.learned_by ? [] : await copiesOf(reference)) await join(reference, copy);
      bar.value++;
    }
    fill(state,
      stopped && notice("warning", `Stopped after ${number(bar.value)} of ${count(collection.references, "reference")}.`),
      cut && notice("warning", `Some references match more than ${LIMIT} others, so not all of their pairs are listed.`),
      unread > 0 && notice("warning", `${count(unread, "reference")} could not be searched with.`));
  }

  async function* references() {
    for (let page = {}; page.next !== null; yield* page.items) page = await api.references({ cursor: page.next }, signal);
  }

  async function copiesOf({ id }) {
    try {
      const { references, truncated } = await api.search(await api.original(id, signal), { copies: true, limit: LIMIT, threshold: THRESHOLD }, signal);
      cut ||= truncated.includes("references");
      return references.filter((each) => each.is_copy && each.id !== id);
    } catch (error) {
      if (![404, 413, 415, 422].includes(error.status)) throw error;
      unread++;
      return [];
    }
  }

  /** Each pair is met from both of its ends, and keeps the better score. */
  async function join(reference, copy) {
    const ids = [reference.id, copy.id].sort();
    pairs.set(ids.join(), { ids, score: Math.max(copy.score, pairs.get(ids.join())?.score ?? 0) });
    if (!known.has(copy.id)) known.set(copy.id, await api.findReference(copy.id, signal));
  }

  /** Groups are made anew each time, since deleting a reference may part the two that it joined. */
  function groups() {
    const groupOf = new Map();
    for (const pair of pairs.values()) {
      if (!pair.ids.every((id) => known.get(id) && !known.get(id).learned_by)) continue;
      const [first, second] = pair.ids.map((id) => groupOf.get(id) ?? { members: [known.get(id)], pairs: [] });
      if (first !== second) Object.assign(first, { members: first.members.concat(second.members), pairs: first.pairs.concat(second.pairs) });
      first.pairs.push(pair);
      for (const { id } of first.members) groupOf.set(id, first);
    }
    return [...new Set(groupOf.values())].sort((a, b) => disagree(b.members) - disagree(a.members));
  }

  function show() {
    const all = groups();
    fill(report, all.length ? localPager(signal, all, GROUPS_A_PAGE, (items) => h("div.stack", items.map(groupCard)))
      : !state.hasChildNodes() && card(null, empty("copy", "No near copies", "Each reference shows a picture of its own.")));
  }

  function groupCard({ members, pairs }) {
    const largestFirst = members.toSorted((a, b) => b.width * b.height - a.width * a.height);
    // Files often share a name, so each has a number too.
    const names = new Map(largestFirst.map((each, at) => [each.id, `${at + 1}. ${nameOf(each)}`]));
    const tile = (reference) => h("li",
      referenceTile(context, reference, { note: names.get(reference.id), onchange: () => renew([reference.id]) }),
      h("small.muted.numeric", `${number(reference.width)} × ${number(reference.height)} pixels · ${date(reference.created_at)}`));
    const row = (pair) => [...[...names].filter(([id]) => pair.ids.includes(id)).map(([, name]) => h("bdi", name)), score(pair.score)];
    return card(`${number(members.length)} near copies${disagree(members) ? ", with different labels" : ""}`,
      h("ul.tiles", largestFirst.map(tile)),
      localPager(signal, pairs.toSorted((a, b) => b.score - a.score), PAIRS_A_PAGE, (items) => table(["Reference", "Its copy", "Score"], items.map(row))));
  }

  async function renew(ids) {
    for (const id of ids.filter((each) => known.has(each))) known.set(id, await api.findReference(id, signal));
    show();
  }
}

/** A reference that was taught with no label bears its external id as one, which says nothing. */
const disagree = (group) => new Set(group.filter((each) => each.labels.join() !== each.external_id)
  .map(({ labels }) => JSON.stringify(labels.toSorted()))).size > 1;
