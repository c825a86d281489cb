// Learning from photos that have no labels: starting it, and looking over what it has learned.
import { may } from "../access.js";
import { getSample } from "../api.js";
import { thumbnail } from "../media/thumbnail.js";
import { zip } from "../media/zip.js";
import { link } from "../routes.js";
import { confirmDelete } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { acceptFiles, chooseButton } from "../ui/files.js";
import { count, score } from "../ui/format.js";
import { pager } from "../ui/pager.js";
import { button, card, empty, heading, iconButton, linkButton, notice } from "../ui/parts.js";
import { toast } from "../ui/toast.js";
import { undoable } from "../undo.js";
import { jobList } from "./jobs.js";

const LABELS_A_PAGE = 10;
const SKIPPED_SHOWN = 5;
const isWhole = ({ path, file }) => /\.(zip|mp4|m4v|mov|mkv|webm|avi|ts|mpe?g)$/i.test(path) || file.type.startsWith("video/");

export function learnPage(context) {
  const { api, collection, medium, signal, watch, refresh, onUndo } = context;
  const title = (...controls) => heading("Learn", "It looks for your labels in photos that nobody has labelled, and keeps the sure finds as references.", controls);
  if (collection.features !== "sift") {
    return [title(), card(null, empty("nothing", "Not for this collection", "Learning needs the outlines that logos, packs and other rigid things have."))];
  }
  if (!collection.references) {
    return [title(), card(null, empty("model", "Nothing to look for yet", "Teach one picture of each label first.",
      may("write") && linkButton(`Teach ${medium.some}`, link(collection.name, "teach"), { kind: "primary" })))];
  }
  const upload = h("div.slot");
  const jobs = jobList(context, ["learn"], { summary });
  const forgetAll = button("Undo all", () => forget(), { icon: "undo", hidden: true });
  const list = pager(signal, (cursor, until) => api.learned({ cursor, limit: LABELS_A_PAGE }, until), render, { addressed: true });
  let shown = collection.references;
  watch(() => {
    if (shown !== collection.references) list.reload();
    shown = collection.references;
  });
  onUndo(() => list.reload());
  if (may("write")) acceptFiles(send, signal);
  return [title(may("write") && forgetAll), may("write") && sources(), upload, jobs.element, list.element];

  function sources() {
    const isDemo = collection.name === "demo";
    const fromDemo = async () => send([{ path: "unlabelled.zip", file: await getSample("unlabelled.zip") }]);
    return card(null, h("p.muted", "Drop photos, a folder, a zip or a video here. Only the crops that it learns are kept."),
      h("div.row",
        chooseButton("Choose files", { multiple: true }, send, { icon: "upload", kind: "primary" }),
        chooseButton("Choose a folder", { webkitdirectory: true }, send, { icon: "folder" }),
        collection.history_days > 0 && button("Learn from the history", async () => jobs.add(await api.learn())),
        isDemo && button("Learn from the demo's photos", fromDemo, { icon: "play" })),
      isDemo && h("p.muted", "Recognise the sample “worn” before and after, to see what it gains."));
  }

  /** Each zip or video is a job, and the loose photos together are one more. */
  async function send(entries) {
    const bar = h("progress", { "aria-label": "Uploading", value: 0 });
    const onprogress = (share) => (bar.value = share);
    const keepWork = (event) => event.preventDefault();
    fill(upload, bar);
    addEventListener("beforeunload", keepWork);
    try {
      const [files, loose] = [entries.filter(isWhole).map(({ file }) => file), entries.filter((each) => !isWhole(each))];
      if (loose.length) files.push(await zip(loose, count(loose.length, "photo"), onprogress));
      for (const [at, file] of files.entries()) jobs.add(await api.learn(file, { onprogress }), { alone: !at });
    } finally {
      fill(upload);
      removeEventListener("beforeunload", keepWork);
    }
  }

  function summary({ id, result: { learned, labels, photos, skipped, warnings } }) {
    const gain = learned ? `${count(learned, "reference")} of ${count(Object.keys(labels).length, "label")}` : "nothing new";
    return [
      notice(learned ? "success" : "info", `Learned ${gain} from ${count(photos, "photo")}.`),
      warnings.map((text) => notice("info", text)),
      skipped.slice(0, SKIPPED_SHOWN).map(({ path, cause }) => notice("warning", "Skipped ", h("bdi", path), `: ${cause}`)),
      skipped.length > SKIPPED_SHOWN && h("p.muted", `And ${skipped.length - SKIPPED_SHOWN} more.`),
      learned > 0 && may("write") && h("div.row", button("Undo this job", () => forget(id), { icon: "undo" })),
    ];
  }

  async function forget(job) {
    const question = job ? "Remove what this job learned?" : "Remove all that was learned?";
    const done = await confirmDelete(question, "Your own references stay, and the earlier answers come back.", () => api.undoLearn(job));
    if (!done) return;
    jobs.clear();
    toast(`Removed ${count(done.removed, "learned reference")}.`);
    await refresh();
  }

  function render(labels, until) {
    forgetAll.hidden = !labels.length;
    if (!labels.length) return empty("references", "Nothing learned yet", "What it learns appears here by label, with the least sure first.");
    return h("div.stack", labels.map(({ label, references }) => card(null,
      h("h2", h("bdi", label), " ", h("small.muted", count(references.length, "crop"))),
      h("ul.tiles.crops", references.map((reference) => crop(label, reference, until))))));
  }

  function crop(label, { id, filename, learned_score: sure }, until) {
    const strike = async () => {
      await undoable(context, `Strike out a crop of ${label}`, (writing) => writing.forgetReference(id));
      // The others stay where they are, so that the next click lands on what the user sees.
      shown--;
      tile.classList.add("struck");
      tile.inert = true;
    };
    const tile = h("li.tile", { title: filename }, thumbnail(context, id, null, until),
      h("div.row.apart", h("small.numeric", score(sure)), may("write") && iconButton("close", `Strike out this crop of ${label}`, strike)));
    return tile;
  }
}
