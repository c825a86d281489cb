// What a correction did to the answer, where that is not what the user meant.
import { editReference } from "../manage/reference-dialog.js";
import { overlap } from "../media/frame.js";
import { link } from "../routes.js";
import { namesIn } from "../teach/queue.js";
import { h } from "../ui/dom.js";
import { button, labelList, notice } from "../ui/parts.js";

export const SAME_PLACE = 0.5;

/** A segment as a box along the time axis, so that both kinds of place compare alike. */
export const asBox = ({ start, end }) => ({ x: start, y: 0, width: end - start, height: 1 });

const placesOf = ({ boxes, segments }) => [...boxes, ...segments.map(asBox)];

/** `annotation` was taught at `places`, about the label `corrected`. `onedit` runs if the user then edits a reference. */
export function verdict(context, { annotation, places, corrected, before, after, method, onedit }) {
  const taught = annotation.background ? [] : namesIn(annotation);
  const here = (place) => places.some((other) => overlap(place, other) > SAME_PLACE);
  const found = (label) => after.find((result) => result.label === label);
  const rival = !taught.includes(corrected) && found(corrected);
  const stays = rival && (!placesOf(rival).length || placesOf(rival).some(here));
  const missing = taught.filter((label) => !found(label.normalize()));
  const lost = before.filter((result) => {
    const now = found(result.label);
    const elsewhere = placesOf(result).filter((place) => result.label !== corrected || !here(place));
    return now ? placesOf(now).length < elsewhere.length : elsewhere.length > 0 || result.label !== corrected;
  });
  return [
    (stays || missing.length > 0) && notice("warning",
      "It is stored, but ", stays ? [labelList([corrected]), " is still found there"] : [labelList(missing), " is not found"], ". ", cause()),
    lost.length > 0 && notice("warning",
      "This also took away other results: ", labelList(lost.map((result) => result.label)), ". Undo brings them back."),
  ];

  function cause() {
    const { collection, medium } = context;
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
