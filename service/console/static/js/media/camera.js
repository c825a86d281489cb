import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { chooseFiles } from "../ui/files.js";
import { still } from "./player.js";

/** Take a photo. Resolves to a file, or to null if the user backs out. */
export async function photograph() {
  // A phone's own camera app is better than a preview, and is all that a page on plain HTTP may use.
  if (!navigator.mediaDevices || matchMedia("(pointer: coarse)").matches) {
    const [chosen] = await chooseFiles({ accept: "image/*", capture: "environment" });
    return chosen?.file ?? null;
  }
  const stream = await navigator.mediaDevices.getUserMedia({ video: { width: 1920 } }).catch((error) => {
    throw new Error(`The camera could not be opened: ${error.message}.`);
  });
  try {
    const video = Object.assign(h("video.viewfinder"), { srcObject: stream, muted: true });
    await video.play();
    return await ask({ title: "Camera", content: video, action: "Take photo", wide: true, submit: () => still(video, "photo.jpg") });
  } finally {
    for (const track of stream.getTracks()) track.stop();
  }
}
