// What differs between a collection of images and one of sounds. Pages ask this rather than look at `features`.
import { preview } from "../api.js";
import { loadSound } from "./sound.js";

const [THUMBNAIL_SIDE, PREVIEW_SIDE, SHARPEST_SIDE] = [1024, 1600, 4096];

const IMAGE = {
  noun: "image",
  some: "an image",
  icon: "references",
  accept: "image/*,.heic,.heif,.svg,.pdf",
  formats: "JPEG, PNG, WebP, AVIF, TIFF, BMP, GIF, SVG or PDF",

  /** The service draws it, so that every format shows, and upright exactly as the boxes assume. */
  async load(file, signal) {
    const { blob, header } = await preview(file, { size: PREVIEW_SIDE }, signal);
    const [width, height] = ["Width", "Height"].map((side) => Number(header(`X-Image-${side}`)));
    const sharper = Math.max(width, height) > PREVIEW_SIDE ? () => sharpest(file, signal) : null;
    return { url: objectUrl(blob, signal), width, height, sharper };
  },

  async loadReference(api, { id, width, height }, signal) {
    const sharper = Math.max(width, height) > THUMBNAIL_SIDE ? async () => sharpest(await api.original(id, signal), signal) : null;
    return { url: objectUrl(await api.thumbnail(id, { size: THUMBNAIL_SIDE }, signal), signal), width, height, sharper };
  },
};

const SOUND = {
  sound: true,
  noun: "recording",
  some: "a recording",
  icon: "sound",
  accept: "audio/*,.wav,.flac,.ogg,.mp3,.m4a",
  formats: "WAV, FLAC, OGG, MP3 or M4A",
  load: async (file, signal) => ({ ...(await loadSound(file)), url: objectUrl(file, signal) }),
  loadReference: async (api, { id }, signal) => SOUND.load(await api.original(id, signal), signal),
};

const sharpest = async (file, signal) => objectUrl((await preview(file, { size: SHARPEST_SIDE }, signal)).blob, signal);

export const mediumOf = (collection) => (collection.features === "audio" ? SOUND : IMAGE);

/** An address for a blob, which holds its memory until `signal` aborts. */
export function objectUrl(blob, signal) {
  signal.throwIfAborted();
  const url = URL.createObjectURL(blob);
  signal.addEventListener("abort", () => URL.revokeObjectURL(url));
  return url;
}
