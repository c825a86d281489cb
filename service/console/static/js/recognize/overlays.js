// Results drawn over their query. Both kinds give {element, draw(results, {boxes, heat, region, chosen})}.
import { clipped, drawing, outline, placement } from "../media/frame.js";
import { heatMap } from "../media/heat.js";
import { timeline } from "../media/timeline.js";
import { viewer } from "../media/viewer.js";
import { fill, h } from "../ui/dom.js";
import { score } from "../ui/format.js";
import { arrangeTags } from "./tags.js";

/** Outlines and names over a picture or a video's frame. `onpick(result, box)` runs when one is clicked. */
export function marks(picture, onpick) {
  const element = h("div.layer.marks");
  new ResizeObserver(() => arrangeTags(element)).observe(element);
  return { element, draw };

  function draw(results, chosen) {
    // Drawn worst first, so that the best name lies on top.
    const places = results.toReversed().flatMap((result) => result.boxes.toReversed().map((box) => [box, result]));
    fill(element, drawing(picture, places.map(([box, result]) => outline(box, result.colour))), places.map(anchor));
    arrangeTags(element);

    function anchor([box, result]) {
      const style = { ...placement(clipped(box, picture), picture), "--colour": result.colour };
      return h(`div.anchor${onpick ? ".pickable" : ""}${box === chosen ? ".chosen" : ""}`, { style, onclick: onpick && (() => onpick(result, box)) },
        h("span.tag", h("bdi.clip", result.label), box.mirrored && h("span.mirrored", "mirrored"), h("span.numeric", score(box.score))));
    }
  }
}

export function pictureOverlay({ shown, file }, onpick) {
  const [heatLayer, searched, found] = [h("div.layer"), h("div.layer"), marks(shown, onpick)];
  let painted = "[]";
  return { element: viewer(shown, file.name, heatLayer, searched, found.element), draw };

  async function draw(results, { boxes, heat, region, chosen }) {
    found.draw(boxes ? results : [], chosen);
    fill(searched, region && h("div.region", { style: placement(region, shown) }));
    // A map shows every place that the service gave. Where the slider `hides` some, it is cut to the others.
    const inShares = ({ polygon }) => polygon.map(([x, y]) => [x / shown.width, y / shown.height]);
    const maps = results.filter(({ saliency }) => heat && saliency).map((result) =>
      ({ url: result.saliency, within: result.hides && result.boxes.filter((box) => box.polygon).map(inShares) }));
    const wanted = JSON.stringify(maps);
    if (wanted === painted) return;
    painted = wanted;
    const canvas = maps.length > 0 && (await heatMap(maps));
    if (wanted === painted) fill(heatLayer, canvas);
  }
}

export function soundOverlay({ shown }) {
  const { element, bands, lanes, band, lane } = timeline(shown);
  return { element, draw };

  async function draw(results, { boxes, heat }) {
    fill(bands, boxes && results.map(({ segments, colour }) => segments.map((segment) => band(segment, colour))));
    const rows = results.map((result) => lane({ ...result, segments: boxes ? result.segments : [] }));
    fill(lanes, (boxes || heat) && rows);
    await Promise.all(results.map(async ({ saliency }, at) => heat && saliency && rows[at].lastChild.append(await heatMap([{ url: saliency }]))));
  }
}
