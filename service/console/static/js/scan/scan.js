// A scan: a video or many files, recognised by a job. This sends it, follows it, and hands over to its results.
import { getJob, getResultsCsv } from "../api.js";
import { follow } from "../manage/jobs.js";
import { isZip, zip } from "../media/zip.js";
import { optionsCard, parameters } from "../recognize/options.js";
import { truncationNotice } from "../recognize/truncation.js";
import { fill, h } from "../ui/dom.js";
import { save } from "../ui/files.js";
import { count, date } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { button, card, field, notice } from "../ui/parts.js";
import { filesView } from "./files.js";
import { videoView } from "./video.js";

const VIDEO_ENDINGS = ["mp4", "m4v", "mov", "mkv", "webm", "avi", "ts", "mts", "m2ts", "mpg", "mpeg"];
const LIMIT = 100;
const RECENT = 5;

export const SCANNABLE = ["video/*", ".zip", ...VIDEO_ENDINGS.map((ending) => `.${ending}`)].join();

/** Browsers call some recordings video/ogg, so a sound collection goes by the name alone. */
export const isScan = ({ file }, medium) => !file || isZip(file.name)
  || VIDEO_ENDINGS.includes(file.name.split(".").at(-1).toLowerCase()) || (!medium.sound && file.type.startsWith("video/"));

/** Shows progress in `view` and `panel`, then resolves to what they should hold. `open(query)` shows another query. */
export async function scanView(context, query, options, { view, panel, open }) {
  const { api, signal } = context;
  const name = query.file?.name ?? query.job?.filename ?? count(query.entries?.length ?? 1, "file");
  const body = h("div.stack.tight");
  fill(view, h("div.stage.tall", h("p", h("bdi", name))));
  fill(panel, card("Scanning", body));
  query.job = query.job ? await getJob(query.job.id, signal) : await start();
  const job = await follow(query.job, body, signal, { cancellable: true });
  if (job.status !== "succeeded") throw new Error(job.error ?? "The scan was cancelled.");

  const again = (query.file || query.entries) && (() => open({ ...query, job: null }));
  const parts = await (job.result.medium === "files" ? filesView : videoView)(context, { ...query, job, name }, { again, open });
  const download = async () => save(await getResultsCsv(job.id), `${name}.csv`);
  return {
    view: parts.view,
    panel: [
      card(parts.title, truncationNotice(job.result.truncated), job.result.warnings?.map((warning) => notice("warning", warning)), parts.totals,
        h("div.row.further", button("Download CSV", download, { icon: "download" }), again && button("Scan again", again))),
      again && optionsCard(context, options, { onchange: again }),
    ],
  };

  async function start() {
    const progress = (step) => (value) => {
      signal.throwIfAborted();
      fill(body, field(step, h("progress", { value })));
    };
    const file = query.file ?? (await zip(query.entries, name, progress("Packing")));
    const asked = { ...parameters(options), threshold: options.threshold, limit: LIMIT };
    return api.startScan(file, { query: asked, signal, onprogress: progress("Uploading") });
  }
}

/** The collection's last scans, which the service keeps for a time. */
export function recentScans({ api, signal }, open) {
  const element = h("div.slot.stack.tight.known");
  const item = (job) => h("li.chip", h("button", { type: "button", onclick: () => open({ job }) },
    icon(job.result?.medium === "files" ? "folder" : "video"), h("bdi.clip", job.filename ?? "Scan"), h("small.muted", date(job.created_at))));
  api.jobs(signal).then(({ items }) => {
    const scans = items.filter(({ kind, status }) => kind === "scan" && !["failed", "cancelled"].includes(status));
    fill(element, scans.length > 0 && [h("h2", "Recent scans"), h("ul.queue", scans.slice(0, RECENT).map(item))]);
  }, () => {}); // The page works without them.
  return element;
}
