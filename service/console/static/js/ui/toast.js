import { h } from "./dom.js";
import { icon } from "./icons.js";

const SHOWN_MS = 8000;
const region = document.body.appendChild(h("div.toasts", { "aria-live": "polite", popover: "manual" }));

export function toast(message) {
  const element = show("success", "check", message);
  setTimeout(() => element.remove(), SHOWN_MS);
}

export const toastWarning = (message) => void show("warning", "warning", message);

/** An error stays until it is dismissed, its cause is over, or another message takes its place. */
export function toastError(error) {
  if (error.name === "AbortError") return;
  const element = Object.assign(show("error", "warning", error.message), { role: "alert" });
  error.over?.then(() => element.isConnected && toastWarning("The service was away, and answers again. Try once more."));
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
