// A picture that can be zoomed and panned. Zooming widens its frame within a scrolling window, so lines and
// names keep their size, and the browser's own scrolling pans by wheel, finger and key.
import { h, setStyle } from "../ui/dom.js";
import { iconButton } from "../ui/parts.js";
import { frame } from "./frame.js";

const STEP = 2;
// In screen pixels for each of the picture's.
const CLOSEST = 3;
const SMALLEST_DRAG = 5;
const KEYS = { "+": STEP, "=": STEP, "-": 1 / STEP, 0: 0 };

/** `picture.sharper()`, if it has that, gives the address of a copy with more pixels. */
export function viewer(picture, alt, ...layers) {
  const content = frame(picture, alt, layers);
  const port = h("div.port", { tabindex: 0, role: "group", "aria-label": "Picture: plus and minus zoom, arrows pan" }, content);
  const level = h("span.numeric");
  const [out, fit] = [iconButton("minus", "Zoom out", () => zoomBy(1 / STEP)), iconButton("fit", "Fit the picture", () => zoomBy(0))];
  const controls = h("div.zoom", level, fit, out, iconButton("plus", "Zoom in", () => zoomBy(STEP)));
  const element = h("div.viewer", { style: { "--aspect": picture.width / picture.height } }, port, controls);
  let [zoom, sharpening, spread] = [1, null, 0];

  // A trackpad's pinch comes as a wheel with Ctrl.
  port.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 100), event);
  }, { passive: false });
  port.addEventListener("dblclick", (event) => zoomBy(event.shiftKey ? 1 / STEP : STEP, event));
  port.addEventListener("keydown", (event) => event.key in KEYS && !event.ctrlKey && !event.metaKey && zoomBy(KEYS[event.key]));
  port.addEventListener("pointerdown", pan);
  for (const type of ["touchstart", "touchmove"]) port.addEventListener(type, pinch, { passive: false });
  return element;

  /** What lies under the point `at`, by default the middle, stays there. */
  function zoomBy(factor, at) {
    const [bounds, before] = [port.getBoundingClientRect(), content.getBoundingClientRect()];
    const [x, y] = at ? [at.clientX, at.clientY] : [bounds.left + bounds.width / 2, bounds.top + bounds.height / 2];
    const most = Math.max(STEP, (CLOSEST * picture.width * zoom) / before.width);
    zoom = Math.max(1, Math.min(most, zoom * factor));
    setStyle(element, { "--zoom": zoom });
    element.classList.toggle("zoomed", zoom > 1);
    level.textContent = `${zoom.toFixed(1)}×`;
    if (zoom === 1 && [out, fit].includes(document.activeElement)) port.focus({ preventScroll: true });
    const after = content.getBoundingClientRect();
    const grown = after.width / before.width;
    port.scrollBy(after.left + (x - before.left) * grown - x, after.top + (y - before.top) * grown - y);
    // If that fails, the picture that is there still serves.
    if (zoom > 1) sharpening ??= sharpen().catch(() => (sharpening = null));
  }

  async function sharpen() {
    const src = await picture.sharper?.();
    if (!src) return;
    await h("img", { src }).decode();
    content.querySelector("img").src = src;
  }

  function pan(start) {
    if (zoom === 1 || start.pointerType === "touch" || start.button !== 0 || start.target === port) return;
    const [left, top] = [port.scrollLeft + start.clientX, port.scrollTop + start.clientY];
    const ended = new AbortController();
    const on = (type, listener) => addEventListener(type, listener, { signal: ended.signal });
    on("pointermove", (now) => {
      if (Math.hypot(now.clientX - start.clientX, now.clientY - start.clientY) < SMALLEST_DRAG) return;
      // From here on it is no click on what lies under the pointer.
      port.setPointerCapture(start.pointerId);
      port.scrollTo(left - now.clientX, top - now.clientY);
    });
    on("pointerup", () => ended.abort());
    on("pointercancel", () => ended.abort());
  }

  function pinch(event) {
    if (event.touches.length !== 2) return;
    if (event.cancelable) event.preventDefault();
    const [a, b] = event.touches;
    const now = Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    const middle = { clientX: (a.clientX + b.clientX) / 2, clientY: (a.clientY + b.clientY) / 2 };
    if (event.type === "touchmove" && spread) zoomBy(now / spread, middle);
    spread = now;
  }
}
