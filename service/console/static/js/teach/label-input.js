import { fill, h } from "../ui/dom.js";

const SUGGESTED = 8;
let made = 0;

/** A text field that suggests the collection's labels as one types. */
export function labelInput(api, attributes) {
  const list = h("datalist", { id: `labels-${made++}` });
  const input = h("input", { list: list.id, autocomplete: "off", dir: "auto", ...attributes });
  let asking;
  for (const type of ["focus", "input"]) input.addEventListener(type, suggest);
  return { input, element: h("span.suggesting", input, list) };

  function suggest() {
    asking?.abort();
    asking = new AbortController();
    api.labels({ search: input.value.trim(), limit: SUGGESTED }, asking.signal).then(
      ({ items }) => fill(list, items.map(({ name }) => h("option", { value: name }))),
      () => {}, // The field works without suggestions, and sending it reports what is wrong.
    );
  }
}
