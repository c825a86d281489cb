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

/** Why the results go against a correction, or nothing if it holds. `onedit` runs if the user then edits a reference. */
export function objection(context, correction, results, { method, narrowed, onedit }) {
  const { collection, medium } = context;
  const rival = results.find(({ label }) => label === correction.metadata.instead_of && !correction.labels.includes(label));
  const stays = rival && (!placesOf(rival).length || placesOf(rival).some(isAbout(correction)));
  const missing = narrowed ? [] : correction.labels.filter((label) => !results.some((result) => result.label === label));
  if (!stays && !missing.length) return null;
  return h("p", "But ", stays ? [labelList([rival.label]), " is still found there"] : [labelList(missing), " is not found"], ". ", cause());

  function cause() {
    const train = h("a", { href: link(collection.name, "model") }, "train again");
    if (method === "snn") return ["The classifier knows only what it was trained on: set Method to Best available, or ", train, "."];
    const reference = stays && rival.matches[0]?.reference;
    if (!reference) return collection.model ? ["It will count for more when you ", train, "."] : "Teach more examples like it.";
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
