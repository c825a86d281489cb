// A video in a frame that takes layers, with controls of its own: the browser's would go full screen without them.
import { fill, h } from "../ui/dom.js";
import { clock } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { toastError } from "../ui/toast.js";

/** Resolves to a <video> that has its first frame, or to null if this browser cannot play the file. */
export function loadVideo(url, needsPicture) {
  return new Promise((resolve) => {
    const video = h("video", {
      src: url, preload: "auto", playsinline: true,
      // A browser that lacks the picture's codec may still play the sound.
      onloadedmetadata: () => resolve(video.videoWidth || !needsPicture ? video : null), onerror: () => resolve(null),
    });
  });
}

/** `ontime(seconds)` runs for each frame that is shown. */
export function player(video, duration, ontime) {
  const toggle = h("button.button.quiet.square", { type: "button", onclick: () => (video.paused ? video.play().catch(toastError) : video.pause()) });
  const slider = h("input", { type: "range", min: 0, max: duration, step: 0.04, value: 0, "aria-label": "Time", oninput: () => seek(slider.valueAsNumber) });
  const time = h("span.numeric");
  for (const type of ["play", "pause"]) video.addEventListener(type, showState);
  // A seek that lands on the frame already shown presents no new one.
  video.addEventListener("seeked", () => show(video.currentTime));
  if (video.videoWidth) video.requestVideoFrameCallback(onframe);
  else video.addEventListener("timeupdate", () => show(video.currentTime));
  showState();
  show(0);
  return { controls: h("div.transport", toggle, slider, time), seek };

  function seek(seconds) {
    video.currentTime = seconds;
  }

  function onframe(_, { mediaTime }) {
    show(video.paused ? video.currentTime : mediaTime);
    video.requestVideoFrameCallback(onframe);
  }

  function show(seconds) {
    slider.value = seconds;
    slider.ariaValueText = clock(seconds);
    time.textContent = `${clock(seconds)} / ${clock(duration)}`;
    ontime(seconds);
  }

  function showState() {
    fill(toggle, icon(video.paused ? "play" : "pause")).ariaLabel = video.paused ? "Play" : "Pause";
  }
}

/** The frame that a video shows, as a file of this size. */
export async function still(video, name, { width, height } = { width: video.videoWidth, height: video.videoHeight }) {
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").drawImage(video, 0, 0, width, height);
  const blob = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
  return new File([blob], name, { type: blob.type });
}
