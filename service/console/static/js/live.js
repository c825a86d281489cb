// Keeps a page's collection true: its counts, its model and its settings change under the page.
import { activity } from "./api.js";

const SETTLE_MS = 300;
const PERIOD_MS = 10_000;

/**
 * Updates `collection` in place after the console's own requests, and now and then for those of others.
 * Gives `watch(render)`, which runs `render` at once and after each change, and `refresh()`.
 */
export function keepFresh(api, collection, signal) {
  const changes = new EventTarget();
  let [soon, asked] = [null, 0];
  const period = setInterval(() => document.hidden || quietly(), PERIOD_MS);
  signal.addEventListener("abort", () => clearInterval(period));
  addEventListener("focus", quietly, { signal });
  activity.addEventListener("sent", quietly, { signal });
  return { watch, refresh };

  function watch(render, until = signal) {
    changes.addEventListener("change", render, { signal: until });
    render();
  }

  async function refresh() {
    const turn = ++asked;
    const now = await api.peek(signal);
    if (turn !== asked || JSON.stringify(now) === JSON.stringify(collection)) return;
    Object.assign(collection, now);
    changes.dispatchEvent(new Event("change"));
  }

  function quietly() {
    clearTimeout(soon);
    // What the user does next will report a failure, in its place.
    soon = setTimeout(() => refresh().catch(() => {}), SETTLE_MS);
  }
}
