// Whether the service answers. A request has no time limit of its own, since a long upload or a large photo
// may take minutes: it is given up only when the service as a whole has fallen silent.

const PROBE_MS = 2000;
const SILENCE_MS = 20_000;
const waiting = new Set();
let [lastHeard, outage, timer, probing] = [0, null, null, false];

/** The service gave a sign of life. */
export function heard() {
  lastHeard = Date.now();
  outage?.end();
  outage = null;
}

/** Run `giveUp` if the service falls silent before `ended` resolves. */
export async function unlessSilent(ended, giveUp) {
  if (!waiting.size) lastHeard = Date.now();
  waiting.add(giveUp);
  timer ??= setInterval(check, PROBE_MS);
  await ended;
  waiting.delete(giveUp);
}

/** A request got no answer. Resolves when the service answers again. */
export function outageOver() {
  if (!outage) {
    outage = {};
    outage.over = new Promise((resolve) => (outage.end = resolve));
  }
  timer ??= setInterval(check, PROBE_MS);
  return outage.over;
}

function check() {
  if (!waiting.size && !outage) {
    clearInterval(timer);
    timer = null;
    return;
  }
  // A hidden tab's timers are slowed down, so silence counts only while a probe is out.
  if (probing || Date.now() - lastHeard < PROBE_MS) return;
  probing = true;
  const sent = Date.now();
  fetch("healthz", { cache: "no-store", signal: AbortSignal.timeout(SILENCE_MS) })
    .then(({ ok }) => ok && heard(), ({ name }) => {
      if (name === "TimeoutError" && lastHeard < sent) for (const giveUp of waiting) giveUp();
    })
    .finally(() => (probing = false));
}
