// One query's answer: what is drawn, the list of results, and the controls that change them.
import { may } from "../access.js";
import { labelColours } from "../media/palette.js";
import { fill, h } from "../ui/dom.js";
import { clock, count, number, score } from "../ui/format.js";
import { metadataList } from "../ui/metadata.js";
import { button, card, checkbox, errorNotice, meter } from "../ui/parts.js";
import { turns } from "../ui/tasks.js";
import { toastError } from "../ui/toast.js";
import { corrections } from "./corrections.js";
import { optionsCard, parameters } from "./options.js";
import { pictureOverlay, soundOverlay } from "./overlays.js";
import { curlLine, requestCard, timingsCard } from "./request.js";
import { showSources } from "./sources.js";
import { truncationNotice } from "./truncation.js";
import { showWhy } from "./why.js";

const [SERVICE_LIMIT, LIMIT] = [10, 50];
// A candidate that scores less is not worth a mention.
const FAINTEST = 0.05;
// With more labels than this, only the one that is singled out shows its buttons.
const FEW = 4;
// These stay as they were set from one query to the next.
const layers = { heat: true, boxes: true };

/** Asks, and resolves to the `view` and `panel` of the answer. `options` are the page's. */
export async function answerView(context, query, options) {
  const { api, collection, medium, signal, watch } = context;
  const nextTurn = turns(signal);
  const floor = Math.min(FAINTEST, collection.threshold);
  // The slider belongs to this query, and gives way when the collection's threshold is set anew.
  const threshold = () => (query.slider?.instead === collection.threshold ? query.slider.value : collection.threshold);
  let [limit, singled, place] = [LIMIT, null, null];
  // Nothing is decoded in the browser until the service has accepted it.
  let answer = await ask();
  let stale = false;
  const shown = { duration: answer.duration, ...(await medium.load(query.file, signal)) };
  // The options card edits the query's region in place.
  const seen = Object.assign(query, { shown });

  const overlay = (medium.sound ? soundOverlay : pictureOverlay)(seen, pick);
  const [list, timings, trouble] = [h("div.stack.tight", { tabindex: -1 }), h("div"), h("div.slot")];
  const [title, level] = [h("h2", { role: "status", tabindex: -1 }), h("strong.numeric", { "aria-hidden": true })];
  const request = requestCard();
  const colourOf = labelColours();
  // A correction is judged by what a program gets, wherever the slider stands.
  const usual = () => (stale ? null : passing(collection.threshold));
  const correct = may("write") ? corrections(context, seen, options, { results: usual, askAgain }) : null;
  const slider = h("input", {
    type: "range", min: floor, max: 1, step: 0.01, value: threshold(), "aria-label": "Threshold",
    oninput: () => setThreshold(slider.valueAsNumber),
  });
  const size = medium.sound ? clock(answer.duration) : `${number(answer.width)} × ${number(answer.height)}`;
  watch(render, signal);
  return {
    view: [
      h("div.stage", overlay.element),
      h("div.caption",
        h("div.row.apart.muted", h("bdi.clip", query.file.name), h("span.numeric", size)),
        h("div.row.toggles", toggle("boxes", medium.sound ? "Segments" : "Boxes"), toggle("heat", "Heat map"))),
    ],
    panel: [
      card(null, title,
        h("div.threshold", h("span.muted", { "aria-hidden": true }, "Threshold"), slider, level),
        trouble, correct?.element, list,
        h("div.row.further",
          correct && button("Teach from this", correct.add, { icon: "plus" }),
          button("Find the source", () => showSources(context, seen, parameters({ ...options, method: "auto" }, query.region)), { icon: "search" }))),
      optionsCard(context, options, { query, shown, onchange: askAgain }),
      timings, request.element,
    ],
  };

  // Faint candidates are asked for too, so that the slider needs no further request.
  function ask() {
    // Only the first time is a use of the service that its history should show.
    const history = query.asked ? false : null;
    query.asked = true;
    return api.recognize(query.file, { ...parameters(options, query.region), limit, threshold: floor, explain: true, history }, nextTurn());
  }

  /** Resolves to whether there is a new answer. */
  async function askAgain() {
    [list.ariaBusy, stale] = ["true", true];
    fill(trouble);
    correct?.render();
    try {
      // What was singled out may hide what has changed.
      [answer, singled, place, stale] = [await ask(), null, null, false];
      list.ariaBusy = null;
      render();
      return true;
    } catch (error) {
      // The list stays dimmed: it is the answer to another question.
      if (error.name !== "AbortError") fill(trouble, errorNotice(error, askAgain));
      return false;
    }
  }

  function showMore() {
    limit *= 2;
    return askAgain();
  }

  function toggle(name, text) {
    const onchange = ({ target }) => {
      layers[name] = target.checked;
      draw();
    };
    return checkbox(text, h("input", { type: "checkbox", checked: layers[name], onchange }));
  }

  function setThreshold(value) {
    slider.value = value;
    query.slider = { value: slider.valueAsNumber, instead: collection.threshold };
    render();
  }

  function passing(least = threshold()) {
    const passes = (each) => each.score >= least;
    return answer.labels.filter(passes).map((result) => ({
      ...result, boxes: result.boxes.filter(passes), colour: colourOf(result.label),
      hides: result.boxes.some((box) => box.polygon && !passes(box)),
    }));
  }

  function render() {
    const results = passing();
    const next = answer.labels.find((result) => result.score < threshold());
    const places = results.reduce((sum, { boxes }) => sum + boxes.length, 0);
    if (!results.some(({ label }) => label === singled)) singled = null;
    if (!results.some(({ boxes }) => boxes.includes(place))) place = null;
    title.textContent = !results.length ? "Nothing recognised"
      : `Found ${count(results.length, "label")}${places > results.length ? `, in ${count(places, "place")}` : ""}`;
    [slider.value, level.textContent] = [threshold(), score(threshold())];
    // Labels that were left out score less than the last one here, so they matter only if that one passes.
    const cut = answer.truncated.filter((what) => what !== "labels" || !next);
    const scrolled = list.querySelector(".results")?.scrollTop;
    fill(list,
      truncationNotice(cut),
      results.length > 0 && h("ol.results", results.map((result) => item(result, results.length <= FEW))),
      next && nearMiss(next, results.length ? "Next" : "The closest"),
      !next && !results.length && h("p.muted", `It resembles nothing in ${collection.name}.`, correct && " If it should, teach from it."),
      cut.includes("labels") && button("Show more", showMore));
    list.querySelector(".results")?.scrollTo(0, scrolled);
    correct?.render();
    fill(timings, timingsCard(answer));
    request.show(curlLine(api, query, {
      threshold: threshold(), limit: results.length > SERVICE_LIMIT ? limit : null, ...parameters(options, query.region),
    }));
    draw();
  }

  function nearMiss(result, opening) {
    const lower = () => {
      setThreshold(Math.floor(100 * result.score) / 100);
      slider.focus();
    };
    return h("p.muted", `${opening} is `, h("strong", h("bdi", result.label)), `, at ${score(result.score)}. `,
      button("Show it", lower, { kind: "inline", title: "Lower the threshold to its score" }));
  }

  function draw() {
    const results = passing().filter(({ label }) => place || singled === null || label === singled);
    overlay.draw(results, { ...layers, region: query.region, chosen: place }).catch(toastError);
  }

  /** A click on one box makes its label's buttons about that box alone. */
  function pick({ label }, box) {
    [singled, place] = box === place ? [null, null] : [label, box];
    render();
    const item = list.querySelector(".result:has([aria-pressed=true])");
    item?.parentElement.scrollTo(0, item.offsetTop);
  }

  function item(result, open) {
    const { label, boxes, segments, matches, metadata } = result;
    const single = () => {
      [singled, place] = [singled === label ? null : label, null];
      render();
    };
    const one = label === singled && place;
    const subject = one ? { ...result, boxes: [place] } : result;
    const action = (text, name, run) => button(text, run, { icon: name, kind: "quiet", "aria-label": `${text}: ${label}` });
    const mirrored = subject.boxes.filter((box) => box.mirrored).length;
    const facts = [
      one ? `Only the chosen place, at ${score(place.score)}` : boxes.length > 0 && count(boxes.length, "place"),
      mirrored > 0 && (mirrored === subject.boxes.length ? "mirrored" : `${number(mirrored)} mirrored`),
      segments.length > 0 && count(segments.length, "segment"),
      !one && matches[0]?.inliers > 0 && `${count(matches[0].inliers, "point")} matched`,
      result.external_id && `id ${result.external_id}`,
      matches[0]?.external_id && `reference ${matches[0].external_id}`,
    ];
    const unfolded = open || label === singled;
    return h("li.result", { style: { "--colour": result.colour } },
      h("button.finding", { type: "button", title: "Show only this label", "data-key": label, "aria-pressed": label === singled, onclick: single },
        h("span.dot"), h("bdi.name", label), h("span.copies.numeric", boxes.length > 1 && `× ${number(boxes.length)}`),
        h("span.score.numeric", score(result.score)),
        unfolded && [meter(result.score), h("small.muted", facts.filter(Boolean).join(" · "))]),
      unfolded && metadataList(metadata),
      unfolded && may("read") && h("div.actions",
        action("Why", "why", () => showWhy(context, seen, result)),
        correct && [
          action("Confirm", "check", () => correct.confirm(subject)),
          action("Relabel", "edit", () => correct.relabel(subject)),
          action("Nothing", "nothing", () => correct.reject(subject)),
        ]));
  }
}
