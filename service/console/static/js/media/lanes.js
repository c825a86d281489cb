// Time from left to right: its scale, and a named lane for each label. Recordings and videos share these.
import { h } from "../ui/dom.js";
import { clock } from "../ui/format.js";

export const along = (seconds, duration) => `${(100 * seconds) / duration}%`;

/** The style that lays an element over a segment. */
export const stretch = ({ start, end }, duration) => ({ left: along(start, duration), width: along(end - start, duration) });

export const timeScale = (duration) =>
  h("div.times", { "aria-hidden": true }, [0, 1, 2, 3, 4].map((quarter) => h("span", clock((duration * quarter) / 4))));

/** The time under a click on an element that spans the whole duration. */
export function timeAt({ clientX, currentTarget }, duration) {
  const { left, width } = currentTarget.getBoundingClientRect();
  return duration * Math.max(0, Math.min(1, (clientX - left) / width));
}

/** `onsegment(segment, event)` runs when one is pressed, and `verb` says what that does. */
export function lane({ label, colour, segments }, duration, { verb, onsegment, onclick }) {
  const buttons = segments.map((segment) => {
    const title = `${verb} ${label}, ${clock(segment.start)} to ${clock(segment.end)}`;
    return h("button.segment", {
      type: "button", title, "aria-label": title, style: stretch(segment, duration), onclick: (event) => onsegment(segment, event),
    });
  });
  return h("div.lane", { style: { "--colour": colour } }, h("bdi.clip", label), h("div.track", { onclick }, buttons));
}
