// One query's answer: what is drawn, the list of results, and the controls that change them.
import { colour } from "../media/palette.js";
import { fill, h } from "../ui/dom.js";
import { clock, count, number, score } from "../ui/format.js";
import { button, card, checkbox, field, meter } from "../ui/parts.js";
import { turns } from "../ui/tasks.js";
import { toastError } from "../ui/toast.js";
import { corrections } from "./corrections.js";
import { pictureOverlay, soundOverlay } from "./overlays.js";
import { curlLine, requestCard, timingsCard } from "./request.js";
import { showWhy } from "./why.js";

const METHODS = { auto: "Best available", vote: "Voting", snn: "Classifier" };
const LIMIT = 10;
// A candidate that scores less is not worth a mention.
const FAINTEST = 0.05;
// These stay as they were set from one query to the next.
const settings = { threshold: 0.5, heat: true, boxes: true };

export function answerView(context, query, answer) {
  const { api, collection, medium, signal } = context;
  const options = { limit: LIMIT, method: "auto" };
  const nextTurn = turns(signal);
  const overlay = (medium.sound ? soundOverlay : pictureOverlay)(query);
  const [list, timings] = [h("div.stack.tight"), h("div")];
  const [title, level] = [h("h2", { role: "status", tabindex: -1 }), h("strong.numeric", { "aria-hidden": true })];
  const request = requestCard();
  const correct = corrections(context, query, () => askAgain().then(() => title.focus({ preventScroll: true })));
  // A label keeps its colour when a correction changes the order.
  const colours = new Map();
  let singled = null;

  const slider = h("input", {
    type: "range", min: 0, max: 1, step: 0.01, value: settings.threshold, "aria-label": "Threshold",
    oninput: () => change({ threshold: slider.valueAsNumber }),
  });
  const method = h("select", { onchange: () => askAgain({ method: method.value }).catch(toastError) },
    Object.entries(METHODS).map(([value, name]) => h("option", { value }, name)));
  const toggle = (name, text) => checkbox(text,
    h("input", { type: "checkbox", checked: settings[name], onchange: ({ target }) => change({ [name]: target.checked }) }));
  const size = medium.sound ? clock(answer.duration) : `${number(answer.width)} × ${number(answer.height)}`;
  render();
  return {
    view: [
      h("div.stage", overlay.element),
      h("div.caption",
        h("div.row.apart.muted", h("bdi.clip", query.file.name), h("span.numeric", size)),
        h("div.row.toggles", toggle("boxes", medium.sound ? "Segments" : "Boxes"), toggle("heat", "Heat map"))),
    ],
    panel: [
      card(null,
        h("div.row.apart", title, button("Teach from this", correct.add, { icon: "plus", kind: "quiet" })),
        h("div.threshold", h("span.muted", { "aria-hidden": true }, "Threshold"), slider, level),
        collection.model && field("Method", method), list, correct.element),
      timings, request.element,
    ],
  };

  function change(changes) {
    Object.assign(settings, changes);
    render();
  }

  async function askAgain(changes) {
    answer = await query.ask({ ...options, ...changes }, nextTurn());
    Object.assign(options, changes);
    render();
  }

  function passing() {
    return answer.labels.filter((result) => result.score >= settings.threshold).map((result) => {
      if (!colours.has(result.label)) colours.set(result.label, colour(colours.size));
      return { ...result, colour: colours.get(result.label) };
    });
  }

  function render() {
    const results = passing();
    const next = answer.labels.find((result) => result.score < settings.threshold && result.score >= FAINTEST);
    if (!results.some(({ label }) => label === singled)) singled = null;
    title.textContent = results.length ? `Found ${count(results.length, "label")}` : "Nothing recognised";
    level.textContent = score(settings.threshold);
    fill(list,
      results.length > 0 && h("ol.results", results.map(item)),
      next && nearMiss(next, results.length ? "Next" : "The closest"),
      !next && !results.length && h("p.muted", `It resembles nothing in ${collection.name}. If it should, teach from it.`),
      results.length === options.limit && button("Show more", () => askAgain({ limit: 2 * options.limit })));
    fill(timings, timingsCard(answer));
    request.show(curlLine(api, query, {
      threshold: settings.threshold,
      limit: options.limit === LIMIT ? null : options.limit,
      method: options.method === "auto" ? null : options.method,
    }));
    draw();
  }

  function nearMiss(result, opening) {
    const lower = () => {
      slider.value = Math.floor(100 * result.score) / 100;
      change({ threshold: slider.valueAsNumber });
      slider.focus();
    };
    return h("p.muted", `${opening} is `, h("strong", h("bdi", result.label)), `, at ${score(result.score)}. `,
      button("Show it", lower, { kind: "inline", title: "Lower the threshold to its score" }));
  }

  function draw() {
    for (const each of list.querySelectorAll("[data-label]")) each.ariaPressed = each.dataset.label === singled;
    overlay.draw(passing().filter(({ label }) => singled === null || label === singled), settings).catch(toastError);
  }

  function item(result) {
    const { label, boxes, segments, matches } = result;
    const single = () => {
      singled = singled === label ? null : label;
      draw();
    };
    const action = (text, name, run) => button(text, run, { icon: name, kind: "quiet", "aria-label": `${text}: ${label}` });
    const facts = [
      boxes.length > 0 && count(boxes.length, "place"),
      segments.length > 0 && count(segments.length, "segment"),
      matches[0]?.inliers > 0 && `${count(matches[0].inliers, "point")} matched`,
    ];
    return h("li.result", { style: { "--colour": result.colour } },
      h("button.finding", { type: "button", title: "Show only this label", "data-label": label, onclick: single },
        h("span.dot"), h("bdi.name", label), h("span.score.numeric", score(result.score)),
        meter(result.score), h("small.muted", facts.filter(Boolean).join(" · "))),
      h("div.actions",
        action("Why", "why", () => showWhy(context, query, result)),
        action("Confirm", "check", () => correct.confirm(result)),
        action("Relabel", "edit", () => correct.relabel(result)),
        action("Nothing", "nothing", () => correct.reject(result))));
  }
}
