// One label: its figures, its strongest patches and its references; renaming, merging and deleting it.
import { may } from "../access.js";
import { backTo, go, link } from "../routes.js";
import { labelInput } from "../teach/label-input.js";
import { ask, confirmDelete } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { count, number, percent } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { metadataInput, metadataList, metadataText, parseMetadata } from "../ui/metadata.js";
import { button, card, empty, field, figures, heading, linkButton, meter } from "../ui/parts.js";
import { fillLater } from "../ui/tasks.js";
import { toast, toastWarning } from "../ui/toast.js";
import { referenceGrid } from "./references.js";

export async function labelPage(context) {
  const { api, collection, query, signal } = context;
  const label = await api.findLabel(query.get("id"));
  signal.throwIfAborted();
  const all = backTo(collection.name, "labels");
  if (!label) return card(null, empty("labels", "This label is gone", "It was merged into another, or deleted.", linkButton("All labels", all)));
  const { id, name } = label;
  const [figuresSlot, grid] = [h("div.contents", figuresCard(collection, label)), referenceGrid(context, { label: name }, reload)];
  return [
    h("a.back", { href: all }, icon("left"), "Labels"),
    heading(h("bdi", name), null, may("write") && [
      linkButton("Teach more", link(collection.name, "teach", { label: name }), { icon: "plus" }),
      button("Rename", () => rename({ title: "Rename the label", prompt: "New name", action: "Rename", value: name }), { icon: "edit" }),
      button("Merge", () => rename({ title: "Merge into another label", prompt: "Label to keep", action: "Merge" }), { icon: "merge" }),
      button("Delete", remove, { icon: "trash" }),
    ]),
    h("div.columns.narrow", figuresSlot, patchesCard(context, label), metadataCard(context, label)),
    h("h2", "References"),
    grid.element,
  ];

  /** An edit of a reference may have been the end of the label. */
  async function reload() {
    const now = await api.findLabel(id);
    if (now?.name !== name) return now ? go(location.hash) : location.replace(all);
    fill(figuresSlot, figuresCard(collection, now));
    grid.reload();
  }

  /** To the service a merge is a rename onto a name in use. Here neither happens when the other was meant. */
  async function rename({ title, prompt, action, value }) {
    const { input, element } = labelInput(api, { value, required: true, onfocus: () => input.select() });
    const merging = action === "Merge";
    const renamed = await ask({
      title, action,
      content: field(prompt, element, merging && `It takes over ${count(label.references, "reference")}. This cannot be undone.`),
      async submit() {
        const to = input.value.trim().normalize();
        const taken = to !== name && (await isTaken(to));
        if (merging && !taken) throw new Error("No other label has this name. Pick one from the suggestions.");
        if (!merging && taken) throw new Error("Another label has this name. To make the two one, use Merge.");
        return api.editLabel(id, { name: to });
      },
    });
    if (!renamed) return;
    toast(merging ? `Merged ${name} into ${renamed.name}.` : `Renamed to ${renamed.name}.`);
    for (const warning of renamed.warnings ?? []) toastWarning(warning);
    // Back must not lead to a label that is gone.
    const next = link(collection.name, "label", { id: renamed.id });
    if (merging) location.replace(next);
    else go(next);
  }

  /** By another label, which may be one that has no references. */
  async function isTaken(text) {
    const plain = (each) => each.replace(/\s+/g, " ");
    const [{ items }, shown] = await Promise.all([api.labels({ search: text }), api.references({ label: text, limit: 1 })]);
    const others = [...items.map((each) => each.name).filter((each) => plain(each) === plain(text)), ...(shown.items[0]?.labels ?? [])];
    return plain(text) === plain(name) ? items.some((each) => each.name === text) : others.length > 0;
  }

  async function remove() {
    const consequence = "The references that show no other label go with it, and their files too. This cannot be undone.";
    if (!(await confirmDelete(`Delete ${name}?`, consequence, () => api.removeLabel(id)))) return;
    toast(`Deleted ${name}.`);
    location.replace(all);
  }
}

function figuresCard(collection, { name, references }) {
  const { labels = [], confusions = [], cross_validated: fair = true } = collection.model?.figures ?? {};
  const own = labels.find((each) => each.label === name);
  const mistakes = confusions.filter((each) => each.label === name);
  return card("Figures",
    figures({ References: number(references), Precision: percent(own?.precision), Recall: percent(own?.recall) }),
    h("p.muted", own ? (fair ? "Cross-validated at the last training." : "Too high: measured on the files that pruning chose from.") : [
      collection.model ? "The last training has no figures for it. " : "Training measures precision and recall. ",
      h("a", { href: link(collection.name, "model") }, "Go to the model"),
    ]),
    mistakes.map((each) => h("p", "Mistaken for ", h("strong", h("bdi", each.mistaken_for)), ` ${count(each.count, "time")}.`)));
}

function metadataCard({ api }, { id, metadata, external_id: ownId }) {
  const body = h("div");
  const show = () => fill(body, ownId && h("p", "External id: ", h("code", h("bdi", ownId))), metadataList(metadata) || h("p.muted", "Your own data, such as a price or a link. It comes with every answer that has this label."));
  show();
  return card(null, h("div.row.apart", h("h2", "Metadata"), may("write") && button("Edit", edit, { kind: "inline", "aria-label": "Edit the metadata" })), body);

  async function edit() {
    const now = await api.label(id);
    const [input, idInput] = [metadataInput(metadataText(now.metadata), { rows: 8 }), h("input", { value: now.external_id, maxlength: 200 })];
    // Only what was changed is sent, so that someone else's change to the other field stays.
    const submit = () => {
      const edit = {};
      if (input.value !== input.defaultValue) edit.metadata = parseMetadata(input.value);
      if (idInput.value !== idInput.defaultValue) edit.external_id = idInput.value.trim() || null;
      return Object.keys(edit).length ? api.editLabel(id, edit) : now;
    };
    const content = [field("A JSON object", input), field("External id", idInput, "Your own id of the thing. It comes with every answer too.")];
    const saved = await ask({ title: "The label's metadata", content, action: "Save", submit });
    if (!saved) return;
    ({ metadata, external_id: ownId } = saved);
    show();
  }
}

function patchesCard({ api, collection, signal }, { id }) {
  const advice = (text) => h("p.muted", text);
  if (collection.encoding !== "snn") return card("Strongest patches", advice("Only the snn encoding keeps patches of the references."));
  if (!collection.model) return card("Strongest patches", advice("After training, this shows the details that tell the label from the others."));
  return card("Strongest patches", fillLater(h("div"), signal, async () => {
    const { items } = await api.atoms(id, signal);
    if (!items.length) return advice("The classifier leans on no patch of this label. Teach it more references, then train again.");
    return h("ul.patches", items.map(({ image, weight }, at) =>
      h("li", { title: `Weight ${weight.toPrecision(2)}` },
        h("span.thumbnail", h("img", { src: image, alt: `Patch ${at + 1}` })), meter(weight / items[0].weight))));
  }));
}
