// Long jobs, followed until they end. They run on the server, so a page that is opened later picks them up.
import { may } from "../access.js";
import { cancelJob, getJob } from "../api.js";
import { fill, h } from "../ui/dom.js";
import { date, percent } from "../ui/format.js";
import { button, card, notice } from "../ui/parts.js";
import { toastError } from "../ui/toast.js";

const TITLES = { import: "Import", learn: "Learning", train: "Training", prune: "Pruning", embed: "Embedding the references", scan: "Scan", group: "Grouping" };
const POLL_MS = 600;
// A cancelled import still stores what it had in hand, so its counts are read a few more times.
const SETTLING_POLLS = 5;
const running = ({ status }) => status === "queued" || status === "running";
const pause = () => new Promise((resolve) => setTimeout(resolve, POLL_MS));

/** Show a job's progress in `body`, and its status in `badge`. Resolves to the job once it has ended. */
export async function follow(job, body, signal, { badge, cancellable = may("write") } = {}) {
  const [bar, message] = [h("progress", { "aria-label": TITLES[job.kind] }), h("span.muted.clip")];
  fill(body, bar, h("div.row.apart", message, cancellable && button("Cancel", () => cancelJob(job.id))));
  let trouble;
  while (running(job)) {
    if (badge) badge.textContent = job.status;
    bar.value = job.progress;
    message.textContent = trouble ?? [percent(job.progress), job.message].filter(Boolean).join(" · ");
    await pause();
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

/**
 * The collection's jobs of these kinds: those under way, and the latest.
 * `summary(job)` describes one that has a result.
 */
export function jobList({ api, signal, refresh }, kinds, { summary }) {
  const element = h("div.slot.stack");
  const listed = new Set();
  api.jobs(signal).then(({ items }) => {
    const own = items.filter((job) => kinds.includes(job.kind));
    for (const job of own.filter((each, at) => !at || running(each))) element.append(...cardOf(job));
  }, toastError);
  return { element, add, clear };

  /** Take the jobs that have ended off the page. */
  function clear() {
    for (const old of element.querySelectorAll(".ended")) old.remove();
  }

  /** A job that is not `alone` leaves those on show that have ended. */
  function add(job, { alone = true } = {}) {
    if (alone) clear();
    element.prepend(...cardOf(job));
    element.firstChild.scrollIntoView({ block: "nearest" });
  }

  function cardOf(job) {
    if (listed.has(job.id)) return [];
    listed.add(job.id);
    const [badge, body] = [h("span.badge", { role: "status" }), h("div.stack.tight")];
    const title = h("h2", TITLES[job.kind], job.filename && [" of ", h("bdi", job.filename)], " ", h("small.muted", date(job.created_at)));
    const node = card(null, h("div.row.apart", title, badge), body);
    follow(job, body, signal, { badge }).then(async (ended) => {
      node.classList.add("ended");
      badge.textContent = ended.status;
      fill(body, outcome(ended));
      if (!running(job)) return;
      await refresh();
      for (let left = ended.kind === "import" && ended.status === "cancelled" ? SETTLING_POLLS : 0; left; left--) {
        await pause();
        fill(body, outcome(await getJob(job.id, signal)));
      }
    }).catch((error) => signal.aborted || fill(body, notice("error", error.message)));
    return [node];
  }

  function outcome(job) {
    const partial = ["import", "learn"].includes(job.kind) && job.result;
    return [
      job.status === "failed" && notice("error", job.error),
      (job.status === "succeeded" || partial) && summary(job),
      job.status === "cancelled" && !partial && h("p.muted", "It was stopped before it had finished."),
    ];
  }
}
