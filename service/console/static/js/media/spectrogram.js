// A log-frequency spectrogram with a fixed number of columns, so its cost does not grow with the recording.
import { paint, ramp } from "./palette.js";

const FRAME = 1024;
const COLUMNS = 1200;
const ROWS = 192;
const LOWEST_BIN = 3;
const RANGE_DB = 70;
// Quieter than this is drawn as silence rather than stretched to full brightness.
const FAINTEST_PEAK_DB = -10;
const COLOURS = ramp([
  [10, 12, 24, 255],
  [28, 36, 92, 255],
  [42, 104, 168, 255],
  [96, 200, 208, 255],
  [244, 252, 240, 255],
]);

const HANN = Float32Array.from({ length: FRAME }, (_, at) => Math.sin((Math.PI * at) / FRAME) ** 2);
const COS = Float32Array.from({ length: FRAME / 2 }, (_, at) => Math.cos((2 * Math.PI * at) / FRAME));
const SIN = Float32Array.from({ length: FRAME / 2 }, (_, at) => -Math.sin((2 * Math.PI * at) / FRAME));
const REVERSED = new Uint16Array(FRAME);
for (let at = 1; at < FRAME; at++) REVERSED[at] = (REVERSED[at >> 1] >> 1) | ((at & 1) * (FRAME >> 1));

const binOf = (row) => Math.round(LOWEST_BIN * (FRAME / 2 / LOWEST_BIN) ** (row / ROWS));
const BANDS = Array.from({ length: ROWS }, (_, row) => [binOf(row), Math.max(binOf(row + 1), binOf(row) + 1)]);

/** How far up the picture (0 to 1) a frequency lies. */
export const heightOf = (hertz, rate) =>
  Math.log((hertz * FRAME) / rate / LOWEST_BIN) / Math.log(FRAME / 2 / LOWEST_BIN);

export function drawSpectrogram(canvas, samples) {
  const decibels = new Float32Array(COLUMNS * ROWS);
  const step = samples.length / COLUMNS;
  for (let column = 0; column < COLUMNS; column++) {
    const centre = loudest(samples, Math.floor(column * step), Math.floor((column + 1) * step));
    const power = powerSpectrum(samples, centre - FRAME / 2);
    BANDS.forEach(([from, to], row) => {
      let peak = 1e-12;
      for (let bin = from; bin < to; bin++) peak = Math.max(peak, power[bin]);
      decibels[(ROWS - 1 - row) * COLUMNS + column] = 10 * Math.log10(peak);
    });
  }
  const top = decibels.reduce((a, b) => Math.max(a, b), FAINTEST_PEAK_DB);
  const levels = Uint8ClampedArray.from(decibels, (value) => 255 * (1 + (value - top) / RANGE_DB));
  paint(canvas, COLUMNS, ROWS, levels, COLOURS);
}

/** A column of a long recording spans many frames: it shows the loudest, so a short call is not skipped. */
function loudest(samples, from, to) {
  let best = from;
  for (let at = from; at < to; at++) if (Math.abs(samples[at]) > Math.abs(samples[best])) best = at;
  return best;
}

/** Radix-2 FFT of one Hann-windowed frame. */
function powerSpectrum(samples, start) {
  const [real, imaginary] = [new Float32Array(FRAME), new Float32Array(FRAME)];
  for (let at = 0; at < FRAME; at++) real[REVERSED[at]] = (samples[start + at] ?? 0) * HANN[at];
  for (let half = 1; half < FRAME; half *= 2) {
    for (let block = 0; block < FRAME; block += 2 * half) {
      for (let offset = 0; offset < half; offset++) {
        const even = block + offset;
        const odd = even + half;
        const turn = (offset * FRAME) / (2 * half);
        const re = real[odd] * COS[turn] - imaginary[odd] * SIN[turn];
        const im = real[odd] * SIN[turn] + imaginary[odd] * COS[turn];
        real[odd] = real[even] - re;
        imaginary[odd] = imaginary[even] - im;
        real[even] += re;
        imaginary[even] += im;
      }
    }
  }
  return real.subarray(0, FRAME / 2).map((re, bin) => re * re + imaginary[bin] * imaginary[bin]);
}
