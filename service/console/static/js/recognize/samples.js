import { getSample, listSamples } from "../api.js";
import { objectUrl } from "../media/medium.js";
import { fill, h } from "../ui/dom.js";
import { toastError } from "../ui/toast.js";

const DEMO = "demo";

/** The demo collection's photos, as buttons. Other collections have none. */
export function sampleStrip({ collection, signal }, open) {
  const element = h("div.slot.stack.tight");
  let chosen;
  if (collection.name === DEMO) load().catch(toastError);
  return { element, mark };

  async function load() {
    const files = await Promise.all((await listSamples(signal)).map((name) => getSample(name, signal)));
    if (!files.length) return;
    fill(element, h("h2", "Try a sample"), h("div.samples", files.map((file) =>
      h("button.thumbnail", { type: "button", title: file.name, onclick: () => open({ file, sample: file.name }) },
        h("img", { src: objectUrl(file, signal), alt: file.name })))));
    mark(chosen);
  }

  function mark(name) {
    chosen = name;
    for (const each of element.querySelectorAll("button")) each.ariaCurrent = each.title === name ? "true" : null;
  }
}
