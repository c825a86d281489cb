// A recording as a spectrogram with a player. Segments go in lanes under it, and play when pressed.
import { h, setStyle } from "../ui/dom.js";
import { toastError } from "../ui/toast.js";
import { along, lane, stretch, timeAt, timeScale } from "./lanes.js";
import { RATE } from "./sound.js";
import { drawSpectrogram, heightOf } from "./spectrogram.js";

const MARKED_HERTZ = [250, 1000, 4000];

/** A sound without `samples` is one that only the service can decode. It has lanes all the same. */
export function timeline({ url, samples, duration }) {
  const [bands, playhead, lanes] = [h("div.layer"), h("div.playhead"), h("div.lanes")];
  const audio = samples && h("audio", { src: url, controls: true, onplay: follow, ontimeupdate: show });
  const plot = samples ? spectrogram() : h("p.unplayable", "This browser cannot play or draw this recording. The service may still read it.");
  let stopAt = Infinity;
  return {
    element: h("div.timeline", plot, duration > 0 && timeScale(duration), lanes, audio),
    bands, lanes,
    band: (segment, colour) => h("div.band", { style: { ...stretch(segment, duration), "--colour": colour } }),
    lane: (result) => lane(result, duration, { verb: audio ? "Play" : "Heard", onsegment: play }),
  };

  function spectrogram() {
    const canvas = h("canvas", { role: "img", "aria-label": "Spectrogram" });
    const marks = MARKED_HERTZ.map((hertz) =>
      h("span.hertz", { style: { bottom: `${100 * heightOf(hertz, RATE)}%` } },
        hertz < 1000 ? `${hertz} Hz` : `${hertz / 1000} kHz`));
    drawSpectrogram(canvas, samples);
    const seek = (event) => ([audio.currentTime, stopAt] = [timeAt(event, duration), Infinity]);
    return h("div.spectrogram", { onclick: seek }, canvas, marks, bands, playhead);
  }

  function play({ start, end }) {
    if (!audio) return;
    [audio.currentTime, stopAt] = [start, end];
    audio.play().catch(toastError);
  }

  function show() {
    if (audio.currentTime >= stopAt) {
      audio.pause();
      stopAt = Infinity;
    }
    setStyle(playhead, { left: along(audio.currentTime, duration) });
  }

  // The player's own events come only four times a second: too few for a short segment.
  function follow() {
    show();
    if (!audio.paused) requestAnimationFrame(follow);
  }
}
