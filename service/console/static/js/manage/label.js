// One label: its figures, its strongest patches and its references; renaming, merging and deleting it.
import { may } from "../access.js";
import { backTo, go, link } from "../routes.js";
import { labelInput } from "../teach/label-input.js";
import { ask, confirmDelete } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { count, number, percent } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { metadataInput, metadataList, metadataText, parseMetadata } from "../ui/metadata.js";
import { button, card, field, figures, heading, linkButton, meter } from "../ui/parts.js";
import { fillLater } from "../ui/tasks.js";
import { toast } from "../ui/toast.js";
import { referenceGrid } from "./references.js";

export async function labelPage(context) {
  const { api, collection, query, signal } = context;
  const label = await api.label(query.get("id"), signal);
  const { id, name } = label;
  const all = backTo(collection.name, "labels");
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
    if (now?.name !== name) return go(now ? location.hash : all);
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
        const taken = to !== name && (await api.hasLabel(to));
        if (merging && !taken) throw new Error("No other label has this name. Pick one from the suggestions.");
        if (!merging && taken) throw new Error("Another label has this name. To make the two one, use Merge.");
        return api.editLabel(id, { name: to });
      },
    });
    if (!renamed) return;
    toast(merging ? `Merged ${name} into ${renamed.name}.` : `Renamed to ${renamed.name}.`);
    go(link(collection.name, "label", { id: renamed.id }));
  }

  async function remove() {
    const consequence = "The references that show no other label go with it, and their files too. This cannot be undone.";
    if (!(await confirmDelete(`Delete ${name}?`, consequence, () => api.removeLabel(id)))) return;
    toast(`Deleted ${name}.`);
    go(all);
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

function metadataCard({ api }, { id, metadata }) {
  const body = h("div");
  const show = () => fill(body, metadataList(metadata) || h("p.muted", "Your own data, such as a price or a link. It comes with every answer that has this label."));
  show();
  return card(null, h("div.row.apart", h("h2", "Metadata"), may("write") && button("Edit", edit, { kind: "inline", "aria-label": "Edit the metadata" })), body);

  async function edit() {
    const input = metadataInput(metadataText((await api.label(id)).metadata), { rows: 8 });
    const submit = () => api.editLabel(id, { metadata: parseMetadata(input.value) });
    const saved = await ask({ title: "The label's metadata", content: field("A JSON object", input), action: "Save", submit });
    if (!saved) return;
    ({ metadata } = saved);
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
