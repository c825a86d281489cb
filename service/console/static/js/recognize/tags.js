// Keeps the names of found boxes inside the picture and off each other, at whatever size it is shown.
const GAP = 3;
// With more boxes than this, a name beside its box would seem to belong to the neighbour.
const CROWD = 12;
const NARROWEST = 64;

/**
 * Move each tag, best first, to the first free corner of its box. In a crowd a tag stays within its box.
 * One that has no room is tucked away until its box is pointed at, or zoomed in on.
 */
export function arrangeTags(layer) {
  const tags = [...layer.querySelectorAll(".tag")].reverse();
  const crowded = layer.classList.toggle("crowded", tags.length > CROWD);
  const bounds = layer.getBoundingClientRect();
  // Everything is measured before anything moves, so that the page is laid out once.
  const measured = tags.map((tag) => [tag, tag.parentElement.getBoundingClientRect(), tag.offsetWidth, tag.offsetHeight]);
  const taken = [];
  for (const [tag, box, width, height] of measured) {
    const lefts = [box.left, box.right - width].map((x) => Math.max(bounds.left, Math.min(x, bounds.right - width)));
    const beside = [box.top - height - GAP, box.bottom + GAP].filter((y) => y >= bounds.top && y + height <= bounds.bottom);
    const within = [Math.min(box.top + GAP, bounds.bottom - height), Math.max(box.bottom - height - GAP, bounds.top)];
    const places = (crowded ? within : [...beside, ...within]).flatMap((y) => lefts.map((x) => new DOMRect(x, y, width, height)));
    const roomy = !crowded || (box.width >= NARROWEST && box.height >= 2 * height);
    const free = roomy && places.find((place) => !taken.some((other) => meet(place, other)));
    if (free) taken.push(free);
    const place = free || places[0];
    tag.classList.toggle("tucked", !free);
    tag.style.translate = `${place.x - box.x}px ${place.y - box.y}px`;
  }
}

const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
