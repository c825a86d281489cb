import { currentRoute, setQuery } from "../routes.js";
import { h } from "./dom.js";
import { button } from "./parts.js";
import { fillLater, turns } from "./tasks.js";

/**
 * A list that holds one page at a time, however long it is.
 * `load(cursor, signal)` gives {items, next}, and `render(items, signal)` their elements.
 * A page's own list is `addressed`: its place is kept in the address, so that coming back finds it again.
 */
export function pager(parent, load, render, { addressed = false } = {}) {
  const nextTurn = turns(parent);
  const [body, place] = [h("div", { tabindex: -1 }), h("span.muted.numeric")];
  const back = button("Previous", () => turn(cursors.slice(0, -1)), { icon: "left" });
  const forward = button("Next", () => turn([...cursors, following]), { icon: "right" });
  const controls = h("nav.row.pager", { "aria-label": "Paging", hidden: true }, back, place, forward);
  let [cursors, following] = [[null, ...(addressed ? currentRoute().query.getAll("after") : [])], null];
  show(cursors);
  return { element: h("div.stack", body, controls), restart: () => show([null]), reload: () => show(cursors) };

  function turn(trail) {
    show(trail);
    body.focus({ preventScroll: true });
    if (body.getBoundingClientRect().top < 0) body.scrollIntoView();
  }

  function show(trail) {
    const signal = nextTurn();
    fillLater(body, signal, async () => {
      let page = await load(trail.at(-1), signal);
      // The last item of a page may just have been deleted.
      if (!page.items.length && trail.length > 1) {
        trail = trail.slice(0, -1);
        page = await load(trail.at(-1), signal);
      }
      signal.throwIfAborted();
      [cursors, following] = [trail, page.next];
      if (addressed) setQuery({ after: trail.slice(1) });
      [back.disabled, forward.disabled] = [cursors.length === 1, !following];
      controls.hidden = back.disabled && forward.disabled;
      place.textContent = `Page ${cursors.length}`;
      return render(page.items, signal);
    });
  }
}

/** A pager over rows that are all at hand. */
export function localPager(signal, rows, size, render) {
  const load = async (from) => ({ items: rows.slice(from, from + size), next: from + size < rows.length && from + size });
  return pager(signal, (cursor) => load(cursor ?? 0), render).element;
}
