// What surrounds every page: the choice of collection, the tabs and the tools.
import { storedKey, storeKey } from "./http.js";
import { COLLECTIONS, go, link } from "./routes.js";
import { switchTheme } from "./theme.js";
import { fill, h } from "./ui/dom.js";
import { icon } from "./ui/icons.js";
import { button, field, iconButton } from "./ui/parts.js";

const TABS = { recognize: "Recognise", teach: "Teach", labels: "Labels", references: "References", model: "Model" };

export function shell() {
  const main = h("main", { tabindex: -1 });
  const [switcher, tabs] = [h("div.switcher"), h("nav.tabs", { "aria-label": "Pages" })];
  const all = h("a.tab.all", { href: COLLECTIONS, title: "Collections" }, icon("collections"), h("span", "Collections"));
  const lock = iconButton("key", "Forget the key", () => {
    storeKey(null);
    location.reload();
  });
  lock.hidden = true;
  const docs = { href: "docs", target: "_blank", title: "API reference", "aria-label": "API reference" };
  document.body.prepend(
    button("Skip to the page", () => main.focus(), { kind: "primary.skip" }),
    h("div.shell",
      h("header.sidebar",
        h("a.brand", { href: "#/" }, h("img", { src: "console/icon.svg", alt: "", width: 28, height: 28 }),
          h("span", "Insignia")),
        switcher, tabs, all,
        h("div.tools", iconButton("theme", "Switch between light and dark", switchTheme),
          h("a.button.quiet.square", docs, icon("book")), lock)),
      main));
  return { point, wait, show };

  /** Mark the collection and the page that are shown. */
  function point(collections, name, page) {
    const tab = page === "label" ? "labels" : page;
    const onchange = ({ target }) => go(link(target.value, tab in TABS ? tab : "recognize"));
    const names = new Set([...collections.map((each) => each.name), name]);
    fill(switcher, name && field("Collection",
      h("select", { onchange }, [...names].map((each) => h("option", { selected: each === name }, each)))));
    fill(tabs, name && Object.entries(TABS).map(([key, title]) =>
      h("a.tab", { href: link(name, key), "aria-current": key === tab ? "page" : null }, icon(key), title)));
    all.ariaCurrent = page === "collections" ? "page" : null;
    document.title = `${tab in TABS ? `${TABS[tab]} · ${name}` : "Collections"} · Insignia`;
  }

  // The page that is leaving no longer listens, so it must not look as if it did.
  function wait() {
    main.inert = true;
  }

  function show(content) {
    const first = !main.hasChildNodes();
    fill(main, h("div.stack", content)).inert = false;
    lock.hidden = !storedKey();
    scrollTo(0, 0);
    if (!first) main.focus({ preventScroll: true });
  }
}
