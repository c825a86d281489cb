// Whether a correction did what the user meant. Its reference says where it is, and which label it is `instead_of`.
import { editReference } from "../manage/reference-dialog.js";
import { overlap } from "../media/frame.js";
import { link } from "../routes.js";
import { h } from "../ui/dom.js";
import { button, labelList, notice } from "../ui/parts.js";

const SAME_PLACE = 0.5;

/** Of a result or a correction. A segment is a box along the time axis, so that both kinds compare alike. */
export function placesOf({ boxes, segments, metadata }) {
  return [...boxes, ...(segments ?? metadata.segments ?? []).map(({ start, end }) => ({ x: start, y: 0, width: end - start, height: 1 }))];
}

export const isAmong = (places) => (place) => places.some((other) => overlap(place, other) > SAME_PLACE);

/** A correction without places is about the whole file. */
const isAbout = (correction) => (placesOf(correction).length ? isAmong(placesOf(correction)) : () => true);

/** Whether a result shows at a correction's place. One with no outline, such as a scene's, is only roughly placed. */
function isAt(place, result) {
  const found = placesOf(result);
  return !found.length || found.some((each) => overlap(each, place) > (each.polygon ? SAME_PLACE : 0));
}

/**
 * Gives [tone, remark]: whether each place of a correction has the answer that it was taught, and if not, why.
 * `results` are null while they are unknown. `onedit` runs if the user then edits a reference.
 */
export function verdict(context, correction, results, { method, region, filter, onedit }) {
  const { collection, medium } = context;
  const { boxes, labels, metadata, background } = correction;
  if (!results) return ["info"];
  if (region || !filter.every((each) => Object.entries(metadata).some((pair) => pair.join(":") === each))) {
    return ["info", h("p.muted", "It is not checked while the search is narrowed.")];
  }
  const places = placesOf(correction);
  const isThere = (result) => !places.length || places.some((place) => isAt(place, result));
  const isWrong = ({ label }) => (metadata.instead_of ? label === metadata.instead_of && !labels.includes(label) : background);
  const rival = results.find((result) => isWrong(result) && isThere(result));
  const missing = labels.filter((label) => {
    const result = results.find((each) => each.label === label);
    if (!result) return true;
    return boxes.some((box) => box.label === label && !isAt(box, result)) || (!boxes.length && !isThere(result));
  });
  if (!rival && !missing.length) return ["success"];
  const complaint = rival ? [labelList([rival.label]), " is still found there"] : [labelList(missing), " is not found there"];
  return ["warning", h("p", "But ", complaint, ". ", cause())];

  function cause() {
    const train = h("a", { href: link(collection.name, "model") }, "train again");
    if (method === "snn") {
      return ["The classifier knows only what it was trained on: set Method to Best available", collection.trainable && [", or ", train], "."];
    }
    const reference = rival?.matches[0]?.reference;
    if (!reference) return collection.model?.used && collection.trainable ? ["It will count for more when you ", train, "."] : "Teach more examples like it.";
    return [
      `A reference with that label matches just as well, and may be this very ${medium.noun}. `,
      button("Open that reference", async () => (await editReference(context, reference)) && onedit(), { kind: "inline" }),
    ];
  }
}

/** Names the results that went with a correction, though it was not about them. */
export function losses(correction, before, after) {
  const lost = before.filter((result) => {
    const [now, other] = [after.find(({ label }) => label === result.label), result.label !== correction.metadata.instead_of];
    const elsewhere = placesOf(result).filter((place) => other || !isAbout(correction)(place));
    return now ? placesOf(now).length < elsewhere.length : other || elsewhere.length > 0;
  });
  return lost.length > 0 && notice("warning",
    "This also took away other results: ", labelList(lost.map((result) => result.label)), ". Undo brings them back.");
}
