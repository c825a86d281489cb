// A collection's scans, which the service keeps for 30 days, and the report that sums several.
import { getReport } from "../api.js";
import { defaultOptions } from "../recognize/options.js";
import { link, setQuery } from "../routes.js";
import { ask } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { acceptFiles, chooseButton, save } from "../ui/files.js";
import { count, date, duration, percent } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { pager } from "../ui/pager.js";
import { button, card, empty, field, heading, table } from "../ui/parts.js";
import { SCANNABLE, scanLink, startScans } from "./start.js";

const [PAGE_SIZE, RECENT, POLL_MS] = [20, 5, 1500];
const running = ({ status }) => status === "queued" || status === "running";

export function scansPage(context) {
  const { api, collection, query, signal } = context;
  const chosen = new Set(query.getAll("chosen"));
  const tools = h("div.row");
  let poll;
  const list = pager(signal, (cursor, until) => api.scans({ cursor, limit: PAGE_SIZE }, until), render, { addressed: true });
  signal.addEventListener("abort", () => clearTimeout(poll));
  showTools();
  return [
    heading("Scans", "Videos and batches of photos, for 30 days. Tick several for one report of them all.", tools, newScanButton(context)),
    card(null, list.element),
  ];

  function showTools() {
    const text = chosen.size ? `Report on ${count(chosen.size, "scan")}` : "Report";
    fill(tools, button(text, () => saveSummedReport([...chosen]), { icon: "download", disabled: !chosen.size }));
  }

  function render(jobs) {
    clearTimeout(poll);
    if (jobs.some(running)) poll = setTimeout(list.reload, POLL_MS);
    return jobs.length ? table(["File", "Started", "Threshold", "Found"], jobs.map(row))
      : empty("video", "No scans yet", "Drop videos, several photos, or a zip of them.");
  }

  function row(job) {
    const { id, status, result } = job;
    const name = job.filename ?? "Scan";
    const onchange = ({ target }) => {
      chosen[target.checked ? "add" : "delete"](id);
      setQuery({ chosen: [...chosen] });
      showTools();
    };
    const tick = { type: "checkbox", checked: chosen.has(id), disabled: status !== "succeeded", onchange };
    return [
      h("div.row.tick", h("input", { ...tick, "aria-label": `Report on ${name}`, "data-key": id }),
        h("a", { href: scanLink(collection, id) }, h("bdi", name))),
      date(job.created_at),
      h("span.numeric", result?.record?.threshold ?? "–"),
      status !== "succeeded" ? h("span.badge", status === "running" ? percent(job.progress) : status)
        : [`${count(result.labels.length, "label")} in ${result.medium === "files" ? count(result.files, "file") : duration(result.duration)}`,
          result.edited > 0 && h("small.muted", ` · ${result.edited} changed by hand`)],
    ];
  }
}

/** The page also takes what is dropped on it. */
export function newScanButton(context) {
  const receive = (entries) => startScans(context, entries, defaultOptions());
  acceptFiles(receive, context.signal);
  return chooseButton("New scan", { multiple: true, accept: `${context.medium.accept},${SCANNABLE}` }, receive, { icon: "upload" });
}

export function saveSummedReport(ids) {
  const title = h("input", { autocomplete: "off", maxlength: 200, dir: "auto" });
  return ask({
    title: `Report on ${count(ids.length, "scan")}`,
    content: field("Title", title, "It heads the page. You may leave it empty."),
    action: "Download",
    submit: async () => save(await getReport({ job: ids, title: title.value.trim() || null }), `${title.value.trim() || "report"}.html`),
  });
}

export const scanChip = (href, job, current = false) => h("li.chip", h("a", { href, "aria-current": current ? "page" : null },
  icon(job.result?.medium === "files" ? "folder" : "video"), h("bdi.clip", job.filename ?? "Scan"), h("small.muted", date(job.created_at))));

export function recentScans({ api, collection, signal }) {
  const element = h("div.slot.stack.tight.known");
  api.scans({ limit: RECENT }, signal).then(({ items }) => {
    const scans = items.filter(({ status }) => !["failed", "cancelled"].includes(status));
    fill(element, scans.length > 0 && [
      h("div.row.apart", h("h2", "Recent scans"), h("a", { href: link(collection.name, "scans") }, "All scans")),
      h("ul.queue", scans.map((job) => scanChip(scanLink(collection, job.id), job))),
    ]);
  }, () => {}); // The page works without them.
  return element;
}
