// Keeps the names of found boxes inside the picture and off each other, at whatever size it is shown.
const GAP = 3;

/** Move each tag, best first, to the first free corner of its box, or else to the least crowded one. */
export function arrangeTags(layer) {
  const bounds = layer.getBoundingClientRect();
  // Everything is measured before anything moves, so that the page is laid out once.
  const measured = [...layer.querySelectorAll(".tag")].reverse()
    .map((tag) => [tag, tag.parentElement.getBoundingClientRect(), tag.offsetWidth, tag.offsetHeight]);
  const taken = [];
  for (const [tag, box, width, height] of measured) {
    const lefts = [box.left, box.right - width].map((x) => Math.max(bounds.left, Math.min(x, bounds.right - width)));
    const tops = [box.top - height - GAP, box.bottom + GAP].filter((y) => y >= bounds.top && y + height <= bounds.bottom);
    tops.push(Math.min(box.top + GAP, bounds.bottom - height), Math.max(box.bottom - height - GAP, bounds.top));
    const places = tops.flatMap((y) => lefts.map((x) => new DOMRect(x, y, width, height)));
    const crowding = places.map((place) => taken.reduce((sum, other) => sum + overlap(place, other), 0));
    const place = places[crowding.indexOf(Math.min(...crowding))];
    taken.push(place);
    tag.style.translate = `${place.x - box.x}px ${place.y - box.y}px`;
  }
}

function overlap(a, b) {
  const shared = (start, end) => Math.max(0, Math.min(a[end], b[end]) - Math.max(a[start], b[start]));
  return shared("left", "right") * shared("top", "bottom");
}
