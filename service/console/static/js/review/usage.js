// Requests and the share recognised, as a chart of the last days, and by collection and key.
import { setQuery } from "../routes.js";
import { fill, h } from "../ui/dom.js";
import { count, number, percent } from "../ui/format.js";
import { localPager } from "../ui/pager.js";
import { card, empty, field, figures, heading, select, table } from "../ui/parts.js";
import { listUsage } from "./api.js";

const DAY_MS = 24 * 3600 * 1000;
const PERIODS = { 7: "7 days", 30: "30 days", 90: "90 days" };

const lastDays = (days) => Array.from({ length: days }, (_, at) => new Date(Date.now() - (days - 1 - at) * DAY_MS).toISOString().slice(0, 10));
const total = (rows, name) => rows.reduce((sum, row) => sum + row[name], 0);
const share = (rows) => percent(rows.length ? total(rows, "recognized") / total(rows, "requests") : null);
const keyName = (row) => row.key_name ?? row.key ?? "No key";

export async function usagePage({ query, signal }) {
  const all = [];
  for (let page = {}; page.next !== null; all.push(...page.items)) page = await listUsage({ since: lastDays(90)[0], cursor: page.next }, signal);
  const title = heading("Usage", "Recognitions and searches that were answered, by day in UTC.");
  if (!all.length) return [title, card(null, empty("usage", "No requests yet", "Each recognition and search is counted here."))];
  const choice = (name, choices, usual) => select(choices, query.get(name) ?? usual, { name, onchange: show });
  const among = (entries) => ({ "": "All", ...Object.fromEntries(entries) });
  const collection = choice("collection", among(all.map((row) => [row.collection, row.collection])), "");
  const key = choice("key", among(all.map((row) => [row.key ?? "none", keyName(row)])), "");
  const [period, body] = [choice("days", PERIODS, "30"), h("div.stack")];
  show();
  return [title, h("div.finders", field("Collection", collection), field("Key", key), field("Period", period)), body];

  function show() {
    setQuery({ collection: collection.value, key: key.value, days: period.value });
    const days = lastDays(Number(period.value));
    const rows = all.filter((row) => row.day >= days[0] && ["", row.collection].includes(collection.value) && ["", row.key ?? "none"].includes(key.value));
    const accounts = [...Map.groupBy(rows, (row) => `${row.collection} ${row.key}`).values()].sort((a, b) => total(b, "requests") - total(a, "requests"));
    const line = (own) => [h("bdi", own[0].collection), h("bdi", keyName(own[0])), number(total(own, "requests")), share(own)];
    fill(body,
      card(null, figures({ Requests: number(total(rows, "requests")), Recognised: share(rows) }), chart(days, Map.groupBy(rows, (row) => row.day))),
      card(null, localPager(signal, accounts, 25, (items) => table(["Collection", "Key", "Requests", "Recognised"], items.map(line)))));
  }
}

function chart(days, byDay) {
  const most = Math.max(1, ...[...byDay.values()].map((rows) => total(rows, "requests")));
  const bar = (day) => {
    const rows = byDay.get(day) ?? [];
    const title = `${day}: ${count(total(rows, "requests"), "request")}${rows.length ? `, ${share(rows)} recognised` : ""}`;
    const part = (name) => h(`span.${name}`, { style: { height: `${(100 * total(rows, name)) / most}%` } });
    return h("li", { title, "aria-label": title }, part("requests"), part("recognized"));
  };
  return h("figure.usage.stack.tight", h("small.muted.numeric", count(most, "request")), h("ol", days.map(bar)),
    h("figcaption.row.apart.muted", h("small", days[0]),
      h("small.row", h("i.recognized"), "Recognised", h("i.requests"), "Not recognised"), h("small", days.at(-1))));
}
