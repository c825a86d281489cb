// A past query in small, with the places that a verdict would teach.
import { objectUrl } from "../media/medium.js";
import { thumbnail } from "../media/thumbnail.js";
import { fill, h, svg } from "../ui/dom.js";
import { date, score } from "../ui/format.js";
import { button } from "../ui/parts.js";
import { guessedBox } from "./verdicts.js";

export function picture({ history, medium }, query, signal) {
  const outline = (kind, box) => box && svg(`rect.${kind}`, { x: box.x, y: box.y, width: box.width, height: box.height });
  const places = query.review?.boxes.map((box) => outline("shared", box)) ?? [outline("shared", query.box), outline("guessed", guessedBox(query))];
  return h("span.query", thumbnail({ api: history, medium }, query.id, null, signal),
    query.width && svg("svg", { viewBox: `0 0 ${query.width} ${query.height}`, "aria-hidden": true }, places));
}

export function caption({ review, labels, guess, time }) {
  const guessed = guess ? `${guess.label}? ${score(guess.score)}` : "No guess";
  return [h("bdi.clip", review ? labels.join(", ") || "Nothing" : guessed), h("small.muted", date(time))];
}

/** For a recording. It is fetched only when it is wanted. */
export function listen({ history, medium }, { id }, signal) {
  const element = h("div", button("Listen", async () => {
    fill(element, h("audio", { src: objectUrl(await history.file(id, signal), signal), controls: true, autoplay: true }));
  }, { icon: "play" }));
  return medium.sound && element;
}
