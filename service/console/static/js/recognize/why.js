// Why a label was given: the query beside a matched reference, with a line for each verified match.
import { thumbnail } from "../media/thumbnail.js";
import { timeline } from "../media/timeline.js";
import { openDialog } from "../ui/dialog.js";
import { fill, h, svg } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { checkbox, empty } from "../ui/parts.js";
import { fillLater, turns } from "../ui/tasks.js";

const [SIDE, GAP] = [1000, 40];

export function showWhy(context, query, { label, matches }) {
  const { api, medium } = context;
  const title = `Why ${label}?`;
  if (!matches.length) {
    openDialog(title, empty("model", "No single reference stands behind it",
      `The score comes from many small likenesses together. The heat map shows which parts of the ${medium.noun} count most.`));
    return;
  }
  const closed = new AbortController();
  const nextTurn = turns(closed.signal);
  const [stage, caption] = [h("div.stage.tall"), h("p.muted", { role: "status" })];
  const zoom = h("input", { type: "checkbox", checked: true });
  const choices = matches.map((match, at) =>
    h("button.match", { type: "button", "aria-label": `Reference ${at + 1}`, onclick: () => choose(at) },
      thumbnail(context, match.reference, null, closed.signal), h("small.numeric", count(match.inliers, "point"))));
  const content = h("div.stack.tight", stage,
    h("div.caption", caption, !medium.sound && checkbox("Zoom to the matches", zoom)),
    matches.length > 1 && h("div.samples", choices));
  openDialog(title, content, { wide: true }).addEventListener("close", () => closed.abort());
  choose(0);

  function choose(at) {
    const signal = nextTurn();
    const { reference: id, inliers, pairs } = matches[at];
    for (const choice of choices) choice.ariaCurrent = choice === choices[at] ? "true" : null;
    fillLater(stage, signal, async () => {
      const reference = await api.reference(id, signal);
      const shown = await medium.loadReference(api, reference, signal);
      const name = [h("strong", h("bdi", reference.filename ?? id)), reference.external_id && [" (id ", h("bdi", reference.external_id), ")"]];
      if (medium.sound) {
        fill(caption, "It sounds like the reference ", name, ".");
        return timeline(shown).element;
      }
      fill(caption, `${count(inliers, "point")} of the query match the reference `, name, " and agree in layout.");
      const draw = () => comparison([query.shown, shown], pairs ?? [], zoom.checked, stage.clientWidth < 500);
      zoom.onchange = () => fill(stage, draw());
      return draw();
    });
  }
}

/** `pairs` are [query x, query y, reference x, reference y]. */
function comparison(pictures, pairs, zoomed, stacked) {
  const panels = pictures.map((picture, side) => {
    const points = pairs.map((pair) => pair.slice(2 * side, 2 * side + 2));
    const part = zoomed && points.length ? around(points, picture) : { ...picture, x: 0, y: 0 };
    const scale = SIDE / Math.max(part.width, part.height);
    return { picture, points, part, scale, width: part.width * scale, height: part.height * scale };
  });
  const [first, second] = panels;
  const width = stacked ? Math.max(first.width, second.width) : first.width + GAP + second.width;
  const height = stacked ? first.height + GAP + second.height : Math.max(first.height, second.height);
  panels.forEach((panel, side) => {
    panel.x = (width - panel.width) * (stacked ? 0.5 : side);
    panel.y = (height - panel.height) * (stacked ? side : 0.5);
  });
  const [from, to] = panels.map(({ points, part, scale, x, y }) =>
    points.map(([across, down]) => [x + (across - part.x) * scale, y + (down - part.y) * scale]));
  const lines = pairs.map((_, at) => {
    // The hue follows the place in the reference, so a line can be told from those that cross it.
    const style = { "--colour": `hsl(${40 + (280 * (to[at][1] - second.y)) / second.height} 95% 62%)` };
    return svg("g", { style },
      svg("line.pair", { x1: from[at][0], y1: from[at][1], x2: to[at][0], y2: to[at][1] }),
      svg("path.pair.reach", { d: `M${from[at]}L${to[at]}` }),
      svg("path.pair.ends", { d: `M${from[at]}h0M${to[at]}h0` }));
  });
  const description = { role: "img", "aria-label": "The query beside the reference, with lines between their matches" };
  const em = SIDE / (stacked ? 20 : 34);
  const names = panels.map(({ x, y }, side) =>
    svg("text", { x: x + 0.6 * em, y: y + 1.4 * em, "font-size": em }, side ? "Reference" : "Query"));
  // Hundreds of solid lines would hide the pictures.
  const style = { "--ink": Math.max(0.25, Math.min(0.9, 45 / pairs.length)) };
  return svg("svg.comparison", { viewBox: `0 0 ${width} ${height}`, ...description },
    panels.map(panelImage), svg("g.pairs", { style }, lines), names);
}

const panelImage = ({ picture, part, x, y, width, height }) =>
  svg("svg", { x, y, width, height, viewBox: [part.x, part.y, part.width, part.height].join(" ") },
    svg("image", { href: picture.url, width: picture.width, height: picture.height, preserveAspectRatio: "none" }));

/** The part of a picture that holds the points, with a margin. */
function around(points, { width, height }) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
  const margin = Math.max(0.35 * (right - left), 0.35 * (bottom - top), 0.05 * Math.max(width, height));
  const [x, y] = [Math.max(0, left - margin), Math.max(0, top - margin)];
  return { x, y, width: Math.min(width, right + margin) - x, height: Math.min(height, bottom + margin) - y };
}
