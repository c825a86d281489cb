// Drawing, moving and resizing boxes on a picture, by pointer or by keyboard.
import { fill, h, setStyle } from "../ui/dom.js";
import { clipped, drawing, outline, placement, tagSide } from "./frame.js";
import { colour } from "./palette.js";

export const BOX_HELP = "Drag on the image to draw a box. Arrow keys move it, Shift and an arrow resize it, Delete removes it.";
// In screen pixels: a shorter drag is a click.
const SMALLEST_DRAG = 8;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * Edits `boxes` in place, and calls `onchange()` when one is added and `onchange(box)` when one is removed.
 * A box's `polygon` is shown, until the box is moved or resized and so no longer has that outline.
 */
export function boxEditor(picture, boxes, onchange) {
  const element = h("div.layer.editor", { onpointerdown: draw });
  const outlines = drawing(picture);
  render();
  return { element, add, remove };

  function render() {
    drawOutlines();
    fill(element, outlines, boxes.map(boxElement));
  }

  function drawOutlines() {
    fill(outlines, boxes.map((box, index) => box.polygon && outline(box, colour(index))));
  }

  function add() {
    const { width, height } = picture;
    boxes.push(clipped({ x: width / 4, y: height / 4, width: width / 2, height: height / 2 }, picture));
    render();
    onchange();
    element.lastChild.focus();
  }

  function remove(box) {
    boxes.splice(boxes.indexOf(box), 1);
    render();
    onchange(box);
  }

  function boxElement(box, index) {
    const node = h("div.box", {
      tabindex: 0, role: "group", "aria-label": `Box ${index + 1}`, "aria-description": BOX_HELP,
      style: { ...placement(box, picture), "--colour": colour(index) },
      onpointerdown: (event) => {
        const [start, change] = [{ ...box }, event.target.matches(".grip") ? resized : moved];
        drag(event, (dx, dy) => update(node, box, change(start, dx, dy)));
      },
      onkeydown: (event) => {
        const [dx, dy] = ARROWS[event.key] ?? [];
        const step = Math.ceil(Math.max(picture.width, picture.height) / 100);
        if (dx !== undefined) update(node, box, (event.shiftKey ? resized : moved)(box, dx * step, dy * step));
        else if (event.key === "Delete" || event.key === "Backspace") remove(box);
        else return;
        event.preventDefault();
      },
    }, h("span.tag", { "data-side": tagSide(box, picture) }, index + 1), h("span.grip"));
    return node;
  }

  function update(node, box, next) {
    const place = clipped(next, picture);
    if (box.polygon && Object.keys(place).some((side) => place[side] !== box[side])) {
      delete box.polygon;
      drawOutlines();
    }
    setStyle(node, placement(Object.assign(box, place), picture));
  }

  function moved(box, dx, dy) {
    const x = Math.max(0, Math.min(picture.width - box.width, box.x + dx));
    const y = Math.max(0, Math.min(picture.height - box.height, box.y + dy));
    return { ...box, x, y };
  }

  function resized(box, dx, dy) {
    return { ...box, width: box.width + dx, height: box.height + dy };
  }

  function draw(event) {
    const bounds = element.getBoundingClientRect();
    const [x, y] = [(event.clientX - bounds.left) * scale(), (event.clientY - bounds.top) * scale()];
    let box;
    drag(event, (dx, dy) => {
      const next = { x: Math.min(x, x + dx), y: Math.min(y, y + dy), width: Math.abs(dx), height: Math.abs(dy) };
      if (!box) {
        if (Math.min(next.width, next.height) < SMALLEST_DRAG * scale()) return;
        box = next;
        boxes.push(box);
        render();
        onchange();
        element.lastChild.focus({ preventScroll: true });
      }
      update(element.lastChild, box, next);
    });
  }

  function scale() {
    return picture.width / element.getBoundingClientRect().width;
  }

  /** Report the pointer's travel, in the picture's pixels, until it is let go. */
  function drag(start, onmove) {
    if (start.button !== 0) return;
    start.stopPropagation();
    element.setPointerCapture(start.pointerId);
    const ended = new AbortController();
    const on = (type, listener) => window.addEventListener(type, listener, { signal: ended.signal });
    on("pointermove", (now) => onmove((now.clientX - start.clientX) * scale(), (now.clientY - start.clientY) * scale()));
    on("pointerup", () => ended.abort());
    on("pointercancel", () => ended.abort());
  }
}
