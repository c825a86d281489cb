// Results drawn over their query. Both kinds give {element, draw(results, {boxes, heat})}.
import { clipped, drawing, frame, outline, placement } from "../media/frame.js";
import { heatMap } from "../media/heat.js";
import { timeline } from "../media/timeline.js";
import { fill, h } from "../ui/dom.js";
import { score } from "../ui/format.js";
import { arrangeTags } from "./tags.js";

export function pictureOverlay({ shown, file }) {
  const [heatLayer, marks] = [h("div.layer"), h("div.layer")];
  let latest;
  new ResizeObserver(() => arrangeTags(marks)).observe(marks);
  return { element: frame(shown, file.name, heatLayer, marks), draw };

  async function draw(results, { boxes, heat }) {
    // Drawn worst first, so that the best name lies on top.
    const places = boxes ? results.toReversed().flatMap((result) => result.boxes.map((box) => [box, result])) : [];
    fill(marks, drawing(shown, places.map(([box, result]) => outline(box, result.colour))), places.map(tag));
    arrangeTags(marks);
    const maps = (latest = heat ? results.map((result) => result.saliency).filter(Boolean) : []);
    const canvas = maps.length > 0 && (await heatMap(maps));
    if (maps === latest) fill(heatLayer, canvas);
  }

  function tag([found, { label, colour }]) {
    const box = clipped(found, shown);
    return h("div.anchor", { style: { ...placement(box, shown), "--colour": colour } },
      h("span.tag", h("bdi.clip", label), h("span.numeric", score(found.score))));
  }
}

export function soundOverlay({ shown }) {
  const { element, bands, lanes, band, playButton } = timeline(shown);
  return { element, draw };

  async function draw(results, { boxes, heat }) {
    fill(bands, boxes && results.map(({ segments, colour }) => segments.map((segment) => band(segment, colour))));
    const rows = results.map(({ label, segments, colour }) =>
      h("div.lane", boxes && segments.map((segment) => playButton(label, segment, colour))));
    fill(lanes, (boxes || heat) && rows);
    await Promise.all(results.map(async ({ saliency }, at) => heat && saliency && rows[at].append(await heatMap([saliency]))));
  }
}
