import { notice } from "../ui/parts.js";

const CAUSES = {
  labels: "There are more labels than were asked for.",
  references: "There are more references than are listed.",
  places: "There were more likely places than the service checks in one request. A smaller region finds the rest.",
  resolution: "It was searched at less than its full resolution, so small things may be missing.",
  network: "The neural network had time for only some of the places.",
  frames: "The file has several frames, and only the first was looked at.",
  pages: "The file has several pages, and only the first was looked at.",
};

/** Says what a limit left out of an answer, if anything. */
export const truncationNotice = (truncated = []) => truncated.length > 0 &&
  notice("warning", "This answer may be incomplete. ", truncated.map((limit) => CAUSES[limit] ?? `It reached the limit on ${limit}.`).join(" "));
