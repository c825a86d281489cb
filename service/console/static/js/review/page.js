// The queries that were doubtful or not recognised, a group at a time. One key says what the group shows.
import { may } from "../access.js";
import { getJob } from "../api.js";
import { go, link } from "../routes.js";
import { labelInput } from "../teach/label-input.js";
import { ask, confirmDelete } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { count, number, percent } from "../ui/format.js";
import { pager } from "../ui/pager.js";
import { button, card, checkbox, empty, field, heading, linkButton, notice, select, spinner } from "../ui/parts.js";
import { fillLater, turns } from "../ui/tasks.js";
import { toast, toastError } from "../ui/toast.js";
import { historyApi } from "./api.js";
import { caption, listen, picture } from "./tile.js";
import { commonGuess, confirming, dismissing, judge, MOST_TAUGHT, relabelling, teaching } from "./verdicts.js";

const VIEWS = { waiting: "Doubtful and unrecognised", recognized: "Recognised", reviewed: "Reviewed" };
const [UP_NEXT, POLL_MS] = [5, 400];

export function reviewPage(outer) {
  const context = { ...outer, history: historyApi(outer.api) };
  const { collection, query } = context;
  const view = Object.hasOwn(VIEWS, query.get("view")) ? query.get("view") : "waiting";
  const onchange = ({ target }) => go(link(collection.name, "review", { view: target.value }));
  const title = heading("Review", "What the collection was asked, and was unsure of. Each verdict teaches it, and tests it.",
    select(VIEWS, view, { onchange, "aria-label": "Which queries" }));
  if (view === "reviewed") return [title, reviewed(context)];
  if (collection.history_days) return [title, desk(context, view)];
  return [title, card(null, empty("review", "No queries are kept", "The history is off, so no file that is sent to this collection is stored.",
    may("write") && linkButton("Turn it on in Settings", link(collection.name, "settings"), { kind: "primary" })))];
}

function reviewed(context) {
  const { history, collection, signal } = context;
  const takeBack = (id) => history.undoReview(id).then(list.reload);
  const tile = (query, until) => h("li.stack.tight", h("div.tile.still", picture(context, query, until), caption(query)),
    listen(context, query, until),
    h("div.row.apart", h("span.badge", query.review.teach ? "taught" : "test"), may("write") && button("Take back", () => takeBack(query.id), { kind: "inline" })));
  const list = pager(signal, (cursor, until) => history.queries({ status: "reviewed", cursor, limit: 48 }, until), (items, until) => items.length
    ? h("div.stack", h("p.muted", "They are your test set: ", h("code", `insignia evaluate ${collection.name} --reviewed`)), h("ul.tiles", items.map((each) => tile(each, until))))
    : card(null, empty("review", "Nothing is reviewed yet", "Reviewed queries stay until you delete them, as your own test set.")));
  return list.element;
}

