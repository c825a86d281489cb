// Find the source: every reference that the query is a copy, a crop or a photo of, whatever its label.
import { may } from "../access.js";
import { referenceTile } from "../manage/reference-dialog.js";
import { openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { score } from "../ui/format.js";
import { metadataList } from "../ui/metadata.js";
import { empty } from "../ui/parts.js";
import { fillLater } from "../ui/tasks.js";
import { truncationNotice } from "./truncation.js";

const LIMIT = 60;

export function showSources(context, { file }, parameters) {
  const closed = new AbortController();
  const { signal } = closed;
  const content = h("div.stack");
  openDialog("Where it comes from", content, { wide: true }).addEventListener("close", () => closed.abort());
  show();

  function show() {
    fillLater(content, signal, async () => {
      const { references, truncated } = await context.api.search(file, { ...parameters, limit: LIMIT, metadata: may("read") }, signal);
      return [
        truncationNotice(truncated),
        references.length ? h("ul.tiles", references.map(tile))
          : empty("search", "No source found", `It is not a copy or a part of any reference in ${context.collection.name}.`),
      ];
    });
  }

  function tile(reference) {
    const note = [score(reference.score), reference.boxes.some((box) => box.mirrored) && "mirrored", reference.external_id];
    return h("li", referenceTile({ ...context, signal }, reference, { note: note.filter(Boolean).join(" · "), onchange: show }),
      metadataList(reference.metadata));
  }
}
