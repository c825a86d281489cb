// Decoding a recording in the browser, and cutting parts out of it.

export const RATE = 22050;

/** Resolves to {samples, duration}, with the channels mixed into one, or to {} if the browser cannot decode it. */
export async function loadSound(blob) {
  const buffer = await new OfflineAudioContext(1, 1, RATE).decodeAudioData(await blob.arrayBuffer()).catch(() => null);
  if (!buffer) return {};
  const samples = buffer.getChannelData(0);
  for (let channel = 1; channel < buffer.numberOfChannels; channel++) {
    const values = buffer.getChannelData(channel);
    for (let at = 0; at < values.length; at++) samples[at] += (values[at] - samples[at]) / (channel + 1);
  }
  return { samples, duration: buffer.duration };
}

/** The given segments of a sound, end to end, as a 16-bit WAV file. */
export function cutSound({ samples }, segments, name) {
  const parts = segments.map(({ start, end }) =>
    Int16Array.from(samples.subarray(start * RATE, end * RATE), (value) => 32767 * Math.max(-1, Math.min(1, value))));
  const size = parts.reduce((sum, part) => sum + part.byteLength, 0);
  const [pcm, mono, frameBytes, bits] = [1, 1, 2, 16];
  return new File([
    "RIFF", Uint32Array.of(36 + size), "WAVE",
    "fmt ", Uint32Array.of(16), Uint16Array.of(pcm, mono), Uint32Array.of(RATE, RATE * frameBytes),
    Uint16Array.of(frameBytes, bits),
    "data", Uint32Array.of(size), ...parts,
  ], name, { type: "audio/wav" });
}
