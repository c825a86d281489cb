// A scanned video: it plays with outlines that follow, above a lane for each label.
import { may } from "../access.js";
import { getResults, listDetections } from "../api.js";
import { boxEditor } from "../media/box-editor.js";
import { along, lane, timeAt, timeScale } from "../media/lanes.js";
import { objectUrl } from "../media/medium.js";
import { labelColours } from "../media/palette.js";
import { loadVideo, player, still } from "../media/player.js";
import { marks } from "../recognize/overlays.js";
import { annotate } from "../teach/annotator.js";
import { fill, h, setStyle } from "../ui/dom.js";
import { clock, count, duration as seconds, finePercent, number, score } from "../ui/format.js";
import { pager } from "../ui/pager.js";
import { button, card, meter } from "../ui/parts.js";
import { toastError } from "../ui/toast.js";
import { undoable } from "../undo.js";
import { SCANNABLE } from "./start.js";

// Times are rounded, so a frame is looked up a little after its start.
const SLACK = 0.002;
const PAGE_SIZE = 10;

/** When a detection is best seen. */
const timeOf = ({ time, start, end }) => (time ?? (start + end) / 2) + SLACK;

export async function videoView(context, { file, job, name }, { edits, choose }) {
  const { medium, signal } = context;
  const { duration, width, height } = job.result;
  const video = file && (await loadVideo(objectUrl(file, signal), !medium.sound));
  const picture = { width: width ?? video?.videoWidth, height: height ?? video?.videoHeight };
  const colourOf = labelColours();
  const [found, playhead, lanes] = [marks(picture), h("div.playhead"), h("div.lanes")];
  const [title, totals, here] = [h("span"), h("ol.results"), h("div.slot")];
  const teachable = video && !medium.sound && may("write");
  let results = [];
  const transport = video && player(video, duration, show);
  const seek = (time) => transport?.seek(time);
  Object.assign(edits, { go: video && ((each) => seek(timeOf(each))), picture: teachable && pictureOf, refresh });
  const load = (cursor, until) => listDetections(job.id, { cursor, limit: PAGE_SIZE }, until);
  const listing = pager(signal, load, (items) => edits.list(items));
  edits.showEdited(await showResults());
  video?.addEventListener("pause", () => show(video.currentTime));
  signal.addEventListener("abort", () => video?.pause());
  return {
    title,
    totals,
    view: [
      h("div.stage.video", video ? picture.width > 0 && screen() : unplayable(),
        h("div.timeline", transport?.controls, lanes, timeScale(duration))),
      h("div.caption",
        h("div.row.apart.muted", h("bdi.clip", name), width && h("span.numeric", `${number(width)} × ${number(height)}`)),
        teachable && h("div.row", h("small.muted.pointer-only", "Drag on a paused frame to teach a box."),
          button("Teach from this frame", () => teachFrame([]), { icon: "plus" }))),
      here,
      (results.length > 0 || job.result.edited > 0) && card("All that was found", listing.element),
    ],
  };

  async function showResults() {
    const scan = await getResults(job.id, {}, signal);
    results = scan.labels.map((result) => ({ ...result, colour: colourOf(result.label) }));
    title.textContent = results.length ? `Found ${count(results.length, "label")}` : "Nothing recognised";
    fill(totals, results.map(total));
    const actions = { verb: "Go to", onsegment, onclick: (event) => seek(timeAt(event, duration)) };
    fill(lanes, results.map((result) => lane(result, duration, actions)), video && results.length > 0 && playhead);
    if (video) show(video.currentTime);
    return scan;
  }

  function refresh() {
    listing.reload();
    return showResults();
  }

  /** A pointer says where, and the lane then hears of it. A key press has no place. */
  function onsegment({ start }, event) {
    if (event.detail) return;
    event.stopPropagation();
    seek(start + SLACK);
  }

  function screen() {
    return h("div.viewer", { style: { "--aspect": picture.width / picture.height } },
      h("div.port", h("div.frame", video, found.element, teachable && drawingLayer())));
  }

  function unplayable() {
    return file ? h("p", `This browser cannot play ${name}. The lanes show when each label is in it.`)
      : h("div.empty", h("p", "The service keeps the results, and not the video."),
        choose("Choose the video to play", { accept: SCANNABLE }));
  }

  function drawingLayer() {
    const boxes = [];
    const editor = boxEditor(picture, boxes, () => {});
    editor.element.classList.add("pointer-only");
    editor.element.addEventListener("pointerdown", () => video.pause());
    editor.element.addEventListener("lostpointercapture", () => {
      const [box] = boxes;
      if (!box) return;
      editor.remove(box);
      teachFrame([box]).catch(toastError);
    });
    return editor.element;
  }

  function show(time) {
    setStyle(playhead, { left: along(time, duration) });
    found.draw(results.map((result) => ({ ...result, boxes: result.tracks.flatMap((track) => boxAt(track, time + SLACK)) })));
    const present = results.flatMap(({ label, tracks }) =>
      tracks.filter((track) => boxAt(track, time + SLACK).length).map((track) => ({ ...track, label, time })));
    fill(here, video.paused && present.length > 0 && card("In this frame", edits.list(present)));
  }

  function total({ label, colour, segments, share, seconds: shown, score: best }) {
    const next = () => seek((segments.find(({ start }) => start > video?.currentTime) ?? segments[0]).start + SLACK);
    const facts = [count(segments.length, "time"), share > 0 && `${finePercent(share)} of the frame`, `score ${score(best)}`];
    return h("li.result", { style: { "--colour": colour } },
      h("button.finding", { type: "button", title: "Go to where it next appears", onclick: next },
        h("span.dot"), h("bdi.name", label), h("span"), h("span.score.numeric", seconds(shown)),
        meter(shown / duration), h("small.muted", facts.filter(Boolean).join(" · "))));
  }

  function frame() {
    video.pause();
    return still(video, `${name} at ${clock(video.currentTime)}.jpg`, picture);
  }

  async function pictureOf(detection) {
    video.pause();
    await new Promise((resolve) => {
      video.addEventListener("seeked", resolve, { once: true });
      seek(timeOf(detection));
    });
    return { ...picture, file: await frame() };
  }

  async function teachFrame(boxes) {
    const image = await frame();
    const submit = (annotation) => undoable(context, `Teach from ${name}`, (api) => api.teach(image, annotation));
    const taught = await annotate(context, { ...picture, url: objectUrl(image, signal) }, { labels: [], boxes, background: false }, {
      title: "Teach from this frame", action: "Teach", submit,
    });
    if (taught) edits.announce(taught);
  }
}

/** A track's box at a time, as a list of none or one. A box holds until the next one's time. */
function boxAt({ start, end, score, boxes }, time) {
  if (time < start || time >= end) return [];
  let [low, high] = [0, boxes.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (boxes[middle].time <= time) low = middle;
    else high = middle;
  }
  // The track's score, since a number that changed with each frame could not be read.
  return [{ ...boxes[low], score }];
}
