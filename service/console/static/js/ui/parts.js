// The small pieces that every page is made of.
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { toast, toastError } from "./toast.js";

/** A button that ignores presses while its action runs, and shows the error if the action fails. */
export function button(text, action, { icon: name, kind = "plain", ...attributes } = {}) {
  const element = h(`button.button.${kind}`, { type: "button", ...attributes }, name && icon(name), text);
  element.addEventListener("click", () => whileBusy(element, action).catch(toastError));
  return element;
}

export const iconButton = (name, title, action) =>
  button(null, action, { icon: name, kind: "quiet.square", title, "aria-label": title });

export const linkButton = (text, href, { icon: name, kind = "plain" } = {}) =>
  h(`a.button.${kind}`, { href }, name && icon(name), text);

/** Copies the text of `element`. */
export const copyButton = (title, element) => iconButton("copy", title, async () => {
  getSelection().selectAllChildren(element);
  // Browsers give the clipboard only to pages on HTTPS or localhost.
  await navigator.clipboard?.writeText(element.textContent);
  toast(navigator.clipboard ? "Copied." : "It is selected: copy it with your keyboard.");
});

/** Uses aria-busy rather than `disabled`, which would throw a keyboard user's focus away. */
export async function whileBusy(element, action) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await action();
  } finally {
    element.ariaBusy = null;
  }
}

export const heading = (title, summary, ...actions) =>
  h("header.heading", h("div", h("h1", title), summary && h("p.muted", summary)), h("div.row", actions));

export const card = (title, ...content) => h("section.card", title && h("h2", title), content);

export const field = (name, control, hint) =>
  h("div.field", h("label", h("span", name), control), hint && h("small.muted", hint));

/** A select from an object of value: name. */
export const select = (choices, chosen, attributes = {}) =>
  h("select", attributes, Object.entries(choices).map(([value, name]) => h("option", { value, selected: value === chosen }, name)));

/** Radio buttons, from an object of value: [title, use]. The first is chosen. */
export function choices(legend, options) {
  const element = h("fieldset.choices", h("legend", legend),
    Object.entries(options).map(([value, [title, use]], at) =>
      h("label.choice", h("input", { type: "radio", name: legend, value, checked: !at }),
        h("span.grow", h("strong", title), h("small.muted", use)), h("code.muted", value))));
  return { element, chosen: () => element.querySelector(":checked").value };
}

/** Controls that few people need, folded away unless `open`. */
export const folded = (title, open, ...content) =>
  h("details.folded", { open }, h("summary", icon("right"), title), h("div.stack.tight", content));

export const labelList = (names) => names.map((name, at) => [at > 0 && ", ", h("strong", h("bdi", name))]);

export const checkbox = (text, input) => h("label.check", input, text);

export const notice = (kind, ...content) =>
  h(`div.notice.${kind}`, { role: kind === "error" ? "alert" : "status" },
    icon({ success: "check", info: "info" }[kind] ?? "warning"), h("div", content));

/** A failure. If it is the service's silence, it ends with that: `retry` then runs, or else the user is told. */
export function errorNotice(error, retry) {
  const element = h("div", notice("error", error.message));
  error.over?.then(() => {
    if (!element.isConnected) return;
    if (retry) retry();
    else fill(element, notice("warning", "The service was away, and answers again. Try once more."));
  });
  return element;
}

export const empty = (name, title, advice, ...actions) =>
  h("div.empty", h("span.emblem", icon(name)), h("h2", title), h("p.muted", advice), h("div.row", actions));

export const spinner = (text) => h("p.waiting.muted", { role: "status" }, text);

export const meter = (share) => h("span.meter", h("span", { style: { width: `${share * 100}%` } }));

/** Headline figures, from an object of name: value. */
export const figures = (values) =>
  h("dl.figures", Object.entries(values).map(([name, value]) => h("div", h("dt", name), h("dd", value))));

export const table = (columns, rows) =>
  h("div.scroller", h("table",
    h("thead", h("tr", columns.map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell)))))));
