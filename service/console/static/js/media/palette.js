// Bright enough to carry dark text, and to stand out on a photo in either theme.
const COLOURS = ["#2dd4bf", "#fbbf24", "#f472b6", "#60a5fa", "#a3e635", "#fb923c", "#c4a1ff", "#f87171"];
const GOLDEN_ANGLE = 137.5;

export const colour = (index) => COLOURS[index] ?? `hsl(${(index * GOLDEN_ANGLE) % 360} 85% ${index % 2 ? 62 : 76}%)`;

/** Gives each label a colour when it is first seen, which it then keeps. */
export function labelColours() {
  const colours = new Map();
  return (label) => colours.get(label) ?? colours.set(label, colour(colours.size)).get(label);
}

/** A 256-step colour map, as RGBA bytes, through evenly spaced [r, g, b, a] stops. */
export function ramp(stops) {
  return Uint8ClampedArray.from({ length: 1024 }, (_, at) => {
    const position = ((at >> 2) / 256) * (stops.length - 1);
    const below = Math.floor(position);
    const [from, to] = [stops[below][at & 3], stops[below + 1][at & 3]];
    return from + (to - from) * (position - below);
  });
}

/** Draw one level (0 to 255) a pixel through a colour map. */
export function paint(canvas, width, height, levels, map) {
  Object.assign(canvas, { width, height });
  const image = new ImageData(width, height);
  const [pixels, colours] = [new Uint32Array(image.data.buffer), new Uint32Array(map.buffer)];
  for (let at = 0; at < levels.length; at++) pixels[at] = colours[levels[at]];
  canvas.getContext("2d").putImageData(image, 0, 0);
}
