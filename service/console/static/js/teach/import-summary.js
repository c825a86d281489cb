import { getJob } from "../api.js";
import { link } from "../routes.js";
import { fill, h } from "../ui/dom.js";
import { count, number } from "../ui/format.js";
import { localPager } from "../ui/pager.js";
import { button, folded, notice, table } from "../ui/parts.js";

const CHANGES = { add: "To add", change: "To change", delete: "To delete", rename: "Labels to rename" };

/** How an import went, also one that failed or was cancelled. */
export function importSummary({ collection, signal }, { id, status, result }) {
  if (result.dry_run) return importPlan(result, signal);
  const { imported = 0, existing, replaced, deleted, edited_labels: labels, remaining, skipped = [], more_skipped: more = 0 } = result;
  const details = h("div.stack.tight", notes(result, signal),
    // The list of jobs names only the first few.
    more > 0 && skipped.length <= 10 && h("div.row", button("Show more", async () => fill(details, notes((await getJob(id, signal)).result, signal)))));
  return [
    (status !== "failed" || imported > 0) && notice(skipped.length || status !== "succeeded" ? "warning" : "success",
      `Taught ${count(imported, "reference")}`,
      replaced > 0 && `, ${number(replaced)} in place of older ones`,
      existing > 0 && `; ${number(existing)} known already`,
      deleted > 0 && `; deleted ${number(deleted)}`,
      labels > 0 && `; changed ${count(labels, "label")}`,
      skipped.length > 0 && `; skipped ${number(skipped.length + more)}`,
      remaining > 0 && `; ${number(remaining)} not reached`, ". ",
      h("a", { href: link(collection.name, "labels") }, "See the labels")),
    details,
  ];
}

/** What a dry run found. */
export function importPlan(result, signal) {
  const { imported, replaced, deleted, existing, edited_labels: labels, changes } = result;
  const totals = { add: imported - replaced, change: replaced, delete: deleted };
  return [
    h("p", `It would add ${number(totals.add)}, change ${number(replaced)} and delete ${number(deleted)}; ${number(existing)} known already.`,
      labels > 0 && ` It would set the name, id or metadata of ${count(labels, "label")}.`),
    Object.entries(changes).filter(([, names]) => names.length).map(([kind, names]) => folded(CHANGES[kind], kind === "delete",
      h("p.muted", names.map((name, at) => [at > 0 && ", ", h("bdi", name)]), totals[kind] > names.length && ", and more"))),
    notes(result, signal),
  ];
}

function notes({ skipped = [], more_skipped: more, warnings = [] }, signal) {
  const rows = skipped.map(({ path, line, cause }) => [[h("bdi", path), line && `, line ${line}`], cause]);
  return [
    warnings.map((warning) => notice("warning", warning)),
    rows.length > 0 && localPager(signal, rows, 10, (items) => table(["Skipped", "Cause"], items)),
    more > 0 && h("p.muted", `${number(more)} more were skipped.`),
  ];
}
