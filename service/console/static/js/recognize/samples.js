import { getSample, listClips, listSamples } from "../api.js";
import { objectUrl } from "../media/medium.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { whileBusy } from "../ui/parts.js";
import { toastError } from "../ui/toast.js";

const DEMO = "demo";

/** The demo collection's photos and clips, as buttons. Other collections have none. */
export function sampleStrip({ collection, signal }, open) {
  const element = h("div.slot.stack.tight");
  let chosen;
  if (collection.name === DEMO) load().catch(toastError);
  return { element, mark };

  async function load() {
    const [names, clips] = await Promise.all([listSamples(signal), listClips(signal)]);
    const files = await Promise.all(names.map((name) => getSample(name, signal)));
    if (!files.length) return;
    fill(element, h("h2", "Try a sample"), h("div.samples",
      files.map((file) => sample(file.name, () => file, h("img", { src: objectUrl(file, signal), alt: file.name }))),
      clips.map((name) => sample(name, () => getSample(name, signal), h("span.clip-sample", icon("video"), "A video")))));
    mark(chosen);
  }

  function sample(name, getFile, look) {
    const choose = async () => void open({ file: await getFile(), sample: name });
    const control = h("button.thumbnail", { type: "button", title: name, onclick: () => whileBusy(control, choose).catch(toastError) }, look);
    return control;
  }

  function mark(name) {
    chosen = name;
    for (const each of element.querySelectorAll("button")) each.ariaCurrent = each.title === name ? "true" : null;
  }
}
