/** JSON.parse, but for whole numbers too long for a double, such as ids in metadata: those keep their digits. */
export function parseJson(text) {
  if (!JSON.rawJSON || !/[:,[]\s*-?\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source }) => (/^-?\d{16,}$/.test(source) ? JSON.rawJSON(source) : value));
}
