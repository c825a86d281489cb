// The small pieces that every page is made of.
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { toastError } from "./toast.js";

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

export const checkbox = (text, input) => h("label.check", input, text);

export const notice = (kind, ...content) =>
  h(`div.notice.${kind}`, { role: kind === "error" ? "alert" : "status" },
    icon(kind === "success" ? "check" : "warning"), h("div", content));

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
