// Striking out and relabelling what a scan found. An edit changes only this scan, until it is taught.
import { may } from "../access.js";
import { editDetection, listDetections, restoreDetection } from "../api.js";
import { clipped } from "../media/frame.js";
import { teachCorrection } from "../recognize/corrections.js";
import { finished } from "../teach/annotator.js";
import { labelInput } from "../teach/label-input.js";
import { ask } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { clock, count, score } from "../ui/format.js";
import { pager } from "../ui/pager.js";
import { button, card, field, labelList, notice } from "../ui/parts.js";

const PAGE_SIZE = 10;

/**
 * Gives `list(detections)` with their buttons, the card of those that are edited, and notices of what was `taught`.
 * A view sets `go(detection)`, `picture(detection)`, which gives {file, width, height}, and `refresh()`, which gives the totals.
 */
export function editing(context, job, { again, filter }) {
  const { api, onUndo, signal } = context;
  const [element, taught] = [h("div.slot"), h("div.slot.stack.tight")];
  const own = { element, taught, list, announce, showEdited };
  // The scan stays as it is, and only the word that something was taught is no longer true.
  onUndo(() => taught.lastChild?.remove(), signal);
  return own;

  function showEdited({ edited }) {
    const load = (cursor, until) => listDetections(job.id, { edited: true, cursor, limit: PAGE_SIZE }, until);
    fill(element, edited > 0 && card(`${count(edited, "detection")} changed by hand`,
      h("small.muted", "The totals, the CSV and the report follow."), pager(signal, load, (items) => list(items)).element));
  }

  function list(detections, { named = true } = {}) {
    return h("ul.detections", detections.map((each) => item(each, named)));
  }

  function item(detection, named) {
    const { id, label, found_as: foundAs, path, start, end, box } = detection;
    const edited = label !== foundAs;
    const where = [named && path, start != null ? `${clock(start)}–${clock(end)}` : box && `at ${Math.round(box.x)}, ${Math.round(box.y)}`];
    const place = h("bdi", where.filter(Boolean).join(" "));
    const act = (text, action) => button(text, action, { kind: "inline", "data-key": `${id} ${text}` });
    return h("li.row.apart",
      h("span", edited && [h("s", h("bdi", foundAs)), " "], label && labelList([label]), " ",
        h("small.muted.numeric", own.go ? act(place, () => own.go(detection)) : place, ` · ${score(detection.score)}`)),
      may("write") && h("span.row",
        edited && own.picture && !detection.boxes && act("Teach it", () => teach(detection)),
        act("Relabel", () => relabel(detection)),
        label && act("Strike out", () => editDetection(job.id, id, null).then(refresh)),
        edited && act("Restore", () => restoreDetection(job.id, id).then(refresh))));
  }

  async function refresh() {
    showEdited(await own.refresh());
  }

  async function relabel({ id, found_as: foundAs }) {
    const { input, element: control } = labelInput(api, { required: true });
    const submit = () => editDetection(job.id, id, input.value);
    if (await ask({ title: "What is it?", content: field("Label", control, `The scan found ${foundAs}.`), action: "Relabel", submit })) await refresh();
  }

  async function teach(detection) {
    const { label, found_as: insteadOf, box } = detection;
    const picture = await own.picture(detection);
    const boxes = box ? [{ ...clipped(box, picture), polygon: box.polygon ?? undefined, label: label ?? "" }] : [];
    const annotation = finished({ labels: label && !box ? [label] : [], boxes, background: !label });
    announce((await teachCorrection(context, picture.file, annotation, { insteadOf, filter })).taught);
    // A dialog would hide the notice, and the Undo button.
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  }

  function announce({ labels, warnings }) {
    taught.append(notice("success",
      h("span", "Taught as ", labels.length ? labelList(labels) : "a counter-example", "."),
      warnings.map((warning) => h("p.muted", h("small", warning))),
      h("p.muted", "These results are from before. ", button("Scan with it", again, { kind: "inline" }))));
    taught.lastChild.scrollIntoView({ block: "nearest" });
  }
}
