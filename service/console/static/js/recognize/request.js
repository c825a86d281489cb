// For developers: where a request's time went, and how to make the same one from a shell.
import { samplePath } from "../api.js";
import { address, storedKey } from "../http.js";
import { h } from "../ui/dom.js";
import { milliseconds } from "../ui/format.js";
import { card, copyButton, meter } from "../ui/parts.js";

const quoted = (text) => `'${String(text).replaceAll("'", "'\\''")}'`;

/** The key is named by its variable, so that the line is safe to share. */
export function curlLine(api, { file, sample }, query) {
  const curl = storedKey() ? 'curl -s -H "Authorization: Bearer $INSIGNIA_API_KEY"' : "curl -s";
  const url = quoted(address(`${api.path}/recognize`, query));
  if (sample) return `${curl} ${quoted(address(samplePath(sample)))} |\n  ${curl} --data-binary @- \\\n  ${url}`;
  return `${curl} --data-binary ${quoted(`@./${file.name}`)} \\\n  ${url}`;
}

export function requestCard() {
  const code = h("pre");
  return {
    element: card(null, h("div.row.apart", h("h2", "The same with curl"), copyButton("Copy the curl line", code)), code),
    show: (line) => (code.textContent = line),
  };
}

export function timingsCard({ timings_ms: timings, method }) {
  const stages = Object.entries(timings);
  const total = stages.reduce((sum, [, time]) => sum + time, 0);
  return card(null,
    h("div.row.apart", h("h2", `Answered in ${milliseconds(total)}`), h("span.badge", { title: "Method" }, method)),
    h("dl.timings", stages.map(([stage, time]) =>
      [h("dt", stage), h("dd", meter(time / (total || 1)), h("span.numeric", milliseconds(time)))])));
}
