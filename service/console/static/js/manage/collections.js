import { collectionApi } from "../api.js";
import { mediumOf } from "../media/medium.js";
import { go, link } from "../routes.js";
import { ask, confirmDelete } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { bytes, count, number } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { button, card, empty, field, figures, heading, iconButton } from "../ui/parts.js";
import { toast } from "../ui/toast.js";

const FEATURES = {
  sift: ["Particular things", "Logos, packages, covers and buildings. One image is enough."],
  "color-sift": ["Kinds that differ in colour", "Flowers and other species. Train after teaching."],
  "dense-sift": ["Scenes and textures", "Kinds of place or surface. Train after teaching."],
  deep: ["Kinds of things, with a neural network", "The most accurate on categories. Needs the deep extra."],
  audio: ["Sounds", "Birds or machines in recordings. Needs the audio extra."],
};
const ENCODINGS = ["snn", "bow", "lsc", "vlad", "fisher", "bossanova", "bossanova+fisher", "rbm"];

export function collectionsPage(collections) {
  const add = button("New collection", create, { icon: "plus", kind: "primary" });
  if (!collections.length) {
    return [heading("Welcome to Insignia"), card(null, empty("collections", "Start with a collection",
      "A collection holds the things that you want to find. Teach it one image of each, then show it any photo.", add))];
  }
  return [heading("Collections", "Each is an index of its own.", add), h("ul.collections", collections.map(item))];
}

function item(collection) {
  const { name, features, encoding, model } = collection;
  return h("li.card",
    h("div.row.apart",
      h("span.emblem", icon(mediumOf(collection).icon)),
      h("div.grow",
        h("h2", h("a.cover", { href: link(name, "recognize") }, name)),
        h("small.muted", [features, encoding, model ? "trained" : "not trained"].join(" · "))),
      iconButton("trash", `Delete ${name}`, () => remove(collection))),
    figures({
      Labels: number(collection.labels), References: number(collection.references), Index: bytes(collection.index_bytes),
    }));
}

async function remove({ name, references }) {
  const consequence = `This removes its ${count(references, "reference")}, their files and its model. It cannot be undone.`;
  if (!(await confirmDelete(`Delete ${name}?`, consequence, () => collectionApi(name).remove()))) return;
  toast(`Deleted ${name}.`);
  go();
}

async function create() {
  const name = h("input", { required: true, autocomplete: "off", autocapitalize: "off", placeholder: "logos" });
  const encoding = h("select", ENCODINGS.map((each) => h("option", each)));
  const chosen = () => kinds.querySelector(":checked").value;
  const kinds = h("fieldset.choices", { onchange: () => (encoding.disabled = chosen() === "audio") },
    h("legend", "What will it recognise?"),
    Object.entries(FEATURES).map(([value, [title, use]], at) =>
      h("label.choice", h("input", { type: "radio", name: "features", value, checked: !at }),
        h("span.grow", h("strong", title), h("small.muted", use)), h("code.muted", value))));
  const created = await ask({
    title: "New collection",
    content: [field("Name", name), kinds, field("Encoding", encoding, "How a trained model sees an image. snn suits most jobs.")],
    action: "Create",
    submit() {
      // Such a name would change the request's path, and so never reach the check that the service makes.
      if (/^\.*$|\//.test(name.value.trim())) throw new Error("A name starts with a letter or a digit, and has no slash.");
      return collectionApi(name.value.trim()).create({ features: chosen(), encoding: encoding.disabled ? "snn" : encoding.value });
    },
  });
  if (created) go(link(created.name, "teach"));
}
