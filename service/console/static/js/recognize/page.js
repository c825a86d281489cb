// Recognise: a query on the stage, and beside it what was found.
import { may } from "../access.js";
import { labelStrip } from "../manage/labels.js";
import { photograph } from "../media/camera.js";
import { link } from "../routes.js";
import { recentScans } from "../scan/list.js";
import { SCANNABLE, isScan, startScans } from "../scan/start.js";
import { fill, h } from "../ui/dom.js";
import { acceptFiles, chooseButton, dropZone } from "../ui/files.js";
import { count } from "../ui/format.js";
import { button, card, empty, errorNotice, heading, linkButton, spinner } from "../ui/parts.js";
import { turns } from "../ui/tasks.js";
import { toast } from "../ui/toast.js";
import { answerView } from "./answer.js";
import { defaultOptions, optionsCard } from "./options.js";
import { sampleStrip } from "./samples.js";

// The query and its options outlive the page, so that one can go and teach, then come back to a new answer.
let kept = null;

export function recognizePage(context) {
  const { collection, medium, signal, watch } = context;
  if (!collection.references) {
    acceptFiles(() => toast("Teach something first: this collection is empty."), signal);
    return [heading("Recognise"), card(null, empty("teach", "Nothing to recognise yet",
      `Teach ${collection.name} one ${medium.noun} of the thing to find, and it is recognised at once.`,
      may("write") && linkButton(`Teach ${medium.some}`, link(collection.name, "teach"), { kind: "primary" })))];
  }
  const identity = `${collection.name} ${collection.created_at}`;
  if (kept?.identity !== identity) kept = { identity, options: defaultOptions() };
  const { options } = kept;
  const nextTurn = turns(signal);
  const [summary, tools, view, panel] = [h("span"), h("div.row"), h("div.stack.tight"), h("div.stack")];
  watch(() => {
    summary.textContent = `${count(collection.labels, "label")}, learnt from ${count(collection.references, "reference")}.`;
    if (!collection.model) options.method = "auto";
  });
  const samples = sampleStrip(context, open);
  const bench = h("div.workbench.idle",
    h("div.stack", view, samples.element, may("read") && [recentScans(context), labelStrip(context)]), panel);
  acceptFiles(receive, signal);
  fill(view, dropZone(medium.sound ? "sound" : "recognize", `Drop or paste ${medium.some}`,
    `${medium.formats}. Or a video, several ${medium.noun}s, or a zip of them.`, choices("primary")));
  if (kept.query) open(kept.query);
  return [heading("Recognise", summary, tools), bench];

  function choices(kind) {
    const takePhoto = () => photograph().then((file) => file && void open({ file }));
    return [
      chooseButton("Choose files", { multiple: true, accept: `${medium.accept},${SCANNABLE}` }, receive, { icon: "upload", kind }),
      !medium.sound && button("Camera", takePhoto, { icon: "camera" }),
    ];
  }

  function receive(entries) {
    return entries.length > 1 ? startScans(context, entries, options) : void open({ file: entries[0].file });
  }

  /** A query is a {file}, with `sample` if it is one of the demo's. A scan has a page of its own. */
  async function open(query) {
    if (isScan(query, medium)) return startScans(context, [query], options);
    const turn = nextTurn();
    const own = { ...context, signal: turn };
    kept.query = query;
    samples.mark(query.sample);
    bench.classList.remove("idle");
    if (!tools.hasChildNodes()) fill(tools, choices("plain"));
    // On a phone the samples lie far below the picture.
    if (view.getBoundingClientRect().top < 0) scrollTo(0, 0);
    fill(view, h("div.stage.tall", spinner("Recognising…")));
    fill(panel, card("Results", spinner("Recognising…")));
    try {
      const parts = await answerView(own, query, options);
      turn.throwIfAborted();
      fill(view, parts.view);
      fill(panel, parts.panel);
    } catch (error) {
      if (turn.aborted) return;
      kept.query = null;
      const retry = () => open(query);
      fill(view, h("div.stage.tall", h("p", h("bdi", query.file.name))));
      fill(panel, card("No answer", errorNotice(error, retry), button("Try again", retry)), optionsCard(own, options, { onchange: retry }));
    }
  }
}
