// A scanned video: it plays with outlines that follow, above a lane for each label.
import { may } from "../access.js";
import { getResults } from "../api.js";
import { boxEditor } from "../media/box-editor.js";
import { along, lane, timeAt, timeScale } from "../media/lanes.js";
import { objectUrl } from "../media/medium.js";
import { labelColours } from "../media/palette.js";
import { loadVideo, player, still } from "../media/player.js";
import { marks } from "../recognize/overlays.js";
import { annotate } from "../teach/annotator.js";
import { fill, h, setStyle } from "../ui/dom.js";
import { chooseButton } from "../ui/files.js";
import { clock, count, duration as seconds, finePercent, number, score } from "../ui/format.js";
import { button, labelList, meter, notice } from "../ui/parts.js";
import { toastError } from "../ui/toast.js";

// Times are rounded, so a frame is looked up a little after its start.
const SLACK = 0.002;

export async function videoView(context, { file, job, name }, { again, open }) {
  const { api, medium, signal } = context;
  const scan = await getResults(job.id, {}, signal);
  const { duration } = scan;
  const video = file && (await loadVideo(objectUrl(file, signal), !medium.sound));
  const picture = { width: scan.width ?? video?.videoWidth, height: scan.height ?? video?.videoHeight };
  const colourOf = labelColours();
  const results = scan.labels.map((result) => ({ ...result, colour: colourOf(result.label) }));
  const [found, playhead, taught] = [marks(picture), h("div.playhead"), h("div.slot.stack.tight")];
  const teachable = video && !medium.sound && may("write");
  const transport = video && player(video, duration, show);
  const seek = (time) => transport?.seek(time);
  const lanes = results.map((result) => lane(result, duration, {
    verb: "Go to",
    // A pointer says where, and the lane then hears of it. A key press has no place.
    onsegment: ({ start }, event) => event.detail || (event.stopPropagation(), seek(start + SLACK)),
    onclick: (event) => seek(timeAt(event, duration)),
  }));
  signal.addEventListener("abort", () => video?.pause());
  return {
    title: results.length ? `Found ${count(results.length, "label")}` : "Nothing recognised",
    totals: [taught, h("ol.results", results.map(total))],
    view: [
      h("div.stage.video", video ? picture.width > 0 && screen() : unplayable(),
        h("div.timeline", transport?.controls, h("div.lanes", lanes, video && lanes.length > 0 && playhead), timeScale(duration))),
      h("div.caption",
        h("div.row.apart.muted", h("bdi.clip", name), scan.width && h("span.numeric", `${number(scan.width)} × ${number(scan.height)}`)),
        teachable && h("div.row", h("small.muted.pointer-only", "Drag on a paused frame to teach a box."),
          button("Teach from this frame", () => teachFrame([]), { icon: "plus" }))),
    ],
  };

  function screen() {
    return h("div.viewer", { style: { "--aspect": picture.width / picture.height } },
      h("div.port", h("div.frame", video, found.element, teachable && drawingLayer())));
  }

  function unplayable() {
    return file ? h("p", `This browser cannot play ${name}. The lanes show when each label is in it.`)
      : h("div.empty", h("p", "The service keeps the results, and not the video."),
        chooseButton("Choose the video to play", { accept: "video/*" }, ([chosen]) => open({ job, file: chosen.file }), { kind: "primary" }));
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
  }

  function total({ label, colour, segments, share, seconds: shown, score: best }) {
    const next = () => seek((segments.find(({ start }) => start > video?.currentTime) ?? segments[0]).start + SLACK);
    const facts = [count(segments.length, "time"), share > 0 && `${finePercent(share)} of the frame`, `score ${score(best)}`];
    return h("li.result", { style: { "--colour": colour } },
      h("button.finding", { type: "button", title: "Go to where it next appears", onclick: next },
        h("span.dot"), h("bdi.name", label), h("span"), h("span.score.numeric", seconds(shown)),
        meter(shown / duration), h("small.muted", facts.filter(Boolean).join(" · "))));
  }

  async function teachFrame(boxes) {
    video.pause();
    const frame = await still(video, `${name} at ${clock(video.currentTime)}.jpg`, picture);
    const lesson = await annotate(context, { ...picture, url: objectUrl(frame, signal) }, { labels: [], boxes, background: false }, {
      title: "Teach from this frame", action: "Teach", submit: (annotation) => api.teach(frame, annotation),
    });
    if (!lesson) return;
    const undo = () => api.forgetReference(lesson.id).then(() => fill(taught, [...taught.children].filter((each) => each !== item)));
    const item = notice("success",
      h("div.row.apart", h("span", "Taught as ", lesson.labels.length ? labelList(lesson.labels) : "a counter-example", "."),
        lesson.created && button("Undo", undo, { kind: "inline" })),
      lesson.warnings.map((warning) => h("p.muted", h("small", warning))),
      h("p.muted", "These results are from before. ", button("Scan with it", again, { kind: "inline" })));
    taught.append(item);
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