function desk(context, view) {
  const { api, history, signal } = context;
  const [body, grouping, nextTurn] = [h("div.stack", { tabindex: -1 }), h("div.slot"), turns(signal)];
  const teach = h("input", { type: "checkbox", checked: true });
  // `verdicts` holds the ids that each verdict reviewed, for Undo.
  const [skipped, verdicts, keys] = [new Set(), [], new Map()];
  let busy = false;
  addEventListener("keydown", onkey, { signal });
  // Nothing is shown before the groups are made, or one could change under a finger that is on its way to a key.
  (view === "waiting" && may("write") ? group() : Promise.resolve()).catch(toastError).then(show);
  return [grouping, body];

  async function group() {
    if (!(await history.groups({ limit: 1 }, signal)).ungrouped) return;
    const underWay = (job) => job.kind === "group" && ["queued", "running"].includes(job.status);
    let job = (await api.jobs(signal)).items.find(underWay) ?? (await history.startGrouping());
    let patient = true;
    const start = button("Start without waiting", () => (patient = false));
    for (; patient && underWay(job); job = await getJob(job.id, signal)) {
      fill(grouping, card(null, h("div.row.apart", spinner(`Finding the photos of one thing… ${percent(job.progress)}`), start)));
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
    fill(grouping, job.error && notice("error", job.error));
  }

  async function load(until) {
    const groups = [];
    let page = {};
    while (page.next !== null && groups.length <= UP_NEXT) {
      const options = { cursor: page.next, limit: 20 };
      page = await (view === "waiting" ? history.groups(options, until) : history.queries({ ...options, status: view }, until));
      const items = view === "waiting" ? page.items : page.items.map((each) => ({ size: 1, queries: [each] }));
      groups.push(...items.filter(({ queries }) => !skipped.has(queries[0].id)));
    }
    return { groups, waiting: page.waiting };
  }

  function show() {
    const until = nextTurn();
    keys.clear();
    // The verdicts of the group that is leaving must not be given twice.
    fill(body);
    fillLater(body, until, async () => {
      const { groups: [first, ...others], waiting } = await load(until);
      until.throwIfAborted();
      const undo = verdicts.length > 0 && action("u", "Take back", takeBack, "quiet");
      if (!first) {
        return card(null, empty("check", "Nothing to review", skipped.size ? "Those that you skipped come back with the page." : "New queries show up here.", undo));
      }
      const preview = ({ size, queries }) =>
        h("li.tile.still", picture(context, queries[0], until), h("bdi", size > 1 ? `${number(size)} of one thing` : "Alone"));
      return [current(first, waiting, undo, until), others.length > 0 && [h("h2", "Up next"), h("ul.tiles", others.slice(0, UP_NEXT).map(preview))]];
    });
  }

  function current({ size, queries }, waiting, undo, until) {
    const leftOut = new Set();
    const chosen = () => queries.filter((each) => !leftOut.has(each));
    const guess = commonGuess(queries);
    const tile = (query) => {
      const onclick = ({ currentTarget }) => {
        if (!leftOut.delete(query)) leftOut.add(query);
        currentTarget.ariaPressed = !leftOut.has(query);
      };
      return h("li.stack.tight", h("button.tile", { type: "button", "aria-pressed": true, onclick }, picture(context, query, until), caption(query)),
        listen(context, query, until));
    };
    const noun = context.medium.sound ? "recording" : "photo";
    return card(null,
      h("div.row.apart", h("h2", size > 1 ? `${count(size, noun)} of one thing` : `One ${noun}`), waiting && h("span.muted.numeric", `${number(waiting)} waiting`)),
      h("div.row.verdicts",
        may("write") && [
          guess && action("c", ["Confirm ", h("bdi.clip", guess)], () => give(chosen(), confirming(guess, context), guess), "primary"),
          guess && action("r", "Relabel", () => name("Relabel", chosen(), relabelling)),
          action("t", "Teach a label", () => name("Teach", chosen(), teaching), guess ? "plain" : "primary"),
          action("n", "Nothing", () => give(chosen(), dismissing, "nothing")),
          action("f", "Forget", () => forget(chosen()), "quiet"),
        ],
        action("s", "Skip", () => skipped.add(queries[0].id), "quiet"), undo),
      may("write") && checkbox(size > MOST_TAUGHT ? `Teach ${MOST_TAUGHT} of them, and keep the others as tests` : "Teach. Without the tick, a verdict is only kept as a test", teach),
      size > 1 && h("small.muted", `Click a ${noun} to leave it out.`, size > queries.length && ` These are the newest ${queries.length}.`),
      h(`ul.tiles.${size > 2 ? "many" : "few"}`, queries.map(tile)));
  }

  /** A button that `key` presses too. Unless `run` resolves to null, the next group is shown. */
  function action(key, text, run, kind = "plain") {
    const element = button([text, h("kbd", { "aria-hidden": true }, key.toUpperCase())], async () => {
      if (busy) return;
      busy = true;
      let outcome;
      try {
        outcome = await run();
      } finally {
        busy = false;
        if (outcome !== null) show();
      }
    }, { kind, "aria-keyshortcuts": key, "data-key": key });
    keys.set(key, element);
    return element;
  }

  function onkey(event) {
    const typing = event.target.matches("input:not([type=checkbox]), select, textarea") || document.querySelector("dialog[open]");
    const element = keys.get(event.key?.toLowerCase());
    if (!element || typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    element.click();
  }

  async function give(queries, say, label) {
    const done = [];
    try {
      const taught = await judge(history, queries, say, teach.checked, done);
      toast(`Reviewed ${number(done.length)} as ${label}, and taught ${number(taught)}.`);
    } finally {
      if (done.length) verdicts.push(done);
    }
  }

  function name(verb, queries, saying) {
    const { input, element } = labelInput(api, { required: true, maxlength: 200, autofocus: true });
    const submit = () => give(queries, saying(input.value.trim()), input.value.trim());
    const title = queries.length === 1 ? "What does it show?" : `What do these ${number(queries.length)} show?`;
    return ask({ title, content: field("Label", element), action: verb, submit });
  }

  function forget(queries) {
    return confirmDelete(`Forget ${count(queries.length, "file")}?`, "This cannot be undone.", async () => {
      for (const { id } of queries) await history.forget(id);
    });
  }

  async function takeBack() {
    for (const id of verdicts.at(-1)) {
      await history.undoReview(id).catch((error) => {
        if (error.status !== 404) throw error;
      });
    }
    toast(`Took back ${count(verdicts.pop().length, "review")}.`);
  }
}
