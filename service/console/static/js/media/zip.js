// Writing and listing zips. A folder is sent as one, so that the service reads it as it reads any other.
// Nothing is compressed: pictures already are, and the browser can then stream them from the disk.

const MOST_FILES = 0xffff;
const MOST_BYTES = 0xffffffff;
const UTF8_NAMES = 0x800;
const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});

export const isZip = (name) => /\.zip$/i.test(name);

const short = (...values) => Uint16Array.of(...values);
const long = (...values) => Uint32Array.of(...values);

/** Pack [{path, file}] into one file, calling `onprogress` with the share done. */
export async function zip(entries, name, onprogress) {
  const size = entries.reduce((sum, { path, file }) => sum + file.size + 76 + 6 * path.length, 22);
  if (entries.length >= MOST_FILES || size >= MOST_BYTES) {
    throw new Error("This folder is too large for a browser (65,000 files or 4 GB). Send it in parts.");
  }
  const [body, directory] = [[], []];
  let offset = 0;
  for (const [done, { path, file }] of entries.entries()) {
    const stored = new TextEncoder().encode(path);
    const [version, uncompressed, midnight, firstOf1980] = [20, 0, 0, 33];
    const common = [
      short(version, UTF8_NAMES, uncompressed, midnight, firstOf1980),
      long(await checksum(file), file.size, file.size), short(stored.length, 0),
    ];
    body.push(long(0x04034b50), ...common, stored, file);
    directory.push(long(0x02014b50), short(version), ...common, short(0, 0, 0), long(0, offset), stored);
    offset += 30 + stored.length + file.size;
    onprogress((done + 1) / entries.length);
  }
  const listing = new Blob(directory);
  const end = [long(0x06054b50), short(0, 0, entries.length, entries.length), long(listing.size, offset), short(0)];
  return new File([...body, listing, ...end], name, { type: "application/zip" });
}

/**
 * A zip's files as [{path, read()}], from its directory alone. Names that are not marked as UTF-8 go through `decoder`.
 * Null if it is not a zip of the plain kind: the service then has the last word.
 */
export async function unzip(archive, decoder = new TextDecoder()) {
  const view = async (from, to) => new DataView(await archive.slice(from, to).arrayBuffer());
  const tail = await view(Math.max(0, archive.size - 0x10016));
  let end = tail.byteLength - 22;
  while (end >= 0 && tail.getUint32(end, true) !== 0x06054b50) end--;
  if (end < 0 || tail.getUint16(end + 10, true) === MOST_FILES) return null;
  const start = tail.getUint32(end + 16, true);
  const listing = await view(start, start + tail.getUint32(end + 12, true));
  const [u16, u32] = [(at) => listing.getUint16(at, true), (at) => listing.getUint32(at, true)];
  const entries = [];
  for (let at = 0; at + 46 <= listing.byteLength && u32(at) === 0x02014b50; at += 46 + u16(at + 28) + u16(at + 30) + u16(at + 32)) {
    const name = listing.buffer.slice(at + 46, at + 46 + u16(at + 28));
    const path = (u16(at + 8) & UTF8_NAMES ? new TextDecoder() : decoder).decode(name).replaceAll("\\", "/");
    const [deflated, size, offset] = [u16(at + 10) === 8, u32(at + 20), u32(at + 42)];
    if (!path.endsWith("/")) entries.push({ path, read: () => read(path, deflated, size, offset) });
  }
  return entries.length ? entries : null;

  async function read(path, deflated, size, offset) {
    const header = await view(offset, offset + 30);
    const from = offset + 30 + header.getUint16(26, true) + header.getUint16(28, true);
    const stored = archive.slice(from, from + size);
    const data = deflated ? await new Response(stored.stream().pipeThrough(new DecompressionStream("deflate-raw"))).blob() : stored;
    return new File([data], path);
  }
}

export async function checksum(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  let crc = -1;
  for (let at = 0; at < bytes.length; at++) crc = CRC_TABLE[(crc ^ bytes[at]) & 0xff] ^ (crc >>> 8);
  return ~crc >>> 0;
}
