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

/** A canvas with the strongest of several saliency maps (greyscale data URLs) in colour. */
export async function heatMap(urls) {
  const maps = urls.map((src) => h("img", { src }));
  await Promise.all(maps.map((map) => map.decode()));
  const [width, height] = [maps[0].naturalWidth, maps[0].naturalHeight];
  const canvas = h("canvas.heat", { width, height, role: "img", "aria-label": "Heat map" });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.globalCompositeOperation = "lighten";
  for (const map of maps) context.drawImage(map, 0, 0, width, height);
  const grey = context.getImageData(0, 0, width, height).data.filter((_, at) => at % 4 === 0);
  paint(canvas, width, height, grey, HEAT);
  return canvas;
}
