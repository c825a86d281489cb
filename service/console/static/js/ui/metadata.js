// Users' own JSON on labels and references: showing it, editing it, and filtering by it.
import { fill, h } from "./dom.js";
import { parseJson } from "./json.js";
import { field, iconButton } from "./parts.js";

const filled = (metadata) => Object.keys(metadata ?? {}).length > 0;

export const metadataList = (metadata) => filled(metadata) &&
  h("dl.metadata", Object.entries(metadata).map(([key, value]) =>
    [h("dt", h("bdi", key)), h("dd", h("bdi", typeof value === "string" ? value : JSON.stringify(value)))]));

export const metadataText = (metadata) => (filled(metadata) ? JSON.stringify(metadata, null, 2) : "");

export const metadataInput = (text, attributes) =>
  h("textarea", { rows: 4, spellcheck: "false", placeholder: '{"shop": "north", "price": 4.5}', ...attributes }, text);

export function parseMetadata(text) {
  try {
    const value = parseJson(text.trim() || "{}");
    if (value?.constructor === Object) return value;
  } catch {
    // Each browser has its own words for this, and none says what is wanted.
  }
  throw new Error('Metadata is a JSON object, with names and texts in double quotes: {"shop": "north"}.');
}

/** A field for filters, each `key:value`. `onchange` gets them all. */
export function filterField(initial, onchange, hint) {
  let filters = initial;
  const chips = h("div.row.filters");
  const input = h("input", {
    placeholder: "shop:north", autocomplete: "off", autocapitalize: "off", enterkeyhint: "done",
    onchange: add, oninput: () => input.setCustomValidity(""),
  });
  render();
  return h("div.stack.tight", { tabindex: -1 }, field("Filter by metadata", input, hint), chips);

  function add() {
    const [, key, value] = input.value.match(/^\s*([^:]*[^:\s])\s*:\s*(.*?)\s*$/) ?? [];
    if (!key) {
      input.setCustomValidity(input.value.trim() && "Write a key, a colon and a value, such as shop:north.");
      return void input.reportValidity();
    }
    input.value = "";
    change([...new Set([...filters, `${key}:${value}`])]);
  }

  function change(next) {
    filters = next;
    render();
    onchange(filters);
  }

  function render() {
    fill(chips, filters.map((filter) => h("span.label.removable", h("bdi.clip", filter),
      iconButton("close", `Remove the filter ${filter}`, () => change(filters.filter((each) => each !== filter))))));
  }
}
