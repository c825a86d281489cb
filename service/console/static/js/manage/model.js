// The collection's classifier: training and pruning it, and how well it does.
import { may } from "../access.js";
import { link } from "../routes.js";
import { confirmDelete } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { bytes, count, date, number, percent } from "../ui/format.js";
import { localPager } from "../ui/pager.js";
import { button, card, checkbox, empty, field, figures, heading, linkButton, meter, notice, table } from "../ui/parts.js";
import { toast } from "../ui/toast.js";
import { jobList } from "./jobs.js";

const ROWS = 12;
const FEWEST = 3;
const FLATTERED = "There were too few references to hold some out of pruning, so top-1 is measured on the files that chose the patches. Expect less on new ones.";
const share = (value) => (value == null ? "–" : h("span.share", meter(value), h("span.numeric", percent(value))));

export function modelPage(context) {
  const { api, medium, signal, watch, refresh } = context;
  const title = heading("Model", "Voting needs no training. A classifier on the same matches is used where it does better, as it does for kinds of things.");
  if (!context.collection.references) {
    return [title, card(null, empty("model", "Nothing to train on yet", `Teach a few ${medium.noun}s for each label first.`,
      may("write") && linkButton(`Teach ${medium.some}`, link(context.collection.name, "teach"), { kind: "primary" })))];
  }
  const [state, report] = [h("div.stack"), h("div.slot.columns")];
  const jobs = jobList(context, ["train", "prune"], { summary });
  // These outlive a new rendering, so that a change of the counts does not undo what was typed.
  const mirror = h("input", { type: "checkbox", checked: context.collection.model?.figures?.mirror });
  const amount = h("input", { type: "number", min: 1, required: true, value: Math.ceil(context.collection.descriptors / 10) });
  const unit = h("select", { "aria-label": "Unit" }, h("option", "descriptors"), h("option", "atoms"));
  watch(() => render(context.collection));
  return [title, state, jobs.element, report];

  function render(collection) {
    const { model } = collection;
    const flattered = model?.figures?.cross_validated === false;
    fill(state,
      card(null,
        figures({
          [flattered ? "Top-1, too high" : "Top-1, cross-validated"]: percent(model?.figures?.top1),
          Labels: number(collection.labels),
          References: number(collection.references),
          Descriptors: number(collection.descriptors),
          Index: bytes(collection.index_bytes),
        }),
        flattered && notice("warning", FLATTERED),
        model?.used === false && notice("info", "The model is not in use, since it did no better than voting. The method Classifier still asks it."),
        model?.changes > 0 && notice("warning", `${count(model.changes, "change")} to the references since training. They count already, by voting`,
          collection.trainable ? "; train again to get the most from them." : ".")),
      h("div.columns", trainCard(collection), pruneCard(collection)));
    fill(report, model?.figures && figureCards(collection, model.figures));
  }

  function trainCard({ name, model, features, encoding, trainable }) {
    const train = async () => jobs.add(await api.train({ mirror: mirror.checked }));
    return card(null,
      h("div.row.apart", h("h2", "Train"), h("span.badge", `${features} · ${encoding}`), model && h("span.badge", model.used ? "in use" : "not in use")),
      h("p.muted", model ? `Trained ${date(model.trained_at)}.` : "Not trained yet: the collection answers by voting.",
        !trainable && ` It cannot be trained${model ? " again" : ""} until a label has ${FEWEST} different ${medium.noun}s.`),
      may("write") && h("div.row.controls",
        trainable && !medium.sound && checkbox("Also learn mirror images", mirror),
        h("div.row", model && button("Remove the model", removeModel),
          trainable ? button(model ? "Train again" : "Train", train, { kind: "primary", "data-key": "train" })
            : linkButton("Teach more", link(name, "teach"), { kind: "primary" }))));
  }

  async function removeModel() {
    if (!(await confirmDelete("Remove the model?", "The collection then answers by voting. Its references stay.", api.removeModel))) return;
    jobs.clear();
    toast("Removed the model.");
    await refresh();
  }

  function pruneCard({ model, encoding, trainable }) {
    if (encoding !== "snn") {
      return card("Prune", h("p.muted", `Only the snn encoding can be pruned. With ${encoding}, the model has a fixed size already.`));
    }
    const prune = async () => amount.reportValidity() && jobs.add(await api.prune({ [unit.value]: amount.valueAsNumber }));
    return card(null,
      h("div.row.apart", h("h2", "Prune"), model?.pruned && h("span.badge", "pruned")),
      h("p.muted", "Shrinks the index to the patches (atoms) that the classifier needs. The originals stay, so it can be undone.",
        !trainable && " It needs enough references to train on."),
      may("write") && h("div.row.controls",
        trainable && h("div.amount", field("Keep", amount), unit),
        h("div.row", model?.pruned && button("Undo pruning", async () => jobs.add(await api.undoPrune())), trainable && button("Prune", prune))));
  }

  function figureCards({ name }, { labels, confusions, auto, vote }) {
    const named = (label) => h("a", { href: link(name, "labels", { search: label }) }, h("bdi", label));
    const weakest = labels.toSorted((a, b) => a.precision + a.recall - b.precision - b.recall);
    const paged = (rows, columns, cells) => localPager(signal, rows, ROWS, (items) => table(columns, items.map(cells)));
    const compared = (method, { top1, recall, precision }) => [method, share(top1), share(recall), share(precision)];
    return labels.length > 0 && [
      auto && vote && card("The model beside voting",
        table(["Method", "Top-1", "Recall", "Precision"], [compared("With the model", auto), compared("Voting alone", vote)]),
        h("p.muted", `On ${count(auto.asked, "reference")}, each held out in turn, at the default threshold.`)),
      card("Labels, weakest first", paged(weakest, ["Label", "References", "Precision", "Recall"],
        (each) => [named(each.label), number(each.references), share(each.precision), share(each.recall)])),
      card("Most confused", confusions.length
        ? paged(confusions, ["Label", "Mistaken for", "Times"], (each) => [named(each.label), named(each.mistaken_for), number(each.count)])
        : h("p.muted", "In cross-validation, no label was mistaken for another.")),
    ];
  }
}

function summary({ kind, result }) {
  if (kind === "train") {
    return notice("success", "The model is trained.",
      result.voted_labels > 0 && ` Voting still answers for ${count(result.voted_labels, "label")} with too few references.`);
  }
  const { rounds, held_out: heldOut } = result;
  if (!rounds.length) return notice("success", "The index is whole again.");
  if (rounds.length === 1) return notice("warning", "The index is that small already, so nothing was removed.");
  return [
    notice("success", `Kept ${number(rounds.at(-1).descriptors)} of ${count(rounds[0].descriptors, "descriptor")}.`),
    table(["Round", "Atoms", "Descriptors", heldOut ? `Top-1 on ${count(heldOut, "held-out file")}` : "Top-1, too high"], rounds.map(({ atoms, descriptors, top1 }, at) =>
      [at || "Before", number(atoms), number(descriptors), share(top1)])),
  ];
}
