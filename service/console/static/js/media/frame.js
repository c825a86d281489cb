// A picture with layers over it. Layers use the picture's own pixels, whatever size it is shown at.
import { h, svg } from "../ui/dom.js";

export const frame = ({ url }, alt, ...layers) => h("div.frame", h("img", { src: url, alt, draggable: "false" }), layers);

export const drawing = ({ width, height }, ...shapes) =>
  svg("svg.layer", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": true }, shapes);

/** The style that lays an element over a box. */
export const placement = (box, { width, height }) => ({
  left: `${(100 * box.x) / width}%`,
  top: `${(100 * box.y) / height}%`,
  width: `${(100 * box.width) / width}%`,
  height: `${(100 * box.height) / height}%`,
});

/** The classes that keep a box's name inside the picture. */
export const tagSide = (box, { width, height }) =>
  [box.y < 0.07 * height && "inside", box.x > 0.6 * width && "from-right"].filter(Boolean).join(" ");

/** The tilted outline of a found box, or its rectangle if it has none. */
export function outline({ x, y, width, height, polygon }, colour) {
  const corners = polygon ?? [[x, y], [x + width, y], [x + width, y + height], [x, y + height]];
  return svg("polygon.outline", { points: corners.join(" "), style: { "--colour": colour } });
}

/** Intersection over union of two boxes. */
export function overlap(a, b) {
  const shared = (at, side) => Math.max(0, Math.min(a[at] + a[side], b[at] + b[side]) - Math.max(a[at], b[at]));
  const both = shared("x", "width") * shared("y", "height");
  return both / (a.width * a.height + b.width * b.height - both);
}

/** The part of a box that lies in the picture, in whole pixels. */
export function clipped(box, { width, height }) {
  const within = (value, most) => Math.max(0, Math.min(most, Math.round(value)));
  const [x, y] = [within(box.x, width - 1), within(box.y, height - 1)];
  const [right, bottom] = [within(box.x + box.width, width), within(box.y + box.height, height)];
  return { x, y, width: Math.max(1, right - x), height: Math.max(1, bottom - y) };
}
