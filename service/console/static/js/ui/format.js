const whole = new Intl.NumberFormat("en");

export const number = (value) => whole.format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => (share == null ? "–" : `${Math.round(share * 100)}%`);
/** A share that may be tiny, such as a logo's part of a frame. */
export const finePercent = (share) => (share == null ? "–" : `${(share * 100).toFixed(share < 0.001 ? 2 : 1)}%`);
export const score = (value) => value.toFixed(2);
export const milliseconds = (value) => `${value < 10 ? value.toFixed(1) : number(Math.round(value))} ms`;
export const date = (text) => new Date(text).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

export function bytes(size) {
  const step = Math.min(4, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  return `${(size / 1000 ** step).toFixed(step ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][step]}`;
}

export const duration = (seconds) => (seconds < 60 ? `${seconds.toFixed(1)} s` : clock(seconds));

/** 75.25 seconds as "1:15.3". */
export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}
