// Sending a folder or zips as import jobs, after showing the labels that each will make.
import { previewLabels } from "../api.js";
import { follow } from "../manage/jobs.js";
import { isZip, unzip, zip } from "../media/zip.js";
import { ask } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { bytes, count, number } from "../ui/format.js";
import { button, checkbox, errorNotice, field, folded, notice, select } from "../ui/parts.js";
import { fillLater, turns } from "../ui/tasks.js";
import { importPlan } from "./import-summary.js";
import { labelInput } from "./label-input.js";

const LIST_ENCODINGS = {
  "utf-8": "UTF-8", "utf-16": "UTF-16", cp1252: "Western (cp1252)", cp1251: "Cyrillic (cp1251)",
  shift_jis: "Japanese (Shift JIS)", gb18030: "Chinese (GB18030)",
};
const NAME_ENCODINGS = {
  "utf-8": "UTF-8", cp437: "Windows, United States (cp437)", cp850: "Windows, Western (cp850)", cp866: "Windows, Cyrillic (cp866)",
  shift_jis: "Japanese (Shift JIS)", gb18030: "Chinese (GB18030)",
};
const [SHOWN_LABELS, MOST_PREVIEWED] = [12, 10_000];
const DECLINED = Symbol("a sync that the user backed out of");
const isList = ({ path }) => !/(^|\/)(\.|readme|licen[sc]e)[^/]*$/i.test(path) && /\.(csv|tsv|json|xml|txt|ya?ml)$/i.test(path);

export const isArchive = (entries) => entries.some((entry) => entry.path.includes("/") || isZip(entry.path) || isList(entry));

/** Ask, then send each zip as it is and all other files as one more. `jobs` is the list that follows them. */
export async function importArchives(context, entries, jobs) {
  const zips = entries.filter(({ path }) => isZip(path) && !path.includes("/"));
  const loose = entries.filter((entry) => !zips.includes(entry));
  const closed = new AbortController();
  const encodings = {
    encoding: select(LIST_ENCODINGS),
    zip_encoding: select(NAME_ENCODINGS, null, { onchange: () => { for (const source of sources) source.preview(); } }),
  };
  const wishes = { sync: h("input", { type: "checkbox" }), unannotated: h("input", { type: "checkbox" }) };
  let sources = [...zips.map(({ file }) => ({ file })), ...(loose.length ? [{ loose }] : [])]
    .map((files) => archive(context, files, { ...encodings, ...wishes }, closed.signal));
  let cleared = false;
  await ask({
    title: `Import into ${context.collection.name}`,
    content: [
      sources.map((source) => source.element),
      // Of several archives, each would delete what the others taught.
      sources.length === 1 && checkbox("Sync: also delete the references whose external id the list lacks", wishes.sync),
      checkbox("Teach an export's images with no annotation as counter-examples", wishes.unannotated),
      folded("Not in UTF-8?", false,
        field("The list's encoding", encodings.encoding), zips.length > 0 && field("The zip encoding, of its files' names", encodings.zip_encoding)),
    ],
    action: "Import",
    onclose: () => closed.abort(),
    async submit() {
      const refused = [];
      for (const source of sources) {
        const job = await source.send();
        if (job === DECLINED) return;
        if (!job) refused.push(source);
        else jobs.add(job, { alone: !cleared });
        cleared ||= Boolean(job);
      }
      sources = refused;
      if (refused.length) throw new Error(`Not imported: ${refused.map((source) => source.name).join(", ")}.`);
    },
  });
}

