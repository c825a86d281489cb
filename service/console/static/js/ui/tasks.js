// Work that a page starts and a later action may overtake.
import { fill } from "./dom.js";
import { errorNotice, spinner } from "./parts.js";

/** Gives a function that aborts the signal it gave last and gives a new one. All abort with `parent`. */
export function turns(parent) {
  let current;
  parent.addEventListener("abort", () => current?.abort());
  return () => {
    current?.abort();
    current = new AbortController();
    if (parent.aborted) current.abort();
    return current.signal;
  };
}

/** Fill `element` with what `load` resolves to, or with its error. */
export function fillLater(element, signal, load) {
  if (!element.hasChildNodes()) fill(element, spinner("Loading…"));
  element.ariaBusy = "true";
  load().catch((error) => errorNotice(error, () => fillLater(element, signal, load))).then((content) => {
    if (!signal.aborted) fill(element, content).ariaBusy = null;
  });
  return element;
}
