// A scan of many files: totals for each label, and each file's answer, a page at a time.
import { getResults } from "../api.js";
import { labelColours } from "../media/palette.js";
import { unzip } from "../media/zip.js";
import { pictureOverlay, soundOverlay } from "../recognize/overlays.js";
import { truncationNotice } from "../recognize/truncation.js";
import { openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { count, number, score } from "../ui/format.js";
import { pager } from "../ui/pager.js";
import { button, card, meter, notice, table } from "../ui/parts.js";
import { fillLater } from "../ui/tasks.js";

const PAGE_SIZE = 20;

export async function filesView(context, { file, entries, job, name }) {
  const { medium, signal } = context;
  const { files, failed, labels } = job.result;
  const readable = entries?.map((entry) => ({ path: entry.path, read: () => entry.file })) ?? (file && (await unzip(file))) ?? [];
  const readers = new Map(readable.map(({ path, read }) => [path.normalize(), read]));
  const colourOf = labelColours();
  const load = (cursor, until) => getResults(job.id, { cursor, limit: PAGE_SIZE }, until);
  return {
    title: `${labels.length ? `Found ${count(labels.length, "label")}` : "Nothing recognised"} in ${count(files, "file")}`,
    totals: [failed > 0 && notice("warning", `${count(failed, "file")} could not be read. The list gives the cause.`), h("ol.results", labels.map(total))],
    view: card(h("bdi", name), pager(signal, load, (items) => table(["File", "Found"], items.map(row))).element),
  };

  function total({ label, files: showing, boxes, score: best }) {
    return h("li.result", { style: { "--colour": colourOf(label) } },
      h("div.finding", h("span.dot"), h("bdi.name", label), h("span"), h("span.score.numeric", count(showing, "file")),
        meter(showing / files), h("small.muted", boxes > 0 && `${count(boxes, "place")} · `, `best score ${score(best)}`)));
  }

  function row(answer) {
    const { path, error } = answer;
    const read = !error && readers.get(path.normalize());
    const found = ({ label, boxes }) =>
      h("span.found", { style: { "--colour": colourOf(label) } }, h("span.dot"), h("bdi", label), boxes.length > 1 && h("small.muted.numeric", `× ${number(boxes.length)}`));
    return [
      read ? button(h("bdi", path), () => show(answer, read), { kind: "inline" }) : h("bdi", path),
      error ? h("span.error.toned", error)
        : h("div.row", answer.labels.length ? answer.labels.map(found) : h("span.muted", "Nothing"), answer.truncated?.length > 0 && h("span.badge", "incomplete")),
    ];
  }

  function show(answer, read) {
    const closed = new AbortController();
    const stage = fillLater(h("div.stage.tall"), closed.signal, async () => {
      const file = await read();
      const shown = { duration: answer.duration, ...(await medium.load(file, closed.signal)) };
      const overlay = (medium.sound ? soundOverlay : pictureOverlay)({ shown, file });
      await overlay.draw(answer.labels.map((result) => ({ ...result, colour: colourOf(result.label) })), { boxes: true });
      return overlay.element;
    });
    openDialog(answer.path, h("div.stack.tight", truncationNotice(answer.truncated), stage), { wide: true })
      .addEventListener("close", () => closed.abort());
  }
}
