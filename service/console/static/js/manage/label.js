// One label: its figures, its strongest patches and its references; renaming, merging and deleting it.
import { go, link } from "../routes.js";
import { labelInput } from "../teach/label-input.js";
import { ask, confirmDelete } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { count, number, percent } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { button, card, field, figures, heading, linkButton, meter } from "../ui/parts.js";
import { fillLater } from "../ui/tasks.js";
import { toast } from "../ui/toast.js";
import { referenceGrid } from "./references.js";

export async function labelPage(context) {
  const { api, collection, query, signal } = context;
  const label = await api.label(query.get("id"), signal);
  const { id, name } = label;
  const all = link(collection.name, "labels");
  return [
    h("a.back", { href: all }, icon("left"), "Labels"),
    heading(h("bdi", name), null,
      linkButton("Teach more", link(collection.name, "teach", { label: name }), { icon: "plus" }),
      button("Rename", () => rename({ title: "Rename the label", prompt: "New name", action: "Rename", value: name }), { icon: "edit" }),
      button("Merge", () => rename({ title: "Merge into another label", prompt: "Label to keep", action: "Merge" }), { icon: "merge" }),
      button("Delete", remove, { icon: "trash" })),
    h("div.columns", figuresCard(collection, label), patchesCard(context, label)),
    h("h2", "References"),
    referenceGrid(context, { label: name }, () => api.label(id).then(() => go(), () => go(all))).element,
  ];

  /** To the service a merge is a rename onto a name in use. Here neither happens when the other was meant. */
  async function rename({ title, prompt, action, value }) {
    const { input, element } = labelInput(api, { value, required: true, onfocus: () => input.select() });
    const merging = action === "Merge";
    const renamed = await ask({
      title, action,
      content: field(prompt, element, merging && `It takes over ${count(label.references, "reference")}. This cannot be undone.`),
      async submit() {
        const to = input.value.trim().normalize();
        const taken = to !== name && (await api.references({ label: to, limit: 1 })).items.length > 0;
        if (merging && !taken) throw new Error("No other label has this name. Pick one from the suggestions.");
        if (!merging && taken) throw new Error("Another label has this name. To make the two one, use Merge.");
        return api.renameLabel(id, to);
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
  const { labels = [], confusions = [] } = collection.model?.figures ?? {};
  const own = labels.find((each) => each.label === name);
  const mistakes = confusions.filter((each) => each.label === name);
  return card("Figures",
    figures({ References: number(references), Precision: percent(own?.precision), Recall: percent(own?.recall) }),
    h("p.muted", own ? "Cross-validated at the last training." : [
      collection.model ? "The last training has no figures under this name. " : "Training measures precision and recall. ",
      h("a", { href: link(collection.name, "model") }, "Go to the model"),
    ]),
    mistakes.map((each) => h("p", "Mistaken for ", h("strong", h("bdi", each.mistaken_for)), ` ${count(each.count, "time")}.`)));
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
