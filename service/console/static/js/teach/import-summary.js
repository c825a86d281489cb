import { link } from "../routes.js";
import { h } from "../ui/dom.js";
import { count, number } from "../ui/format.js";
import { localPager } from "../ui/pager.js";
import { notice, table } from "../ui/parts.js";

/** How an import went, also one that failed or was cancelled. */
export function importSummary({ collection, signal }, { status, result }) {
  const { imported = 0, existing, replaced, remaining, skipped = [], warnings = [] } = result;
  const rows = skipped.map(({ path, line, cause }) => [[h("bdi", path), line && `, line ${line}`], cause]);
  return [
    (status !== "failed" || imported > 0) && notice(skipped.length || status !== "succeeded" ? "warning" : "success",
      `Taught ${count(imported, "reference")}`,
      replaced > 0 && `, ${number(replaced)} in place of older ones`,
      existing > 0 && `; ${number(existing)} known already`,
      skipped.length > 0 && `; skipped ${number(skipped.length)}`,
      remaining > 0 && `; ${number(remaining)} not reached`, ". ",
      h("a", { href: link(collection.name, "labels") }, "See the labels")),
    warnings.map((warning) => notice("warning", warning)),
    rows.length > 0 && localPager(signal, rows, 10, (items) => table(["Skipped", "Cause"], items)),
  ];
}
