import { h } from "../ui/dom.js";
import { paint, ramp } from "./palette.js";

// Cold parts dim the picture, so that the warm ones stand out on any background.
const HEAT = ramp([
  [12, 12, 34, 95],
  [98, 40, 190, 110],
  [226, 52, 110, 125],
  [255, 140, 40, 135],
  [255, 232, 90, 140],
]);

/**
 * A canvas with the strongest of several saliency maps in colour. Each is {url}, a greyscale data URL,
 * and shows only `within` some polygons if it has those, in shares of its width and height.
 */
export async function heatMap(sources) {
  const maps = sources.map(({ url }) => h("img", { src: url }));
  await Promise.all(maps.map((map) => map.decode()));
  const [width, height] = [maps[0].naturalWidth, maps[0].naturalHeight];
  const canvas = h("canvas.heat", { width, height, role: "img", "aria-label": "Heat map" });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.fillRect(0, 0, width, height);
  context.globalCompositeOperation = "lighten";
  for (const [at, { within }] of sources.entries()) {
    context.save();
    if (within) context.clip(pathOf(within, width, height));
    context.drawImage(maps[at], 0, 0, width, height);
    context.restore();
  }
  const grey = context.getImageData(0, 0, width, height).data.filter((_, at) => at % 4 === 0);
  paint(canvas, width, height, grey, HEAT);
  return canvas;
}

function pathOf(polygons, width, height) {
  const path = new Path2D();
  for (const corners of polygons) {
    // A mirrored outline runs the other way round, and would cut a hole where it overlaps another.
    const [[ax, ay], [bx, by], [cx, cy]] = corners;
    const ordered = (bx - ax) * (cy - by) > (by - ay) * (cx - bx) ? corners : corners.toReversed();
    path.addPath(new Path2D(`M${ordered.map(([x, y]) => [x * width, y * height]).join("L")}Z`));
  }
  return path;
}
