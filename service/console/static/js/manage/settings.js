// What a collection keeps for all its requests: its threshold, the neural network, its history and its public filters.
import { confirmDelete } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { bytes, count } from "../ui/format.js";
import { button, card, errorNotice, field, heading, notice, whileBusy } from "../ui/parts.js";
import { toast } from "../ui/toast.js";
import { jobList } from "./jobs.js";

export function settingsPage(context) {
  const { collection } = context;
  const jobs = jobList(context, ["embed"], { summary });
  return [
    heading("Settings", `They hold for every request to ${collection.name}, from any program.`),
    h("div.columns", thresholdCard(context), networkCard(context, jobs), historyCard(context), filtersCard(context)),
    jobs.element,
  ];
}

const summary = ({ result: { embedded, unreadable } }) => [
  notice("success", `Embedded ${count(embedded, "region")}.`),
  unreadable.length > 0 && notice("warning", "These could not be read:", unreadable.map((cause) => h("p", cause))),
];

/** A card with one field. `save()` resolves to the words for a toast, or to nothing if the user backed out. */
function settingCard(title, explanation, control, save) {
  const [send, problem] = [h("button.button.primary", { "aria-label": `Save ${title.toLowerCase()}` }, "Save"), h("div.slot")];
  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(send, async () => {
      const saved = await save();
      fill(problem);
      if (saved) toast(saved);
    }).catch((error) => fill(problem, errorNotice(error)));
  };
  return card(title, h("p.muted", explanation), h("form.row.controls", { onsubmit }, control, send), problem);
}

function thresholdCard({ api, collection }) {
  const input = h("input", { type: "number", min: 0, max: 1, step: "any", required: true, value: collection.threshold });
  return settingCard("Threshold",
    "The lowest score that counts as found, for requests that name none. A higher one gives fewer wrong answers, and misses more.",
    h("div.amount", field("From 0 to 1", input)),
    async () => `The threshold is now ${(await api.edit({ threshold: input.valueAsNumber })).threshold}.`);
}

function historyCard({ api, collection, watch, refresh }) {
  const [input, size] = [h("input", { type: "number", min: 0, max: 3650, step: 1, required: true, value: collection.history_days }), h("span")];
  watch(() => fill(size, collection.history_bytes > 0 && ` It takes ${bytes(collection.history_bytes)} now.`));
  return settingCard("History",
    ["Keeps each query's file and answer for so many days, to review and to learn from. 0 keeps none.", size],
    h("div.amount", field("Days", input)),
    async () => {
      const days = input.valueAsNumber;
      const submit = () => api.edit({ history_days: days }).then(refresh).then(() => true);
      const shorter = days < collection.history_days && collection.history_bytes > 0;
      const consequence = `${days ? "Older" : "All"} queries are deleted, except those that were reviewed.`;
      const saved = await (shorter ? confirmDelete("Shorten the history?", consequence, submit) : submit());
      return saved && (days ? `Queries are now kept for ${count(days, "day")}.` : "Queries are not kept.");
    });
}

function filtersCard({ api, collection }) {
  const input = h("textarea", { rows: 2, autocapitalize: "off" }, collection.public_filters.join("\n"));
  return settingCard("Public filters",
    "The metadata on which a key that can only recognise may filter. Whoever has such a key can find these values out by trying.",
    h("div.grow", field("Metadata keys, one a line", input)),
    async () => {
      const saved = await api.edit({ public_filters: input.value.split("\n").map((key) => key.trim()).filter(Boolean) });
      return `Public filters: ${saved.public_filters.join(", ") || "none"}.`;
    });
}

function networkCard({ api, collection, watch, refresh }, jobs) {
  if (collection.features !== "sift") {
    return card("Neural network", h("p.muted", `Its second opinion is for collections of particular things. This one has ${collection.features} features.`));
  }
  const [state, controls] = [h("span.badge"), h("div.row.controls")];
  const turn = async (network) => {
    const { job } = await api.edit({ network });
    if (job) jobs.add(job);
    await refresh();
  };
  watch(() => {
    const { network } = collection;
    state.textContent = network ? "on" : "off";
    fill(controls, button(network ? "Turn off" : "Turn on", () => turn(!network), { kind: network ? "plain" : "primary", "data-key": "network" }));
  });
  return card(null, h("div.row.apart", h("h2", "Neural network"), state),
    h("p.muted", "A second opinion that tells look-alikes apart and finds plain marks. Requests take longer. "
      + "Turning it on embeds the references in a job, and the service downloads the model if it has none."),
    controls);
}
