// Long jobs, followed until they end. They run on the server, so a page that is opened later picks them up.
import { cancelJob, getJob } from "../api.js";
import { fill, h } from "../ui/dom.js";
import { date, percent } from "../ui/format.js";
import { button, card, notice } from "../ui/parts.js";
import { toastError } from "../ui/toast.js";

const TITLES = { import: "Import", train: "Training", prune: "Pruning" };
const POLL_MS = 600;
const running = ({ status }) => status === "queued" || status === "running";

/**
 * The collection's jobs of these kinds: those under way, and the latest.
 * `summary(job)` describes one that succeeded, and `onend` runs when one ends.
 */
export function jobList({ api, signal }, kinds, { summary, onend = () => {} }) {
  const element = h("div.slot.stack");
  const listed = new Set();
  api.jobs(signal).then(({ items }) => {
    const own = items.filter((job) => kinds.includes(job.kind));
    for (const job of own.filter((each, at) => !at || running(each))) element.append(...cardOf(job));
  }, toastError);
  return { element, add };

  function add(job) {
    for (const old of element.querySelectorAll(".ended")) old.remove();
    element.prepend(...cardOf(job));
    element.firstChild.scrollIntoView({ block: "nearest" });
  }

  function cardOf(job) {
    if (listed.has(job.id)) return [];
    listed.add(job.id);
    const [badge, body] = [h("span.badge", { role: "status" }), h("div.stack.tight")];
    const title = h("h2", TITLES[job.kind], " ", h("small.muted", date(job.created_at)));
    const node = card(null, h("div.row.apart", title, badge), body);
    follow(job, badge, body).then((ended) => {
      node.classList.add("ended");
      badge.textContent = ended.status;
      fill(body, outcome(ended));
      if (running(job)) return onend(ended);
    }).catch(toastError);
    return [node];
  }

  async function follow(job, badge, body) {
    const [bar, message] = [h("progress", { "aria-label": TITLES[job.kind] }), h("span.muted.clip")];
    fill(body, bar, h("div.row.apart", message, button("Cancel", () => cancelJob(job.id))));
    let trouble;
    while (running(job)) {
      [badge.textContent, bar.value] = [job.status, job.progress];
      message.textContent = trouble ?? [percent(job.progress), job.message].filter(Boolean).join(" · ");
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      try {
        [job, trouble] = [await getJob(job.id, signal), null];
      } catch (error) {
        // A job outlives a restart of the service, so only a refusal ends the wait.
        if (signal.aborted || (error.status >= 400 && error.status < 500)) throw error;
        trouble = error.message;
      }
    }
    return job;
  }

  function outcome(job) {
    if (job.status === "succeeded") return summary(job);
    if (job.status === "failed") return notice("error", job.error);
    return h("p.muted", job.kind === "import" ? "What it had taught so far stays." : "Nothing was changed.");
  }
}
