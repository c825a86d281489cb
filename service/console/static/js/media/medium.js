// What differs between a collection of images and one of sounds. Pages ask this rather than look at `features`.
import { preview } from "../api.js";
import { loadSound } from "./sound.js";

const IMAGE = {
  noun: "image",
  some: "an image",
  icon: "references",
  accept: "image/*,.heic,.heif",
  formats: "JPEG, PNG, WebP, AVIF, TIFF, BMP or GIF",

  /** The service draws it, so that every format shows, and upright exactly as the boxes assume. */
  async load(file, signal) {
    const { blob, header } = await preview(file, signal);
    const [width, height] = ["Width", "Height"].map((side) => Number(header(`X-Image-${side}`)));
    return { url: objectUrl(blob, signal), width, height };
  },

  async loadReference(api, { id, width, height }, signal) {
    return { url: objectUrl(await api.thumbnail(id, { size: 1024 }, signal), signal), width, height };
  },
};

const SOUND = {
  sound: true,
  noun: "recording",
  some: "a recording",
  icon: "sound",
  accept: "audio/*,.wav,.flac,.ogg,.mp3",
  formats: "WAV, FLAC, OGG or MP3",
  load: async (file, signal) => ({ ...(await loadSound(file)), url: objectUrl(file, signal) }),
  loadReference: async (api, { id }, signal) => SOUND.load(await api.original(id, signal), signal),
};

export const mediumOf = (collection) => (collection.features === "audio" ? SOUND : IMAGE);

/** An address for a blob, which holds its memory until `signal` aborts. */
export function objectUrl(blob, signal) {
  signal.throwIfAborted();
  const url = URL.createObjectURL(blob);
  signal.addEventListener("abort", () => URL.revokeObjectURL(url));
  return url;
}
