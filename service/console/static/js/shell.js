// What surrounds every page: the choice of collection, the tabs and the tools.
import { may } from "./access.js";
import { storedKey, storeKey } from "./http.js";
import { PAGES, SERVICE_PAGES } from "./pages.js";
import { go, link } from "./routes.js";
import { switchTheme } from "./theme.js";
import { fill, h } from "./ui/dom.js";
import { icon } from "./ui/icons.js";
import { button, field, iconButton } from "./ui/parts.js";
import { undoButton } from "./undo.js";

export function shell() {
  const main = h("main", { tabindex: -1 });
  const [switcher, tabs] = [h("div.switcher"), h("nav.tabs", { "aria-label": "Pages" })];
  const all = h("nav.all", { "aria-label": "Service" });
  const undo = undoButton();
  const lock = iconButton("leave", "Forget the key", () => {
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
        switcher, tabs, undo.element, all,
        h("div.tools", iconButton("theme", "Switch between light and dark", switchTheme),
          h("a.button.quiet.square", docs, icon("book")), lock)),
      main));
  return { point, wait, show };

  /** Mark the collection and the tab that are shown. */
  function point(names, name, current) {
    const onchange = ({ target }) => go(link(target.value, PAGES.has(current) ? current : "recognize"));
    const tabsOf = (pages, address) => [...pages].filter(([, { title, role }]) => title && may(role)).map(([key, page]) =>
      h("a.tab", { href: address(key), title: page.title, "aria-current": key === current ? "page" : null },
        icon(page.icon ?? key), h("span", page.title)));
    fill(switcher, name && field("Collection",
      h("select", { onchange }, [...new Set([...names, name])].map((each) => h("option", { selected: each === name }, each)))));
    fill(tabs, name && tabsOf(PAGES, (key) => link(name, key)));
    // On a phone they do not all fit.
    tabs.scrollLeft = (tabs.querySelector("[aria-current]")?.offsetLeft ?? 0) - tabs.clientWidth / 2;
    fill(all, tabsOf(SERVICE_PAGES, (key) => `#/${key}`));
    undo.point(PAGES.has(current) && may("write") && name);
    document.title = `${PAGES.has(current) ? `${PAGES.get(current).title} · ${name}` : SERVICE_PAGES.get(current).title} · Insignia`;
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
