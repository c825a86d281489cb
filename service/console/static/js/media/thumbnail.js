import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { objectUrl } from "./medium.js";

const SIZE = 384;

/** A reference in small, cropped to `box` if there is one. An <img> cannot send the key, so it is fetched. */
export function thumbnail({ api, medium }, id, box, signal) {
  const element = h("span.thumbnail", (medium.sound || !id) && icon(medium.icon));
  if (medium.sound || !id) return element;
  const watcher = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    api.thumbnail(id, { size: SIZE, box: box && [box.x, box.y, box.width, box.height].join() }, signal)
      .then((blob) => fill(element, h("img", { src: objectUrl(blob, signal), alt: "" })))
      .catch((error) => (fill(element, icon("warning")).title = error.message));
  }, { rootMargin: "300px" });
  watcher.observe(element);
  signal.addEventListener("abort", () => watcher.disconnect());
  return element;
}
