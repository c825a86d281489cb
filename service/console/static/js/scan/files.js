// A scan of many files: totals for each label, and each file's answer, a page at a time.
import { getJob, getResults, listDetections } from "../api.js";
import { labelColours } from "../media/palette.js";
import { unzip } from "../media/zip.js";
import { pictureOverlay, soundOverlay } from "../recognize/overlays.js";
import { truncationNotice } from "../recognize/truncation.js";
import { openDialog } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { count, number, score } from "../ui/format.js";
import { pager } from "../ui/pager.js";
import { button, card, meter, notice, table } from "../ui/parts.js";
import { fillLater } from "../ui/tasks.js";
import { toastError } from "../ui/toast.js";

const PAGE_SIZE = 20;
const MOST_AT_ONCE = 100;

export async function filesView(context, { file, job, name }, { edits, choose }) {
  const { medium, signal } = context;
  const readable = Map.groupBy((file && (await unzip(file))) ?? [], ({ path }) => path.normalize());
  // Where a zip has two files of one name, neither is shown with boxes that may be the other's.
  const reader = (path) => (readable.get(path.normalize())?.length === 1 ? readable.get(path.normalize())[0].read : null);
  const colourOf = labelColours();
  const [title, totals] = [h("span"), h("ol.results")];
  const load = (cursor, until) => getResults(job.id, { cursor, limit: PAGE_SIZE }, until);
  const listing = pager(signal, load, (items) => table(["File", "Found"], items.map(row)));
  const { files, failed } = job.result;
  let redraw;
  Object.assign(edits, { refresh, picture: file && !medium.sound && picture });
  showTotals(job.result);
  edits.showEdited(job.result);
  return {
    title,
    totals: [failed > 0 && notice("warning", `${count(failed, "file")} could not be read. The list gives the cause.`), totals],
    view: card(h("bdi", name),
      !file && h("div.row.apart", h("span.muted", "The service keeps the results, and not the files."),
        choose("Choose them to see them", { multiple: true })),
      listing.element),
  };

  function showTotals({ labels }) {
    title.textContent = `${labels.length ? `Found ${count(labels.length, "label")}` : "Nothing recognised"} in ${count(files, "file")}`;
    fill(totals, labels.map(total));
  }

  async function refresh() {
    const [{ result }] = await Promise.all([getJob(job.id, signal), redraw?.()]);
    showTotals(result);
    listing.reload();
    return result;
  }

  async function picture({ path }) {
    if (!reader(path)) throw new Error(`This browser cannot take ${path} out of the zip. Drop that photo on Recognise, and correct it there.`);
    const photo = await reader(path)();
    return { ...(await medium.load(photo, signal)), file: photo };
  }

  function total({ label, files: showing, boxes, score: best }) {
    return h("li.result", { style: { "--colour": colourOf(label) } },
      h("div.finding", h("span.dot"), h("bdi.name", label), h("span"), h("span.score.numeric", count(showing, "file")),
        meter(showing / files), h("small.muted", boxes > 0 && `${count(boxes, "place")} · `, `best score ${score(best)}`)));
  }

  function row(answer) {
    const { path, error } = answer;
    const found = ({ label, boxes }) =>
      h("span.found", { style: { "--colour": colourOf(label) } }, h("span.dot"), h("bdi", label), boxes.length > 1 && h("small.muted.numeric", `× ${number(boxes.length)}`));
    return [
      error ? h("bdi", path) : button(h("bdi", path), () => show(answer), { kind: "inline" }),
      error ? h("span.error.toned", error)
        : h("div.row", answer.labels.length ? answer.labels.map(found) : h("span.muted", "Nothing"), answer.truncated?.length > 0 && h("span.badge", "incomplete")),
    ];
  }

  function show(answer) {
    const closed = new AbortController();
    const [read, listed] = [reader(answer.path), h("div.stack.tight")];
    let [overlay, picked, detections] = [null, null, []];
    const stage = read && fillLater(h("div.stage.tall"), closed.signal, async () => {
      const photo = await read();
      const shown = { duration: answer.duration, ...(await medium.load(photo, closed.signal)) };
      overlay = (medium.sound ? soundOverlay : pictureOverlay)({ shown, file: photo }, ({ id }) => {
        picked = picked === id ? null : id;
        draw();
      });
      await draw();
      return overlay.element;
    });
    redraw = async () => {
      const all = [];
      for (let page = {}; page.next !== null; all.push(...page.items)) {
        page = await listDetections(job.id, { file: answer.number, cursor: page.next, limit: MOST_AT_ONCE }, closed.signal);
      }
      detections = all;
      await draw();
    };
    redraw().catch(toastError);
    openDialog(answer.path, h("div.stack.tight", truncationNotice(answer.truncated), stage ? h("div.workbench", stage, listed) : listed), { wide: Boolean(stage) })
      .addEventListener("close", () => {
        closed.abort();
        redraw = null;
      });

    /** Each detection is drawn as a result of its own, so that a click says which it is. */
    function draw() {
      const chosen = detections.find(({ id, label }) => id === picked && label);
      fill(listed, detections.length ? edits.list(chosen ? [chosen] : detections, { named: false }) : h("p.muted", "Nothing"),
        read && !medium.sound && detections.length > 1 && h("small.muted", chosen ? "Click its box again for all of them." : "Click a box to single it out."));
      const results = detections.filter(({ label }) => label).map((each) =>
        ({ ...each, colour: colourOf(each.label), boxes: each.box ? [each.box] : [], segments: each.start == null ? [] : [each] }));
      return overlay?.draw(results, { boxes: true, chosen: chosen?.box });
    }
  }
}
