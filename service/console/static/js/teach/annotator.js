// Saying what a file shows: its labels, boxes on it, or that it is a counter-example.
// Teaching, correcting and editing a reference all use this.
import { BOX_HELP, boxEditor } from "../media/box-editor.js";
import { colour } from "../media/palette.js";
import { timeline } from "../media/timeline.js";
import { viewer } from "../media/viewer.js";
import { ask } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { metadataInput, parseMetadata } from "../ui/metadata.js";
import { button, checkbox, field, folded, iconButton } from "../ui/parts.js";
import { labelInput } from "./label-input.js";

/** What the fields say, as the API takes it. A box without a label has that of the first box. */
export function finished({ labels, boxes, background, externalId = "", metadataText = "" }) {
  const own = { external_id: externalId.trim() || undefined, metadata: parseMetadata(metadataText) };
  if (background) return { labels: [], boxes: boxes.map(({ label, ...box }) => box), background, ...own };
  const named = boxes.map((box) => ({ ...box, label: box.label?.trim() || boxes[0].label?.trim() }));
  const whole = labels.filter((label) => label.trim());
  if (named.length ? !named[0].label : !whole.length) {
    throw new Error("Type a label, or mark this as a counter-example.");
  }
  return { labels: whole, boxes: named, background: false, ...own };
}

/**
 * Edits `draft`, {labels, boxes, background}, in place. Gives the picture or sound, and the fields.
 * A draft that has `externalId` and `metadataText` gets fields for those too.
 * `draft.typed` marks what the user has set in this very draft: {label, metadata}.
 */
export function annotator({ api, medium }, shown, draft) {
  const rows = h("div.stack.tight.annotations");
  const editor = !medium.sound && boxEditor(shown, draft.boxes, boxesChanged);
  const counter = h("input", { type: "checkbox", checked: draft.background, oninput: counterChanged });
  const more = button("Add a label", addLabel, { icon: "plus", kind: "quiet" });
  render();
  return {
    view: editor ? viewer(shown, "The image to learn from", editor.element) : timeline(shown).element,
    fields: h("div.stack.tight",
      rows,
      h("div.row", more, editor && button("Add a box", editor.add, { icon: "recognize", kind: "quiet" })),
      checkbox("Counter-example: shows no label", counter),
      editor && h("small.muted", BOX_HELP),
      "externalId" in draft && ownFields(draft)),
    focus: () => rows.querySelector("input:enabled")?.focus({ preventScroll: true }),
  };

  function render() {
    if (!draft.labels.length && !draft.boxes.length) draft.labels.push("");
    more.disabled = draft.background;
    fill(rows, draft.boxes.map(boxRow), draft.labels.map(labelRow));
  }

  function row(name, value, placeholder, store, ...rest) {
    const { element } = labelInput(api, {
      "aria-label": name, disabled: draft.background,
      oninput({ target }) {
        store(target.value);
        draft.typed = { ...draft.typed, label: true };
      },
      ...(draft.background ? { placeholder: "No label" } : { value, placeholder }),
    });
    return h("div.annotation", element, rest);
  }

  function boxRow(box, index) {
    const name = `box ${index + 1}`;
    return row(`Label of ${name}`, box.label, index ? "Same as box 1" : "Label", (text) => (box.label = text),
      h("span.number", { style: { "--colour": colour(index) }, "aria-hidden": true }, index + 1),
      iconButton("close", `Remove ${name}`, () => editor.remove(box)));
  }

  function labelRow(label, index) {
    const remove = () => {
      draft.labels.splice(index, 1);
      render();
    };
    return row(index ? `Label ${index + 1}` : "Label", label, `Label of the whole ${medium.noun}`,
      (text) => (draft.labels[index] = text),
      draft.labels.length + draft.boxes.length > 1 && iconButton("close", `Remove label ${index + 1}`, remove));
  }

  function addLabel() {
    draft.labels.push("");
    render();
    rows.lastChild.querySelector("input").focus();
  }

  // The first box takes over the label typed for the whole image, and the last hands it back.
  function boxesChanged(removed) {
    const [first] = draft.boxes;
    if (first) first.label ||= removed ? removed.label : draft.labels.shift();
    else if (removed.label) draft.labels.unshift(removed.label);
    render();
  }

  function counterChanged() {
    draft.background = counter.checked;
    draft.typed = { ...draft.typed, label: counter.checked || draft.typed?.label };
    render();
  }
}

function ownFields(draft) {
  const storeId = ({ target }) => (draft.externalId = target.value);
  const storeMetadata = ({ target }) => Object.assign(draft, { metadataText: target.value, typed: { ...draft.typed, metadata: true } });
  return folded("Your own id and metadata", Boolean(draft.externalId || draft.metadataText),
    field("External id", h("input", { value: draft.externalId, autocomplete: "off", oninput: storeId }),
      "Your own name for this reference. No two references share one."),
    field("Metadata", metadataInput(draft.metadataText, { oninput: storeMetadata })));
}

/** The annotator in a dialog. `submit` gets the finished annotation. */
export function annotate(context, shown, draft, { title, action, submit, before, after }) {
  const { view, fields, focus } = annotator(context, shown, draft);
  const content = h("div.workbench", h("div.stage", view), h("div.stack", before, fields, after));
  const opened = JSON.stringify(draft);
  const keepWork = (event) => JSON.stringify(draft) !== opened && event.preventDefault();
  addEventListener("beforeunload", keepWork);
  const outcome = ask({ title, content, action, wide: true, submit: () => submit(finished(draft)) });
  focus();
  return outcome.finally(() => removeEventListener("beforeunload", keepWork));
}
