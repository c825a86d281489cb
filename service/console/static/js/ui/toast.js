import { h } from "./dom.js";
import { icon } from "./icons.js";

const SHOWN_MS = 8000;
const region = document.body.appendChild(h("div.toasts", { "aria-live": "polite", popover: "manual" }));

export function toast(message) {
  const element = show("success", "check", message);
  setTimeout(() => element.remove(), SHOWN_MS);
}

/** An error stays until it is dismissed or another message takes its place. */
export function toastError(error) {
  if (error.name !== "AbortError") show("error", "warning", error.message).role = "alert";
}

function show(kind, name, message) {
  const dismiss = { type: "button", "aria-label": "Dismiss", onclick: () => element.remove() };
  const element = h(`div.toast.${kind}`,
    icon(name), h("span", message), h("button.button.quiet.square", dismiss, icon("close")));
  region.replaceChildren(element);
  // Shown anew each time, which lifts it over a dialog opened since.
  region.hidePopover();
  region.showPopover();
  return element;
}
