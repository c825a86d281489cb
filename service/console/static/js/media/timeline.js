// A recording as a spectrogram with a player. Segments go in lanes under it, and play when pressed.
import { h, setStyle } from "../ui/dom.js";
import { clock } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { toastError } from "../ui/toast.js";
import { RATE } from "./sound.js";
import { drawSpectrogram, heightOf } from "./spectrogram.js";

const MARKED_HERTZ = [250, 1000, 4000];

export function timeline(sound) {
  const along = (seconds) => `${(100 * seconds) / sound.duration}%`;
  const canvas = h("canvas", { role: "img", "aria-label": "Spectrogram" });
  const [bands, playhead, lanes] = [h("div.layer"), h("div.playhead"), h("div.lanes")];
  const audio = h("audio", { src: sound.url, controls: true, onplay: follow, ontimeupdate: show });
  const marks = MARKED_HERTZ.map((hertz) =>
    h("span.hertz", { style: { bottom: `${100 * heightOf(hertz, RATE)}%` } },
      hertz < 1000 ? `${hertz} Hz` : `${hertz / 1000} kHz`));
  const plot = h("div.spectrogram", { onclick: seek }, canvas, marks, bands, playhead);
  const times = h("div.times", [0, 1, 2, 3, 4].map((quarter) => h("span", clock((sound.duration * quarter) / 4))));
  let stopAt = Infinity;
  drawSpectrogram(canvas, sound.samples);
  return { element: h("div.timeline", plot, times, lanes, audio), bands, lanes, band, playButton };

  function band({ start, end }, colour) {
    return h("div.band", { style: { left: along(start), width: along(end - start), "--colour": colour } });
  }

  function playButton(label, { start, end }, colour) {
    const title = `Play ${label}, ${clock(start)} to ${clock(end)}`;
    const style = { left: along(start), width: along(end - start), "--colour": colour };
    return h("button.segment", { type: "button", title, "aria-label": title, style, onclick: () => play(start, end) },
      icon("play"), h("bdi.clip", label));
  }

  function play(start, end) {
    [audio.currentTime, stopAt] = [start, end];
    audio.play().catch(toastError);
  }

  function seek(event) {
    const bounds = plot.getBoundingClientRect();
    [audio.currentTime, stopAt] = [(sound.duration * (event.clientX - bounds.left)) / bounds.width, Infinity];
  }

  function show() {
    if (audio.currentTime >= stopAt) {
      audio.pause();
      stopAt = Infinity;
    }
    setStyle(playhead, { left: along(audio.currentTime) });
  }

  // The player's own events come only four times a second: too few for a short segment.
  function follow() {
    show();
    if (!audio.paused) requestAnimationFrame(follow);
  }
}
