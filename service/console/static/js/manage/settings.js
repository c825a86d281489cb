// What a collection keeps for all its requests: its threshold, and whether the neural network takes part.
import { fill, h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { button, card, errorNotice, field, heading, notice, whileBusy } from "../ui/parts.js";
import { toast } from "../ui/toast.js";
import { jobList } from "./jobs.js";

export function settingsPage(context) {
  const { collection } = context;
  const jobs = jobList(context, ["embed"], { summary });
  return [
    heading("Settings", `They hold for every request to ${collection.name}, from any program.`),
    h("div.columns", thresholdCard(context), networkCard(context, jobs)),
    jobs.element,
  ];
}

const summary = ({ result: { embedded, unreadable } }) => [
  notice("success", `Embedded ${count(embedded, "region")}.`),
  unreadable.length > 0 && notice("warning", "These could not be read:", unreadable.map((cause) => h("p", cause))),
];

function thresholdCard({ api, collection }) {
  const input = h("input", { type: "number", min: 0, max: 1, step: "any", required: true, value: collection.threshold });
  const [send, problem] = [h("button.button.primary", "Save"), h("div.slot")];
  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(send, async () => {
      const { threshold } = await api.edit({ threshold: input.valueAsNumber });
      fill(problem);
      toast(`The threshold is now ${threshold}.`);
    }).catch((error) => fill(problem, errorNotice(error)));
  };
  return card("Threshold",
    h("p.muted", "The lowest score that counts as found, for requests that name none. A higher one gives fewer wrong answers, and misses more."),
    h("form.row.controls", { onsubmit }, h("div.amount", field("From 0 to 1", input)), send), problem);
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
