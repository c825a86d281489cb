import { keptTo, may } from "../access.js";
import { collectionApi, listCollections } from "../api.js";
import { mediumOf } from "../media/medium.js";
import { go, link } from "../routes.js";
import { ask, confirmDelete } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { bytes, count, number } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { pager } from "../ui/pager.js";
import { button, card, choices, empty, field, figures, heading, iconButton } from "../ui/parts.js";
import { toast } from "../ui/toast.js";
import { PAGE_SIZE } from "./labels.js";

const FEATURES = {
  sift: ["Particular things", "Logos, packages, covers and buildings. One image is enough."],
  "color-sift": ["Kinds that differ in colour", "Flowers and other species. Train after teaching."],
  "dense-sift": ["Scenes and textures", "Kinds of place or surface. Train after teaching."],
  deep: ["Kinds of things, with a neural network", "The most accurate on categories. Needs the deep extra."],
  audio: ["Sounds", "Birds or machines in recordings. Needs the audio extra."],
};
const ENCODINGS = ["snn", "bow", "lsc", "vlad", "fisher", "bossanova", "bossanova+fisher", "rbm"];

export function collectionsPage({ empty: none, signal }) {
  const add = may("write") && button("New collection", create, { icon: "plus", kind: "primary" });
  if (none) {
    return [heading("Welcome to Insignia"), card(null, empty("collections", "Start with a collection",
      "A collection holds the things that you want to find. Teach it one image of each, then show it any photo.", add))];
  }
  const load = (cursor, until) => listCollections({ cursor, limit: PAGE_SIZE }, until);
  const list = pager(signal, load, (collections) => h("ul.collections", collections.map(item)), { addressed: true });
  return [heading("Collections", "Each is an index of its own.", add), list.element];
}

function item(collection) {
  const { name, features, encoding, network, model } = collection;
  return h("li.card",
    h("div.row.apart",
      h("span.emblem", icon(mediumOf(collection).icon)),
      h("div.grow",
        h("h2", h("a.cover", { href: link(name, "recognize") }, name)),
        h("small.muted", [features, encoding, network && "network", model ? "trained" : "not trained"].filter(Boolean).join(" · "))),
      may("write") && iconButton("trash", `Delete ${name}`, () => remove(collection))),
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
  const kinds = choices("What will it recognise?", FEATURES);
  kinds.element.onchange = () => (encoding.disabled = kinds.chosen() === "audio");
  const created = await ask({
    title: "New collection",
    content: [
      field("Name", name, keptTo() && `This key is only for ${keptTo().join(", ")}.`),
      kinds.element, field("Encoding", encoding, "How a trained model sees an image. snn suits most jobs."),
    ],
    action: "Create",
    async submit() {
      // Such a name would change the request's path, and so never reach the check that the service makes.
      if (/^\.*$|\//.test(name.value.trim())) throw new Error("A name starts with a letter or a digit, and has no slash.");
      const settings = { features: kinds.chosen(), encoding: encoding.disabled ? "snn" : encoding.value };
      const collection = await collectionApi(name.value.trim()).create(settings);
      if (!collection.created) throw new Error("There is a collection with this name already.");
      return collection;
    },
  });
  if (created) go(link(created.name, "teach"));
}
