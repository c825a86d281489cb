// Sending a folder or zips as import jobs, and reporting how one went.
import { link } from "../routes.js";
import { ask } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { bytes, count, number } from "../ui/format.js";
import { localPager } from "../ui/pager.js";
import { field, notice, table } from "../ui/parts.js";
import { zip } from "./zip.js";

const ENCODINGS = ["utf-8", "utf-16", "cp1252", "cp1251", "cp932", "gb18030"];
const isZip = ({ path }) => /\.zip$/i.test(path);
const isList = ({ path }) => /\.(csv|tsv|json)$/i.test(path);

export const isArchive = (entries) => entries.some((entry) => entry.path.includes("/") || isZip(entry) || isList(entry));

/** Ask, then send each zip as it is and all other files as one more. `onstart` gets each job. */
export async function importArchive({ api, collection }, entries, onstart) {
  const zips = entries.filter((entry) => isZip(entry) && !entry.path.includes("/"));
  const loose = entries.filter((entry) => !zips.includes(entry));
  const size = entries.reduce((sum, { file }) => sum + file.size, 0);
  const encoding = h("select", ENCODINGS.map((name) => h("option", name)));
  const [status, cancelled] = [h("div.slot"), new AbortController()];
  const progress = (step) => (value) => {
    cancelled.signal.throwIfAborted();
    fill(status, field(step, h("progress", { value })));
  };
  await ask({
    title: `Import into ${collection.name}`,
    content: [
      h("p", h("strong", h("bdi", entries[0].path.split("/")[0])), `: ${count(entries.length, "file")}, ${bytes(size)}.`),
      (zips.length > 0 || loose.some(isList)) && field("Text encoding", encoding, "Of the CSV or COCO list, if it has one."),
      status,
    ],
    action: "Import",
    onclose: () => cancelled.abort(),
    async submit() {
      const files = zips.map(({ file }) => file);
      if (loose.length) files.push(await zip(loose, "folder.zip", progress("Packing")));
      const options = { signal: cancelled.signal, onprogress: progress("Uploading") };
      for (const file of files) onstart(await api.startImport(file, encoding.value, options));
    },
  });
}

export function importSummary({ collection, signal }, { result: { imported, existing, skipped } }) {
  const rows = skipped.map(({ path, line, cause }) => [[h("bdi", path), line && `, line ${line}`], cause]);
  return [
    notice(skipped.length ? "warning" : "success",
      `Taught ${count(imported, "reference")}`,
      existing > 0 && `; ${number(existing)} known already`,
      skipped.length > 0 && `; skipped ${number(skipped.length)}`, ". ",
      h("a", { href: link(collection.name, "labels") }, "See the labels")),
    rows.length > 0 && localPager(signal, rows, 10, (items) => table(["Skipped", "Cause"], items)),
  ];
}
