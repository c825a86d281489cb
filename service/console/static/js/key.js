import { send, storeKey } from "./http.js";
import { ask } from "./ui/dialog.js";
import { h } from "./ui/dom.js";
import { checkbox, field } from "./ui/parts.js";

let asking = null;

/** Resolves to true once the service has accepted a key. Requests that are refused together share one dialog. */
export function askForKey() {
  asking ??= dialog().finally(() => (asking = null));
  return asking;
}

function dialog() {
  const input = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const lasting = h("input", { type: "checkbox" });
  return ask({
    title: "This service needs a key",
    content: [
      field("API key", input, "The one that the service was started with, or one that was made for you."),
      checkbox("Remember it in this browser", lasting),
    ],
    action: "Unlock",
    async submit() {
      const key = input.value.trim();
      if (!/^[!-~]+$/.test(key)) throw new Error("A key has only ASCII letters, digits and signs, and no spaces.");
      await send("GET", "v1/access", { key });
      storeKey(key, lasting.checked);
    },
  });
}
