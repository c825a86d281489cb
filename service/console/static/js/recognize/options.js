// How to search: the options of a request that need a new answer when they change.
import { BOX_HELP, boxEditor } from "../media/box-editor.js";
import { viewer } from "../media/viewer.js";
import { ask } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { number } from "../ui/format.js";
import { filterField } from "../ui/metadata.js";
import { button, card, field, folded, select } from "../ui/parts.js";

const METHODS = { auto: "Best available", vote: "Voting", snn: "Classifier" };
const DETAILS = { fine: "Fine: small things too", coarse: "Coarse: one quick pass" };

export const defaultOptions = () => ({ method: "auto", detail: "fine", filter: [] });

/** As query parameters, without those that have their default. */
export const parameters = ({ method, detail, filter }, region) => ({
  method: method === "auto" ? null : method,
  detail: detail === "fine" ? null : detail,
  region: region && [region.x, region.y, region.width, region.height].join(),
  filter,
});

/** Edits `options`, and `query.region` if the query is a picture that is `shown`. Then runs `onchange`. */
export function optionsCard({ collection, medium, signal, watch }, options, { query, shown, onchange }) {
  const change = (changes) => {
    Object.assign(options, changes);
    onchange();
  };
  const chooser = (name, choices) => select(choices, options[name], { onchange: ({ target }) => change({ [name]: target.value }) });
  const [method, region] = [h("div.slot"), h("div.slot.row.apart")];
  watch(() => {
    if (!collection.model) options.method = "auto";
    if (method.hasChildNodes() !== Boolean(collection.model)) fill(method, collection.model && field("Method", chooser("method", METHODS)));
  }, signal);
  showRegion();
  const inUse = Object.values(parameters(options, query?.region)).flat().some(Boolean);
  return card(null, folded("Search options", inUse,
    method, !medium.sound && field("Detail", chooser("detail", DETAILS)), region,
    filterField(options.filter, (filter) => change({ filter }), "Only references with this metadata take part. Press Enter to add it.")));

  function showRegion() {
    const box = query?.region;
    fill(region, shown && !medium.sound && [
      h("span.muted", box ? `In ${number(box.width)} × ${number(box.height)} pixels` : "In the whole image"),
      h("div.row", box && button("Everywhere", () => setRegion(null)), button("Choose a region", chooseRegion)),
    ]);
  }

  function setRegion(box) {
    query.region = box;
    showRegion();
    onchange();
  }

  async function chooseRegion() {
    const boxes = query.region ? [{ ...query.region }] : [];
    const editor = boxEditor(shown, boxes, () => boxes.length > 1 && editor.remove(boxes[0]));
    const chosen = await ask({
      title: "Search only a region",
      content: [
        h("div.stage", viewer(shown, query.file.name, editor.element)),
        h("div.row.apart", h("small.muted", BOX_HELP), button("Add a box", editor.add, { icon: "recognize", kind: "quiet" })),
      ],
      action: "Search here",
      wide: true,
      submit() {
        if (!boxes.length) throw new Error("Drag on the image to draw the region.");
        return boxes[0];
      },
    });
    if (chosen) setRegion(chosen);
  }
}
