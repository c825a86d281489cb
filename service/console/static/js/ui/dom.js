// Elements are built from nodes and never from markup, so users' text can only ever be text.

/**
 * Make an element: h("button.primary", {onclick}, "Save").
 * `on…` properties are listeners, `style` is an object, the rest are attributes.
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

/** Replace an element's children. Arrays are flattened; null, false and "" are left out. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  if (focused && focused !== document.activeElement) refocus(element, focused);
  return element;
}

/** The focus goes to what took the place of the lost control, or else to the nearest thing around it. */
function refocus(element, lost) {
  const name = (control) => control.dataset.key ?? control.ariaLabel ?? control.textContent;
  const successor = [...element.querySelectorAll(lost.localName)].find((control) => name(control) === name(lost));
  (successor ?? element.closest("[tabindex], dialog"))?.focus({ preventScroll: true });
}

export function setStyle(element, style) {
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
}

function build(element, classes, rest) {
  if (classes.length) element.classList.add(...classes);
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (value == null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") setStyle(element, value);
    else if (typeof value === "boolean" && !name.startsWith("aria-")) element.toggleAttribute(name, value);
    else element.setAttribute(name, value);
  }
  return fill(element, rest);
}
