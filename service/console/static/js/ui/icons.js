import { svg } from "./dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

// Strokes on a grid of 20 by 20.
const PATHS = {
  recognize: `M3 7V3h4m6 0h4v4m0 6v4h-4m-6 0H3v-4${ring(10, 10, 2.5)}`,
  teach: "M10 3H3v14h14v-7M3 14l4-4 7 7M15 2v6m-3-3h6",
  learn: "M10 17.5V10c0-3.5 2.5-6 7-6 0 3.5-2.5 6-7 6M10 12.5c0-2.5-2.5-5-7-5 0 2.5 2.5 5 7 5",
  labels: `M3 3h7l7.5 7.5-7 7L3 10z${ring(7, 7, 0.6)}`,
  references: `M3 3h14v14H3zM3 14l4-4 7 7${ring(13, 7.5, 1.2)}`,
  model: "M3 3v14h14M6.5 13l3-4.5 3 2L17 5",
  collections: "M10 3l7.5 4-7.5 4-7.5-4zM2.5 10.3l7.5 4 7.5-4M2.5 13.6l7.5 4 7.5-4",
  upload: "M10 13V3M6 7l4-4 4 4M3 13v4h14v-4",
  download: "M10 3v10M6 9l4 4 4-4M3 13v4h14v-4",
  merge: "M3 4.5h2.5L11 10h6M3 15.5h2.5L11 10M14 7l3 3-3 3",
  folder: "M2.5 4h5l2 2.5h8V16h-15z",
  camera: `M2.5 6h3.5l1.5-2.5h5L14 6h3.5v10h-15z${ring(10, 10.7, 2.7)}`,
  check: "M4 10.5l4 4 8-9",
  close: "M5 5l10 10M15 5L5 15",
  edit: "M3 17l1-4L14 3l3 3L7 16zM12 5l3 3",
  nothing: `${ring(10, 10, 7)}M5 5l10 10`,
  why: `${ring(5, 14, 2)}${ring(15, 6, 2)}M6.6 12.7l6.8-5.4`,
  trash: "M3 5.5h14M7.5 5.5V3h5v2.5M5 5.5L6 17h8l1-11.5",
  plus: "M10 4v12M4 10h12",
  search: `${ring(9, 9, 5.5)}M13 13l4 4`,
  copy: "M7 7h10v10H7zM4 13H3V3h10v1",
  key: `${ring(6.5, 13.5, 3.5)}M9 11l8-8M14 6l2.5 2.5`,
  theme: `${ring(10, 10, 7)}M10 3v14M10 7l3-3M10 11l5.5-5.5M10 15l7-7`,
  book: "M10 5.5L3 3.5V15l7 2 7-2V3.5zM10 5.5V17",
  warning: "M10 3l8 14H2zM10 8.5V12M10 14.4v.1",
  play: "M6 4l10 6-10 6z",
  sound: "M3 8.5v3M6.5 6v8M10 3v14M13.5 7v6M17 9v2",
  pause: "M6.5 4v12M13.5 4v12",
  review: "M3 11l2.5-7h9l2.5 7v5.5H3zM3 11h4l1 2h4l1-2h4",
  usage: "M3 17h14M5.5 14V9M10 14V3.5M14.5 14V7",
  minus: "M4 10h12",
  fit: "M3 7V3h4m6 0h4v4m0 6v4h-4m-6 0H3v-4",
  video: "M2.5 5h10.5v10H2.5zM13 8.5l4.5-2.5v8L13 11.5",
  settings: `M3 6h6m4 0h4M3 14h3m4 0h7${ring(11, 6, 2)}${ring(8, 14, 2)}`,
  leave: "M8 3H3v14h5M8 10h9M13.5 6.5L17 10l-3.5 3.5",
  undo: "M7 3.5L3.5 7 7 10.5M3.5 7H12a4.5 4.5 0 0 1 0 9H7",
  info: `${ring(10, 10, 7)}M10 9.5v4M10 6.6v.1`,
  left: "M12 4.5L6.5 10l5.5 5.5",
  right: "M8 4.5l5.5 5.5L8 15.5",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 20 20", "aria-hidden": true }, svg("path", { d: PATHS[name] }));
