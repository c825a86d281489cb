// A folder is sent as a zip, so that the server reads it exactly as it reads any other import.
// Nothing is compressed: pictures already are, and the browser can then stream them from the disk.

const MOST_FILES = 0xffff;
const MOST_BYTES = 0xffffffff;
const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});

const short = (...values) => Uint16Array.of(...values);
const long = (...values) => Uint32Array.of(...values);

/** Pack [{path, file}] into one file, calling `onprogress` with the share done. */
export async function zip(entries, name, onprogress) {
  const size = entries.reduce((sum, { path, file }) => sum + file.size + 76 + 6 * path.length, 22);
  if (entries.length >= MOST_FILES || size >= MOST_BYTES) {
    throw new Error("This folder is too large for a browser (65,000 files or 4 GB). Teach it with insignia import.");
  }
  const [body, directory] = [[], []];
  let offset = 0;
  for (const [done, { path, file }] of entries.entries()) {
    const stored = new TextEncoder().encode(path);
    const [version, utf8Names, uncompressed, midnight, firstOf1980] = [20, 0x800, 0, 0, 33];
    const checksum = crc32(new Uint8Array(await file.arrayBuffer()));
    const common = [
      short(version, utf8Names, uncompressed, midnight, firstOf1980),
      long(checksum, file.size, file.size), short(stored.length, 0),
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

function crc32(bytes) {
  let crc = -1;
  for (let at = 0; at < bytes.length; at++) crc = CRC_TABLE[(crc ^ bytes[at]) & 0xff] ^ (crc >>> 8);
  return ~crc;
}
