// Recognise: a query on the stage, and beside it what was found.
import { labelStrip } from "../manage/labels.js";
import { photograph } from "../media/camera.js";
import { link } from "../routes.js";
import { fill, h } from "../ui/dom.js";
import { acceptFiles, chooseButton, dropZone } from "../ui/files.js";
import { count } from "../ui/format.js";
import { button, card, empty, heading, linkButton, notice, spinner } from "../ui/parts.js";
import { turns } from "../ui/tasks.js";
import { toast } from "../ui/toast.js";
import { answerView } from "./answer.js";
import { sampleStrip } from "./samples.js";

// The query outlives the page, so that one can go and teach, then come back to a new answer.
let kept = null;

export function recognizePage(context) {
  const { api, collection, medium, signal } = context;
  const summary = `${count(collection.labels, "label")}, learnt from ${count(collection.references, "reference")}.`;
  if (!collection.references) {
    acceptFiles(() => toast("Teach something first: this collection is empty."), signal);
    return [heading("Recognise"), card(null, empty("teach", "Nothing to recognise yet",
      `Teach ${collection.name} one ${medium.noun} of the thing to find, and it is recognised at once.`,
      linkButton(`Teach ${medium.some}`, link(collection.name, "teach"), { kind: "primary" })))];
  }
  const nextTurn = turns(signal);
  const [tools, view, panel] = [h("div.row"), h("div.stack.tight"), h("div.stack")];
  const samples = sampleStrip(context, open);
  const bench = h("div.workbench.idle", h("div.stack", view, samples.element, labelStrip(context)), panel);
  acceptFiles(receive, signal);
  fill(view, dropZone(medium.sound ? "sound" : "recognize", `Drop or paste ${medium.some}`, medium.formats, choices("primary")));
  if (kept?.collection === collection.name) open(kept.query);
  return [heading("Recognise", summary, tools), bench];

  function choices(kind) {
    const takePhoto = () => photograph().then((file) => file && void open({ file }));
    return [
      chooseButton(`Choose ${medium.some}`, { accept: medium.accept }, receive, { icon: "upload", kind }),
      !medium.sound && button("Camera", takePhoto, { icon: "camera" }),
    ];
  }

  function receive(entries) {
    if (entries.length > 1) toast(`Showing the first of ${count(entries.length, "file")}. For many, use insignia recognize.`);
    open({ file: entries[0].file });
  }

  /** A query is {file}, with `sample` if it is one of the demo's, and `made`, its corrections. */
  async function open(query) {
    const turn = nextTurn();
    kept = { collection: collection.name, query };
    query.made ??= [];
    samples.mark(query.sample);
    bench.classList.remove("idle");
    if (!tools.hasChildNodes()) fill(tools, choices("plain"));
    fill(view, h("div.stage.tall", spinner("Recognising…")));
    fill(panel, card("Results", spinner("Recognising…")));
    // Every candidate is asked for, so that the slider needs no further request.
    const ask = (options, until) => api.recognize(query.file, { ...options, threshold: 0, explain: true }, until);
    try {
      // Nothing is decoded in the browser until the service has accepted it.
      const answer = await ask({}, turn);
      const shown = await medium.load(query.file, turn);
      const parts = answerView({ ...context, signal: turn }, { ...query, shown, ask }, answer);
      fill(view, parts.view);
      fill(panel, parts.panel);
    } catch (error) {
      if (turn.aborted) return;
      kept = null;
      fill(view, h("div.stage.tall", h("p", h("bdi", query.file.name))));
      fill(panel, card("No answer", notice("error", error.message), button("Try again", () => open(query))));
    }
  }
}
