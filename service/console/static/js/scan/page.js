// One scan: its progress, and then its results, how it was made, its report and the edits by hand.
import { may } from "../access.js";
import { getJob, getReport, getResultsCsv } from "../api.js";
import { follow } from "../manage/jobs.js";
import { defaultOptions, optionsCard } from "../recognize/options.js";
import { truncationNotice } from "../recognize/truncation.js";
import { go, link } from "../routes.js";
import { fill, h } from "../ui/dom.js";
import { chooseButton, save } from "../ui/files.js";
import { count, date } from "../ui/format.js";
import { button, card, errorNotice, field, heading, linkButton, notice, spinner } from "../ui/parts.js";
import { editing } from "./edits.js";
import { filesView } from "./files.js";
import { newScanButton, saveSummedReport, scanChip } from "./list.js";
import { adopt, scanLink, scannedFiles, startScans } from "./start.js";
import { videoView } from "./video.js";

export async function scanPage(context) {
  const { collection, query, signal } = context;
  const [id, batch] = [query.get("id") ?? "none", query.getAll("with")];
  const [first, ...others] = await Promise.all([id, ...batch].map((each) => getJob(encodeURIComponent(each), signal)));
  if (first.kind !== "scan" || first.collection !== collection.name) {
    throw Object.assign(new Error(`${collection.name} has no such scan.`), { status: 404 });
  }
  const [name, file] = [first.filename ?? "Scan", scannedFiles.get(id)];
  const [progress, summary] = [h("div.stack.tight"), h("span")];
  const view = h("div.stack.tight", h("div.stage.tall", spinner("Scanning…")));
  const panel = h("div.stack", card("Scanning", progress));
  const options = { ...defaultOptions(), scanThreshold: null };
  const again = file && (() => startScans(context, [{ file }], options));
  show().catch((error) => {
    if (signal.aborted) return;
    fill(view, h("div.stage.tall", h("p", h("bdi", name))));
    fill(panel, card("No answer", errorNotice(error, () => go()), again && button("Scan again", again)));
  });
  return [
    heading(h("bdi", name), summary, may("read") && linkButton("All scans", link(collection.name, "scans")), newScanButton(context)),
    others.length > 0 && h("div.row.apart",
      h("ul.queue", others.map((job) => scanChip(scanLink(collection, job.id, batch), job, job.id === id))),
      button(`Report on all ${others.length}`, () => saveSummedReport(batch), { icon: "download" })),
    h("div.workbench", view, panel),
  ];

  async function show() {
    const job = await follow(first, progress, signal, { cancellable: true });
    if (job.status !== "succeeded") throw new Error(job.error ?? "The scan was cancelled.");
    const { record, medium, truncated, warnings } = job.result;
    const filter = Object.entries(record?.options.filter ?? {}).flatMap(([key, values]) => values.map((value) => `${key}:${value}`));
    if (record) Object.assign(options, { method: record.options.method, detail: record.options.detail, filter });
    fill(summary, record ? described(record, filter) : `Scanned on ${date(job.created_at)}.`);
    const edits = editing(context, job, { again, filter });
    const choose = (text, attributes) =>
      chooseButton(text, attributes, (entries) => adopt(job, entries).then(() => go()), { kind: "primary" });
    const parts = await (medium === "files" ? filesView : videoView)(context, { file, job, name }, { edits, choose });
    const threshold = h("input", {
      type: "number", min: 0, max: 1, step: "any", placeholder: "The collection's",
      oninput: () => Object.assign(options, { scanThreshold: threshold.value || null }),
    });
    fill(view, parts.view);
    fill(panel,
      card(parts.title, truncationNotice(truncated), warnings?.map((warning) => notice("warning", warning)), edits.taught, parts.totals,
        h("div.row.further",
          button("Download report", async () => save(await getReport({ job: id }), `${name}.html`), { icon: "download", kind: "primary" }),
          button("Download CSV", async () => save(await getResultsCsv(id), `${name}.csv`), { icon: "download" }))),
      edits.element,
      again && [
        card("Another scan of it", field("Threshold", threshold), button("Scan again", again)),
        optionsCard(context, options, { onchange: () => {} }),
      ]);
  }
}

function described({ date: ended, threshold, method, network, references, version, options }, filter) {
  return [
    `Scanned on ${date(ended)} at threshold ${threshold}`, `${method}${network ? " with the network" : ""}, ${options.detail} detail`,
    `${count(references, "reference")} (collection version ${version})`, ...filter, options.labels.length > 0 && `only ${options.labels.join(", ")}`,
    options.region && `region ${options.region.join(", ")}`,
  ].filter(Boolean).join(" · ");
}