/** One upload: a zip as `file`, or `loose` entries to pack. */
function archive({ api, query }, { file, loose }, inputs, signal) {
  const tops = new Set(loose?.map(({ path }) => path.split("/")[0]));
  const name = file?.name ?? (tops.size === 1 ? [...tops][0] : count(loose.length, "file"));
  const size = file?.size ?? loose.reduce((sum, entry) => sum + entry.file.size, 0);
  const nextTurn = turns(signal);
  const [made, status] = [h("div.stack.tight"), h("div.slot")];
  const label = labelInput(api, { value: query.get("label"), placeholder: "Optional", oninput: preview });
  const element = h("section.archive.stack.tight", { "aria-label": name },
    h("div.row.apart", h("strong.clip", h("bdi", name)), h("span.muted.numeric", bytes(size))),
    made, field("One label for all its files", label.element),
    h("div.row", button("Compare with the collection", () => showingErrors(async () => fill(status, importPlan(await compare(), signal))))), status);
  preview();
  return { name, element, preview, send };

  function preview() {
    const [turn, chosen] = [nextTurn(), label.input.value.trim()];
    fillLater(made, turn, async () => {
      if (chosen) return h("div.row", h("span.label", h("bdi", chosen)), h("span.muted", "for every file"));
      const found = loose ?? (await unzip(file, decoderOf(inputs.zip_encoding.value)));
      if (!found) return h("p.muted", "This browser cannot look into it. The service will try.");
      if (found.length > MOST_PREVIEWED) return h("p.muted", `With ${count(found.length, "file")}, it is too large to show its labels beforehand.`);
      return labelsPreview(await previewLabels(found.map(({ path }) => path), turn), found.filter(isList));
    });
  }

  /** Resolves to the job, or to null after showing why there is none. A sync first says what it will do. */
  function send() {
    return showingErrors(async () => {
      const plan = inputs.sync.checked && (await compare());
      if (plan && !(await confirmSync(plan))) return DECLINED;
      const job = await upload({ max_deletions: plan && String(plan.deleted) });
      element.remove();
      return job;
    });
  }

  function confirmSync(plan) {
    fill(status);
    return ask({ title: `Sync with ${name}?`, content: importPlan(plan, signal), action: "Sync", danger: plan.deleted > 0, submit() {} });
  }

  /** The result of a dry run. */
  async function compare() {
    const job = await follow(await upload({}, { dry_run: true }), status, signal);
    if (job.status !== "succeeded") throw new Error(job.error ?? "The comparison was cancelled.");
    return job.result;
  }

  async function upload(fields, asked) {
    const progress = (step) => (value) => {
      signal.throwIfAborted();
      fill(status, field(step, h("progress", { value })));
    };
    return api.startImport({
      file: file ?? (await zip(loose, name, progress("Packing"))),
      label: label.input.value.trim(), encoding: inputs.encoding.value, zip_encoding: inputs.zip_encoding.value,
      sync: inputs.sync.checked, unannotated: inputs.unannotated.checked && "background", ...fields,
    }, { signal, onprogress: progress("Uploading"), query: { create: false, ...asked } });
  }

  async function showingErrors(work) {
    try {
      return await work();
    } catch (error) {
      signal.throwIfAborted();
      fill(status, errorNotice(error));
      return null;
    }
  }
}

function labelsPreview({ labels, background, unlabelled }, lists) {
  const listed = lists.length > 0 && h("p.muted", "It holds ", h("bdi", lists[0].path), lists.length > 1 && " and more",
    ". If that lists the files, the labels come from there.", labels.length > 0 && " Otherwise they are:");
  const chip = (name, files) => h("span.label", h("bdi", name), " ", h("small.numeric", number(files)));
  return [
    listed,
    h("div.row.made", labels.slice(0, SHOWN_LABELS).map(({ name, files }) => chip(name, files)),
      labels.length > SHOWN_LABELS && h("span.muted", `and ${count(labels.length - SHOWN_LABELS, "more label")}`),
      background > 0 && chip("Counter-examples", background)),
    !listed && unlabelled > 0 && notice("warning", `${count(unlabelled, "file")} in no label's folder will be skipped, unless you give one label for all.`),
  ];
}

/** Browsers lack the oldest code pages. The service has them, and only this preview loses the accents. */
function decoderOf(encoding) {
  return new TextDecoder(["cp437", "cp850"].includes(encoding) ? "utf-8" : encoding);
}
