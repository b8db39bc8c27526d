/** No value but text takes more, also as text. */
const SCALAR_BYTES = 32;

/** Text may be read as a list, where `1,` takes 16 bytes. */
export const mostBytesOfText = (length: number, mayBeList: boolean): number =>
  SCALAR_BYTES + (mayBeList ? 8 : 3) * length;

/** A bound on what a cell takes in a row. A list may be stored as JSON, where a character takes 6 bytes. */
export function mostBytesOf(cell: unknown): number {
  if (typeof cell === 'string') return mostBytesOfText(cell.length, cell[0] === '[');
  return Array.isArray(cell)
    ? cell.reduce((sum, item) => sum + 2 * mostBytesOf(item), SCALAR_BYTES)
    : SCALAR_BYTES;
}
